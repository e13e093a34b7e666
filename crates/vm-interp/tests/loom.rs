//! The lock word and the suspension handshake, under every interleaving that `loom` can find.
//!
//! Both modules are compiled again here, over loom's primitives. Each test guards a plain cell with the protocol, so
//! loom reports a missing exclusion or a missing ordering as a data race, and a lost wake-up as a deadlock.

#![allow(dead_code, reason = "the tests use only part of each module")]

#[path = "../src/thread/lock_word.rs"]
mod lock_word;
#[path = "../src/thread/suspend.rs"]
mod suspend;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lock_word::{HASH_BITS, Lock, LockWord, MonitorId};
use loom::thread;
use suspend::{Handshake, State, Status};
use sync::AtomicU32;
use vm_interp::api::ThreadId;

/// Loom's primitives, with the signatures of `parking_lot`'s.
mod sync {
    use std::ops::{Deref, DerefMut};

    pub use loom::sync::atomic::AtomicU32;

    #[derive(Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>);
    pub struct Guard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);
    #[derive(Default)]
    pub struct Condvar(loom::sync::Condvar);

    impl<T> Mutex<T> {
        pub fn lock(&self) -> Guard<'_, T> {
            Guard(self.0.lock().ok())
        }
    }

    impl<T> Deref for Guard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            self.0.as_ref().unwrap()
        }
    }

    impl<T> DerefMut for Guard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            self.0.as_mut().unwrap()
        }
    }

    impl Condvar {
        pub fn wait<T>(&self, guard: &mut Guard<T>) {
            guard.0 = self.0.wait(guard.0.take().unwrap()).ok();
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }

        pub fn notify_all(&self) {
            self.0.notify_all();
        }
    }
}

/// Memory that has no synchronisation of its own.
#[derive(Default)]
struct Counter(loom::cell::Cell<u32>);

// SAFETY: loom runs one thread at a time, and reports accesses that are not ordered.
unsafe impl Sync for Counter {}

impl Counter {
    fn increment(&self) {
        self.0.set(self.0.get() + 1);
    }
}

/// Runs `tasks` side by side on one `T`, then `check`.
fn race<T: Send + Sync + 'static, const N: usize>(
    make: fn() -> T,
    tasks: [fn(&T); N],
    check: fn(&T),
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let shared = Arc::new(make());
        let spawn = |task: fn(&T)| {
            let shared = shared.clone();
            thread::spawn(move || task(&shared))
        };
        tasks
            .map(spawn)
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        check(&shared);
    });
}

#[derive(Default)]
struct Object {
    header: AtomicU32,
    field: Counter,
    /// One more than the re-entries that the monitor stands for; 0 if there is no monitor.
    inflated_depth: AtomicU32,
    /// How often the owner's lock was counted in the thin lock.
    thin_depth: AtomicU32,
}

impl Object {
    fn word(&self) -> LockWord<'_> {
        LockWord(&self.header)
    }

    fn increment_if_free(&self, thread: ThreadId) {
        if self.word().try_enter(thread) {
            self.field.increment();
            while !self.word().try_exit(thread) {
                thread::yield_now();
            }
        }
    }

    fn hash(&self) {
        self.header.fetch_or(HASH_BITS, Relaxed);
    }
}

#[test]
fn a_thin_lock_excludes_and_keeps_the_hash_state() {
    race(
        Object::default,
        [
            |o| o.increment_if_free(1),
            |o| o.increment_if_free(2),
            Object::hash,
        ],
        |object| {
            assert_eq!(object.header.load(Relaxed), HASH_BITS);
        },
    );
}

#[test]
fn only_the_owner_can_unlock() {
    race(
        Object::default,
        [
            |o| o.increment_if_free(1),
            |o| assert!(!o.word().try_exit(2)),
        ],
        |object| {
            assert_eq!(
                (object.word().read(), object.field.0.get()),
                (Lock::Unlocked, 1)
            );
        },
    );
}

#[test]
fn a_contender_inflates_exactly_the_lock_that_the_owner_holds() {
    const MONITOR: MonitorId = MonitorId(64);
    let owner = |object: &Object| {
        let entered = (0..2).filter(|_| object.word().try_enter(1)).count();
        let left = usize::from(object.word().try_exit(1));
        object.thin_depth.store((entered - left) as u32, Relaxed);
    };
    let contender = |object: &Object| {
        if let seen @ Lock::Thin { reentries, .. } = object.word().read()
            && object.word().try_inflate(seen, MONITOR)
        {
            object.inflated_depth.store(reentries + 1, Relaxed);
        }
    };
    race(
        Object::default,
        [owner, contender, Object::hash],
        |object| {
            let depth = match object.word().read() {
                Lock::Unlocked => 0,
                Lock::Thin { reentries, .. } => reentries + 1,
                Lock::Inflated { monitor } => {
                    assert_eq!(monitor, MONITOR);
                    object.inflated_depth.load(Relaxed)
                }
            };
            assert_eq!(depth, object.thin_depth.load(Relaxed));
            assert_eq!(object.header.load(Relaxed) & HASH_BITS, HASH_BITS);
        },
    );
}

/// Two threads, each with a part of the heap that only it and the stopper touch.
struct World {
    handshake: Handshake,
    threads: [(Status, Counter); 2],
}

impl World {
    fn new() -> World {
        let threads =
            [State::Runnable, State::Native].map(|state| (Status::new(state), Counter::default()));
        World {
            handshake: Handshake::default(),
            threads,
        }
    }

    /// Starts out runnable, polls, and ends.
    fn compute(&self) {
        let (status, heap) = &self.threads[0];
        heap.increment();
        if status.stop_requested() {
            self.handshake.leave(status, State::Suspended);
            self.handshake.enter(status, State::Suspended);
        }
        heap.increment();
        self.handshake.leave(status, State::Zombie);
    }

    /// Comes back from a system call, and goes into another.
    fn return_from_native(&self) {
        let (status, heap) = &self.threads[1];
        self.handshake.enter(status, State::Native);
        heap.increment();
        self.handshake.leave(status, State::Native);
    }

    /// Stops the first `count` threads.
    fn collect(&self, count: usize) {
        let statuses = || self.threads[..count].iter().map(|(status, _)| status);
        self.handshake.request_stop(statuses());
        self.handshake.await_stop();
        self.threads[..count]
            .iter()
            .for_each(|(_, heap)| heap.increment());
        self.handshake.resume(statuses());
    }

    fn counts(&self) -> [u32; 2] {
        self.threads.each_ref().map(|(_, heap)| heap.0.get())
    }
}

#[test]
fn no_thread_touches_the_heap_during_a_stop() {
    race(
        World::new,
        [World::compute, World::return_from_native, |world| {
            world.collect(2)
        }],
        |world| {
            assert_eq!(world.counts(), [3, 2]);
        },
    );
}

#[test]
fn a_second_stop_may_begin_before_a_thread_wakes_from_the_first() {
    race(
        World::new,
        [World::compute, |world| {
            (0..2).for_each(|_| world.collect(1))
        }],
        |world| {
            assert_eq!(world.counts(), [4, 0]);
        },
    );
}

//! Tests the lock word and the suspension handshake with `loom`, a model checker that runs a test
//! under each possible interleaving of its threads.
//!
//! The *lock word* is the part of an object's header that holds its lock. A *thin* lock keeps its
//! owner and its count of re-entries in that word, and a contending thread *inflates* it by
//! replacing the owner and the count with the ID of a monitor. The *handshake* is how the collector
//! stops other threads.
//!
//! The source files of both protocols are compiled again here, against loom's primitives. The tests
//! guard an unsynchronised cell with the protocol under test. Loom therefore reports missing mutual
//! exclusion or memory ordering as a data race, and a lost wake-up as a deadlock.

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
    /// A mutex guard. The inner guard is `None` only while [`Condvar::wait`] has lent it to loom.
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

/// A number with no synchronisation of its own, on which loom detects data races.
#[derive(Default)]
struct Counter(loom::cell::Cell<u32>);

// SAFETY: loom runs one thread at a time, and reports accesses that are not ordered.
unsafe impl Sync for Counter {}

impl Counter {
    fn increment(&self) {
        self.0.set(self.0.get() + 1);
    }
}

/// For each interleaving: makes a `T`, runs each of `tasks` on it in a thread of its own, and then
/// runs `check`.
fn race<T: Send + Sync + 'static, const N: usize>(
    make: fn() -> T,
    tasks: [fn(&T); N],
    check: fn(&T),
) {
    let mut model = loom::model::Builder::new();
    // Trying every interleaving would take too long, and most races need only a few switches
    // between threads.
    model.preemption_bound = Some(3);
    model.check(move || {
        let shared = Arc::new(make());
        let spawn = |task: fn(&T)| {
            let shared = shared.clone();
            thread::spawn(move || task(&shared))
        };
        for thread in tasks.map(spawn) {
            thread.join().unwrap();
        }
        check(&shared);
    });
}

/// A model of a Java object: a lock word, and a field that the lock guards.
#[derive(Default)]
struct Object {
    header: AtomicU32,
    field: Counter,
    /// The owner's nesting depth in the lock at the moment when the contending thread inflated it,
    /// or 0 if the lock was not inflated.
    inflated_depth: AtomicU32,
    /// How many times the owner entered the thin lock, minus how many times it left it.
    thin_depth: AtomicU32,
}

impl Object {
    fn word(&self) -> LockWord<'_> {
        LockWord(&self.header)
    }

    /// Increments the field under the lock, if one attempt to take the lock succeeds.
    fn increment_if_free(&self, thread: ThreadId) {
        if self.word().try_enter(thread) {
            self.field.increment();
            while !self.word().try_exit(thread) {
                thread::yield_now();
            }
        }
    }

    /// Changes the hash bits, as taking an identity hash does.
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
        let mut entered = 0;
        for _ in 0..2 {
            entered += usize::from(object.word().try_enter(1));
        }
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

/// A model of a VM with two threads. Each thread has a counter that stands for the heap. Only the
/// counter's own thread and the collector touch it.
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

    /// Acts as thread 0, which starts out runnable, passes one safepoint, and ends.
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

    /// Acts as thread 1, which returns from a system call, uses the heap, and enters another system
    /// call.
    fn return_from_native(&self) {
        let (status, heap) = &self.threads[1];
        self.handshake.enter(status, State::Native);
        heap.increment();
        self.handshake.leave(status, State::Native);
    }

    /// Acts as the collector: stops the first `count` threads, increments their counters, and
    /// resumes them.
    fn collect(&self, count: usize) {
        let statuses = || self.threads[..count].iter().map(|(status, _)| status);
        self.handshake.request_stop(statuses());
        self.handshake.await_stop();
        for (_, heap) in &self.threads[..count] {
            heap.increment();
        }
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
            world.collect(1);
            world.collect(1);
        }],
        |world| {
            assert_eq!(world.counts(), [4, 0]);
        },
    );
}

//! The GC lock: the right to collect or to walk the heap, which one thread holds at a time.
//!
//! It is not a plain mutex, for three reasons. A thread must count as suspended while it waits, or
//! the holder could never stop the world. A thread that waits in order to collect must learn
//! whether the holder has collected, because that often makes its own collection unnecessary. And
//! after shutdown only one thread may take the lock.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::daemons::gc_daemon::GcDaemon;
use crate::event::{Event, Scope};
use crate::host::{FromHeap, Host};

/// The lock that serialises collections.
#[derive(Default)]
pub(crate) struct GcLock {
    /// This mutex is held only briefly, and never across a call to the VM that can block.
    state: Mutex<LockState>,
    released: Condvar,
    /// Whether the holder is running a concurrent collection. It is written with `state` locked,
    /// and is atomic so that allocating threads can read it without that mutex.
    concurrent: AtomicBool,
}

/// Who holds the GC lock. A thread is named by its mutator's `thread_key`.
#[derive(Default)]
struct LockState {
    holder: Option<usize>,
    /// After shutdown, the only thread that may still take the lock.
    reserved_for: Option<usize>,
    /// How many times the lock has been released.
    releases: u64,
    /// The scope of the collection that the present or the last holder ran, if it ran one.
    scope: Option<Scope>,
}

impl LockState {
    fn is_free_for(&self, thread: usize) -> bool {
        self.holder.is_none() && self.reserved_for.is_none_or(|only| only == thread)
    }
}

/// The outcome of [`GcLock::acquire_or_wait`].
pub(crate) enum Acquisition<'a> {
    Acquired(GcLockGuard<'a>),
    /// Another thread held the lock and has released it. If it ran a collection, this is its scope.
    Waited(Option<Scope>),
    /// This thread holds the lock already.
    Recursive,
}

impl GcLock {
    pub fn is_free_for(&self, host: &dyn Host) -> bool {
        let thread = host.mutator().thread_key();
        self.state.lock().is_free_for(thread)
    }

    pub fn is_collecting_concurrently(&self) -> bool {
        self.concurrent.load(Acquire)
    }

    /// Lets no thread but the caller take the lock from now on. Only the first call has an effect.
    pub fn reserve_for(&self, host: &dyn Host) {
        let thread = host.mutator().thread_key();
        self.state.lock().reserved_for.get_or_insert(thread);
    }

    /// Takes the lock if it is free. The guard tells `daemon` when it releases the lock.
    pub fn try_acquire<'a>(
        &'a self,
        host: &dyn Host,
        daemon: &'a GcDaemon,
    ) -> Option<GcLockGuard<'a>> {
        let thread = host.mutator().thread_key();
        let mut state = self.state.lock();
        if !state.is_free_for(thread) {
            return None;
        }
        state.holder = Some(thread);
        state.scope = None;
        Some(GcLockGuard { lock: self, daemon })
    }

    /// Takes the lock if it is free, and otherwise waits until its holder has released it.
    pub fn acquire_or_wait<'a>(&'a self, host: &dyn Host, daemon: &'a GcDaemon) -> Acquisition<'a> {
        let thread = host.mutator().thread_key();
        let state = self.state.lock();
        let is_recursive = state.holder == Some(thread);
        let releases = state.releases;
        drop(state);

        if is_recursive {
            host.report(FromHeap::TOKEN, &Event::RecursiveCollection);
            return Acquisition::Recursive;
        }
        if let Some(guard) = self.try_acquire(host, daemon) {
            return Acquisition::Acquired(guard);
        }

        let start = Instant::now();
        let mut scope = None;
        host.vm_wait(FromHeap::TOKEN, &mut || {
            scope = self.wait_for_release(thread, releases)
        });
        // After shutdown the wait is not logged, so that no log line appears after the VM's final
        // message.
        if scope.is_some() && self.state.lock().reserved_for.is_none() {
            host.report(FromHeap::TOKEN, &Event::Waited(start.elapsed()));
        }
        Acquisition::Waited(scope)
    }

    /// Waits for the lock and takes it. Returns `None` if this thread holds it already.
    pub fn acquire<'a>(&'a self, host: &dyn Host, daemon: &'a GcDaemon) -> Option<GcLockGuard<'a>> {
        loop {
            match self.acquire_or_wait(host, daemon) {
                Acquisition::Acquired(guard) => return Some(guard),
                Acquisition::Waited(_) => {}
                Acquisition::Recursive => return None,
            }
        }
    }

    /// Blocks until `thread` could take the lock, or until another thread has taken it after a
    /// release. `releases` is the count of releases when the caller began to wait. Returns the
    /// scope of the collection that it waited for, if there was one.
    fn wait_for_release(&self, thread: usize, releases: u64) -> Option<Scope> {
        let mut state = self.state.lock();
        let mut scope = state.scope;
        loop {
            let has_new_holder = state.releases != releases && state.holder.is_some();
            if state.is_free_for(thread) || has_new_holder {
                return scope;
            }
            self.released.wait(&mut state);
            scope = scope.or(state.scope);
        }
    }
}

/// Proof that this thread holds the GC lock. Dropping it releases the lock.
pub(crate) struct GcLockGuard<'a> {
    lock: &'a GcLock,
    daemon: &'a GcDaemon,
}

impl GcLockGuard<'_> {
    /// Tells waiting and allocating threads what kind of collection the holder is starting.
    pub fn announce_collection(&self, scope: Scope, concurrent: bool) {
        let mut state = self.lock.state.lock();
        state.scope = Some(scope);
        self.lock.concurrent.store(concurrent, Release);
    }
}

impl Drop for GcLockGuard<'_> {
    fn drop(&mut self) {
        let mut state = self.lock.state.lock();
        state.holder = None;
        state.releases += 1;
        self.lock.concurrent.store(false, Release);
        self.lock.released.notify_all();
        // `gc_lock_released` locks the GC daemon's `schedule` mutex. The daemon locks `state` while
        // it holds that mutex, so `state` must be unlocked first to avoid a deadlock.
        drop(state);
        self.daemon.gc_lock_released();
    }
}

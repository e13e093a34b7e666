//! Inflated monitors: the records that replace thin locks once a thread has to block.
//!
//! A monitor is a re-entrant mutex with a *wait set*, the queue of threads that are in
//! `Object.wait`. An object keeps its monitor until the object dies. A thread that has a handle for
//! the object can therefore use the monitor without fear that it is freed.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32};

use parking_lot::lock_api::RawMutex as _;
use parking_lot::{Mutex, RawMutex};
use vm_heap::{MonitorCounts, ObjRef, RootSlot};

use crate::meta::Metadata;
use crate::runtime::{JavaStatus, Thread};
use crate::thread::lock_word::MonitorId;
use crate::thread::{ThreadId, Wake};

/// The lock and the wait set of one object.
pub(super) struct Monitor {
    /// The object, as a weak reference. [`MonitorTable::sweep`] frees the monitor once the object
    /// is dead.
    object: RootSlot,
    mutex: RawMutex,
    /// The id of the thread that holds `mutex`, or 0 if none does. Only the holder of `mutex`
    /// writes this field, `reentries` and `has_notified`.
    owner: AtomicU16,
    /// The number of times that the owner has entered, not counting the first.
    reentries: AtomicU32,
    /// Whether [`Waiters::notified`] has any threads. While it is false, `release` need not lock
    /// `waiters`.
    has_notified: AtomicBool,
    waiters: Mutex<Waiters>,
}

/// The threads that are in `Object.wait` on one monitor.
#[derive(Default)]
struct Waiters {
    /// The wait set: the threads that have not been notified, oldest first.
    waiting: VecDeque<Arc<Thread>>,
    /// The threads that have been notified but not yet woken. They are woken when the notifying
    /// thread releases the monitor, because they could not enter it any sooner.
    notified: Vec<Arc<Thread>>,
}

impl Monitor {
    pub fn owner(&self) -> Option<ThreadId> {
        match self.owner.load(Relaxed) {
            0 => None,
            owner => Some(owner),
        }
    }

    /// Enters or re-enters the monitor without blocking. Returns false if another thread holds it.
    pub fn try_enter(&self, thread: ThreadId) -> bool {
        if self.owner() == Some(thread) {
            self.reentries
                .store(self.reentries.load(Relaxed) + 1, Relaxed);
            return true;
        }
        let entered = self.mutex.try_lock();
        if entered {
            self.owner.store(thread, Relaxed);
        }
        entered
    }

    /// Blocks until the monitor is free, and then makes `thread` its owner, with that many
    /// re-entries.
    pub fn acquire(&self, thread: ThreadId, reentries: u32) {
        self.mutex.lock();
        self.owner.store(thread, Relaxed);
        self.reentries.store(reentries, Relaxed);
    }

    /// Undoes one entry. Only the owner may call this.
    pub fn exit(&self) {
        match self.reentries.load(Relaxed) {
            0 => drop(self.release()),
            reentries => self.reentries.store(reentries - 1, Relaxed),
        }
    }

    /// Undoes all entries, wakes the notified threads, and returns the number of re-entries that
    /// there were. Normally only the owner may call this. Another thread may do so in the two cases
    /// in which the owner cannot reach the monitor: the monitor was never installed in an object's
    /// lock word, or its object is dead.
    pub fn release(&self) -> u32 {
        let reentries = self.reentries.load(Relaxed);
        let mut notified = Vec::new();
        if self.has_notified.load(Relaxed) {
            self.has_notified.store(false, Relaxed);
            notified = mem::take(&mut self.waiters.lock().notified);
        }
        self.reentries.store(0, Relaxed);
        self.owner.store(0, Relaxed);
        // SAFETY: the monitor had an owner, and the mutex is locked whenever it has one.
        unsafe { self.mutex.unlock() };
        for thread in notified {
            thread.parker.wake(Wake::Notify);
        }
        reentries
    }

    pub fn add_waiter(&self, thread: Arc<Thread>) {
        self.waiters.lock().waiting.push_back(thread);
    }

    /// Returns whether `thread` is in the wait set.
    pub fn is_waiting(&self, thread: ThreadId) -> bool {
        self.waiters
            .lock()
            .waiting
            .iter()
            .any(|waiter| waiter.id == thread)
    }

    /// Removes `thread` from the wait set. Returns false if a notification has already removed it.
    pub fn remove_waiter(&self, thread: ThreadId) -> bool {
        let waiting = &mut self.waiters.lock().waiting;
        let Some(index) = waiting.iter().position(|waiter| waiter.id == thread) else {
            return false;
        };
        waiting.remove(index);
        true
    }

    /// Notifies up to `limit` threads, starting with the one that has waited longest. Only the
    /// owner may call this.
    pub fn notify(&self, limit: usize) {
        let Waiters { waiting, notified } = &mut *self.waiters.lock();
        for thread in waiting.drain(..limit.min(waiting.len())) {
            thread.set_java_status(JavaStatus::Blocked);
            notified.push(thread);
            self.has_notified.store(true, Relaxed);
        }
    }
}

/// All the monitors of a VM. They are allocated in the metadata arena, so that each is identified
/// by its offset there, which fits in the lock word of an object's header. The arena frees nothing,
/// so the table reuses the monitors of dead objects.
#[derive(Default)]
pub(crate) struct MonitorTable(Mutex<Pool>);

#[derive(Default)]
struct Pool {
    used: Vec<&'static Monitor>,
    free: Vec<&'static Monitor>,
}

impl MonitorTable {
    /// Prepares a monitor for `object` that `owner` already holds, and passes its id to `install`.
    /// If `install` returns false, because the lock word has changed, the monitor goes back to the
    /// free list.
    pub(super) fn inflate(
        &self,
        metadata: Metadata,
        object: ObjRef,
        (owner, reentries): (ThreadId, u32),
        install: impl FnOnce(MonitorId) -> bool,
    ) {
        let mut pool = self.0.lock();
        let monitor = pool.free.pop().unwrap_or_else(|| {
            metadata.store(Monitor {
                object: RootSlot::default(),
                mutex: RawMutex::INIT,
                owner: AtomicU16::new(0),
                reentries: AtomicU32::new(0),
                has_notified: AtomicBool::new(false),
                waiters: Mutex::default(),
            })
        });
        monitor.object.set(Some(object));
        monitor.acquire(owner, reentries);
        if install(MonitorId(metadata.offset_of(monitor))) {
            pool.used.push(monitor);
        } else {
            monitor.release();
            pool.free.push(monitor);
        }
    }

    /// Frees the monitors of dead objects. All other threads must be suspended.
    pub fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) -> MonitorCounts {
        let Pool { used, free } = &mut *self.0.lock();
        let before = used.len();
        used.retain(|&monitor| {
            let is_live = survives(&monitor.object);
            if !is_live {
                // An object can die while locked, because dex code need not unlock what it locks.
                if monitor.owner().is_some() {
                    monitor.release();
                }
                free.push(monitor);
            }
            is_live
        });
        MonitorCounts {
            live: used.len(),
            freed: before - used.len(),
        }
    }
}

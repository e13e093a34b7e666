//! Monitors for locks that are contended or waited on. An object keeps its monitor until it dies.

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

pub(super) struct Monitor {
    /// Weak: the sweep of the table frees the monitor of a dead object.
    object: RootSlot,
    mutex: RawMutex,
    /// Not 0 exactly while `mutex` is held. It and the next two are written only by the holder.
    owner: AtomicU16,
    reentries: AtomicU32,
    has_notified: AtomicBool,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    waiting: VecDeque<Arc<Thread>>,
    /// Woken only when the notifier leaves the monitor, since they could not enter it before.
    notified: Vec<Arc<Thread>>,
}

impl Monitor {
    pub fn owner(&self) -> Option<ThreadId> {
        Some(self.owner.load(Relaxed)).filter(|&owner| owner != 0)
    }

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

    /// Blocks until the monitor is `thread`'s.
    pub fn acquire(&self, thread: ThreadId, reentries: u32) {
        self.mutex.lock();
        self.owner.store(thread, Relaxed);
        self.reentries.store(reentries, Relaxed);
    }

    /// Leaves once. The caller is the owner.
    pub fn exit(&self) {
        match self.reentries.load(Relaxed) {
            0 => drop(self.release()),
            reentries => self.reentries.store(reentries - 1, Relaxed),
        }
    }

    /// Leaves altogether, and returns the re-entries undone. The caller is the owner.
    pub fn release(&self) -> u32 {
        let reentries = self.reentries.load(Relaxed);
        let mut notified = Vec::new();
        if self.has_notified.load(Relaxed) {
            self.has_notified.store(false, Relaxed);
            notified = mem::take(&mut self.waiters.lock().notified);
        }
        self.reentries.store(0, Relaxed);
        self.owner.store(0, Relaxed);
        // SAFETY: the mutex is held while there is an owner.
        unsafe { self.mutex.unlock() };
        for thread in notified {
            thread.parker.wake(Wake::Notify);
        }
        reentries
    }

    pub fn add_waiter(&self, thread: Arc<Thread>) {
        self.waiters.lock().waiting.push_back(thread);
    }

    pub fn is_waiting(&self, thread: ThreadId) -> bool {
        self.waiters
            .lock()
            .waiting
            .iter()
            .any(|waiter| waiter.id == thread)
    }

    /// Returns whether the thread was still waiting, and so was not notified.
    pub fn remove_waiter(&self, thread: ThreadId) -> bool {
        let waiting = &mut self.waiters.lock().waiting;
        waiting
            .iter()
            .position(|waiter| waiter.id == thread)
            .and_then(|index| waiting.remove(index))
            .is_some()
    }

    /// Notifies the longest waiters, up to `limit`. The caller is the owner.
    pub fn notify(&self, limit: usize) {
        let Waiters { waiting, notified } = &mut *self.waiters.lock();
        for thread in waiting.drain(..limit.min(waiting.len())) {
            thread.set_java_status(JavaStatus::Blocked);
            notified.push(thread);
            self.has_notified.store(true, Relaxed);
        }
    }
}

/// Every monitor. They live in the metadata arena, so that a lock word can name one, and are reused.
#[derive(Default)]
pub(crate) struct MonitorTable(Mutex<Pool>);

#[derive(Default)]
struct Pool {
    used: Vec<&'static Monitor>,
    free: Vec<&'static Monitor>,
}

impl MonitorTable {
    /// Offers `install` the id of a monitor that `owner` holds. The monitor is kept if `install` takes it.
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

    /// Frees the monitors of dead objects, with threads stopped.
    pub fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) -> MonitorCounts {
        let Pool { used, free } = &mut *self.0.lock();
        let before = used.len();
        used.retain(|&monitor| {
            let is_live = survives(&monitor.object);
            if !is_live {
                // Dex code need not unlock what it locks.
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

//! The VM's threads, by id.

use std::sync::Arc;

use parking_lot::lock_api::RawMutex as _;
use parking_lot::{RawMutex, RwLock};

use crate::runtime::{CurrentThread, Thread};
use crate::thread::{Handshake, State, ThreadId};

/// A thread takes five mappings, and Linux allows a process 65,530 unless it is told otherwise.
pub(super) const MAX_THREADS: ThreadId = 12_000;

pub struct ThreadList {
    table: RwLock<Table>,
    pub(super) handshake: Handshake,
    /// Held from `suspend_all` to `resume_all`.
    stopper: RawMutex,
}

#[derive(Default)]
struct Table {
    /// The thread with id `n` is at `n - 1`.
    slots: Vec<Option<Arc<Thread>>>,
    /// The thread that has suspended all the others, if one has.
    stopped_by: Option<ThreadId>,
}

impl Table {
    fn threads(&self) -> impl Iterator<Item = &Arc<Thread>> {
        self.slots.iter().flatten()
    }
}

impl ThreadList {
    pub(crate) fn new() -> ThreadList {
        ThreadList {
            table: RwLock::default(),
            handshake: Handshake::default(),
            stopper: RawMutex::INIT,
        }
    }

    /// Adds a thread, which is not yet runnable, under the lowest free id. `None`: every id is taken.
    pub(super) fn add(&self, make: impl FnOnce(ThreadId) -> Thread) -> Option<Arc<Thread>> {
        let mut table = self.table.write();
        let index = table
            .slots
            .iter()
            .position(Option::is_none)
            .unwrap_or(table.slots.len());
        let thread = Arc::new(make(
            ThreadId::try_from(index + 1)
                .ok()
                .filter(|&id| id <= MAX_THREADS)?,
        ));
        if table.stopped_by.is_some() {
            self.handshake.request_stop([&thread.status].into_iter());
        }
        if index == table.slots.len() {
            table.slots.push(None);
        }
        table.slots[index] = Some(thread.clone());
        Some(thread)
    }

    pub(super) fn remove(&self, thread: &Thread) {
        self.table.write().slots[usize::from(thread.id) - 1] = None;
    }

    pub fn get(&self, id: ThreadId) -> Option<Arc<Thread>> {
        self.table
            .read()
            .slots
            .get(usize::from(id).checked_sub(1)?)?
            .clone()
    }

    /// The threads of this moment, in order of id.
    pub fn snapshot(&self) -> Vec<Arc<Thread>> {
        self.table.read().threads().cloned().collect()
    }

    /// Stops every thread but `current`, which is runnable, until it calls [`ThreadList::resume_all`].
    pub(super) fn suspend_all(&self, current: &CurrentThread) {
        // Whoever holds the lock may be waiting for this very thread to stop.
        if !self.stopper.try_lock() {
            current.while_blocked(State::VmWait, || self.stopper.lock());
        }
        let mut table = self.table.write();
        table.stopped_by = Some(current.id);
        let others = table.threads().filter(|thread| thread.id != current.id);
        self.handshake
            .request_stop(others.map(|thread| &thread.status));
        table
            .threads()
            .for_each(|thread| thread.stack.raise_compiled_limit());
        drop(table);
        self.handshake.await_stop();
    }

    pub(super) fn resume_all(&self, current: &CurrentThread) {
        let mut table = self.table.write();
        assert_eq!(
            table.stopped_by,
            Some(current.id),
            "resume_all without suspend_all"
        );
        table.stopped_by = None;
        self.handshake
            .resume(table.threads().map(|thread| &thread.status));
        drop(table);
        // SAFETY: `stopped_by` was set, so `suspend_all` took the lock and nothing has released it.
        unsafe { self.stopper.unlock() };
    }
}

//! The list of the VM's threads, which assigns their ids and suspends them all on request.
//!
//! The suspension itself is the [`Handshake`]. This module adds two guarantees: only one thread
//! suspends the others at a time, and a thread that is added during a suspension cannot start to
//! run until the suspension ends.

use std::sync::Arc;

use parking_lot::lock_api::RawMutex as _;
use parking_lot::{RawMutex, RwLock};

use crate::runtime::{CurrentThread, Thread};
use crate::thread::{Handshake, State, ThreadId};

/// The most threads that a VM can have at once. A thread takes five memory mappings, and by default
/// Linux allows a process 65,530.
pub(super) const MAX_THREADS: ThreadId = 12_000;

/// The threads that are attached to a VM.
pub struct ThreadList {
    table: RwLock<Table>,
    pub(super) handshake: Handshake,
    /// The lock that a thread holds from its `suspend_all` to its `resume_all`.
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

    /// Calls `make` with the lowest free id, and adds the resulting thread, which must not yet be
    /// runnable. Returns `None` if every id is taken.
    pub(super) fn add(&self, make: impl FnOnce(ThreadId) -> Thread) -> Option<Arc<Thread>> {
        let mut table = self.table.write();
        let index = table
            .slots
            .iter()
            .position(Option::is_none)
            .unwrap_or(table.slots.len());
        let id = ThreadId::try_from(index + 1).ok()?;
        if id > MAX_THREADS {
            return None;
        }

        let thread = Arc::new(make(id));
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

    /// Returns the thread that has this id now, if any has.
    pub fn get(&self, id: ThreadId) -> Option<Arc<Thread>> {
        let index = usize::from(id).checked_sub(1)?;
        self.table.read().slots.get(index)?.clone()
    }

    /// Returns a copy of the list, in order of id.
    pub fn snapshot(&self) -> Vec<Arc<Thread>> {
        self.table.read().threads().cloned().collect()
    }

    /// Stops every thread but `current`, which must be runnable. They stay stopped until `current`
    /// calls [`ThreadList::resume_all`].
    pub(super) fn suspend_all(&self, current: &CurrentThread) {
        // The holder of the lock may be waiting for this very thread to stop, so this thread must
        // count as stopped while it waits for the lock.
        if !self.stopper.try_lock() {
            current.while_blocked(State::VmWait, || self.stopper.lock());
        }
        let mut table = self.table.write();
        table.stopped_by = Some(current.id);
        let others = table.threads().filter(|thread| thread.id != current.id);
        self.handshake
            .request_stop(others.map(|thread| &thread.status));
        // Compiled code checks for stack overflow on entry to a method. Raising a thread's stack
        // limit makes its next such check fail. The code then calls into the VM, which sees the
        // request to stop.
        for thread in table.threads() {
            thread.stack.raise_compiled_limit();
        }
        drop(table);
        self.handshake.await_stop();
    }

    /// Ends the suspension that `current` began.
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

//! An event count, which lets a thread wait for a condition that no mutex guards.
//!
//! A waiter reads the count, tests its condition, and then waits until the count differs from the
//! value that it read. A thread that changes the condition increments the count afterwards. If the
//! increment comes between the waiter's test and its wait, the wait returns at once, so the change
//! is not missed.

use parking_lot::{Condvar, Mutex};

/// A counter of events, on which threads can wait for the next event.
#[derive(Default)]
pub(crate) struct EventCount {
    count: Mutex<u64>,
    changed: Condvar,
}

impl EventCount {
    /// Returns the number of events so far.
    pub fn count(&self) -> u64 {
        *self.count.lock()
    }

    /// Counts one event, and wakes all waiters.
    pub fn notify(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
    }

    /// Blocks until the count is no longer `seen`.
    pub fn wait_past(&self, seen: u64) {
        self.changed
            .wait_while(&mut self.count.lock(), |count| *count == seen);
    }
}

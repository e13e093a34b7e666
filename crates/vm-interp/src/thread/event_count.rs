//! A way to wait for something to happen again.

use parking_lot::{Condvar, Mutex};

/// Read the count, test the condition, then wait past the count: a change in between is not missed.
#[derive(Default)]
pub(crate) struct EventCount {
    count: Mutex<u64>,
    changed: Condvar,
}

impl EventCount {
    pub fn count(&self) -> u64 {
        *self.count.lock()
    }

    pub fn notify(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
    }

    pub fn wait_past(&self, seen: u64) {
        self.changed
            .wait_while(&mut self.count.lock(), |count| *count == seen);
    }
}

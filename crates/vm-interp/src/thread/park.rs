//! The place where one thread waits to be woken.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// A reason for a thread to stop waiting.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Wake {
    /// `LockSupport`'s permit.
    Permit = 1,
    Notify = 2,
    /// A hint to look at the Java thread's `interrupted` field, which is the truth.
    Interrupt = 4,
}

/// Where one thread waits. A wake is remembered until a wait for it consumes it.
#[derive(Default)]
pub(crate) struct Parker {
    wakes: Mutex<u8>,
    changed: Condvar,
}

impl Parker {
    pub fn wake(&self, wake: Wake) {
        *self.wakes.lock() |= wake as u8;
        self.changed.notify_one();
    }

    /// Consumes `wake`, if it is there.
    pub fn take(&self, wake: Wake) -> bool {
        let mut wakes = self.wakes.lock();
        let present = *wakes & wake as u8 != 0;
        *wakes &= !(wake as u8);
        present
    }

    /// Waits for `wake`, which it leaves in place, for an interrupt, or for the deadline.
    pub fn wait(&self, wake: Wake, deadline: Option<Instant>) {
        let mut wakes = self.wakes.lock();
        while *wakes & (wake as u8 | Wake::Interrupt as u8) == 0 {
            match deadline {
                Some(deadline) if self.changed.wait_until(&mut wakes, deadline).timed_out() => {
                    break;
                }
                Some(_) => {}
                None => self.changed.wait(&mut wakes),
            }
        }
    }
}

/// `None`, for a timeout too long to represent, means never.
pub(crate) fn deadline_after(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

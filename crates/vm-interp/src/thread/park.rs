//! Parking: how one thread blocks until another wakes it.
//!
//! `LockSupport.park`, `Object.wait` and `Thread.sleep` all block in the thread's [`Parker`]. It
//! holds one flag for each reason to wake. A flag stays set until the thread clears it, and the
//! flags are tested under the same mutex that the thread waits with, so no wake-up is lost.
//!
//! For example, if thread B calls `unpark(A)` just before thread A calls `park`, then A finds the
//! flag [`Wake::Permit`] already set, and does not block. Flags do not count: two calls of `unpark`
//! release only one `park`.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// A reason for a thread to stop waiting. Each value is one bit.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Wake {
    /// The permit that `LockSupport.unpark` grants.
    Permit = 1,
    /// `Object.notify` has chosen this thread.
    Notify = 2,
    /// The thread may have been interrupted. This is only a hint: the `interrupted` field of its
    /// `java.lang.Thread` decides.
    Interrupt = 4,
}

/// The object in which one thread blocks. Any thread may wake it.
#[derive(Default)]
pub(crate) struct Parker {
    /// The bits of the [`Wake`] flags that are set.
    wakes: Mutex<u8>,
    changed: Condvar,
}

impl Parker {
    /// Sets the flag `wake`, and wakes the thread if it is blocked.
    pub fn wake(&self, wake: Wake) {
        *self.wakes.lock() |= wake as u8;
        self.changed.notify_one();
    }

    /// Clears the flag `wake`, and returns whether it was set.
    pub fn take(&self, wake: Wake) -> bool {
        let mut wakes = self.wakes.lock();
        let present = *wakes & wake as u8 != 0;
        *wakes &= !(wake as u8);
        present
    }

    /// Blocks until the flag `wake` or [`Wake::Interrupt`] is set, or the deadline passes. It
    /// clears no flag.
    pub fn wait(&self, wake: Wake, deadline: Option<Instant>) {
        let mut wakes = self.wakes.lock();
        while *wakes & (wake as u8 | Wake::Interrupt as u8) == 0 {
            let Some(deadline) = deadline else {
                self.changed.wait(&mut wakes);
                continue;
            };
            if self.changed.wait_until(&mut wakes, deadline).timed_out() {
                break;
            }
        }
    }
}

/// Returns the time at which `timeout` will have passed. Returns `None`, which means never, if
/// there is no timeout or it is too long to represent.
pub(crate) fn deadline_after(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

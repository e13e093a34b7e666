//! `LockSupport.park`, `Thread.sleep` and interrupts, built on each thread's
//! [`Parker`](crate::thread::Parker).
//!
//! An interrupt has two parts. The interrupting thread first sets the `interrupted` field of the
//! target's `java.lang.Thread`, and then sets the parker's interrupt flag to wake the target. The
//! target first clears the flag, and then reads the field. It therefore cannot miss an interrupt:
//! if the field is set just after the read, the flag is set later still, and ends the target's next
//! wait at once.

use std::time::{Duration, Instant};

use crate::runtime::{Env, Result, Thread, errors};
use crate::thread::{State, Wake, deadline_after};

impl Thread {
    /// Grants the thread a permit, which ends its current `park` or else its next one.
    pub fn unpark(&self) {
        self.parker.wake(Wake::Permit);
    }

    /// Wakes the thread from a sleep, wait or park. The caller must already have set the
    /// `interrupted` field of the thread's `java.lang.Thread`.
    pub fn interrupt(&self) {
        self.parker.wake(Wake::Interrupt);
    }
}

impl Env<'_> {
    /// Implements `Unsafe.park`. It blocks until there is a permit, an interrupt or the timeout,
    /// and consumes the permit.
    pub fn park(self, timeout: Option<Duration>) {
        let parker = &self.thread().parker;
        if parker.take(Wake::Permit) || self.is_interrupted() {
            return;
        }
        let state = if timeout.is_some() {
            State::TimedParked
        } else {
            State::Parked
        };
        self.thread()
            .while_blocked(state, || parker.wait(Wake::Permit, deadline_after(timeout)));
        parker.take(Wake::Permit);
    }

    /// Implements `Thread.sleep`. It throws `InterruptedException` if the thread is interrupted.
    pub fn sleep(self, duration: Duration) -> Result<()> {
        let parker = &self.thread().parker;
        let deadline = deadline_after(Some(duration));
        loop {
            self.check_interrupt(Some("sleep interrupted"))?;
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(());
            }
            self.thread()
                .while_blocked(State::Sleeping, || parker.wait(Wake::Interrupt, deadline));
        }
    }

    /// Returns the thread's interrupt status, and leaves the status set. An interrupt that comes
    /// too late to be seen here ends the thread's next wait.
    pub(crate) fn is_interrupted(self) -> bool {
        self.thread().parker.take(Wake::Interrupt);
        self.current_thread().is_some_and(|peer| {
            peer.get_field(self.well_known().thread_interrupted)
                .boolean()
        })
    }

    /// If the thread has been interrupted, clears its interrupt status and throws
    /// `InterruptedException`.
    pub(crate) fn check_interrupt(self, message: Option<&str>) -> Result<()> {
        let Some(peer) = self.current_thread() else {
            return Ok(());
        };
        if !self.is_interrupted() {
            return Ok(());
        }

        peer.set_field(self.well_known().thread_interrupted, false);
        Err(self.throw_with(errors::INTERRUPTED, message, None))
    }
}

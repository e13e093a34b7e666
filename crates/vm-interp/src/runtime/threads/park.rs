//! Sleeping, parking and interrupting, as Java code sees them.

use std::time::{Duration, Instant};

use crate::runtime::{Env, Result, Thread, errors};
use crate::thread::{State, Wake, deadline_after};

impl Thread {
    pub fn unpark(&self) {
        self.parker.wake(Wake::Permit);
    }

    /// Ends a sleep, wait or park. The caller has set the Java thread's `interrupted` field.
    pub fn interrupt(&self) {
        self.parker.wake(Wake::Interrupt);
    }
}

impl Env<'_> {
    /// `Unsafe.park`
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

    /// `Thread.sleep`
    pub fn sleep(self, duration: Duration) -> Result<()> {
        let (parker, deadline) = (&self.thread().parker, deadline_after(Some(duration)));
        loop {
            self.check_interrupt(Some("sleep interrupted"))?;
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(());
            }
            self.thread()
                .while_blocked(State::Sleeping, || parker.wait(Wake::Interrupt, deadline));
        }
    }

    /// Reads the interrupt status. An interrupt that this misses ends the thread's next wait.
    pub(crate) fn is_interrupted(self) -> bool {
        self.thread().parker.take(Wake::Interrupt);
        self.current_thread().is_some_and(|peer| {
            peer.get_field(self.well_known().thread_interrupted)
                .boolean()
        })
    }

    /// Turns an interrupt into an `InterruptedException`.
    pub(crate) fn check_interrupt(self, message: Option<&str>) -> Result<()> {
        let Some(peer) = self.current_thread().filter(|_| self.is_interrupted()) else {
            return Ok(());
        };
        peer.set_field(self.well_known().thread_interrupted, false);
        Err(self.throw_with(errors::INTERRUPTED, message, None))
    }
}

//! Sleeping, parking and interrupting.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{State, Thread};
use crate::{Env, Result, errors};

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
            .blocked(state, || parker.wait(Wake::Permit, deadline_after(timeout)));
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
                .blocked(State::Sleeping, || parker.wait(Wake::Interrupt, deadline));
        }
    }

    /// Reads the interrupt status. An interrupt that this misses ends the thread's next wait.
    pub(crate) fn is_interrupted(self) -> bool {
        self.thread().parker.take(Wake::Interrupt);
        self.current_thread()
            .is_some_and(|peer| peer.get_field(self.known().thread_interrupted).boolean())
    }

    /// Turns an interrupt into an `InterruptedException`.
    pub(crate) fn check_interrupt(self, message: Option<&str>) -> Result<()> {
        let Some(peer) = self.current_thread().filter(|_| self.is_interrupted()) else {
            return Ok(());
        };
        peer.set_field(self.known().thread_interrupted, false);
        Err(self.throw_with(errors::INTERRUPTED, message, None))
    }
}

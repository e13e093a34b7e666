//! Java's monitors: thin locks in the header, inflated under contention or by `wait`.

mod counted;
mod inflated;

use std::time::{Duration, Instant};

use crate::runtime::{LockStep, Obj, Probes, Result, errors};
use crate::thread::lock_word::{Lock, LockWord, MonitorId};
use crate::thread::{State, ThreadId, Wake, deadline_after};

pub(crate) use self::counted::CountedLocks;
use self::inflated::Monitor;
pub(crate) use self::inflated::MonitorTable;

/// Attempts at a contended lock before blocking. Most are held for less time than a system call takes.
const SPINS: u32 = 40;

impl<'e> Obj<'e> {
    /// `monitor-enter`
    pub fn lock(self) {
        self.probe(LockStep::Entering);
        if !self.try_lock() {
            self.lock_contended();
        }
    }

    /// Takes the lock unless another thread holds it.
    fn try_lock(self) -> bool {
        let (word, me) = (self.lock_word(), self.env().thread().id);
        while !word.try_enter(me) {
            match word.read() {
                Lock::Unlocked => {}
                Lock::Thin { owner, .. } if owner != me => return false,
                thin @ Lock::Thin { .. } => self.inflate(thin),
                Lock::Inflated { monitor } => return self.monitor(monitor).try_enter(me),
            }
        }
        true
    }

    fn lock_contended(self) {
        let mut spins = 0;
        while !self.try_lock() {
            match self.lock_word().read() {
                Lock::Inflated { monitor } => return self.block_on(self.monitor(monitor), 0),
                thin if spins >= SPINS => self.inflate(thin),
                _ => std::hint::spin_loop(),
            }
            spins += 1;
        }
    }

    fn block_on(self, monitor: &Monitor, reentries: u32) {
        let (vm, thread) = (self.env().vm(), self.env().thread());
        vm.notify(|sink| sink.lock(self, LockStep::Blocking));
        self.awaiting(State::Monitor, || monitor.acquire(thread.id, reentries));
        vm.notify(|sink| sink.lock(self, LockStep::Unblocked));
    }

    fn probe(self, step: LockStep) {
        self.env()
            .vm()
            .notify_if(Probes::LOCKS, |sink| sink.lock(self, step));
    }

    /// `monitor-exit`
    pub fn unlock(self) -> Result<()> {
        let (word, me) = (self.lock_word(), self.env().thread().id);
        while !word.try_exit(me) {
            match word.read() {
                Lock::Thin { owner, .. } if owner == me => {}
                Lock::Inflated { monitor } if self.monitor(monitor).owner() == Some(me) => {
                    self.monitor(monitor).exit();
                    break;
                }
                _ => {
                    let message = format_args!(
                        "unlock of unowned monitor on object of type '{}'",
                        self.class()
                    );
                    return Err(self.env().throw(errors::ILLEGAL_MONITOR_STATE, message));
                }
            }
        }
        self.probe(LockStep::Exited);
        Ok(())
    }

    pub fn lock_owner(self) -> Option<ThreadId> {
        match self.lock_word().read() {
            Lock::Unlocked => None,
            Lock::Thin { owner, .. } => Some(owner),
            Lock::Inflated { monitor } => self.monitor(monitor).owner(),
        }
    }

    /// `Thread.holdsLock`
    pub fn holds_lock(self) -> bool {
        self.lock_owner() == Some(self.env().thread().id)
    }

    /// `Object.wait`
    pub fn wait(self, timeout: Option<Duration>) -> Result<()> {
        let (env, thread) = (self.env(), self.env().thread());
        self.require_lock("wait")?;
        env.check_interrupt(None)?;
        let monitor = loop {
            match self.lock_word().read() {
                Lock::Inflated { monitor } => break self.monitor(monitor),
                thin => self.inflate(thin),
            }
        };
        let state = if timeout.is_some() {
            State::TimedWait
        } else {
            State::Wait
        };
        let deadline = deadline_after(timeout);

        monitor.add_waiter(
            env.vm()
                .threads
                .get(thread.id)
                .expect("a running thread is on the list"),
        );
        let reentries = monitor.release();
        loop {
            self.awaiting(state, || thread.parker.wait(Wake::Notify, deadline));
            // A wake may be left over from an earlier wait; the list of waiters is the truth.
            thread.parker.take(Wake::Notify);
            let timed_out = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if timed_out || env.is_interrupted() || !monitor.is_waiting(thread.id) {
                break;
            }
        }
        self.block_on(monitor, reentries);
        // A thread that was both notified and interrupted returns normally, or the notification would be lost.
        if monitor.remove_waiter(thread.id) {
            env.check_interrupt(None)
        } else {
            Ok(())
        }
    }

    pub fn notify(self) -> Result<()> {
        self.notify_up_to(1, "notify")
    }

    pub fn notify_all(self) -> Result<()> {
        self.notify_up_to(usize::MAX, "notifyAll")
    }

    fn notify_up_to(self, limit: usize, method: &str) -> Result<()> {
        self.require_lock(method)?;
        // Nobody waits on a thin lock.
        if let Lock::Inflated { monitor } = self.lock_word().read() {
            self.monitor(monitor).notify(limit);
        }
        Ok(())
    }

    fn require_lock(self, method: &str) -> Result<()> {
        if self.holds_lock() {
            return Ok(());
        }
        Err(self.env().throw(
            errors::ILLEGAL_MONITOR_STATE,
            format_args!("object not locked by thread before {method}()"),
        ))
    }

    fn awaiting(self, state: State, wait: impl FnOnce()) {
        let thread = self.env().thread();
        thread.awaited.set(Some(self.raw()));
        thread.while_blocked(state, wait);
        thread.awaited.set(None);
    }

    /// Tries once to replace a thin lock, whoever holds it, by a monitor.
    fn inflate(self, seen: Lock) {
        if let Lock::Thin { owner, reentries } = seen {
            let vm = self.env().vm();
            let install = |monitor| self.lock_word().try_inflate(seen, monitor);
            vm.monitors
                .inflate(vm.metadata(), self.raw(), (owner, reentries), install);
        }
    }

    fn lock_word(self) -> LockWord<'e> {
        // SAFETY: the handle keeps the object alive.
        LockWord(unsafe { self.env().memory().lock_word(self.raw()) })
    }

    fn monitor(self, id: MonitorId) -> &'e Monitor {
        // SAFETY: an inflated lock word names a monitor, which stays this object's while the handle keeps it alive.
        unsafe { &*self.env().memory().metadata(id.0).cast() }
    }
}

//! Java's monitors: `synchronized`, `Object.wait` and `Object.notify`.
//!
//! A lock starts as a *thin lock*, a thread id and a count in the object's header, which
//! [`crate::thread::lock_word`] describes. It is *inflated* to a [`Monitor`], a record with a mutex
//! and a queue of waiting threads, in three cases: another thread has spun on it for too long, its
//! count overflows, or its owner calls `wait`.
//!
//! `wait` and `notify` have Mesa semantics (signal and continue): the notifying thread keeps the
//! lock, and the notified thread competes for it later. No notification is lost, because a thread
//! joins the queue before it releases the lock, and only the lock's owner can notify. For example:
//!
//! 1. Thread A calls `wait`. It joins the queue, releases the lock, and blocks.
//! 2. Thread B takes the lock and calls `notify`, which removes A from the queue.
//! 3. B releases the lock, which wakes A.
//! 4. A sees that it is no longer in the queue, takes the lock again, and returns.

mod counted;
mod inflated;

use std::time::{Duration, Instant};

use crate::runtime::{LockStep, Obj, Probes, Result, errors};
use crate::thread::lock_word::{Lock, LockWord, MonitorId};
use crate::thread::{State, ThreadId, Wake, deadline_after};

pub(crate) use self::counted::CountedLocks;
use self::inflated::Monitor;
pub(crate) use self::inflated::MonitorTable;

/// The number of attempts at a contended thin lock before a thread inflates it and blocks. Most
/// locks are held for less time than the system call to block would take.
const SPINS: u32 = 40;

impl<'e> Obj<'e> {
    /// Takes this object's lock, as `monitor-enter` does. It blocks while another thread holds the
    /// lock.
    pub fn lock(self) {
        self.probe(LockStep::Entering);
        if !self.try_lock() {
            self.lock_contended();
        }
    }

    /// Takes the lock without blocking. Returns false if another thread holds it.
    fn try_lock(self) -> bool {
        let word = self.lock_word();
        let me = self.env().thread().id;
        while !word.try_enter(me) {
            match word.read() {
                // The word changed during the attempt. Try again.
                Lock::Unlocked => {}
                Lock::Thin { owner, .. } if owner != me => return false,
                // This thread owns the lock. The attempt therefore failed either because the count
                // of re-entries is at its maximum, or because another thread changed the
                // identity-hash bits in the same word. Inflating the lock lets the next attempt
                // succeed in both cases.
                thin @ Lock::Thin { .. } => self.inflate(thin),
                Lock::Inflated { monitor } => return self.monitor(monitor).try_enter(me),
            }
        }
        true
    }

    /// Takes a lock that another thread holds. It spins on a thin lock for a while, then inflates
    /// it and blocks.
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

    /// Blocks until this thread owns `monitor`, with `reentries` as its count of re-entries.
    /// Diagnostic tools are told, through the VM's event sink, both before and after the thread
    /// blocks.
    fn block_on(self, monitor: &Monitor, reentries: u32) {
        let vm = self.env().vm();
        let thread = self.env().thread();
        vm.notify(|sink| sink.lock(self, LockStep::Blocking));
        self.awaiting(State::Monitor, || monitor.acquire(thread.id, reentries));
        vm.notify(|sink| sink.lock(self, LockStep::Unblocked));
    }

    /// Reports `step` to the event sink, if lock events are turned on.
    fn probe(self, step: LockStep) {
        self.env()
            .vm()
            .notify_if(Probes::LOCKS, |sink| sink.lock(self, step));
    }

    /// Undoes one entry of the lock, as `monitor-exit` does. Throws `IllegalMonitorStateException`
    /// if this thread does not hold it.
    pub fn unlock(self) -> Result<()> {
        let word = self.lock_word();
        let me = self.env().thread().id;
        while !word.try_exit(me) {
            match word.read() {
                // Another thread changed the identity-hash bits in the same word. Try again.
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

    /// Returns the thread that holds this object's lock, if any does.
    pub fn lock_owner(self) -> Option<ThreadId> {
        match self.lock_word().read() {
            Lock::Unlocked => None,
            Lock::Thin { owner, .. } => Some(owner),
            Lock::Inflated { monitor } => self.monitor(monitor).owner(),
        }
    }

    /// Returns whether the calling thread holds this object's lock.
    pub fn holds_lock(self) -> bool {
        self.lock_owner() == Some(self.env().thread().id)
    }

    /// Implements `Object.wait`. It releases the lock, blocks until a notification, an interrupt or
    /// the timeout, and then takes the lock again with the same count of re-entries.
    pub fn wait(self, timeout: Option<Duration>) -> Result<()> {
        let env = self.env();
        let thread = env.thread();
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

        let waiter = env.vm().threads.get(thread.id);
        monitor.add_waiter(waiter.expect("a running thread is on the list"));
        let reentries = monitor.release();
        loop {
            self.awaiting(state, || thread.parker.wait(Wake::Notify, deadline));
            // The parker's `Notify` flag may be left over from an earlier wait. Only absence from
            // the monitor's queue shows that this thread has been notified.
            thread.parker.take(Wake::Notify);
            let timed_out = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if timed_out || env.is_interrupted() || !monitor.is_waiting(thread.id) {
                break;
            }
        }

        self.block_on(monitor, reentries);
        // A thread that is still in the queue was not notified, and throws if it was interrupted. A
        // thread that was both notified and interrupted returns normally, because the notification
        // would otherwise be lost.
        if monitor.remove_waiter(thread.id) {
            env.check_interrupt(None)
        } else {
            Ok(())
        }
    }

    /// Implements `Object.notify`.
    pub fn notify(self) -> Result<()> {
        self.notify_up_to(1, "notify")
    }

    /// Implements `Object.notifyAll`.
    pub fn notify_all(self) -> Result<()> {
        self.notify_up_to(usize::MAX, "notifyAll")
    }

    fn notify_up_to(self, limit: usize, method: &str) -> Result<()> {
        self.require_lock(method)?;
        // `wait` always inflates the lock, so a thin lock has no waiters.
        if let Lock::Inflated { monitor } = self.lock_word().read() {
            self.monitor(monitor).notify(limit);
        }
        Ok(())
    }

    /// Throws unless the calling thread holds the lock. `method` names the caller in the message.
    fn require_lock(self, method: &str) -> Result<()> {
        if self.holds_lock() {
            return Ok(());
        }
        Err(self.env().throw(
            errors::ILLEGAL_MONITOR_STATE,
            format_args!("object not locked by thread before {method}()"),
        ))
    }

    /// Runs `wait` in the blocked state `state`. Meanwhile the thread records this object as the
    /// one that it is blocked on, for thread dumps.
    fn awaiting(self, state: State, wait: impl FnOnce()) {
        let thread = self.env().thread();
        thread.awaited.set(Some(self.raw()));
        thread.while_blocked(state, wait);
        thread.awaited.set(None);
    }

    /// Tries once to replace the thin lock `seen` by a monitor. The lock may belong to any thread.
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
        // SAFETY: an inflated lock word names a monitor, and that monitor is not reused while the
        // handle keeps the object alive.
        unsafe { &*self.env().memory().metadata(id.0).cast() }
    }
}

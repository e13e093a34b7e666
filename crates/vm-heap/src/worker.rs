//! The heap worker: the thread that enqueues cleared references and runs finalizers, and its watchdog.
//!
//! Everything on its queues is a root, and so is the object in hand.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::daemon::Life;
use crate::event::Event;
use crate::heap::Heap;
use crate::host::{Daemon, Host, RootKind};
use crate::object::{ObjRef, RootSlot};
use crate::priority::OsThread;
use crate::references::Harvest;

/// How often the GC daemon reads the watchdog's clock while the worker has work.
pub(crate) const WATCHDOG_TICK: Duration = Duration::from_millis(50);
/// The most that one reading adds to a call's time. A longer gap means that the process was stopped, as by Ctrl-Z, or
/// that a collection ran, and the finalizer is to blame for neither. No clock of the kernel's leaves that time out.
const LONGEST_GAP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Worker {
    /// Like the heap lock, never held across a safepoint.
    queues: Mutex<Queues>,
    work_arrived: Condvar,
    /// Signals that the queues are empty or the worker has ended.
    rested: Condvar,
}

#[derive(Default)]
struct Queues {
    life: Life,
    references: VecDeque<RootSlot>,
    finalizers: VecDeque<RootSlot>,
    call: Option<Call>,
    /// How many objects have ever been queued for finalization, and how many of their finalizers have returned.
    finalizers_queued: u64,
    finalizers_run: u64,
    /// Whether the watchdog has given its verdict, which it does once.
    is_wedged: bool,
}

/// The call that the worker is in.
struct Call {
    object: RootSlot,
    finalizing: bool,
    /// The time that the call has taken, as of `last_reading`.
    spent: Duration,
    last_reading: Instant,
    thread: OsThread,
}

impl Call {
    fn read_clock(&mut self) {
        let now = Instant::now();
        self.spent += (now - self.last_reading).min(LONGEST_GAP);
        self.last_reading = now;
    }
}

impl Queues {
    fn is_empty(&self) -> bool {
        self.references.is_empty() && self.finalizers.is_empty()
    }

    /// Takes the next object in hand, references first. Says whether it is to be finalized.
    fn begin_call(&mut self, thread: OsThread) -> Option<(ObjRef, bool)> {
        let finalizing = self.references.is_empty();
        let slot = if finalizing {
            &mut self.finalizers
        } else {
            &mut self.references
        }
        .pop_front()?;
        let object = slot.get()?;
        self.call = Some(Call {
            object: slot,
            finalizing,
            spent: Duration::ZERO,
            last_reading: Instant::now(),
            thread,
        });
        Some((object, finalizing))
    }
}

impl Heap {
    /// Waits until the finalizers queued so far have run, and with them the references queued before.
    pub fn run_finalization(&self, host: &dyn Host, timeout: Option<Duration>) {
        self.worker.catch_up(
            host,
            timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        );
    }

    /// Enqueues the waiting references on this thread, which so depends on no finalizer. Says whether there were any.
    pub fn enqueue_references(&self, host: &dyn Host) -> bool {
        let next = || self.worker.queues.lock().references.pop_front()?.get();
        let count = std::iter::from_fn(next)
            .map(|reference| host.enqueue(reference))
            .count();
        self.worker.rested.notify_all();
        count > 0
    }
}

impl Worker {
    pub fn run(&self, host: &dyn Host) {
        let thread = OsThread::current();
        loop {
            let mut queues = self.queues.lock();
            if let Some(call) = queues.call.take() {
                queues.finalizers_run += u64::from(call.finalizing);
                self.rested.notify_all();
            }
            if queues.life == Life::Dismissed {
                queues.life = Life::Forbidden;
                self.rested.notify_all();
                return;
            }
            let next = queues.begin_call(thread);
            drop(queues);
            match next {
                Some((object, true)) => host.finalize(object),
                Some((reference, false)) => host.enqueue(reference),
                None => host.vm_wait(&mut || {
                    let idle =
                        |queues: &mut Queues| queues.life == Life::Running && queues.is_empty();
                    self.work_arrived.wait_while(&mut self.queues.lock(), idle);
                }),
            }
        }
    }

    /// Queues a collection's harvest. Threads are suspended.
    pub fn accept(
        &self,
        host: &dyn Host,
        Harvest {
            mut cleared,
            to_finalize,
        }: Harvest,
    ) {
        cleared.retain(|&reference| host.wants_enqueue(reference));
        let root = |object| RootSlot::new(Some(object));
        let mut queues = self.queues.lock();
        queues.finalizers_queued += to_finalize.len() as u64;
        queues.references.extend(cleared.into_iter().map(root));
        queues.finalizers.extend(to_finalize.into_iter().map(root));
    }

    /// Starts or wakes the worker if it has work.
    pub fn wake(&self, host: &dyn Host) {
        if !self.queues.lock().is_empty() {
            Life::ensure_started(host, Daemon::HeapWorker, &self.queues, |queues| {
                &mut queues.life
            });
            self.work_arrived.notify_all();
        }
    }

    fn catch_up(&self, host: &dyn Host, deadline: Option<Instant>) {
        self.wake(host);
        let goal = self.queues.lock().finalizers_queued;
        let this_thread = OsThread::current();
        let is_behind = |queues: &mut Queues| {
            let call = queues.call.as_ref();
            let enqueuing =
                !queues.references.is_empty() || call.is_some_and(|call| !call.finalizing);
            // A finalizer that waited for the worker would wait for itself.
            let can_progress =
                queues.life == Life::Running && call.is_none_or(|call| call.thread != this_thread);
            can_progress && (enqueuing || queues.finalizers_run < goal)
        };
        host.vm_wait(&mut || match deadline {
            Some(deadline) => {
                _ = self
                    .rested
                    .wait_while_until(&mut self.queues.lock(), is_behind, deadline)
            }
            None => self.rested.wait_while(&mut self.queues.lock(), is_behind),
        });
    }

    pub fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        let queues = self.queues.lock();
        queues
            .references
            .iter()
            .for_each(|slot| visit(slot, RootKind::ReferenceCleanup));
        queues
            .finalizers
            .iter()
            .for_each(|slot| visit(slot, RootKind::Finalizing));
        if let Some(call) = &queues.call {
            visit(
                &call.object,
                if call.finalizing {
                    RootKind::Finalizing
                } else {
                    RootKind::ReferenceCleanup
                },
            );
        }
    }

    /// Advances the watchdog's clock. Returns whether the worker has work, and so needs another tick.
    pub fn tick(&self) -> bool {
        let mut queues = self.queues.lock();
        if let Some(call) = &mut queues.call {
            call.read_clock();
        }
        queues.call.is_some() || !queues.is_empty()
    }

    /// Warns of a call that has taken over half of `limit`, and declares it wedged past all of it. Threads are suspended.
    pub fn check_watchdog(&self, host: &dyn Host, limit: Duration, abort_if_wedged: bool) {
        let mut queues = self.queues.lock();
        if queues.is_wedged {
            return;
        }
        let Some(call) = &mut queues.call else { return };
        call.read_clock();
        let Call {
            spent, finalizing, ..
        } = *call;
        let Some(object) = call.object.get().filter(|_| spent > limit / 2) else {
            return;
        };
        let wedged = spent > limit;
        // A worker in the background may only have been starved, so it gets another chance.
        if wedged && call.thread.promote().is_some() {
            call.spent = Duration::ZERO;
            return;
        }
        queues.is_wedged = wedged;
        drop(queues);
        host.report(&Event::SlowWorker {
            spent,
            object,
            finalizing,
            wedged,
        });
        if wedged && abort_if_wedged {
            host.abort("");
        }
    }

    pub fn allow(&self) {
        let life = &mut self.queues.lock().life;
        if *life == Life::Forbidden {
            *life = Life::Unborn;
        }
    }

    pub fn dismiss(&self) {
        self.queues.lock().life.dismiss();
        self.work_arrived.notify_all();
        self.rested.notify_all();
    }

    pub fn wait_for_exit(&self) {
        self.rested.wait_while(&mut self.queues.lock(), |queues| {
            queues.life == Life::Dismissed
        });
    }
}

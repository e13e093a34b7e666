//! The heap worker, which is the thread that enqueues cleared references and runs finalizers, and
//! the watchdog that notices when one of its calls takes too long.
//!
//! A *call* is one run of a finalizer or one enqueueing of a reference. Every object on the
//! worker's queues is a root, and so is the object of the current call.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{DaemonState, ensure_started};
use crate::event::Event;
use crate::host::{Daemon, FatalError, FromHeap, Host, RootKind};
use crate::object::{ObjRef, RootSlot};
use crate::priority::OsThread;

/// How often the GC daemon reads the watchdog's clock while the worker has work.
pub(crate) const WATCHDOG_TICK: Duration = Duration::from_millis(50);
/// The most that one reading of the clock adds to a call's time. A longer gap means that the
/// process was stopped, as by Ctrl-Z, or that a collection ran, and that time must not count
/// against the finalizer. The kernel has no clock that leaves such time out.
const LONGEST_GAP: Duration = Duration::from_millis(100);

/// The state that the heap worker shares with the collector and with threads that wait for it.
#[derive(Default)]
pub(crate) struct HeapWorker {
    /// The worker's lock, which is never held across a safepoint.
    queues: Mutex<Queues>,
    work_arrived: Condvar,
    /// Signals that a call has returned, that references have been enqueued, or that the worker is
    /// ending.
    progressed: Condvar,
}

#[derive(Default)]
struct Queues {
    state: DaemonState,
    /// The cleared references that wait to be enqueued.
    references: VecDeque<RootSlot>,
    /// The objects that wait for their finalizers.
    finalizers: VecDeque<RootSlot>,
    call: Option<Call>,
    /// How many objects have ever been queued for finalization.
    finalizers_queued: u64,
    /// How many finalizers have returned.
    finalizers_run: u64,
    /// Whether the watchdog has reported the worker as stuck ("wedged"), which it does only once.
    is_wedged: bool,
}

/// The finalizer or the enqueueing that the worker is running now.
struct Call {
    object: RootSlot,
    /// Whether the call runs a finalizer, rather than enqueues a reference.
    finalizing: bool,
    /// The time that the call has taken, as of `last_reading`.
    spent: Duration,
    last_reading: Instant,
    thread: OsThread,
}

impl Call {
    /// Adds the time since the last reading to `spent`.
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

    /// Takes the next object off the queues, references first, and records the call. Returns the
    /// object, and whether it is to be finalized.
    fn begin_call(&mut self, thread: OsThread) -> Option<(ObjRef, bool)> {
        let finalizing = self.references.is_empty();
        let queue = if finalizing {
            &mut self.finalizers
        } else {
            &mut self.references
        };
        let slot = queue.pop_front()?;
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

/// The objects that one collection hands to the heap worker.
pub(crate) struct PendingReferences {
    /// The references that were cleared, and are to be enqueued.
    pub cleared: Vec<ObjRef>,
    /// The unreachable objects whose finalizers are to be run.
    pub to_finalize: Vec<ObjRef>,
}

impl HeapWorker {
    /// Runs the worker's loop, until the worker is told to end.
    pub fn run(&self, host: &dyn Host) {
        let thread = OsThread::current();
        loop {
            let mut queues = self.queues.lock();
            if let Some(call) = queues.call.take() {
                queues.finalizers_run += u64::from(call.finalizing);
                self.progressed.notify_all();
            }
            if queues.state == DaemonState::Stopping {
                queues.state = DaemonState::Disabled;
                self.progressed.notify_all();
                return;
            }
            let next = queues.begin_call(thread);
            drop(queues);
            match next {
                Some((object, true)) => host.finalize(FromHeap::TOKEN, object),
                Some((reference, false)) => host.enqueue(FromHeap::TOKEN, reference),
                None => host.vm_wait(FromHeap::TOKEN, &mut || {
                    let idle = |queues: &mut Queues| {
                        queues.state == DaemonState::Running && queues.is_empty()
                    };
                    self.work_arrived.wait_while(&mut self.queues.lock(), idle);
                }),
            }
        }
    }

    /// Queues the work that a collection has found. Threads are suspended.
    pub fn accept(&self, host: &dyn Host, pending: PendingReferences) {
        let PendingReferences {
            mut cleared,
            to_finalize,
        } = pending;
        cleared.retain(|&reference| host.wants_enqueue(FromHeap::TOKEN, reference));

        let root = |object| RootSlot::new(Some(object));
        let mut queues = self.queues.lock();
        queues.finalizers_queued += to_finalize.len() as u64;
        queues.references.extend(cleared.into_iter().map(root));
        queues.finalizers.extend(to_finalize.into_iter().map(root));
    }

    /// Enqueues the cleared references on the calling thread, and returns whether there were any.
    pub fn enqueue_references(&self, host: &dyn Host) -> bool {
        // The closure releases the lock before the host is called.
        let next_reference = || self.queues.lock().references.pop_front()?.get();
        let mut found_any = false;
        while let Some(reference) = next_reference() {
            host.enqueue(FromHeap::TOKEN, reference);
            found_any = true;
        }
        self.progressed.notify_all();
        found_any
    }

    /// Starts or wakes the worker if it has work.
    pub fn wake(&self, host: &dyn Host) {
        if !self.queues.lock().is_empty() {
            ensure_started(host, Daemon::HeapWorker, &self.queues, |queues| {
                &mut queues.state
            });
            self.work_arrived.notify_all();
        }
    }

    /// Waits until the finalizers queued so far have run and no reference waits to be enqueued. It
    /// gives up after `timeout`, or if the worker cannot make progress.
    pub fn wait_until_caught_up(&self, host: &dyn Host, timeout: Option<Duration>) {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.wake(host);
        let goal = self.queues.lock().finalizers_queued;
        let this_thread = OsThread::current();
        let is_behind = |queues: &mut Queues| {
            let call = queues.call.as_ref();
            let enqueuing =
                !queues.references.is_empty() || call.is_some_and(|call| !call.finalizing);
            // If the caller is a finalizer, it runs on the worker's thread and would wait for
            // itself.
            let can_progress = queues.state == DaemonState::Running
                && call.is_none_or(|call| call.thread != this_thread);
            can_progress && (enqueuing || queues.finalizers_run < goal)
        };
        host.vm_wait(FromHeap::TOKEN, &mut || match deadline {
            Some(deadline) => {
                _ = self
                    .progressed
                    .wait_while_until(&mut self.queues.lock(), is_behind, deadline)
            }
            None => self
                .progressed
                .wait_while(&mut self.queues.lock(), is_behind),
        });
    }

    /// Visits the queued objects, and the object of the present call. Threads are suspended.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        let queues = self.queues.lock();
        for slot in &queues.references {
            visit(slot, RootKind::ReferenceCleanup);
        }
        for slot in &queues.finalizers {
            visit(slot, RootKind::Finalizing);
        }
        if let Some(call) = &queues.call {
            let kind = if call.finalizing {
                RootKind::Finalizing
            } else {
                RootKind::ReferenceCleanup
            };
            visit(&call.object, kind);
        }
    }

    /// Advances the watchdog's clock. Returns whether the worker has work, and so needs another
    /// tick.
    pub fn tick(&self) -> bool {
        let mut queues = self.queues.lock();
        if let Some(call) = &mut queues.call {
            call.read_clock();
        }
        queues.call.is_some() || !queues.is_empty()
    }

    /// Reports a call that has taken more than half of `limit`, and declares the worker wedged
    /// (stuck) once the call has taken more than `limit`. Threads are suspended.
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
        if spent <= limit / 2 {
            return;
        }
        let Some(object) = call.object.get() else {
            return;
        };
        let wedged = spent > limit;
        // A worker with a background priority may only have been starved of processor time. It is
        // given a normal priority and another chance.
        if wedged && call.thread.promote().is_some() {
            call.spent = Duration::ZERO;
            return;
        }
        queues.is_wedged = wedged;
        drop(queues);
        host.report(
            FromHeap::TOKEN,
            &Event::SlowWorker {
                spent,
                object,
                finalizing,
                wedged,
            },
        );
        if wedged && abort_if_wedged {
            host.fatal_error(&FatalError::WorkerWedged);
        }
    }

    pub(super) fn allow(&self) {
        self.queues.lock().state.allow();
    }

    pub(super) fn stop(&self) {
        self.queues.lock().state.stop();
        self.work_arrived.notify_all();
        self.progressed.notify_all();
    }

    pub(super) fn wait_for_exit(&self) {
        self.progressed
            .wait_while(&mut self.queues.lock(), |queues| {
                queues.state == DaemonState::Stopping
            });
    }
}

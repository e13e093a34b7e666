//! One collection, from the first pause to its report.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use crate::counters::Counter;
use crate::event::{Collection, Event, MonitorCounts, Reason, Scope};
use crate::heap::{Heap, State};
use crate::host::{Host, RootKind};
use crate::marker::Marker;
use crate::mutator::Amount;
use crate::object::{ObjRef, RootSlot};
use crate::options::HeapOptions;
use crate::priority::OsThread;
use crate::references::{self, Retention};
use crate::span::Span;
use crate::turn::Turn;

/// The objects scanned between two chances for another thread to take over the marker: some tens of microseconds.
pub(crate) const SLICE: usize = 8192;
/// Precleaning stops once a round scans fewer objects than this, for the remark will then be as short.
const LITTLE_WORK: usize = 2048;
/// It also stops after this many rounds: threads may dirty cards as fast as they are cleaned.
const PRECLEAN_ROUNDS: usize = 12;

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub reason: Reason,
    pub scope: Scope,
    pub concurrent: bool,
    pub retention: Retention,
}

impl Plan {
    pub fn new(reason: Reason, scope: Scope, state: &State) -> Plan {
        let concurrent =
            state.options.concurrent && matches!(reason, Reason::Concurrent | Reason::Explicit);
        let clears_soft = reason == Reason::BeforeOom || state.is_fork_server;
        Plan {
            reason,
            scope,
            concurrent,
            retention: if clears_soft {
                Retention::NoSoft
            } else {
                Retention::SomeSoft
            },
        }
    }
}

/// What marking leaves for the sweep.
pub(crate) struct Marked {
    spans: Vec<Vec<Span>>,
    /// The bytes of all objects, marked or not.
    allocated: usize,
    monitors: MonitorCounts,
}

impl Heap {
    /// Runs a full collection on this thread, after any that is running.
    pub fn collect(&self, host: &dyn Host, reason: Reason) {
        if let Some(turn) = self.take_turn(host) {
            self.run_collection(host, &turn, self.plan(reason, Scope::Full), || {});
        }
    }

    pub(crate) fn plan(&self, reason: Reason, scope: Scope) -> Plan {
        Plan::new(reason, scope, &self.state.lock())
    }

    /// A collection that is not concurrent calls `while_stopped` after its sweep.
    pub(crate) fn run_collection(
        &self,
        host: &dyn Host,
        _turn: &Turn<'_>,
        plan: Plan,
        while_stopped: impl FnOnce(),
    ) -> Collection {
        let Plan {
            reason,
            scope,
            concurrent,
            ..
        } = plan;
        let start = Instant::now();
        let (id, since_last, options) = self.begin_collection(plan, start);
        let mut marker = self.marker.lock();
        let mut pauses = Vec::with_capacity(2);

        // Threads do not read the marks, so a concurrent collection clears them before it stops anyone.
        if concurrent && scope != Scope::Young {
            host.vm_wait(&mut || self.clear_marks(scope));
        }
        let mut pause_start = Instant::now();
        self.stop_the_world(host);
        // A background thread must not prolong everybody's pause.
        let old_nice = if concurrent {
            None
        } else {
            OsThread::current().promote()
        };
        self.check_before(host, &marker, &options, scope);
        host.report(&Event::CollectionEntered);
        if !concurrent {
            self.clear_marks(scope);
        }
        self.start_marking(host, &mut marker, scope);

        if concurrent {
            host.resume_all();
            pauses.push(pause_start.elapsed());
            host.vm_wait(&mut || self.mark_concurrently(&mut marker));
            pause_start = Instant::now();
            self.stop_the_world(host);
            self.remark(host, &mut marker, &options);
        }
        let marked = self.finish_marking(host, &mut marker, plan);
        drop(marker);

        if concurrent {
            host.resume_all();
            pauses.push(pause_start.elapsed());
        }
        let freed = self.sweep_all(host, &marked, plan, options.object_events.then_some(id));
        let usage = self.usage();
        host.report(&Event::CollectionLeft);
        if concurrent && options.verify_after {
            self.stop_the_world(host);
            self.verify_references(host);
            host.resume_all();
        }
        if !concurrent {
            if options.verify_after {
                self.verify_references(host);
            }
            while_stopped();
            host.resume_all();
            pauses.push(pause_start.elapsed());
        }
        if let Some(nice) = old_nice {
            OsThread::current().set_nice(nice);
        }

        let collection = Collection {
            id,
            reason,
            scope,
            concurrent,
            freed_objects: freed.objects,
            freed_bytes: freed.bytes,
            usage,
            pauses,
            total: start.elapsed(),
            since_last,
            monitors: marked.monitors,
        };
        self.instruments
            .count_amount(None, Counter::FreedObjects, freed);
        self.reschedule(host);
        self.worker.wake(host);
        host.report(&Event::Collected(&collection));
        collection
    }

    /// Returns the collection's id, the time since the last one began, and the options.
    fn begin_collection(&self, plan: Plan, start: Instant) -> (u64, Duration, HeapOptions) {
        let mut state = self.state.lock();
        (state.turns.scope, state.turns.concurrent) = (Some(plan.scope), plan.concurrent);
        state.history.collections += 1;
        let since_last = state
            .history
            .last_start
            .replace(start)
            .map_or(Duration::ZERO, |last| start - last);
        (state.history.collections, since_last, state.options)
    }

    fn check_before(&self, host: &dyn Host, marker: &Marker, options: &HeapOptions, scope: Scope) {
        if let Some(limit) = options.finalizer_timeout {
            self.worker
                .check_watchdog(host, limit, options.abort_if_wedged);
        }
        if options.verify_before {
            self.verify_references(host);
        }
        if options.verify_cards && scope != Scope::Full {
            self.verify_cards(host, &marker.mod_union);
        }
    }

    /// The end of the addresses in use.
    pub(crate) fn frontier(&self) -> u32 {
        self.state.lock().spaces.pages.frontier()
    }

    /// Unmarks the objects that `scope` can free.
    pub(crate) fn clear_marks(&self, scope: Scope) {
        let start = match scope {
            Scope::Young => return,
            Scope::Partial => self.state.lock().spaces.zygote_end(),
            Scope::Full => 0,
        };
        self.region.marks().clear(start..self.frontier());
    }

    /// The VM's roots and the heap's own. Threads are suspended.
    pub(crate) fn visit_roots(&self, host: &dyn Host, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        host.visit_roots(visit);
        self.worker.visit_roots(visit);
    }

    fn mark_roots(&self, host: &dyn Host, marker: &mut Marker) {
        let marks = self.region.marks();
        self.visit_roots(host, &mut |slot, _| {
            slot.get()
                .into_iter()
                .for_each(|object| marker.mark(marks, object))
        });
    }

    pub(crate) fn start_marking(&self, host: &dyn Host, marker: &mut Marker, scope: Scope) {
        marker.age_cards(&self.region, self.frontier(), scope);
        self.mark_roots(host, marker);
    }

    /// Traces from the roots, then from the cards that threads dirty meanwhile, until little is left for the remark.
    fn mark_concurrently(&self, marker: &mut MutexGuard<'_, Marker>) {
        self.trace_in_slices(marker);
        for _ in 0..PRECLEAN_ROUNDS {
            marker.preclean_cards(&self.region, self.frontier());
            if self.trace_in_slices(marker) < LITTLE_WORK {
                break;
            }
        }
        references::preclean(&self.region, marker);
    }

    fn trace_in_slices(&self, marker: &mut MutexGuard<'_, Marker>) -> usize {
        let mut work = 0;
        while !marker.is_done() {
            work += marker.trace(&self.region, SLICE);
            MutexGuard::bump(marker);
        }
        work
    }

    /// Finds what threads changed since the last precleaning: cards, and the roots, which have no barrier.
    pub(crate) fn remark(&self, host: &dyn Host, marker: &mut Marker, options: &HeapOptions) {
        if options.verify_cards {
            self.verify_cards(host, &marker.mod_union);
        }
        marker.remark_cards(&self.region, self.frontier());
        self.mark_roots(host, marker);
    }

    /// With threads suspended: completes the trace, and lets go of everything that points to an unmarked object.
    pub(crate) fn finish_marking(
        &self,
        host: &dyn Host,
        marker: &mut Marker,
        plan: Plan,
    ) -> Marked {
        marker.finish(&self.region);
        let mut state = self.state.lock();
        let harvest = references::process(
            &self.region,
            marker,
            &mut state.finalizable,
            plan.scope,
            plan.retention,
        );
        let (spans, allocated) = (
            state.spaces.take_for_sweep(plan.scope),
            state.budget.allocated.bytes,
        );
        drop(state);
        self.worker.accept(host, harvest);
        let marks = self.region.marks();
        let monitors = host.sweep_weak_tables(&mut |slot| {
            slot.get().is_some_and(|object| marks.get(object.bits()))
        });
        Marked {
            spans,
            allocated,
            monitors,
        }
    }

    /// Sweeps, and sets the footprint. Reports each dead object as part of collection `events_for`, if given.
    pub(crate) fn sweep_all(
        &self,
        host: &dyn Host,
        marked: &Marked,
        plan: Plan,
        events_for: Option<u64>,
    ) -> Amount {
        let mut doomed = events_for.map(|collection| {
            move |object: ObjRef, size| {
                // SAFETY: a dead object's header is intact until its span has been swept.
                let class_word = unsafe { self.memory().shape_word(object) };
                host.report(&Event::ObjectDeleted {
                    collection,
                    object,
                    class_word,
                    size,
                    space: self.space_of(object),
                });
            }
        });
        let mut freed = Amount::default();
        let mut sweep = || {
            for spans in &marked.spans {
                freed += self.sweep(spans, plan.reason == Reason::BeforeOom, doomed.as_mut());
            }
        };
        if plan.concurrent && events_for.is_none() {
            host.vm_wait(&mut sweep);
        } else {
            sweep();
        }
        self.state.lock().budget.after_collection(
            plan.scope,
            marked.allocated - freed.bytes,
            freed.bytes,
        );
        freed
    }
}

//! One collection, as a list of phases.
//!
//! A *stopped* collection does all its work in one pause. A *concurrent* collection uses
//! mostly-concurrent marking with incremental update. It marks the roots in a first pause and
//! traces while threads run. It then *precleans*: it rescans the objects on the cards that threads
//! have dirtied meanwhile. A second pause, the *remark*, scans the roots and the last dirty cards.
//!
//! This is sound because a thread can hide an unmarked object in only two places: in a root, which
//! the remark reads again, or in a marked object, whose card the write barrier dirties. For
//! example, if a thread moves the only reference to C from the unscanned B to the scanned A, then
//! A's card is dirty, and rescanning A marks C.
//!
//! An object that dies after it was marked is not freed until a later collection.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::marker::{Marker, SLICE};
use super::{Plan, Session, references, sweep};
use crate::allocator::Amount;
use crate::allocator::instruments::Counter;
use crate::arena::span::Span;
use crate::event::{Collection, Event, MonitorCounts, Reason, Scope, Space, Usage};
use crate::host::FromHeap;
use crate::object::ObjRef;
use crate::priority::OsThread;

/// Precleaning stops once a round scans fewer objects than this, because the remark will then have
/// about as little to scan.
const LITTLE_WORK: usize = 2048;
/// Precleaning stops after this many rounds in any case, because threads may dirty cards as fast as
/// they are cleaned.
const PRECLEAN_ROUNDS: usize = 12;

/// What marking leaves for the sweep.
pub(crate) struct Marked {
    /// The spans to sweep, which are on none of the allocator's lists meanwhile.
    spans: Vec<Vec<Span>>,
    /// The bytes of all objects, marked or not.
    allocated_bytes: usize,
    monitors: MonitorCounts,
}

/// A collection that has begun and has not been reported yet.
struct Begun {
    plan: Plan,
    id: u64,
    start: Instant,
    /// The time since the previous collection began.
    since_last: Duration,
}

impl Session<'_> {
    /// Runs one collection, and returns its record.
    pub fn collect(&self, plan: Plan) -> Collection {
        if plan.concurrent {
            self.collect_concurrently(plan)
        } else {
            self.collect_stopped(plan, || {})
        }
    }

    /// Runs a collection in a single pause, and calls `while_stopped` after the sweep.
    pub fn collect_stopped(&self, plan: Plan, while_stopped: impl FnOnce()) -> Collection {
        debug_assert!(!plan.concurrent);
        let begun = self.begin(plan);
        let mut marker = self.collector.marker.lock();

        let pause_start = Instant::now();
        self.stop_the_world();
        // A thread with a background priority must not prolong the pause of all the others.
        let old_nice = OsThread::current().promote();
        self.check_before(&marker, plan.scope);
        self.host.report(FromHeap::TOKEN, &Event::CollectionEntered);

        self.clear_marks(plan.scope);
        self.start_marking(&mut marker, plan.scope);
        let marked = self.finish_marking(&mut marker, plan);
        drop(marker);

        let freed = self.sweep(&marked, plan, Some(begun.id));
        let usage = self.allocator.budget().usage();
        self.host.report(FromHeap::TOKEN, &Event::CollectionLeft);
        if self.options.verify_after {
            self.verify_references();
        }
        while_stopped();
        self.host.resume_all();
        let pause = pause_start.elapsed();

        if let Some(nice) = old_nice {
            OsThread::current().set_nice(nice);
        }
        self.end(begun, &marked, freed, usage, vec![pause])
    }

    /// Runs a collection that stops the other threads for two short pauses.
    fn collect_concurrently(&self, plan: Plan) -> Collection {
        let begun = self.begin(plan);
        let mut marker = self.collector.marker.lock();

        // Threads do not read the marks, so they can be cleared before the first pause.
        if plan.scope != Scope::Young {
            self.host
                .vm_wait(FromHeap::TOKEN, &mut || self.clear_marks(plan.scope));
        }

        let pause_start = Instant::now();
        self.stop_the_world();
        self.check_before(&marker, plan.scope);
        self.host.report(FromHeap::TOKEN, &Event::CollectionEntered);
        self.start_marking(&mut marker, plan.scope);
        self.host.resume_all();
        let first_pause = pause_start.elapsed();

        self.host
            .vm_wait(FromHeap::TOKEN, &mut || self.mark_concurrently(&mut marker));

        let pause_start = Instant::now();
        self.stop_the_world();
        self.remark(&mut marker);
        let marked = self.finish_marking(&mut marker, plan);
        drop(marker);
        self.host.resume_all();
        let remark_pause = pause_start.elapsed();

        let freed = self.sweep(&marked, plan, Some(begun.id));
        let usage = self.allocator.budget().usage();
        self.host.report(FromHeap::TOKEN, &Event::CollectionLeft);
        if self.options.verify_after {
            self.stop_the_world();
            self.verify_references();
            self.host.resume_all();
        }
        self.end(
            begun,
            &marked,
            freed,
            usage,
            vec![first_pause, remark_pause],
        )
    }

    /// Announces a collection to other threads, and gives it its number.
    fn begin(&self, plan: Plan) -> Begun {
        let start = Instant::now();
        self.guard.announce_collection(plan.scope, plan.concurrent);

        let mut history = self.collector.history.lock();
        history.collections += 1;
        let last_start = history.last_start.replace(start);
        Begun {
            plan,
            id: history.collections,
            start,
            since_last: last_start.map_or(Duration::ZERO, |last| start - last),
        }
    }

    /// Runs the finalizer watchdog and the checks that the options ask for. Threads must be
    /// suspended.
    fn check_before(&self, marker: &Marker, scope: Scope) {
        if let Some(limit) = self.options.finalizer_timeout {
            self.daemons
                .worker
                .check_watchdog(self.host, limit, self.options.abort_if_wedged);
        }
        if self.options.verify_before {
            self.verify_references();
        }
        // A full collection traces from the roots alone, so it does not depend on the cards.
        if scope != Scope::Full {
            self.check_cards(marker);
        }
    }

    /// Applies `--drop-write-barrier` and then verifies the cards, each if its option is on.
    /// Threads must be suspended.
    fn check_cards(&self, marker: &Marker) {
        if let Some(interval) = self.options.drop_write_barrier {
            self.collector
                .card_wiper
                .wipe(self.arena.cards(), self.allocator.frontier(), interval);
        }
        if self.options.verify_cards {
            self.verify_cards(&marker.mod_union);
        }
    }

    /// Unmarks the objects that a collection of `scope` may free.
    pub fn clear_marks(&self, scope: Scope) {
        let start = match scope {
            Scope::Young => return,
            Scope::Partial => self.allocator.zygote_end(),
            Scope::Full => 0,
        };
        self.arena.marks().clear(start..self.allocator.frontier());
    }

    /// Queues the cards that `scope` traces from, and marks the roots. Threads must be suspended.
    pub fn start_marking(&self, marker: &mut Marker, scope: Scope) {
        debug_assert!(marker.is_done());
        marker.age_cards(self.arena, self.allocator.frontier(), scope);
        self.mark_roots(marker);
    }

    fn mark_roots(&self, marker: &mut Marker) {
        let marks = self.arena.marks();
        self.visit_roots(&mut |slot, _| {
            if let Some(object) = slot.get() {
                // SAFETY: the contract of `Host` says that a root holds a live object.
                unsafe { marker.mark(marks, object) };
            }
        });
    }

    /// Traces from the roots, and then from the cards that threads dirty meanwhile, until little is
    /// left for the remark.
    fn mark_concurrently(&self, marker: &mut MutexGuard<'_, Marker>) {
        self.trace_in_slices(marker);
        for _ in 0..PRECLEAN_ROUNDS {
            marker.preclean_cards(self.arena, self.allocator.frontier());
            if self.trace_in_slices(marker) < LITTLE_WORK {
                break;
            }
        }
        references::preclean(self.arena, marker);
    }

    /// Traces until nothing is left, and returns the work done on this thread. After each slice it
    /// yields the marker to any thread that waits to help.
    fn trace_in_slices(&self, marker: &mut MutexGuard<'_, Marker>) -> usize {
        let mut work = 0;
        while !marker.is_done() {
            work += marker.trace(self.arena, SLICE);
            MutexGuard::bump(marker);
        }
        work
    }

    /// Queues what threads may have changed since the last precleaning: the dirty cards, and the
    /// roots, which have no barrier. Threads must be suspended.
    pub fn remark(&self, marker: &mut Marker) {
        self.check_cards(marker);
        marker.remark_cards(self.arena, self.allocator.frontier());
        self.mark_roots(marker);
    }

    /// Completes the trace, processes references and finalizers, and removes dead objects from the
    /// VM's weak tables. Threads must be suspended.
    pub fn finish_marking(&self, marker: &mut Marker, plan: Plan) -> Marked {
        marker.finish(self.arena);
        let pending = references::process(
            self.arena,
            marker,
            &mut self.collector.finalizable.lock(),
            plan.scope,
            plan.retention,
        );
        debug_assert!(marker.is_done());

        let mut allocator = self.allocator.lock();
        let spans = allocator.spaces.take_for_sweep(plan.scope);
        let allocated_bytes = allocator.budget.allocated.bytes;
        drop(allocator);

        self.daemons.worker.accept(self.host, pending);
        let marks = self.arena.marks();
        let monitors = self.host.sweep_weak_tables(FromHeap::TOKEN, &mut |slot| {
            slot.get().is_some_and(|object| marks.get(object.bits()))
        });
        Marked {
            spans,
            allocated_bytes,
            monitors,
        }
    }

    /// Frees the unmarked objects, sets the new footprint (the soft limit on allocated bytes), and
    /// returns what was freed. If `object_events` is on and the collection has an `id`, each dead
    /// object is reported.
    pub fn sweep(&self, marked: &Marked, plan: Plan, id: Option<u64>) -> Amount {
        let mut on_dead = match id {
            Some(id) if self.options.object_events => Some(move |object, size| {
                // SAFETY: the sweeper passes a dead object to this closure before it offers the
                // cell for reuse, so the header is intact.
                unsafe { self.report_deleted(id, object, size) }
            }),
            _ => None,
        };
        // Reporting an object calls the VM through `Host`, which this thread may not do while it
        // counts as suspended.
        let sweeps_as_suspended = plan.concurrent && on_dead.is_none();
        // When memory is about to run out, even a block with a single free cell is worth using.
        let reuse_all = plan.reason == Reason::BeforeOom;

        let mut freed = Amount::default();
        let mut sweep_lists = || {
            for spans in &marked.spans {
                freed += sweep::sweep(
                    self.arena,
                    self.allocator,
                    spans,
                    reuse_all,
                    on_dead.as_mut(),
                );
            }
        };
        if sweeps_as_suspended {
            self.host.vm_wait(FromHeap::TOKEN, &mut sweep_lists);
        } else {
            sweep_lists();
        }

        let survivors = marked.allocated_bytes - freed.bytes;
        self.allocator
            .budget()
            .after_collection(plan.scope, survivors, freed.bytes);
        freed
    }

    /// # Safety
    /// The header of `object` must still be intact.
    unsafe fn report_deleted(&self, collection: u64, object: ObjRef, size: usize) {
        // SAFETY: the caller promises that the header is intact.
        let class_word = unsafe { self.arena.memory().shape_word(object) };
        let space = Space::of(object, self.allocator.zygote_end());
        self.host.report(
            FromHeap::TOKEN,
            &Event::ObjectDeleted {
                collection,
                object,
                class_word,
                size,
                space,
            },
        );
    }

    /// Gives the daemons their new work, and reports the collection.
    fn end(
        &self,
        begun: Begun,
        marked: &Marked,
        freed: Amount,
        usage: Usage,
        pauses: Vec<Duration>,
    ) -> Collection {
        let collection = Collection {
            id: begun.id,
            reason: begun.plan.reason,
            scope: begun.plan.scope,
            concurrent: begun.plan.concurrent,
            freed_objects: freed.objects,
            freed_bytes: freed.bytes,
            usage,
            pauses,
            total: begun.start.elapsed(),
            since_last: begun.since_last,
            monitors: marked.monitors,
        };
        self.allocator
            .instruments
            .count_amount(None, Counter::FreedObjects, freed);
        self.daemons
            .gc
            .after_collection(self.host, &self.daemons.worker, self.options.trim_delay);
        self.daemons.worker.wake(self.host);
        self.host
            .report(FromHeap::TOKEN, &Event::Collected(&collection));
        collection
    }
}

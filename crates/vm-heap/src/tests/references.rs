//! Tests of the order in which references are cleared and finalizers run, and of the heap worker.

use std::sync::Arc;
use std::time::Duration;

use super::fake::{FIELDS, REFERENT, Thread, booted, checked, fatal_error_of};
use crate::ReferenceKind::{Phantom, Soft, Weak};
use crate::*;

fn collect_and_finalize(thread: &Thread, reason: Reason) {
    thread.vm.heap.collect(thread, reason);
    thread.vm.heap.run_finalization(thread, None);
}

/// Makes 16 softly reachable objects, and returns a function that counts those that are left.
fn soft_cache(thread: &Thread) -> impl Fn() -> usize {
    let references = Vec::from_iter(
        (0..16).map(|index| thread.keep(index, thread.reference(Soft, thread.pair()))),
    );
    move || {
        references
            .iter()
            .filter(|&&reference| thread.load(reference, REFERENT).is_some())
            .count()
    }
}

#[test]
fn each_collection_halves_the_softly_reachable() {
    let thread = booted(checked());
    let left = soft_cache(&thread);
    for expected in [8, 4, 2, 1, 1] {
        collect_and_finalize(&thread, Reason::Explicit);
        assert_eq!(
            (left(), thread.vm.record.lock().enqueued.len()),
            (expected, 16 - expected)
        );
    }
    collect_and_finalize(&thread, Reason::BeforeOom);
    assert_eq!(left(), 0);
}

#[test]
fn a_fork_server_keeps_nothing_for_a_soft_reference() {
    let thread = booted(checked());
    let left = soft_cache(&thread);
    thread.vm.heap.become_fork_server();
    collect_and_finalize(&thread, Reason::Explicit);
    assert_eq!(left(), 0);
}

#[test]
fn a_weak_reference_outlasts_a_soft_one_to_the_same_object() {
    let thread = booted(checked());
    let object = thread.pair();
    thread.keep(0, thread.reference(Soft, object));
    let weak = thread.keep(1, thread.reference(Weak, object));
    collect_and_finalize(&thread, Reason::Explicit);
    assert_eq!(thread.load(weak, REFERENT), Some(object));
    collect_and_finalize(&thread, Reason::BeforeOom);
    assert_eq!(thread.load(weak, REFERENT), None);
}

#[test]
fn weak_references_are_cleared_before_finalization_and_phantom_ones_after() {
    let thread = booted(checked());
    let finalizable = thread.instance(thread.vm.classes.finalizable);
    let weak = thread.keep(0, thread.reference(Weak, finalizable));
    let phantom = thread.keep(1, thread.reference(Phantom, finalizable));
    let inner = thread.reference(Weak, thread.pair());
    thread.store(finalizable, FIELDS[0], Some(inner));
    thread
        .vm
        .weak_table
        .lock()
        .push(RootSlot::new(Some(finalizable)));

    collect_and_finalize(&thread, Reason::Explicit);
    assert_eq!(thread.vm.record.lock().enqueued, [weak, inner]);
    assert_eq!(
        (
            thread.is_live(finalizable),
            thread.vm.weak_table.lock().len()
        ),
        (true, 1)
    );

    collect_and_finalize(&thread, Reason::Explicit);
    assert_eq!(thread.vm.record.lock().enqueued, [weak, inner, phantom]);
    assert_eq!(thread.vm.record.lock().finalized, [finalizable]);
    assert_eq!(
        (
            thread.is_live(finalizable),
            thread.vm.weak_table.lock().len()
        ),
        (false, 0)
    );
}

#[test]
fn a_finalizer_can_enqueue_the_references_that_wait_for_the_worker() {
    let thread = booted(checked());
    let finalizer = |worker: &Thread| {
        let reference = worker.keep(0, worker.reference(Phantom, worker.pair()));
        worker.vm.heap.collect(worker, Reason::Explicit);
        assert!(worker.vm.heap.enqueue_references(worker));
        assert_eq!(worker.vm.record.lock().enqueued, [reference]);
    };
    thread.vm.hooks.lock().finalizing = Some(Arc::new(finalizer));
    thread.instance(thread.vm.classes.finalizable);
    collect_and_finalize(&thread, Reason::Explicit);
    assert!(!thread.vm.heap.enqueue_references(&thread));
}

#[test]
fn the_watchdog_aborts_when_a_finalizer_outstays_its_time() {
    const LIMIT: Duration = Duration::from_millis(2);
    let thread = booted(HeapOptions {
        finalizer_timeout: Some(LIMIT),
        ..checked()
    });
    let stuck = |worker: &Thread| {
        loop {
            worker.blocked(std::thread::park);
        }
    };
    thread.vm.hooks.lock().finalizing = Some(Arc::new(stuck));
    thread.instance(thread.vm.classes.finalizable);
    thread.collect(Reason::ForAlloc, Scope::Young);
    thread.await_record(|record| !record.finalized.is_empty());
    // Two collections may be needed. If the tests run with a background priority, the first only
    // raises the worker's priority and gives it another chance.
    let error = fatal_error_of(|| {
        for _ in 0..2 {
            std::thread::sleep(2 * LIMIT);
            thread.collect(Reason::ForAlloc, Scope::Young);
        }
    });
    assert_eq!(error, FatalError::WorkerWedged);
    assert_eq!(thread.vm.record.lock().slow_worker, 1);
}

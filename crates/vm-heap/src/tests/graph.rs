//! Random programs on one thread, so that a seed repeats exactly.

use super::fake::{FIELDS, Thread, abort_report, boot, booted, checked, for_each_seed};
use super::model::Program;
use crate::*;

fn any_scope(program: &mut Program) -> Scope {
    [
        Scope::Young,
        Scope::Young,
        Scope::Young,
        Scope::Partial,
        Scope::Full,
    ][program.random.usize(..5)]
}

/// The phases of a concurrent collection, with steps of the program between the marker's smallest steps.
fn collect_interleaved(thread: &Thread, program: &mut Program, scope: Scope) {
    let (heap, region) = (&thread.vm.heap, &thread.vm.heap.region);
    let (_turn, mut marker) = (heap.take_turn(thread), heap.marker.lock());
    let run = |program: &mut Program, limit| {
        let steps = program.random.usize(..limit);
        program.run(steps);
    };
    heap.clear_marks(scope);
    run(program, 20);
    heap.stop_the_world(thread);
    heap.start_marking(thread, &mut marker, scope);
    thread.resume_all();
    for round in 0..program.random.usize(1..4) {
        if round > 0 {
            marker.preclean_cards(region, heap.frontier());
        }
        while !marker.is_done() {
            run(program, 4);
            marker.trace(region, program.random.usize(1..40));
        }
    }
    crate::references::preclean(region, &mut marker);
    run(program, 20);
    heap.stop_the_world(thread);
    heap.remark(thread, &mut marker, &heap.options());
    let plan = heap.plan(Reason::Concurrent, scope);
    let marked = heap.finish_marking(thread, &mut marker, plan);
    thread.resume_all();
    run(program, 50);
    heap.sweep_all(thread, &marked, plan, None);
}

#[test]
fn nothing_reachable_is_lost_whatever_happens_during_marking() {
    for_each_seed(0..40, |seed| {
        // Room enough that no allocation asks for a collection of its own.
        let thread = boot(HeapOptions {
            concurrent: false,
            ..checked()
        });
        let mut program = Program::new(&thread, seed);
        program.run(1000);
        thread.vm.heap.freeze(&thread);
        for _ in 0..25 {
            program.run(300);
            let scope = any_scope(&mut program);
            collect_interleaved(&thread, &mut program, scope);
            program.check();
        }
        program.check_exactly();
    });
}

#[test]
fn collections_in_any_order_of_scopes_keep_what_is_reachable() {
    for_each_seed(0..20, |seed| {
        let thread = boot(HeapOptions {
            concurrent: false,
            object_events: true,
            ..checked()
        });
        let mut program = Program::new(&thread, seed);
        program.run(1000);
        thread.vm.heap.freeze(&thread);
        for _ in 0..25 {
            program.run(400);
            thread.collect(Reason::ForAlloc, any_scope(&mut program));
            program.check();
        }
        program.check_exactly();
        let record = thread.vm.record.lock();
        assert_eq!(
            record.deleted_bytes,
            record
                .collections
                .iter()
                .map(|collection| collection.freed_bytes)
                .sum()
        );
    });
}

#[test]
fn stress_may_collect_at_any_allocation() {
    for_each_seed(1..6, |seed| {
        let thread = booted(HeapOptions {
            stress: (seed as u32).try_into().ok(),
            ..checked()
        });
        let mut program = Program::new(&thread, seed);
        program.run(1000);
        program.check_exactly();
        assert!(thread.vm.record.lock().collections.len() > 300 / seed as usize);
    });
}

#[test]
fn each_scope_frees_only_what_it_covers() {
    let thread = boot(checked());
    let frozen = thread.keep(0, thread.pair());
    thread.vm.heap.freeze(&thread);
    let old = thread.keep(0, thread.pair());
    thread.collect(Reason::ForAlloc, Scope::Young);
    let new = thread.pair();
    thread.root(0).set(None);
    for (scope, expected) in [
        (Scope::Young, [true, true, false]),
        (Scope::Partial, [true, false, false]),
        (Scope::Full, [false; 3]),
    ] {
        assert_eq!(thread.collect(Reason::ForAlloc, scope).freed_objects, 1);
        assert_eq!(
            [frozen, old, new].map(|object| thread.is_live(object)),
            expected
        );
    }
}

#[test]
fn the_checker_names_the_holder_of_a_store_that_missed_its_card() {
    let thread = booted(HeapOptions {
        drop_write_barrier: 1.try_into().ok(),
        ..checked()
    });
    let (array, holder) = (
        thread.keep(0, thread.array(1)),
        thread.keep(1, thread.pair()),
    );
    thread.store(array, DATA_OFFSET, Some(holder));
    thread.collect(Reason::ForAlloc, Scope::Young);
    thread.vm.heap.start_dropping_barriers();
    let payload = thread.pair();
    unsafe {
        thread
            .vm
            .heap
            .store_ref_dropping(holder, FIELDS[1], Some(payload))
    };
    let expected = format!(
        "Verify failed, object {holder} is gray and on an unmarked card
----- object {holder} (Node, 16 bytes) -----
  field12 = {payload}
object {payload} is white (Node)
Found {holder} in a root (thread \"t1\")
Found {holder} in the heap @ {array} (Array)
"
    );
    assert_eq!(
        abort_report(|| drop(thread.collect(Reason::ForAlloc, Scope::Young))),
        expected
    );
}

#[test]
fn the_checker_finds_a_reference_to_nothing() {
    let thread = booted(checked());
    let (holder, freed) = (thread.keep(0, thread.pair()), thread.array(3));
    thread.collect(Reason::ForAlloc, Scope::Young);
    thread.store(holder, FIELDS[0], Some(freed));
    let report = abort_report(|| drop(thread.collect(Reason::ForAlloc, Scope::Young)));
    assert!(
        report.starts_with(&format!(
            "Verify failed, object {holder} refers to {freed}, which is not"
        )),
        "{report}"
    );
}

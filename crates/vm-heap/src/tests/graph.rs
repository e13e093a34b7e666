//! Tests that collections keep exactly the reachable objects, and that the verifier notices a bad
//! reference or a missing card mark. Each runs on one thread, so that the same random seed always
//! gives the same run.

use super::fake::{FIELDS, Thread, boot, booted, checked, fatal_error_of, for_each_seed};
use super::model::Program;
use crate::*;

/// Returns a random scope, which is most often young.
fn any_scope(program: &mut Program) -> Scope {
    [
        Scope::Young,
        Scope::Young,
        Scope::Young,
        Scope::Partial,
        Scope::Full,
    ][program.random.usize(..5)]
}

/// Runs the phases of a concurrent collection one by one, and lets the program change the heap
/// between the phases and between small amounts of marking.
fn collect_interleaved(thread: &Thread, program: &mut Program, scope: Scope) {
    let session = thread.vm.heap.lock_gc(thread).unwrap();
    let arena = session.arena;
    let mut marker = session.collector.marker.lock();
    let run = |program: &mut Program, limit| {
        let steps = program.random.usize(..limit);
        program.run(steps);
    };

    session.clear_marks(scope);
    run(program, 20);
    session.stop_the_world();
    session.start_marking(&mut marker, scope);
    thread.resume_all();

    for round in 0..program.random.usize(1..4) {
        if round > 0 {
            marker.preclean_cards(arena, session.allocator.frontier());
        }
        while !marker.is_done() {
            run(program, 4);
            marker.trace(arena, program.random.usize(1..40));
        }
    }
    crate::collector::references::preclean(arena, &mut marker);
    run(program, 20);

    session.stop_the_world();
    session.remark(&mut marker);
    let plan = session.plan(Reason::Concurrent, scope);
    let marked = session.finish_marking(&mut marker, plan);
    thread.resume_all();

    run(program, 50);
    session.sweep(&marked, plan, None);
}

#[test]
fn nothing_reachable_is_lost_whatever_happens_during_marking() {
    for_each_seed(0..40, |seed| {
        // The heap has enough room that no allocation starts a collection of its own.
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
    let array = thread.keep(0, thread.array(1));
    let holder = thread.keep(1, thread.pair());
    thread.store(array, DATA_OFFSET, Some(holder));
    thread.collect(Reason::ForAlloc, Scope::Young);
    thread.vm.heap.start_dropping_barriers();
    let payload = thread.pair();
    thread.store(holder, FIELDS[1], Some(payload));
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
        fatal_error_of(|| drop(thread.collect(Reason::ForAlloc, Scope::Young))).report(),
        expected
    );
}

#[test]
fn the_checker_finds_a_reference_to_nothing() {
    let thread = booted(checked());
    let holder = thread.keep(0, thread.pair());
    let freed = thread.array(3);
    thread.collect(Reason::ForAlloc, Scope::Young);
    thread.store(holder, FIELDS[0], Some(freed));
    let error = fatal_error_of(|| drop(thread.collect(Reason::ForAlloc, Scope::Young)));
    let report = error.report();
    assert!(
        report.starts_with(&format!(
            "Verify failed, object {holder} refers to {freed}, which is not"
        )),
        "{report}"
    );
}

#[test]
fn only_every_nth_dirty_card_is_wiped() {
    let thread = booted(HeapOptions {
        drop_write_barrier: 3.try_into().ok(),
        ..checked()
    });
    // Each of these objects is larger than a card, and so has a card of its own.
    let holders = [0, 1, 2].map(|root| thread.keep(root, thread.instance(thread.vm.classes.wide)));
    thread.collect(Reason::ForAlloc, Scope::Young);
    thread.vm.heap.start_dropping_barriers();
    for holder in holders {
        thread.store(holder, FIELDS[0], Some(thread.pair()));
    }

    let error = fatal_error_of(|| drop(thread.collect(Reason::ForAlloc, Scope::Young)));
    let headline = format!("Verify failed, object {} is gray", holders[2]);
    assert!(error.report().starts_with(&headline), "{error:?}");
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "has no aligned slot of 4 bytes at offset 16")]
fn a_debug_build_refuses_a_load_beyond_the_object() {
    let thread = booted(checked());
    thread.load(thread.pair(), 16);
}

//! Tests of the zygote space: creating it with `Heap::freeze` at the end of boot, and compacting it
//! for a fork server.

use super::fake::{FIELDS, REFERENT, boot, booted, checked, for_each_seed};
use super::model::Program;
use crate::*;

#[test]
fn the_freeze_clears_no_reference_and_is_not_a_collection() {
    let thread = boot(checked());
    let object = thread.pair();
    let garbage = thread.pair();
    let weak = thread.keep(0, thread.reference(ReferenceKind::Weak, object));
    thread.vm.heap.freeze(&thread);
    assert_eq!(
        (thread.load(weak, REFERENT), thread.is_live(garbage)),
        (Some(object), false)
    );
    assert_eq!(
        [object, thread.pair()].map(|object| thread.vm.heap.space_of(object)),
        [Space::Zygote, Space::App]
    );
    assert!(thread.vm.record.lock().log.is_empty());
}

#[test]
fn a_pointer_out_of_the_zygote_space_is_never_forgotten() {
    let thread = boot(checked());
    let frozen = thread.keep(0, thread.pair());
    thread.vm.heap.freeze(&thread);
    let app_object = thread.pair();
    thread.store(frozen, FIELDS[0], Some(app_object));
    for scope in [Scope::Young, Scope::Partial, Scope::Full, Scope::Partial] {
        thread.collect(Reason::ForAlloc, scope);
        assert!(thread.is_live(app_object));
    }
}

#[test]
fn compaction_keeps_the_graph() {
    for_each_seed(0..10, |seed| {
        let thread = booted(checked());
        let mut program = Program::new(&thread, seed);
        program.run(3000);
        thread.vm.heap.become_fork_server();
        unsafe { thread.vm.heap.compact(&thread) };
        program.follow_moves();
        assert!(
            program
                .check()
                .into_iter()
                .all(|object| thread.vm.heap.space_of(object) == Space::Zygote)
        );
        thread.vm.heap.after_fork(&thread, checked());
        program.run(1000);
        assert_eq!(thread.collect(Reason::ForAlloc, Scope::Partial).id, 1);
        program.check_exactly();
    });
}

#[test]
fn an_identity_hash_survives_a_move() {
    let thread = booted(checked());
    thread.array(100);
    let before = thread.keep(0, thread.pair());
    let hash = unsafe { thread.vm.heap.identity_hash(before) };
    thread
        .vm
        .weak_table
        .lock()
        .push(RootSlot::new(Some(before)));
    for _ in 0..2 {
        unsafe { thread.vm.heap.compact(&thread) };
        let after = thread.root(0).get().unwrap();
        assert_ne!(after, before);
        assert_eq!(unsafe { thread.vm.heap.identity_hash(after) }, hash);
        assert_eq!(thread.vm.weak_table.lock()[0].get(), Some(after));
    }
}

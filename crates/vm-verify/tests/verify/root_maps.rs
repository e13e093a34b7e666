//! Tests the root maps, which say which registers hold references that the garbage collector must
//! keep alive. It also tests the two analyses that the maps come from: the kind of value in each
//! register, and whether the register is *live*, which means that it may still be read.
//!
//! The methods are written in the notation of [`crate::assemble`]. The number after a signature
//! counts the method's registers, the arguments arrive in the last registers, and `LS;` stands for
//! `String`.

use vm_dex::{Dex, Op, Reg};
use vm_verify::{FlowGraph, Kinds, Liveness, RegKind, RootMaps};

use crate::assemble::{file_with, subject};

/// Asserts which registers are roots before the method's first invoke, and which are roots while
/// its callee runs.
#[track_caller]
fn check(method: &str, before: &[Reg], during_call: &[Reg]) {
    let file = file_with(method);
    let dex = Dex::open(&file).unwrap();
    let (_, method) = subject(&dex);
    let code = dex.code(&method).unwrap().unwrap();
    let (pc, _) = code
        .instructions()
        .flatten()
        .find(|(_, instruction)| matches!(instruction.op(), Op::Invoke(_)))
        .unwrap();
    let roots = RootMaps::compute(&dex, method.method, method.access.is_static(), &code).unwrap();
    assert_eq!(roots.before(pc).iter().collect::<Vec<_>>(), before);
    assert_eq!(
        roots.during_call(pc).iter().collect::<Vec<_>>(),
        during_call
    );
}

#[test]
fn a_dead_register_keeps_nothing_alive() {
    check(
        "f(LS;JLS;)LS; 5 | invoke-static LTest;->g()V | return-object v4",
        &[4],
        &[4],
    );
}

#[test]
fn an_argument_that_dies_is_no_root_during_the_call() {
    check(
        "static f(LS;LS;)LS; 2 | invoke-static v0 v1 LTest;->g(LS;LS;)V | return-object v1",
        &[0, 1],
        &[1],
    );
    check(
        "static f(LS;)LS; 1 | invoke-static v0 LTest;->g(LS;)LS;
         move-result-object v0 | return-object v0",
        &[0],
        &[],
    );
}

#[test]
fn what_only_a_handler_reads_is_a_root() {
    // The call is in the try range. If it returns, v0 is overwritten, so only the handler at `:b`
    // reads the argument in v0.
    let method = "static f(LS;)LS; 1 | try :a :b * :b | :a | invoke-static LTest;->g()V";
    check(
        &format!("{method} | const-string v0 a | :b | return-object v0"),
        &[0],
        &[0],
    );
    // Here the try range starts after the call. The `const-string` in that range overwrites v0 if
    // it completes, but if it throws, the handler reads the old value.
    let method = "static f(LS;)LS; 1 | invoke-static LTest;->g()V | try :a :b * :b | :a";
    check(
        &format!("{method} | const-string v0 a | :b | return-object v0"),
        &[0],
        &[0],
    );
}

#[test]
fn what_the_next_turn_of_a_loop_reads_is_a_root() {
    check(
        "static f(LS;)V 1 | :top | monitor-enter v0
         goto :call | :call | invoke-static LTest;->g()V | goto :top",
        &[0],
        &[0],
    );
}

#[test]
fn zero_merged_with_a_reference_is_a_root_and_with_an_int_is_not() {
    check(
        "static f(ILS;)V 2 | if-eqz v0 :end | const/4 v0 0 | const/4 v1 0
         :end | invoke-static v0 v1 LTest;->g(ILS;)V
         return-void",
        &[1],
        &[],
    );
}

#[test]
fn an_unconstructed_object_is_a_root() {
    check(
        "static f()LS; 1 | new-instance v0 LS;
         invoke-direct v0 LS;-><init>()V | return-object v0",
        &[0],
        &[0],
    );
}

#[test]
fn a_conflict_is_no_root_even_after_move_object() {
    check(
        "static f(I)V 3 | if-nez v2 :end | const-string v2 a
         :end | move-object v1 v2 | invoke-static LTest;->g()V
         move-object v0 v1 | move-object v0 v2 | return-void",
        &[],
        &[],
    );
}

#[test]
fn kinds_and_liveness_cover_both_halves_of_a_pair() {
    use RegKind::*;
    // `this` is in v2, the long in v3 and v4, and the float in v5. The second return, at pc 2, is
    // unreachable.
    let file = file_with("f(JF)J 6 | const/4 v1 0 | return-wide v3 | return-wide v3");
    let dex = Dex::open(&file).unwrap();
    let (_, method) = subject(&dex);
    let graph = FlowGraph::build(&dex.code(&method).unwrap().unwrap()).unwrap();
    let kinds = Kinds::compute(&dex, method.method, false, &graph).unwrap();
    assert_eq!(
        kinds.before(1).unwrap(),
        [Unusable, Zero, Reference, WideLow, WideHigh, Single]
    );
    assert_eq!(kinds.before(2), None);
    assert_eq!(
        Liveness::compute(&graph)
            .after(0)
            .iter()
            .collect::<Vec<_>>(),
        [3, 4]
    );
}

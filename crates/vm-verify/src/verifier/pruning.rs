//! Finds the edges of a method's control-flow graph that ART does not follow when it verifies. The
//! code that only those edges lead to does not have to pass verification.
//!
//! Three kinds of edge are *cut*, which means left out of the graph. The first kind leads to the
//! code after an instruction that always throws, because the class or member that the instruction
//! names cannot be resolved. The second leads past the first instruction of an exception handler,
//! if none of the classes that the handler catches can be found. The third leads from a
//! `monitor-exit` to an exception handler.
//!
//! Cutting an edge is sound because each cut comes with a [`Deferred`] check, which the interpreter
//! makes at run time. That check stops control from taking the edge, even if the verifier's
//! prediction was wrong.

use vm_dex::{Dex, Mutf8, Op};

use super::caught_classes;
use crate::deferred::{Check, Deferred};
use crate::graph::FlowGraph;
use crate::hierarchy::{Hierarchy, Linkage};
use crate::rules::Rules;

/// Returns one deferred check for each instruction whose edges are cut, sorted by pc.
pub(super) fn find_cuts(
    rules: Rules,
    dex: &Dex<'_>,
    graph: &FlowGraph,
    hierarchy: &mut dyn Hierarchy,
) -> Vec<Deferred> {
    let caught = caught_classes(dex, graph);
    let mut cuts = Vec::new();
    for node in graph.nodes() {
        let check = match node.instruction.op() {
            Op::MonitorExit if !graph.handlers(node).is_empty() => Check::BypassHandlers,
            // The other two kinds of edge are cut only under `Rules::Dex`. `Rules::ClassFile`
            // imitates a JVM, and `Rules::Device` imitates ART running an app that targets a recent
            // API level. Both of those VMs verify the code that such edges lead to.
            _ if rules != Rules::Dex => continue,
            Op::MoveException
                if caught
                    .get(&node.pc)
                    .is_some_and(|classes| are_missing(classes, hierarchy)) =>
            {
                Check::EndsPath
            }
            _ if hierarchy.linkage(&node.instruction) == Linkage::Refused => Check::EndsPath,
            _ => continue,
        };
        cuts.push(Deferred { pc: node.pc, check });
    }
    cuts
}

/// Returns whether every one of `classes` is a class that cannot be found.
fn are_missing(classes: &[&Mutf8], hierarchy: &mut dyn Hierarchy) -> bool {
    classes
        .iter()
        .all(|class| class.first() == b'L' && hierarchy.is_interface(class).is_none())
}

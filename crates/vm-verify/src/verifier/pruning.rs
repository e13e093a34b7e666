//! Finds the edges of a method's graph that ART does not follow, so that what lies beyond them need not verify.
//!
//! Each edge that is cut gets a deferred check, which keeps control from taking it whatever happens at run time.

use vm_dex::{Dex, Mutf8, Op};

use super::caught_classes;
use crate::graph::FlowGraph;
use crate::{Check, Deferred, Hierarchy, Linkage, Rules};

/// Returns the checks that cut the edges, sorted.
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
            // A JVM verifies all code that has a path to it, and so does ART for an app with a recent target.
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

fn are_missing(classes: &[&Mutf8], hierarchy: &mut dyn Hierarchy) -> bool {
    classes
        .iter()
        .all(|class| class.first() == b'L' && hierarchy.is_interface(class).is_none())
}

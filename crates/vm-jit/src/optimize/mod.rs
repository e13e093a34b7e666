//! The optimisation passes, and the order in which they run.
//!
//! Cranelift's own optimiser is off, because it does not know what may move or be removed in Java.
//! These passes take its place:
//!
//! | Module | Pass |
//! | --- | --- |
//! | `redundancy` | Global value numbering, load elimination, and removal of repeated checks |
//! | `escape` | Escape analysis and scalar replacement |
//! | `branches` | Jump threading, if-conversion, and marking of cold blocks |
//! | `hoist` | Loop-invariant code motion |
//! | `bounds` | Bounds-check elimination |
//! | `cleanup` | Removal of dead code, trivial phis and needless jumps |
//!
//! They share `fold` (constant folding), `facts` (dominating conditions), `memory` (alias analysis)
//! and `range` (value ranges).

mod bounds;
mod branches;
mod cleanup;
mod escape;
mod facts;
pub mod fold;
mod hoist;
mod memory;
mod range;
mod redundancy;

use crate::flow::FlowAnalysis;
use crate::ir::{Block, Graph};

/// Runs all passes, and returns the flow analysis of the finished graph.
pub fn optimize(graph: &mut Graph) -> FlowAnalysis<Block> {
    graph.check("building");
    let mut flow = clean_up(graph);
    flow = remove_redundancy(graph, &flow);

    let replaced = escape::run(graph, &flow);
    graph.check("escape analysis");
    let simplified = branches::simplify(graph, &flow);
    graph.check("simplifying branches");
    // Removing an allocation or a branch can expose more redundant checks.
    if replaced || simplified {
        flow = clean_up(graph);
        flow = remove_redundancy(graph, &flow);
    }

    let hoisted = hoist::run(graph, &flow);
    graph.check("hoisting");
    let guarded = bounds::run(graph, &flow);
    graph.check("removing bounds checks");
    hoist::remove_loop_entries(graph, &flow);
    flow = if hoisted || guarded {
        remove_redundancy(graph, &flow)
    } else {
        clean_up(graph)
    };

    branches::mark_cold(graph, &flow);
    cleanup::remove_entry_check_of_leaf(graph, &flow);
    flow
}

fn remove_redundancy(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> FlowAnalysis<Block> {
    redundancy::run(graph, flow);
    graph.check("removing redundancy");
    clean_up(graph)
}

fn clean_up(graph: &mut Graph) -> FlowAnalysis<Block> {
    let flow = cleanup::run(graph);
    graph.check("cleaning up");
    flow
}

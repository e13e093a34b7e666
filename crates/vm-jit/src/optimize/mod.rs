//! The optimisations that Cranelift lacks, or cannot do without knowing Java.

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

use crate::flow::Flow;
use crate::ir::{Block, Graph};

/// Returns the flow of the finished graph.
pub fn optimize(graph: &mut Graph) -> Flow<Block> {
    graph.check("building");
    let mut flow = clean_up(graph);
    flow = remove_redundancy(graph, &flow);
    let replaced = escape::run(graph, &flow);
    graph.check("escape analysis");
    let simplified = branches::simplify(graph, &flow);
    graph.check("simplifying branches");
    // What these two remove stood between facts and the checks that the facts decide.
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

fn remove_redundancy(graph: &mut Graph, flow: &Flow<Block>) -> Flow<Block> {
    redundancy::run(graph, flow);
    graph.check("removing redundancy");
    clean_up(graph)
}

fn clean_up(graph: &mut Graph) -> Flow<Block> {
    let flow = cleanup::run(graph);
    graph.check("cleaning up");
    flow
}

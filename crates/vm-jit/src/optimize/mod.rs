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
    let mut flow = cleanup::run(graph);
    redundancy::run(graph, &flow);
    flow = cleanup::run(graph);
    // What these two remove stood between facts and the checks that the facts decide.
    if escape::run(graph, &flow) | branches::simplify(graph, &flow) {
        flow = cleanup::run(graph);
        redundancy::run(graph, &flow);
        flow = cleanup::run(graph);
    }
    let hoisted = hoist::run(graph, &flow);
    if bounds::run(graph, &flow) | hoisted {
        redundancy::run(graph, &flow);
    }
    hoist::remove_loop_entries(graph, &flow);
    flow = cleanup::run(graph);
    branches::mark_cold(graph, &flow);
    cleanup::remove_entry_check_of_leaf(graph, &flow);
    flow
}

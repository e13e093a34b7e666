//! The optimisation passes, and the order in which they run.
//!
//! Cranelift's own optimiser is off, because it does not know which operations Java's rules allow
//! it to move or remove. These passes take its place:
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
//! and `range` (value ranges). The files in `tests/listings/passes` show each pass at work.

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

/// A step that makes or changes the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Translation from dex, which includes inlining, loop rotation and constant folding.
    Build,
    Cleanup,
    Redundancy,
    Escape,
    Branches,
    Hoist,
    Bounds,
    /// The last touches: marking cold blocks, and removing a stack check that is not needed.
    Finish,
}

/// Runs all passes, and returns the flow analysis of the finished graph. `observe` is shown the
/// graph as it was built, and again after each pass.
pub fn optimize(graph: &mut Graph, mut observe: impl FnMut(Pass, &Graph)) -> FlowAnalysis<Block> {
    let after = &mut |pass: Pass, graph: &Graph| {
        graph.check(pass.activity());
        observe(pass, graph);
    };

    after(Pass::Build, graph);
    let mut flow = clean_up(graph, after);
    flow = remove_redundancy(graph, &flow, after);

    let replaced = escape::run(graph, &flow);
    after(Pass::Escape, graph);
    let simplified = branches::simplify(graph, &flow);
    after(Pass::Branches, graph);
    // Removing an allocation or a branch can expose more redundant checks.
    if replaced || simplified {
        flow = clean_up(graph, after);
        flow = remove_redundancy(graph, &flow, after);
    }

    let hoisted = hoist::run(graph, &flow);
    after(Pass::Hoist, graph);
    let guarded = bounds::run(graph, &flow);
    after(Pass::Bounds, graph);
    hoist::remove_loop_entries(graph, &flow);
    flow = if hoisted || guarded {
        remove_redundancy(graph, &flow, after)
    } else {
        clean_up(graph, after)
    };

    branches::mark_cold(graph, &flow);
    cleanup::remove_entry_check_of_leaf(graph, &flow);
    observe(Pass::Finish, graph);
    flow
}

fn remove_redundancy(
    graph: &mut Graph,
    flow: &FlowAnalysis<Block>,
    after: &mut impl FnMut(Pass, &Graph),
) -> FlowAnalysis<Block> {
    redundancy::run(graph, flow);
    after(Pass::Redundancy, graph);
    clean_up(graph, after)
}

fn clean_up(graph: &mut Graph, after: &mut impl FnMut(Pass, &Graph)) -> FlowAnalysis<Block> {
    let flow = cleanup::run(graph);
    after(Pass::Cleanup, graph);
    flow
}

impl Pass {
    /// Says what the pass does, for the graph verifier's report of a broken graph.
    fn activity(self) -> &'static str {
        match self {
            Pass::Build => "building",
            Pass::Cleanup => "cleaning up",
            Pass::Redundancy => "removing redundancy",
            Pass::Escape => "escape analysis",
            Pass::Branches => "simplifying branches",
            Pass::Hoist => "hoisting",
            Pass::Bounds => "removing bounds checks",
            Pass::Finish => "finishing",
        }
    }
}

//! Liveness analysis for references: finds the references that the collector must see at each
//! safepoint.
//!
//! This is the usual backward data-flow analysis, repeated until nothing changes. A value is *live*
//! at a point if some path from there uses it, as an argument or in a deoptimisation state. A phi's
//! input counts as used at the end of the predecessor that it comes from. The result is sound
//! because a reference that no path uses can never be read again.
//!
//! ```text
//! a = new A; b = new B;
//! f(b);                     // only a is live across this call
//! return a;
//! ```

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::flow::FlowAnalysis;
use crate::ir::{Block, Graph, Value};

/// A set of references. Few are live at once, so a sorted list is enough.
#[derive(Clone, Default, PartialEq)]
struct LiveSet(Vec<Value>);

impl LiveSet {
    /// Adds the value if it is a reference that the frame must keep alive.
    fn add(&mut self, graph: &Graph, value: Value) {
        // The frame need not keep a constant object alive. Either the object is never collected, or
        // the compiler's `FoldedObjects` keeps it alive.
        if !graph.is_reference(value) || graph.bits(value).is_some() {
            return;
        }
        if let Err(place) = self.0.binary_search(&value) {
            self.0.insert(place, value);
        }
    }

    fn remove(&mut self, value: Value) {
        if let Ok(place) = self.0.binary_search(&value) {
            self.0.remove(place);
        }
    }
}

/// Returns, for each safepoint, the references that are used after it. A reference whose last use
/// is as an argument of the call is left out, because the callee keeps its arguments alive.
pub fn at_safepoints(graph: &Graph, flow: &FlowAnalysis<Block>) -> FxHashMap<Value, Vec<Value>> {
    let mut before: SecondaryMap<Block, LiveSet> = SecondaryMap::new();
    let mut safepoints = FxHashMap::default();
    let mut changed = true;
    while changed {
        changed = false;
        for &block in flow.order.iter().rev() {
            // Start from what the successors need.
            let mut live = LiveSet::default();
            for &next in &graph.blocks[block].successors {
                for &value in &before[next].0 {
                    live.add(graph, value);
                }
                for &phi in &graph.blocks[next].phis {
                    live.add(graph, graph[phi].args[graph.predecessor_index(next, block)]);
                }
            }

            // Walk the block backwards. The values in a safepoint's deoptimisation state count as
            // live across it, because the state is read after the call if the call throws.
            for &value in graph.blocks[block].insts.iter().rev() {
                live.remove(value);
                graph.for_each_in(&graph[value].state, &mut |operand| live.add(graph, operand));
                if graph[value].op.is_safepoint() {
                    safepoints.insert(value, live.0.clone());
                }
                for &operand in &graph[value].args {
                    live.add(graph, operand);
                }
            }
            for &phi in &graph.blocks[block].phis {
                live.remove(phi);
            }

            // Another round is needed only if the set at the start of a cycle has changed. The
            // blocks that jump back there were visited earlier in this round, and used the old set.
            changed |= flow.starts_cycle(block) && before[block] != live;
            before[block] = live;
        }
    }
    safepoints
}

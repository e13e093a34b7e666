//! The references that each safepoint must keep alive.

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::flow::Flow;
use crate::ir::{Block, Graph, Value};

/// Few references are live at once, so a sorted list does for a set.
#[derive(Clone, Default, PartialEq)]
struct Live(Vec<Value>);

impl Live {
    fn add(&mut self, graph: &Graph, value: Value) {
        // A constant is a permanent root, or `folded` keeps it alive.
        if let (true, None, Err(place)) = (
            graph.is_reference(value),
            graph.bits(value),
            self.0.binary_search(&value),
        ) {
            self.0.insert(place, value);
        }
    }

    fn remove(&mut self, value: Value) {
        if let Ok(place) = self.0.binary_search(&value) {
            self.0.remove(place);
        }
    }
}

/// For each safepoint, the references that are used after it. A call's arguments are the callee's to keep.
pub fn at_safepoints(graph: &Graph, flow: &Flow<Block>) -> FxHashMap<Value, Vec<Value>> {
    let mut before: SecondaryMap<Block, Live> = SecondaryMap::new();
    let mut safepoints = FxHashMap::default();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in flow.order.iter().rev() {
            let mut live = Live::default();
            for &next in &graph.blocks[block].successors {
                before[next]
                    .0
                    .iter()
                    .for_each(|&value| live.add(graph, value));
                for &phi in &graph.blocks[next].phis {
                    live.add(graph, graph[phi].args[graph.predecessor_index(next, block)]);
                }
            }
            for &value in graph.blocks[block].insts.iter().rev() {
                live.remove(value);
                graph.for_each_in(&graph[value].state, &mut |operand| live.add(graph, operand));
                if graph[value].op.is_safepoint() {
                    safepoints.insert(value, live.0.clone());
                }
                graph[value]
                    .args
                    .iter()
                    .for_each(|&operand| live.add(graph, operand));
            }
            graph.blocks[block]
                .phis
                .iter()
                .for_each(|&phi| live.remove(phi));
            changed |= flow.starts_cycle(block) && before[block] != live;
            before[block] = live;
        }
    }
    safepoints
}

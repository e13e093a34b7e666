//! Tidies the graph after a pass: it removes edges from unreachable blocks, trivial phis, aliases
//! and dead code, and merges blocks that follow each other without a branch.
//!
//! The other passes are simpler because they may leave all of these behind.
//!
//! An *alias* is what remains of an instruction that a pass has replaced by another value. A
//! *trivial* phi is one that always yields the same value.

use cranelift_codegen::entity::EntitySet;

use crate::flow::FlowAnalysis;
use crate::ir::{Block, ENTRY, Graph, Op, Value};

/// Runs every clean-up, and returns the flow analysis of the result.
pub fn run(graph: &mut Graph) -> FlowAnalysis<Block> {
    let flow = graph.flow();
    forget_unreachable(graph, &flow);
    remove_needless_values(graph, &flow);
    if join_straight_lines(graph, &flow) {
        graph.flow()
    } else {
        flow
    }
}

/// Removes trivial phis and dead code. No block or edge changes, so `flow` stays valid.
pub fn remove_needless_values(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
    while remove_trivial_phis(graph, flow) {}
    remove_dead_code(graph, flow);
}

/// Removes the edges that lead from unreachable blocks into reachable ones.
fn forget_unreachable(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
    for &block in &flow.order {
        for from in graph.blocks[block].predecessors.clone() {
            if !flow.is_reached(from) {
                graph.forget_predecessor(block, from);
            }
        }
    }
}

/// Returns the phi's only input, not counting the phi itself. A phi that has just one such input is
/// *trivial*: `x = phi(a, x, a)` is always `a`.
pub fn only_input(graph: &Graph, phi: Value) -> Option<Value> {
    let mut inputs = graph[phi]
        .args
        .iter()
        .map(|&input| graph.resolve(input))
        .filter(|&input| input != phi);
    let first = inputs.next()?;
    inputs.all(|input| input == first).then_some(first)
}

/// Replaces each trivial phi by its input. Returns whether there was any, since that can make other
/// phis trivial.
fn remove_trivial_phis(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> bool {
    let mut changed = false;
    for &block in &flow.order {
        let mut phis = std::mem::take(&mut graph.blocks[block].phis);
        phis.retain(|&phi| {
            if let (Op::Phi, Some(input)) = (graph[phi].op, only_input(graph, phi)) {
                graph.replace(phi, input);
                changed = true;
            }
            graph[phi].op == Op::Phi
        });
        graph.blocks[block].phis = phis;
    }
    changed
}

/// Dead-code elimination by mark and sweep: an instruction stays if it has a side effect, or if an
/// instruction that stays uses it. Aliases among the operands are resolved on the way.
fn remove_dead_code(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
    let mut live = EntitySet::with_capacity(graph.insts.len());
    let insts = flow
        .order
        .iter()
        .flat_map(|&block| &graph.blocks[block].insts);
    let mut pending: Vec<Value> = insts
        .copied()
        .filter(|&value| !graph[value].op.is_removable())
        .collect();
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            graph.resolve_operands(value);
            pending.extend(graph[value].args.iter().chain(&graph[value].state));
        }
    }

    for &block in &flow.order {
        let data = &mut graph.blocks[block];
        data.phis.retain(|&phi| live.contains(phi));
        data.insts.retain(|&value| live.contains(value));
    }
}

/// Merges each block that has one successor with that successor, if no other edge leads there.
/// Returns whether any blocks were merged.
fn join_straight_lines(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> bool {
    let mut changed = false;
    for &block in &flow.order {
        while let [next] = graph.blocks[block].successors[..]
            && graph.blocks[next].predecessors.len() == 1
        {
            let absorbed = std::mem::take(&mut graph.blocks[next]);
            for &value in &absorbed.insts {
                graph[value].block = block;
            }
            for &after in &absorbed.successors {
                let index = graph.predecessor_index(after, next);
                graph.blocks[after].predecessors[index] = block;
            }
            let data = &mut graph.blocks[block];
            data.insts.pop();
            data.insts.extend(absorbed.insts);
            data.successors = absorbed.successors;
            data.cold |= absorbed.cold;
            changed = true;
        }
    }
    changed
}

/// Removes the stack check and poll at the entry, if the code calls no Java method. Such code adds
/// only one frame to the stack, and the VM keeps enough spare stack beyond the stack limit for one
/// frame. The code can run for a long time only in a loop, and loops have their own polls.
pub fn remove_entry_check_of_leaf(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
    let mut insts = flow
        .order
        .iter()
        .flat_map(|&block| &graph.blocks[block].insts);
    if insts.all(|&value| graph[value].op != Op::Call) {
        graph.blocks[ENTRY]
            .insts
            .retain(|&value| graph.insts[value].op != Op::Enter);
    }
}

//! Tidying after a pass: unreachable blocks, needless phis and jumps, replaced values and dead code.

use cranelift_codegen::entity::EntitySet;

use crate::flow::Flow;
use crate::ir::{Block, ENTRY, Graph, Op, Value};

pub fn run(graph: &mut Graph) -> Flow<Block> {
    let flow = graph.flow();
    forget_unreachable(graph, &flow);
    remove_needless_values(graph, &flow);
    if join_straight_lines(graph, &flow) {
        graph.flow()
    } else {
        flow
    }
}

/// The part that leaves the blocks as they are.
pub fn remove_needless_values(graph: &mut Graph, flow: &Flow<Block>) {
    while remove_trivial_phis(graph, flow) {}
    remove_dead_code(graph, flow);
}

fn forget_unreachable(graph: &mut Graph, flow: &Flow<Block>) {
    for &block in &flow.order {
        for from in graph.blocks[block].predecessors.clone() {
            if !flow.is_reached(from) {
                graph.forget_predecessor(block, from);
            }
        }
    }
}

/// The one value, other than itself, that a phi can have.
pub fn only_input(graph: &Graph, phi: Value) -> Option<Value> {
    let mut inputs = graph[phi]
        .args
        .iter()
        .map(|&input| graph.resolve(input))
        .filter(|&input| input != phi);
    let first = inputs.next()?;
    inputs.all(|input| input == first).then_some(first)
}

fn remove_trivial_phis(graph: &mut Graph, flow: &Flow<Block>) -> bool {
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

/// Also points every operand that is left at the value that replaced it.
fn remove_dead_code(graph: &mut Graph, flow: &Flow<Block>) {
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

fn join_straight_lines(graph: &mut Graph, flow: &Flow<Block>) -> bool {
    let mut changed = false;
    for &block in &flow.order {
        while let [next] = graph.blocks[block].successors[..]
            && graph.blocks[next].predecessors.len() == 1
        {
            let absorbed = std::mem::take(&mut graph.blocks[next]);
            absorbed
                .insts
                .iter()
                .for_each(|&value| graph[value].block = block);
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

/// Code that calls nothing cannot recurse: it needs no more stack than the limit leaves, and no poll but its loops'.
pub fn remove_entry_check_of_leaf(graph: &mut Graph, flow: &Flow<Block>) {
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

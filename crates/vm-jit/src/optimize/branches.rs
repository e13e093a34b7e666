//! Fewer and better-placed branches.

use cranelift_codegen::entity::SecondaryMap;

use super::fold::holds;
use crate::flow::Flow;
use crate::ir::{Block, ENTRY, Graph, Inst, Op, Value};

/// Returns whether anything changed. Afterwards `flow` is out of date.
pub fn simplify(graph: &mut Graph, flow: &Flow<Block>) -> bool {
    let uses = graph.use_counts(flow);
    let mut changed = false;
    for &block in flow
        .order
        .iter()
        .filter(|&&block| !flow.starts_cycle(block))
    {
        changed |= select_instead(graph, block) || thread_jumps(graph, block, &uses);
    }
    changed
}

/// An inlined method that returns `true` here and `false` there makes a block that only merges those and tests them.
/// Each predecessor that brings a constant can go straight to where the test would send it.
fn thread_jumps(graph: &mut Graph, block: Block, uses: &SecondaryMap<Value, u32>) -> bool {
    let data = &graph.blocks[block];
    let (&[phi], &[branch]) = (&data.phis[..], &data.insts[..]) else {
        return false;
    };
    let Inst {
        op: Op::Branch(cc),
        ref args,
        ..
    } = graph[branch]
    else {
        return false;
    };
    let Some(constant) = graph
        .bits(args[1])
        .filter(|_| args[0] == phi && uses[phi] == 1)
    else {
        return false;
    };
    let inputs = data.predecessors.iter().zip(&graph[phi].args);
    let outcome = |(&from, &input)| Some((from, holds(cc, graph.bits(input)?, constant)));
    let decided: Vec<(Block, bool)> = inputs.filter_map(outcome).collect();
    if decided.is_empty() {
        return false;
    }
    // The successors are about to get more predecessors, so the branch needs blocks of its own in between.
    let targets = std::mem::take(&mut graph.blocks[block].successors);
    for &target in &targets {
        let edge = graph.add_block();
        graph.blocks[target].predecessors.clear();
        graph.connect(block, edge);
        graph.jump(edge, target);
    }
    for (from, taken) in decided {
        graph.forget_predecessor(block, from);
        graph.blocks[from].successors.clear();
        graph.connect(from, targets[usize::from(!taken)]);
    }
    true
}

/// Replaces a branch whose arms do nothing but choose the value of one phi.
fn select_instead(graph: &mut Graph, join: Block) -> bool {
    let (&[left, right], &[phi]) = (
        &graph.blocks[join].predecessors[..],
        &graph.blocks[join].phis[..],
    ) else {
        return false;
    };
    let is_empty =
        |arm: Block| graph.blocks[arm].insts.len() == 1 && graph.blocks[arm].phis.is_empty();
    let Some((cc, a, b)) = graph.entry_condition(left) else {
        return false;
    };
    if !is_empty(left)
        || !is_empty(right)
        || graph.blocks[left].predecessors != graph.blocks[right].predecessors
    {
        return false;
    }
    let (fork, inputs) = (graph.blocks[left].predecessors[0], graph[phi].args.clone());
    // A choice between objects usually leads to loads, which a predicted branch lets start early.
    if graph.is_reference(phi) {
        return false;
    }
    graph.blocks[fork].insts.pop();
    graph.blocks[fork].successors.clear();
    graph.blocks[join].predecessors.clear();
    graph.blocks[join].phis.clear();
    graph[phi] = Inst {
        block: fork,
        ..Inst::new(
            Op::Select(cc),
            &[a, b, inputs[0], inputs[1]],
            graph[phi].kind,
        )
    };
    graph.blocks[fork].insts.push(phi);
    graph.jump(fork, join);
    true
}

/// A block is cold if it leads only to a throw or to the interpreter, or follows only cold blocks.
pub fn mark_cold(graph: &mut Graph, flow: &Flow<Block>) {
    for &block in flow.order.iter().rev() {
        let successors = &graph.blocks[block].successors;
        graph.blocks[block].cold |= match graph[graph.terminator(block)].op {
            Op::Throw | Op::Leave => true,
            Op::Return => false,
            _ => successors.iter().all(|&next| graph.blocks[next].cold),
        };
    }
    graph.blocks[ENTRY].cold = false;
    for &block in &flow.order[1..] {
        let mut earlier = graph.blocks[block]
            .predecessors
            .iter()
            .filter(|&&from| flow.rank(from) < flow.rank(block));
        graph.blocks[block].cold |= earlier.all(|&from| graph.blocks[from].cold);
    }
}

//! Simplifies branches by jump threading and if-conversion, and marks the blocks that seldom run.
//!
//! Each rewrite matches one small shape of blocks in which nothing has a side effect, so only the
//! path to a result changes. Blocks that start a cycle are left alone, which keeps loops intact.

use cranelift_codegen::entity::SecondaryMap;

use super::fold::holds;
use crate::flow::FlowAnalysis;
use crate::ir::{Block, ENTRY, Graph, Inst, Op, Value};

/// Applies if-conversion and jump threading to each block. Returns whether anything changed, in
/// which case `flow` is out of date.
pub fn simplify(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> bool {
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

/// Jump threading. If `block` only merges values in a phi and branches on that phi, each
/// predecessor that brings a constant jumps straight to where the branch would send it. Returns
/// whether any edge was redirected.
///
/// An inlined method that returns a boolean leaves this shape:
///
/// ```text
/// if (x < 0) t = 1; else t = 0;    =>    if (x < 0) A; else B;
/// if (t != 0) A; else B;
/// ```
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
    let Some(constant) = graph.bits(args[1]) else {
        return false;
    };
    if args[0] != phi || uses[phi] != 1 {
        return false;
    }

    let inputs = data.predecessors.iter().zip(&graph[phi].args);
    let outcome = |(&from, &input)| Some((from, holds(cc, graph.bits(input)?, constant)));
    let decided: Vec<(Block, bool)> = inputs.filter_map(outcome).collect();
    if decided.is_empty() {
        return false;
    }

    // The successors are about to get more predecessors. Put a new block on each of the branch's
    // edges, so that no edge becomes *critical*. A critical edge leads from a block with several
    // successors to a block with several predecessors.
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

/// If-conversion. If the two arms of a branch are empty, and only choose the value of the one phi
/// in `join`, replaces the branch and the phi by an [`Op::Select`]. Returns whether it did.
///
/// ```text
/// if (a < b) m = a; else m = b;    =>    m = select(a < b, a, b);
/// ```
fn select_instead(graph: &mut Graph, join: Block) -> bool {
    let [left, right] = graph.blocks[join].predecessors[..] else {
        return false;
    };
    let [phi] = graph.blocks[join].phis[..] else {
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

    let fork = graph.blocks[left].predecessors[0];
    let inputs = graph[phi].args.clone();
    // A choice between objects is usually followed by loads from the result. The processor predicts
    // a branch and starts those loads early, but it must wait for the result of a select. The
    // branch therefore stays.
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

/// Marks a block as *cold* (seldom run) if every path from it ends in a throw or a deoptimisation,
/// or if it is reached only from cold blocks.
pub fn mark_cold(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
    for &block in flow.order.iter().rev() {
        let successors = &graph.blocks[block].successors;
        graph.blocks[block].cold |= match graph[graph.terminator(block)].op {
            Op::Throw | Op::Trap => true,
            Op::Return => false,
            _ => successors.iter().all(|&next| graph.blocks[next].cold),
        };
    }

    graph.blocks[ENTRY].cold = false;
    // Back edges are ignored here, so that a loop is cold if it is entered only from cold blocks.
    for &block in &flow.order[1..] {
        let mut earlier = graph.blocks[block]
            .predecessors
            .iter()
            .filter(|&&from| flow.rank(from) < flow.rank(block));
        graph.blocks[block].cold |= earlier.all(|&from| graph.blocks[from].cold);
    }
}

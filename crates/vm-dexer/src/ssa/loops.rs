//! Finds loops, and hoists the loading of constants out of them (loop-invariant code motion).
//!
//! Java compilers put the basic blocks of a loop next to each other. A loop is therefore taken to
//! be the blocks from its first one, the *header*, to the last block that jumps back to it, and no
//! dominator tree is needed. A loop of another shape is just optimised less well.
//!
//! In `for (...) sum += a[i] * 100000`, the constant is loaded once before the loop. This is done
//! only if a single edge enters the loop's blocks, because then the load at that edge's source runs
//! before every use.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use vm_dex::{Kind, Op};

use super::constants::Constants;
use super::{BlockId, Graph, Instr, Value};

/// The most constants that are hoisted out of one loop. Each occupies a register throughout the
/// loop.
const MAX_HOISTED: usize = 4;

/// Returns the blocks of the loop that starts at `header`, or `None` if nothing jumps back to it.
fn loop_at(graph: &Graph, header: BlockId) -> Option<RangeInclusive<BlockId>> {
    let entries = graph.blocks[header]
        .entries
        .iter()
        .map(|&edge| &graph.edges[edge]);
    let last = entries
        .filter(|edge| !edge.is_exceptional)
        .map(|edge| edge.from)
        .max()?;
    if last < header {
        return None;
    }
    Some(header..=last)
}

/// Sets the loop depth of every block.
pub fn measure_depths(graph: &mut Graph) {
    let mut loops_ending = vec![0; graph.blocks.len()];
    let mut depth = 0;
    for id in 0..graph.blocks.len() {
        if let Some(blocks) = loop_at(graph, id) {
            depth += 1;
            loops_ending[*blocks.end()] += 1;
        }
        graph.blocks[id].depth = depth;
        depth -= loops_ending[id];
    }
}

/// Finds the constants that an innermost loop uses in every iteration, and loads them before the
/// loop.
pub fn hoist_constants(graph: &mut Graph, constants: &Constants) {
    let loops: Vec<_> = (1..graph.blocks.len())
        .filter_map(|header| loop_at(graph, header))
        .collect();
    for (index, blocks) in loops.iter().enumerate() {
        // The loops are in the order of their headers, so a loop contains another only if the next
        // one starts inside it.
        let is_innermost = loops
            .get(index + 1)
            .is_none_or(|next| next.start() > blocks.end());
        if is_innermost && let Some(before) = only_way_in(graph, blocks) {
            hoist(graph, constants, blocks, before);
        }
    }
}

/// Returns the source of the only edge that enters `blocks` from outside, or `None` if there is not
/// exactly one.
fn only_way_in(graph: &Graph, blocks: &RangeInclusive<BlockId>) -> Option<BlockId> {
    let entries = graph.blocks[blocks.clone()]
        .iter()
        .flat_map(|block| &block.entries);
    let mut sources = entries
        .map(|&edge| graph.edges[edge].from)
        .filter(|from| !blocks.contains(from));
    match (sources.next(), sources.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

/// Moves loads of constants from the loop `blocks` into the block `before`.
fn hoist(
    graph: &mut Graph,
    constants: &Constants,
    blocks: &RangeInclusive<BlockId>,
    before: BlockId,
) {
    let mut hoisted: FxHashMap<(Kind, i64), Value> = FxHashMap::default();
    // `next_certain` is the furthest block of the loop that the branches seen so far jump to. A
    // block before it may be skipped in some iterations, so its constants are not worth a register.
    let mut next_certain = *blocks.start();
    for id in blocks.clone() {
        let mut instrs = std::mem::take(&mut graph.blocks[id].instrs);
        // A constant that a branch compares with is still loaded in the loop, because minidvm's
        // interpreter runs a constant load and the branch that follows it as one instruction.
        for instr in instrs
            .iter_mut()
            .filter(|instr| !matches!(instr.op, Op::If(_)))
        {
            for input in &mut instr.inputs {
                let Some(bits) = constants.of(*input) else {
                    continue;
                };
                let kind = graph.kind(*input);
                let key = (kind, bits);
                if id >= next_certain && hoisted.len() < MAX_HOISTED && !hoisted.contains_key(&key)
                {
                    let value = graph.new_value(kind);
                    // Insert the load before the last instruction of `before`. That instruction
                    // must stay last if it is a branch or can throw into a handler.
                    let earlier = &mut graph.blocks[before].instrs;
                    let line = earlier.last().map_or(0, |last| last.line);
                    earlier.insert(
                        earlier.len().saturating_sub(1),
                        Instr::constant(value, kind, bits, line),
                    );
                    hoisted.insert(key, value);
                }
                *input = hoisted.get(&key).copied().unwrap_or(*input);
            }
        }
        graph.blocks[id].instrs = instrs;

        let edges = graph.blocks[id]
            .exits
            .iter()
            .map(|&edge| &graph.edges[edge])
            .filter(|edge| !edge.is_exceptional);
        for to in edges.map(|edge| edge.to).filter(|to| blocks.contains(to)) {
            // A jump back can skip all the remaining blocks.
            next_certain = next_certain.max(if to <= id { blocks.end() + 1 } else { to });
        }
    }
}

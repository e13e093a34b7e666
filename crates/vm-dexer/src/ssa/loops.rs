//! Finds loops, and takes the loading of constants out of them.
//!
//! Compilers lay a loop out in one piece, so it spans from its header to the last jump back. Any other shape is just
//! not improved.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use vm_dex::{Kind, Op};

use super::constants::Constants;
use super::{BlockId, Graph, Instr, Value};

/// Each holds a register throughout its loop.
const MAX_HOISTED: usize = 4;

fn loop_at(graph: &Graph, header: BlockId) -> Option<RangeInclusive<BlockId>> {
    let entries = graph.blocks[header]
        .entries
        .iter()
        .map(|&edge| &graph.edges[edge]);
    let last = entries
        .filter(|edge| !edge.is_exceptional)
        .map(|edge| edge.from)
        .max()?;
    (last >= header).then_some(header..=last)
}

pub fn measure_depths(graph: &mut Graph) {
    let mut closed = vec![0; graph.blocks.len()];
    let mut depth = 0;
    for id in 0..graph.blocks.len() {
        if let Some(blocks) = loop_at(graph, id) {
            depth += 1;
            closed[*blocks.end()] += 1;
        }
        graph.blocks[id].depth = depth;
        depth -= closed[id];
    }
}

/// Loads before an innermost loop the constants that each of its rounds reads.
pub fn hoist_constants(graph: &mut Graph, constants: &Constants) {
    let loops: Vec<_> = (1..graph.blocks.len())
        .filter_map(|header| loop_at(graph, header))
        .collect();
    for (index, blocks) in loops.iter().enumerate() {
        let is_innermost = loops
            .get(index + 1)
            .is_none_or(|next| next.start() > blocks.end());
        if is_innermost && let Some(before) = only_way_in(graph, blocks) {
            hoist(graph, constants, blocks, before);
        }
    }
}

fn only_way_in(graph: &Graph, blocks: &RangeInclusive<BlockId>) -> Option<BlockId> {
    let entries = graph.blocks[blocks.clone()]
        .iter()
        .flat_map(|block| &block.entries);
    let mut sources = entries
        .map(|&edge| graph.edges[edge].from)
        .filter(|from| !blocks.contains(from));
    sources.next().filter(|_| sources.next().is_none())
}

fn hoist(
    graph: &mut Graph,
    constants: &Constants,
    blocks: &RangeInclusive<BlockId>,
    before: BlockId,
) {
    let mut hoisted: FxHashMap<(Kind, i64), Value> = FxHashMap::default();
    // The blocks before this one can be jumped over.
    let mut next_certain = *blocks.start();
    for id in blocks.clone() {
        let mut instrs = std::mem::take(&mut graph.blocks[id].instrs);
        // The interpreter loads a constant and branches on it in one step.
        for instr in instrs
            .iter_mut()
            .filter(|instr| !matches!(instr.op, Op::If(_)))
        {
            for input in &mut instr.inputs {
                let Some(key @ (kind, bits)) =
                    constants.of(*input).map(|bits| (graph.kind(*input), bits))
                else {
                    continue;
                };
                if id >= next_certain && hoisted.len() < MAX_HOISTED && !hoisted.contains_key(&key)
                {
                    let value = graph.new_value(kind);
                    // The last instruction may have to stay last.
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
            // A jump back skips all the rest.
            next_certain = next_certain.max(if to <= id { blocks.end() + 1 } else { to });
        }
    }
}

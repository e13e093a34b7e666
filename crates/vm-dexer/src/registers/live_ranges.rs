//! Liveness analysis: computes the live range of each SSA value.
//!
//! A value is live from its definition to its last use on every path. Its live range is the set of
//! such positions, stored as intervals. Positions are numbered through the blocks in the order of
//! the code. A block starts with one position at which its parameters are written. Each instruction
//! then has two positions: it reads at the first and writes at the second. At the block's last
//! position, its outgoing edges read the arguments that they pass to other blocks:
//!
//! ```text
//! 0      parameter a is written     a: 0..2
//! 1, 2   b = neg a                  b: 2..4
//! 3, 4   return b
//! ```
//!
//! The ranges of `a` and `b` do not overlap, so a result can reuse the register of an input.
//!
//! The algorithm is known as path exploration: from each use, walk backwards through the graph
//! until the definition is reached. In SSA form the definition dominates every use (it lies on
//! every path to the use), so every such walk ends there, and no iteration to a fixed point is
//! needed.

use std::ops::Range;

use smallvec::SmallVec;
use vm_dex::Op;

use crate::budget::Budget;
use crate::error::Result;
use crate::ssa::{BlockId, Edge, Graph, Value};

/// The positions at which a value is live, as sorted, disjoint intervals.
#[derive(Clone, Debug, Default)]
pub struct LiveRange(pub SmallVec<[Range<u32>; 2]>);

impl LiveRange {
    pub fn start(&self) -> u32 {
        self.0.first().map_or(0, |interval| interval.start)
    }

    /// Returns the number of positions in the range.
    pub fn length(&self) -> u32 {
        self.0
            .iter()
            .map(|interval| interval.end - interval.start)
            .sum()
    }

    pub fn overlaps(&self, other: &LiveRange) -> bool {
        let (short, long) = if self.0.len() < other.0.len() {
            (&self.0, &other.0)
        } else {
            (&other.0, &self.0)
        };
        short.iter().any(|interval| {
            long.get(long.partition_point(|earlier| earlier.end <= interval.start))
                .is_some_and(|next| next.start < interval.end)
        })
    }

    /// Adds the positions of `other` to this range.
    pub fn absorb(&mut self, other: LiveRange) {
        self.0.extend(other.0);
        self.normalize();
    }

    /// Adds an interval, and merges it with the last one if they touch. The intervals may then be
    /// out of order, so [`Self::normalize`] must be called afterwards.
    fn add(&mut self, new: Range<u32>) {
        match self.0.last_mut() {
            Some(last) if new.start <= last.end && last.start <= new.end => {
                *last = last.start.min(new.start)..last.end.max(new.end);
            }
            _ => self.0.push(new),
        }
    }

    /// Sorts the intervals, and merges those that touch or overlap.
    fn normalize(&mut self) {
        self.0.sort_by_key(|interval| interval.start);
        self.0.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
    }
}

/// The numbering of positions. It holds the first position of each block, and then the end of the
/// code.
struct Positions(Vec<u32>);

impl Positions {
    fn new(graph: &Graph) -> Positions {
        let mut starts = vec![0];
        for block in &graph.blocks {
            starts.push(starts[starts.len() - 1] + 2 + 2 * block.instrs.len() as u32);
        }
        Positions(starts)
    }

    fn start(&self, block: BlockId) -> u32 {
        self.0[block]
    }

    /// Returns the position just after `edge` reads its arguments. An exception leaves the block
    /// once the last instruction has read its inputs, and before it writes its result.
    fn departure(&self, edge: &Edge) -> u32 {
        let end = self.start(edge.from + 1);
        if edge.is_exceptional { end - 2 } else { end }
    }
}

/// One use of a value.
struct Use {
    value: Value,
    block: BlockId,
    /// The position just after the value is read.
    end: u32,
}

/// Returns the live range of each value, and the number of positions in the method.
pub fn measure(graph: &Graph, budget: &mut Budget) -> Result<(Vec<LiveRange>, u32)> {
    let mut analysis = Analysis {
        graph,
        positions: Positions::new(graph),
        ranges: vec![LiveRange::default(); graph.kinds.len()],
        definitions: vec![(0, 0); graph.kinds.len()],
        uses: Vec::new(),
    };
    for block in 0..graph.blocks.len() {
        analysis.scan_block(block);
        analysis.protect_edge_copies(block);
    }
    analysis.extend_to_uses(budget)?;
    Ok((
        analysis.ranges,
        analysis.positions.start(graph.blocks.len()),
    ))
}

/// The state of the analysis of one method.
struct Analysis<'a> {
    graph: &'a Graph,
    positions: Positions,
    /// The live range of each value, as far as it is known.
    ranges: Vec<LiveRange>,
    /// The block and the position at which each value is defined.
    definitions: Vec<(BlockId, u32)>,
    uses: Vec<Use>,
}

impl Analysis<'_> {
    /// Records the definitions and the uses in one block.
    fn scan_block(&mut self, block: BlockId) {
        let graph = self.graph;
        let start = self.positions.start(block);
        for &parameter in &graph.blocks[block].parameters {
            self.define(parameter, block, start);
        }
        for (write, instr) in (start + 2..).step_by(2).zip(&graph.blocks[block].instrs) {
            for &value in &instr.inputs {
                self.uses.push(Use {
                    value,
                    block,
                    end: write,
                });
            }
            if let Some(result) = instr.result {
                self.define(result, block, write);
            }
        }
        for &edge in &graph.blocks[block].exits {
            let end = self.positions.departure(&graph.edges[edge]);
            for &value in &graph.edges[edge].arguments {
                self.uses.push(Use { value, block, end });
            }
        }
    }

    /// Records a definition. Even a value that is never used needs a register when it is written.
    fn define(&mut self, value: Value, block: BlockId, position: u32) {
        self.definitions[value as usize] = (block, position);
        self.ranges[value as usize].0.push(position..position + 1);
    }

    /// If block `id` is an exception handler, extends the live range of its exception over the
    /// copies that set the block's parameters. `move-exception` must be the first instruction of a
    /// handler, so it runs before those copies. The exception must therefore not share a register
    /// with any value that they read or write.
    fn protect_edge_copies(&mut self, id: BlockId) {
        let block = &self.graph.blocks[id];
        if let Some(first) = block.instrs.first()
            && first.op == Op::MoveException
            && let Some(exception) = first.result
            && !block.parameters.is_empty()
        {
            let intervals = &mut self.ranges[exception as usize].0;
            for &edge in &block.entries {
                let end = self.positions.departure(&self.graph.edges[edge]);
                intervals.push(end - 1..end);
            }
            let start = self.positions.start(id);
            intervals.push(start..start + 2);
        }
    }

    /// Extends the range of each value backwards from each of its uses to its definition.
    fn extend_to_uses(&mut self, budget: &mut Budget) -> Result<()> {
        self.uses.sort_unstable_by_key(|one| one.value);
        // The values are handled one at a time. For each block, this records the last value whose
        // backward walk went through the block, so that no walk queues a block's predecessors
        // twice.
        let mut last_visitor = vec![Value::MAX; self.graph.blocks.len()];
        let mut pending = Vec::new();
        for uses in self.uses.chunk_by(|a, b| a.value == b.value) {
            let value = uses[0].value;
            let (home, definition) = self.definitions[value as usize];
            let range = &mut self.ranges[value as usize];
            pending.extend(uses.iter().map(|one| (one.block, one.end)));

            while let Some((block, end)) = pending.pop() {
                if block == home {
                    range.add(definition..end);
                    continue;
                }
                range.add(self.positions.start(block)..end);
                if last_visitor[block] != value {
                    last_visitor[block] = value;
                    let entries = &self.graph.blocks[block].entries;
                    budget.spend(entries.len())?;
                    for &edge in entries {
                        let edge = &self.graph.edges[edge];
                        pending.push((edge.from, self.positions.departure(edge)));
                    }
                }
            }
            range.normalize();
            range.0.shrink_to_fit();
        }
        Ok(())
    }
}

//! When each value needs its register.
//!
//! Time runs through the blocks in their order in the code. A block has a moment at which its parameters are written,
//! two for each instruction (one to read and one to write), and one at which its edges read their arguments.

use std::ops::Range;

use smallvec::SmallVec;
use vm_dex::Op;

use crate::budget::Budget;
use crate::error::Result;
use crate::ssa::{BlockId, Edge, Graph, Value};

/// Disjoint spans of time, in order.
#[derive(Clone, Debug, Default)]
pub struct Lifetime(pub SmallVec<[Range<u32>; 2]>);

impl Lifetime {
    pub fn start(&self) -> u32 {
        self.0.first().map_or(0, |span| span.start)
    }

    pub fn length(&self) -> u32 {
        self.0.iter().map(|span| span.end - span.start).sum()
    }

    pub fn overlaps(&self, other: &Lifetime) -> bool {
        let (short, long) = if self.0.len() < other.0.len() {
            (&self.0, &other.0)
        } else {
            (&other.0, &self.0)
        };
        short.iter().any(|span| {
            long.get(long.partition_point(|earlier| earlier.end <= span.start))
                .is_some_and(|next| next.start < span.end)
        })
    }

    pub fn absorb(&mut self, other: Lifetime) {
        self.0.extend(other.0);
        self.normalize();
    }

    fn normalize(&mut self) {
        self.0.sort_by_key(|span| span.start);
        self.0.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
    }
}

/// The lifetime of each value, and the end of time.
pub fn measure(graph: &Graph, budget: &mut Budget) -> Result<(Vec<Lifetime>, u32)> {
    let mut starts = vec![0];
    for block in &graph.blocks {
        starts.push(starts[starts.len() - 1] + 2 + 2 * block.instrs.len() as u32);
    }
    // An exception leaves once the last instruction has read its inputs.
    let departure = |edge: &Edge| starts[edge.from + 1] - if edge.is_exceptional { 2 } else { 0 };

    let mut lifetimes = vec![Lifetime::default(); graph.kinds.len()];
    let mut births: Vec<(BlockId, u32)> = vec![(0, 0); graph.kinds.len()];
    // Each value that is read, the block, and the moment after.
    let mut reads: Vec<(Value, BlockId, u32)> = Vec::new();
    for (id, block) in graph.blocks.iter().enumerate() {
        let mut write = |value: Value, moment: u32| {
            births[value as usize] = (id, moment);
            lifetimes[value as usize].0.push(moment..moment + 1);
        };
        block
            .parameters
            .iter()
            .for_each(|&parameter| write(parameter, starts[id]));
        for (moment, instr) in (starts[id] + 2..).step_by(2).zip(&block.instrs) {
            reads.extend(instr.inputs.iter().map(|&input| (input, id, moment)));
            instr
                .result
                .into_iter()
                .for_each(|result| write(result, moment));
        }
        for edge in block.exits.iter().map(|&edge| &graph.edges[edge]) {
            reads.extend(
                edge.arguments
                    .iter()
                    .map(|&argument| (argument, id, departure(edge))),
            );
        }
        // An exception is taken before the copies of its edge are made, so it must spare what they read and write.
        if let Some(first) = block
            .instrs
            .first()
            .filter(|first| first.op == Op::MoveException)
            && let (Some(exception), false) = (first.result, block.parameters.is_empty())
        {
            let departures = block
                .entries
                .iter()
                .map(|&edge| departure(&graph.edges[edge]));
            lifetimes[exception as usize]
                .0
                .extend(departures.map(|end| end - 1..end));
            lifetimes[exception as usize]
                .0
                .push(starts[id]..starts[id] + 2);
        }
    }

    // Walks back from each read to the definition.
    reads.sort_unstable_by_key(|&(value, ..)| value);
    let mut last_visitor = vec![Value::MAX; graph.blocks.len()];
    let mut pending = Vec::new();
    for reads in reads.chunk_by(|a, b| a.0 == b.0) {
        let value = reads[0].0;
        let ((home, birth), lifetime) = (births[value as usize], &mut lifetimes[value as usize]);
        pending.extend(reads.iter().map(|&(_, block, end)| (block, end)));
        let mut spans = Lifetime(std::mem::take(&mut lifetime.0));
        while let Some((block, end)) = pending.pop() {
            let start = if block == home { birth } else { starts[block] };
            match spans.0.last_mut() {
                Some(last) if start <= last.end && last.start <= end => {
                    *last = last.start.min(start)..last.end.max(end)
                }
                _ => spans.0.push(start..end),
            }
            if block != home && std::mem::replace(&mut last_visitor[block], value) != value {
                let entries = &graph.blocks[block].entries;
                budget.spend(entries.len())?;
                pending.extend(
                    entries
                        .iter()
                        .map(|&edge| &graph.edges[edge])
                        .map(|edge| (edge.from, departure(edge))),
                );
            }
        }
        spans.normalize();
        spans.0.shrink_to_fit();
        *lifetime = spans;
    }
    Ok((lifetimes, starts[graph.blocks.len()]))
}

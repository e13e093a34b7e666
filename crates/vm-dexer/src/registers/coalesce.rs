//! Copy coalescing: merges the source and the destination of a copy into a group that shares one
//! register, so that the copy needs no instruction.
//!
//! The copies are the moves in the code, and the passing of arguments to block parameters. Two
//! groups are merged only if their live ranges do not overlap, so the shared register never has to
//! hold two values at once. In this loop `i0`, `i1` and `i2` form one group, and no move is left:
//!
//! ```text
//! i0 = 0; goto loop(i0)
//! loop(i1): i2 = i1 + 1; goto loop(i2)
//! ```
//!
//! Coalescing is aggressive: it merges whenever it can, and takes the copies in the deepest loops
//! first. Two values whose live ranges overlap are never merged, even if they are equal. The groups
//! are kept in a union-find structure, and the value that represents a group is its leader.
//!
//! A *live range* is the set of points in the code at which a value is still needed. A *four-bit
//! operand* can name only the first 16 registers. A *range call* passes its arguments in
//! consecutive registers. A group's *hints* are other groups with which it would be useful to share
//! a register.

use std::cmp::Reverse;

use smallvec::SmallVec;
use vm_dex::Op;
use vm_dex::write::Operand;

use super::live_ranges::LiveRange;
use crate::budget::Budget;
use crate::error::Result;
use crate::ssa::{Graph, Instr, Value};

/// The most hints that a group keeps. Further hints would seldom be used, and the allocator must
/// test whether each one's register is free.
const MAX_HINTS: usize = 8;

/// A use in a loop counts this many times as much as a use just outside the loop.
const LOOP_WEIGHT: u32 = 8;

/// The loop depth beyond which a use gains no more weight.
const MAX_WEIGHTED_DEPTH: u32 = 4;

/// A set of values that share a register.
#[derive(Clone, Default)]
pub struct Group {
    pub live_range: LiveRange,
    /// The number of times that the group is a four-bit operand, weighted by loop depth.
    pub narrow_uses: u32,
    /// The leaders of the groups with which this group would like to share a register, best first.
    /// Sharing would save a move or allow the short `/2addr` form of an instruction.
    pub hints: SmallVec<[Value; 4]>,
    /// Whether the group is an argument of a range call. Such a group gets its register together
    /// with the call's other arguments, and is never merged.
    pub is_range_argument: bool,
}

/// The partition of a method's values into groups.
pub struct Groups {
    /// The parent of each value in the union-find structure. Once coalescing is done, this is the
    /// value's leader.
    leaders: Vec<Value>,
    /// The groups, indexed by their leaders.
    groups: Vec<Group>,
}

/// Returns the destination and the source of every copy, with those in the deepest loops first.
fn copies_by_depth(graph: &Graph) -> Vec<(Value, Value)> {
    let mut copies = Vec::new();
    for block in &graph.blocks {
        for instr in &block.instrs {
            if let (Op::Move(_), Some(result)) = (instr.op, instr.result) {
                copies.push((block.depth, (result, instr.inputs[0])));
            }
        }
        for &edge in &block.exits {
            let depth = block.depth.min(graph.blocks[graph.edges[edge].to].depth);
            copies.extend(graph.copies(edge).map(|copy| (depth, copy)));
        }
    }
    copies.sort_by_key(|&(depth, _)| Reverse(depth));
    copies.into_iter().map(|(_, copy)| copy).collect()
}

impl Groups {
    /// Coalesces the values of `graph`, and collects each group's hints and uses.
    pub fn new(graph: &Graph, live_ranges: Vec<LiveRange>, budget: &mut Budget) -> Result<Groups> {
        let mut this = Groups {
            leaders: (0..live_ranges.len() as Value).collect(),
            groups: live_ranges
                .into_iter()
                .map(|live_range| Group {
                    live_range,
                    ..Group::default()
                })
                .collect(),
        };
        this.mark_range_arguments(graph);

        let copies = copies_by_depth(graph);
        for &(a, b) in &copies {
            this.join(a, b, budget)?;
        }
        for value in 0..this.leaders.len() {
            this.leaders[value] = this.find(value as Value);
        }

        for &(a, b) in &copies {
            this.add_hint(a, b);
        }
        for block in &graph.blocks {
            let weight = LOOP_WEIGHT.pow(block.depth.min(MAX_WEIGHTED_DEPTH));
            for instr in &block.instrs {
                this.weigh(graph, instr, weight);
            }
        }
        Ok(this)
    }

    /// Marks the arguments of range calls. The method's own parameters are not marked, because they
    /// already arrive in consecutive registers. The parameters are recognised by being the SSA
    /// values with the lowest numbers.
    fn mark_range_arguments(&mut self, graph: &Graph) {
        let parameter_count = graph.blocks[0].parameters.len();
        for call in graph.instrs().filter(|instr| graph.takes_range(instr)) {
            for &input in &call.inputs {
                if input as usize >= parameter_count {
                    self.groups[input as usize].is_range_argument = true;
                }
            }
        }
    }

    /// Returns the leader of the group that contains `value`.
    pub fn leader(&self, value: Value) -> Value {
        self.leaders[value as usize]
    }

    /// Returns the group that contains `value`.
    pub fn of(&self, value: Value) -> &Group {
        &self.groups[self.leader(value) as usize]
    }

    /// Returns the leaders of the groups that need a register.
    pub fn all(&self) -> impl Iterator<Item = Value> {
        (0..)
            .zip(&self.groups)
            .filter(|(_, group)| !group.live_range.0.is_empty())
            .map(|(leader, _)| leader)
    }

    /// Finds the leader of `value` while groups are still being merged, and shortens the path to
    /// it.
    fn find(&mut self, mut value: Value) -> Value {
        while self.leader(value) != value {
            self.leaders[value as usize] = self.leader(self.leader(value));
            value = self.leader(value);
        }
        value
    }

    /// Merges the groups of `a` and `b`, if they can share a register.
    fn join(&mut self, a: Value, b: Value, budget: &mut Budget) -> Result<()> {
        let a = self.find(a) as usize;
        let b = self.find(b) as usize;
        let Ok([kept, other]) = self.groups.get_disjoint_mut([a.min(b), a.max(b)]) else {
            // They are in the same group already.
            return Ok(());
        };
        budget.spend((kept.live_range.0.len() + other.live_range.0.len()) / 8)?;
        if !kept.is_range_argument
            && !other.is_range_argument
            && !kept.live_range.overlaps(&other.live_range)
        {
            kept.live_range
                .absorb(std::mem::take(&mut other.live_range));
            self.leaders[a.max(b)] = a.min(b) as Value;
        }
        Ok(())
    }

    /// Records that the groups of `a` and `b` would gain from having the same register.
    fn add_hint(&mut self, a: Value, b: Value) {
        let a = self.leader(a);
        let b = self.leader(b);
        for (one, other) in [(a, b), (b, a)] {
            let hints = &mut self.groups[one as usize].hints;
            if a != b && hints.len() < MAX_HINTS && !hints.contains(&other) {
                hints.push(other);
            }
        }
    }

    /// Records the hints that `instr` gives, and adds `weight` to each group that it uses as a
    /// four-bit operand.
    fn weigh(&mut self, graph: &Graph, instr: &Instr, weight: u32) {
        // The short `/2addr` form can be used if the result shares a register with the left input.
        if let (Op::Binary(..), Some(result)) = (instr.op, instr.result) {
            self.add_hint(result, instr.inputs[0]);
            if instr.is_commutative() {
                self.add_hint(result, instr.inputs[1]);
            }
        }

        // Find the operands that have only four bits. The form with an 8-bit literal has none, and
        // a call with a single argument can reach any register by using the `/range` form.
        let (inputs, result): (&[Value], _) = match (instr.op, &instr.operand) {
            (Op::BinaryLit(_), Operand::Literal(literal)) if i8::try_from(*literal).is_ok() => {
                return;
            }
            (
                Op::InstanceGet(_)
                | Op::InstancePut(_)
                | Op::InstanceOf
                | Op::ArrayLength
                | Op::NewArray
                | Op::If(_)
                | Op::Unary(..)
                | Op::Convert(..)
                | Op::BinaryLit(_),
                _,
            ) => (&instr.inputs, instr.result),
            _ if instr.is_call() && instr.inputs.len() > 1 && !graph.takes_range(instr) => {
                (&instr.inputs, None)
            }
            _ => return,
        };
        for &value in inputs.iter().chain(&result) {
            let uses = &mut self.groups[self.leaders[value as usize] as usize].narrow_uses;
            *uses = uses.saturating_add(weight);
        }
    }
}

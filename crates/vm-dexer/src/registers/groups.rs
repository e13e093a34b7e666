//! Joins the two ends of copies into groups that share a register, so that the copies vanish.

use std::cmp::Reverse;

use smallvec::SmallVec;
use vm_dex::Op;
use vm_dex::write::Operand;

use super::lifetimes::Lifetime;
use crate::budget::Budget;
use crate::error::Result;
use crate::ssa::{Graph, Instr, Value};

/// Each is known by one of its values.
#[derive(Clone, Default)]
pub struct Group {
    pub lifetime: Lifetime,
    /// How often it is an operand of four bits, with loops counting for more.
    pub narrow_uses: u32,
    /// Values whose register would save a copy or allow a shorter instruction, the best first.
    pub friends: SmallVec<[Value; 4]>,
    /// It is an input of a call that takes a range, and is placed with the others.
    pub in_range: bool,
}

pub struct Groups {
    leaders: Vec<Value>,
    groups: Vec<Group>,
}

impl Groups {
    pub fn new(graph: &Graph, lifetimes: Vec<Lifetime>, budget: &mut Budget) -> Result<Groups> {
        let mut this = Groups {
            leaders: (0..lifetimes.len() as Value).collect(),
            groups: lifetimes
                .into_iter()
                .map(|lifetime| Group {
                    lifetime,
                    ..Group::default()
                })
                .collect(),
        };
        let mut copies = Vec::new();
        for block in &graph.blocks {
            for instr in &block.instrs {
                if graph.takes_range(instr) {
                    // The method's own parameters are side by side as they come.
                    let inputs = instr
                        .inputs
                        .iter()
                        .filter(|&&input| input as usize >= graph.blocks[0].parameters.len());
                    inputs.for_each(|&input| this.groups[input as usize].in_range = true);
                } else if let (Op::Move(_), Some(result)) = (instr.op, instr.result) {
                    copies.push((block.depth, result, instr.inputs[0]));
                }
            }
            for &edge in &block.exits {
                let depth = block.depth.min(graph.blocks[graph.edges[edge].to].depth);
                copies.extend(
                    graph
                        .copies(edge)
                        .map(|(parameter, argument)| (depth, parameter, argument)),
                );
            }
        }
        copies.sort_by_key(|&(depth, ..)| Reverse(depth));
        for &(_, a, b) in &copies {
            this.join(a, b, budget)?;
        }
        for value in 0..this.leaders.len() {
            this.leaders[value] = this.find(value as Value);
        }
        copies.iter().for_each(|&(_, a, b)| this.befriend(a, b));
        for block in &graph.blocks {
            block
                .instrs
                .iter()
                .for_each(|instr| this.weigh(graph, instr, 1 << (3 * block.depth.min(4))));
        }
        Ok(this)
    }

    pub fn leader(&self, value: Value) -> Value {
        self.leaders[value as usize]
    }

    pub fn of(&self, value: Value) -> &Group {
        &self.groups[self.leader(value) as usize]
    }

    /// The leaders of the groups that need a register.
    pub fn all(&self) -> impl Iterator<Item = Value> {
        (0..)
            .zip(&self.groups)
            .filter(|(_, group)| !group.lifetime.0.is_empty())
            .map(|(leader, _)| leader)
    }

    fn find(&mut self, mut value: Value) -> Value {
        while self.leader(value) != value {
            self.leaders[value as usize] = self.leader(self.leader(value));
            value = self.leader(value);
        }
        value
    }

    fn join(&mut self, a: Value, b: Value, budget: &mut Budget) -> Result<()> {
        let (a, b) = (self.find(a) as usize, self.find(b) as usize);
        let Ok([kept, other]) = self.groups.get_disjoint_mut([a.min(b), a.max(b)]) else {
            return Ok(());
        };
        budget.spend((kept.lifetime.0.len() + other.lifetime.0.len()) / 8)?;
        if !kept.in_range && !other.in_range && !kept.lifetime.overlaps(&other.lifetime) {
            kept.lifetime.absorb(std::mem::take(&mut other.lifetime));
            self.leaders[a.max(b)] = a.min(b) as Value;
        }
        Ok(())
    }

    fn befriend(&mut self, a: Value, b: Value) {
        /// More would seldom be reached, and each costs a search.
        const MAX_FRIENDS: usize = 8;
        let (a, b) = (self.leader(a), self.leader(b));
        for (one, other) in [(a, b), (b, a)] {
            let friends = &mut self.groups[one as usize].friends;
            if a != b && friends.len() < MAX_FRIENDS && !friends.contains(&other) {
                friends.push(other);
            }
        }
    }

    fn weigh(&mut self, graph: &Graph, instr: &Instr, weight: u32) {
        if let (Op::Binary(..), Some(result)) = (instr.op, instr.result) {
            self.befriend(result, instr.inputs[0]);
            if instr.is_commutative() {
                self.befriend(result, instr.inputs[1]);
            }
        }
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

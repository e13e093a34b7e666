//! What each register holds at each instruction, as far as that can be told without loading a class.

use std::iter::Zip;
use std::ops::{Index, RangeFrom};
use std::slice;

use vm_dex::{Dex, DexPc, Instruction, Kind, MethodIdx, Op};

use crate::dataflow::{self, Analysis, Entries, Line};
use crate::error::{Result, reject};
use crate::graph::FlowGraph;
use crate::operands;

/// What a register holds on every path to an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegKind {
    /// Nothing, or different kinds on different paths. Verified code may move such a value, but never uses it.
    Unusable,
    /// The constant 0, which is also null and 0.0.
    Zero,
    /// An int or a float.
    Single,
    /// The first register of a long or a double. It says nothing if the register is dead: the other may be overwritten.
    WideLow,
    WideHigh,
    /// Null or an object, which may be still unconstructed.
    Reference,
}

#[derive(Clone, Debug)]
pub struct Kinds<'g> {
    graph: &'g FlowGraph,
    entries: Entries<RegKind>,
}

impl<'g> Kinds<'g> {
    pub fn compute(
        dex: &Dex<'_>,
        method: MethodIdx,
        is_static: bool,
        graph: &'g FlowGraph,
    ) -> Result<Kinds<'g>> {
        let parameters = dex
            .shorty(dex.method_id(method).proto)
            .iter()
            .skip(1)
            .filter_map(|&letter| Kind::of(letter));
        let mut line = Line::new(graph.registers(), RegKind::Unusable);
        let mut next = graph.registers();
        for kind in parameters.rev().chain((!is_static).then_some(Kind::Object)) {
            let Some(register) = next.checked_sub(kind.width().into()) else {
                reject!(0, "the arguments need more registers than the method has");
            };
            set(&mut line, register, kind);
            next = register;
        }
        Ok(Kinds {
            graph,
            entries: dataflow::solve(graph, &mut KindFlow(graph), line)?,
        })
    }

    /// Whether any path leads to the block with this index.
    pub fn is_reached(&self, block: usize) -> bool {
        self.entries[block].is_some()
    }

    /// The kind of each register before the instruction at `pc`, or `None` if it is never reached. This replays the
    /// block up to `pc`: to walk a block, ask for its start and [`RegKind::apply`] its instructions.
    pub fn before(&self, pc: DexPc) -> Option<Vec<RegKind>> {
        let (index, block) = (self.graph.node_index(pc)?, self.graph.block_at(pc));
        let entry = self.entries[block].as_ref()?;
        let mut kinds: Vec<RegKind> = (0..self.graph.registers())
            .map(|register| entry[register])
            .collect();
        for node in &self.graph.nodes()[self.graph.blocks()[block].nodes.start..index] {
            RegKind::apply(&node.instruction, &mut kinds);
        }
        Some(kinds)
    }
}

impl RegKind {
    /// Turns the kinds before an instruction into those after it.
    pub fn apply(instruction: &Instruction, kinds: &mut [RegKind]) {
        for (register, &kind) in effect(instruction, kinds) {
            kinds[register] = kind;
        }
    }

    fn halves(kind: Kind) -> &'static [RegKind] {
        match kind {
            Kind::Single => &[RegKind::Single],
            Kind::Wide => &[RegKind::WideLow, RegKind::WideHigh],
            Kind::Object => &[RegKind::Reference],
        }
    }
}

fn set(line: &mut Line<RegKind>, first: usize, kind: Kind) {
    (first..)
        .zip(RegKind::halves(kind))
        .for_each(|(register, &half)| line.set(register, half));
}

/// The registers that an instruction changes, and their new kinds.
#[inline]
fn effect(
    instruction: &Instruction,
    before: &(impl Index<usize, Output = RegKind> + ?Sized),
) -> Zip<RangeFrom<usize>, slice::Iter<'static, RegKind>> {
    let kinds = match instruction.op() {
        // The opcode of a move does not tell: it may copy a zero, or an unusable value that is no reference.
        Op::Move(Kind::Single | Kind::Object) => match before[instruction.b.into()] {
            RegKind::Zero => &[RegKind::Zero],
            RegKind::Single => &[RegKind::Single],
            RegKind::Reference => &[RegKind::Reference],
            RegKind::Unusable | RegKind::WideLow | RegKind::WideHigh => &[RegKind::Unusable],
        },
        Op::Const if instruction.literal == 0 => &[RegKind::Zero],
        _ => operands::result(instruction).map_or(&[][..], |(_, kind)| RegKind::halves(kind)),
    };
    (instruction.a.into()..).zip(kinds)
}

struct KindFlow<'g>(&'g FlowGraph);

impl Analysis for KindFlow<'_> {
    type Value = RegKind;

    fn merge(&mut self, ours: RegKind, theirs: RegKind) -> RegKind {
        use RegKind::*;
        match (ours, theirs) {
            (Zero, kind @ (Single | Reference)) | (kind @ (Single | Reference), Zero) => kind,
            _ => Unusable,
        }
    }

    #[inline]
    fn step(&mut self, node: usize, line: &mut Line<RegKind>) -> Result<()> {
        effect(&self.0.nodes()[node].instruction, line)
            .for_each(|(register, &kind)| line.set(register, kind));
        Ok(())
    }
}

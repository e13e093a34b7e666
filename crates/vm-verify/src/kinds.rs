//! Infers the *kind* of each register at each instruction: whether it holds a reference, a 32-bit
//! value or half of a 64-bit value.
//!
//! This is type inference by forward data-flow analysis (see [`crate::dataflow`]), with types so
//! coarse that no class has to be loaded. An opcode determines the kind of its result, with two
//! exceptions. A move copies the kind of its source. The constant 0 may be a number or null, so it
//! has a kind of its own until it merges with a number or a reference.
//!
//! Any other two different kinds merge into [`RegKind::Unusable`]. That is sound for verified code,
//! because the verifier rejects any use of such a register. This analysis does not check uses
//! itself.
//!
//! ```text
//!       const/4 v0, 0          # v0 is Zero.
//!       if-eqz v1, end
//!       const-string v0, "a"   # v0 is Reference.
//! end:  return-object v0       # Zero and Reference merge into Reference.
//! ```

use std::iter::Zip;
use std::ops::{Index, RangeFrom};
use std::slice;

use vm_dex::{Dex, DexPc, Instruction, Kind, MethodIdx, Op};

use crate::dataflow::{self, Analysis, Entries, RegisterLine};
use crate::error::{Result, reject};
use crate::graph::FlowGraph;
use crate::operands;

/// What a register holds on every path to an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegKind {
    /// The register is unwritten, or holds different kinds on different paths. Verified code may
    /// move such a value, but never uses it.
    Unusable,
    /// The constant 0, which is also null and 0.0.
    Zero,
    /// An int or a float.
    Single,
    /// The first register of a long or a double. Overwriting the second register of the pair does
    /// not change this kind, so this kind alone does not prove that the pair is intact. It is
    /// intact if later code reads it, because the verifier rejects any read of a broken pair.
    WideLow,
    /// The second register of a long or a double.
    WideHigh,
    /// Null or an object. The object's constructor may not have run yet.
    Reference,
}

/// The kinds of a method's registers. Only the kinds at the start of each block are stored.
#[derive(Clone, Debug)]
pub struct Kinds<'g> {
    graph: &'g FlowGraph,
    entries: Entries<RegKind>,
}

impl<'g> Kinds<'g> {
    /// Infers the kinds for `method`, whose code is `graph`. Fails only on code that would not
    /// verify.
    pub fn compute(
        dex: &Dex<'_>,
        method: MethodIdx,
        is_static: bool,
        graph: &'g FlowGraph,
    ) -> Result<Kinds<'g>> {
        // A shorty has one letter for the result, and then one for each parameter.
        let parameters = dex
            .shorty(dex.method_id(method).proto)
            .iter()
            .skip(1)
            .filter_map(|&shorty| Kind::of(shorty));
        let mut line = RegisterLine::new(graph.registers(), RegKind::Unusable);
        let receiver = if is_static { None } else { Some(Kind::Object) };

        // The arguments occupy the method's last registers, so they are placed from the end.
        let mut next = graph.registers();
        for kind in parameters.rev().chain(receiver) {
            let Some(register) = next.checked_sub(kind.width().into()) else {
                reject!(0, "the arguments need more registers than the method has");
            };
            set(&mut line, register, kind);
            next = register;
        }
        Ok(Kinds {
            graph,
            entries: dataflow::solve(graph, &mut KindAnalysis(graph), line)?,
        })
    }

    /// Returns whether any path leads to the block with this index.
    pub fn is_reached(&self, block: usize) -> bool {
        self.entries[block].is_some()
    }

    /// Returns the kind of each register before the instruction at `pc`, or `None` if the
    /// instruction is never reached.
    ///
    /// Each call applies the block's instructions again, from the start of the block up to `pc`. To
    /// walk through a whole block, call this for its first instruction and then use
    /// [`RegKind::apply`].
    pub fn before(&self, pc: DexPc) -> Option<Vec<RegKind>> {
        let index = self.graph.node_index(pc)?;
        let block = self.graph.block_at(pc);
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
    /// Updates `kinds` from the state before `instruction` to the state after it.
    pub fn apply(instruction: &Instruction, kinds: &mut [RegKind]) {
        for (register, &kind) in effect(instruction, kinds) {
            kinds[register] = kind;
        }
    }

    /// Returns the kinds of the one or two registers that a value occupies.
    fn halves(kind: Kind) -> &'static [RegKind] {
        match kind {
            Kind::Single => &[RegKind::Single],
            Kind::Wide => &[RegKind::WideLow, RegKind::WideHigh],
            Kind::Object => &[RegKind::Reference],
        }
    }
}

/// Records that a value of this kind starts in the register `first`.
fn set(line: &mut RegisterLine<RegKind>, first: usize, kind: Kind) {
    for (register, &half) in (first..).zip(RegKind::halves(kind)) {
        line.set(register, half);
    }
}

/// Iterates over the registers that an instruction writes, each with its new kind. `before` gives
/// the kind of each register before the instruction.
#[inline]
fn effect(
    instruction: &Instruction,
    before: &(impl Index<usize, Output = RegKind> + ?Sized),
) -> Zip<RangeFrom<usize>, slice::Iter<'static, RegKind>> {
    let kinds = match instruction.op() {
        // The opcode of a move does not determine the kind. Even `move-object` may copy a zero or
        // an unusable value, and neither may be reported as a reference.
        Op::Move(Kind::Single | Kind::Object) => match before[instruction.b.into()] {
            RegKind::Zero => &[RegKind::Zero],
            RegKind::Single => &[RegKind::Single],
            RegKind::Reference => &[RegKind::Reference],
            RegKind::Unusable | RegKind::WideLow | RegKind::WideHigh => &[RegKind::Unusable],
        },
        Op::Const if instruction.literal == 0 => &[RegKind::Zero],
        _ => operands::result(instruction).map_or(&[][..], |(_, kind)| RegKind::halves(kind)),
    };
    // A result always starts in the register that the operand `a` names.
    (instruction.a.into()..).zip(kinds)
}

/// The data-flow problem that [`Kinds::compute`] solves.
struct KindAnalysis<'g>(&'g FlowGraph);

impl Analysis for KindAnalysis<'_> {
    type Value = RegKind;

    fn merge(&mut self, ours: RegKind, theirs: RegKind) -> RegKind {
        use RegKind::*;
        match (ours, theirs) {
            (Zero, kind @ (Single | Reference)) | (kind @ (Single | Reference), Zero) => kind,
            _ => Unusable,
        }
    }

    #[inline]
    fn step(&mut self, node: usize, line: &mut RegisterLine<RegKind>) -> Result<()> {
        for (register, &kind) in effect(&self.0.nodes()[node].instruction, line) {
            line.set(register, kind);
        }
        Ok(())
    }
}

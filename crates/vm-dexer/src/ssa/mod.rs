//! Static single assignment (SSA) form: a method as a control-flow graph in which each value is
//! defined exactly once.
//!
//! Locals and the operand stack no longer exist here, and instructions name their input values
//! directly. In place of phi functions, a block at which paths meet has parameters, and each edge
//! into the block passes one argument for each parameter.
//!
//! An instruction that can throw into a handler is the last of its block. The edges to the handlers
//! leave before the instruction defines its result.
//!
//! [`build()`] constructs the graph from stack code (the method's decoded bytecode), and
//! [`simplify`] prepares it for register allocation.

mod arrays;
mod blocks;
mod build;
mod constants;
mod filled;
mod loops;
mod prune;
mod ranges;
mod schedule;

use smallvec::SmallVec;
use vm_dex::write::{Operand, Text};
use vm_dex::{BinOp, Kind, Num, Op};

pub use build::{Lock, build};

use crate::budget::Budget;
use crate::error::Result;

/// An SSA value, as an index into [`Graph::kinds`].
pub type Value = u32;
/// An index into [`Graph::blocks`].
pub type BlockId = usize;
/// An index into [`Graph::edges`].
pub type EdgeId = usize;

/// The most registers that a dex call can list one by one. A call whose arguments take more must
/// use the `/range` form, whose arguments lie in consecutive registers.
pub const MAX_LISTED_WORDS: usize = 5;

/// The control-flow graph of one method.
#[derive(Debug, Default)]
pub struct Graph {
    /// The blocks, in the order of the code. Block 0 is the entry, and its parameters are the
    /// method's parameters.
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    /// The kind of each value: 32-bit, 64-bit or reference.
    pub kinds: Vec<Kind>,
    /// The reachable blocks in reverse postorder, in which each block comes after its predecessors,
    /// apart from those that jump back to it in a loop.
    pub order: Vec<BlockId>,
}

/// A basic block: instructions that run in sequence.
#[derive(Debug, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub instrs: Vec<Instr>,
    /// The edges into the block.
    pub entries: SmallVec<[EdgeId; 2]>,
    /// All edges out of the block, including `next` and `catches`.
    pub exits: SmallVec<[EdgeId; 2]>,
    /// The edge that is taken unless the last instruction branches, returns or throws.
    pub next: Option<EdgeId>,
    /// The edges to handlers, in the order in which they are tried. Each has the class that it
    /// catches, or `None` for all.
    pub catches: Vec<(Option<Text>, EdgeId)>,
    /// The number of loops that contain the block.
    pub depth: u32,
}

/// A transfer of control between two blocks.
#[derive(Debug)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
    /// The value for each parameter of the block `to`.
    pub arguments: Vec<Value>,
    /// Whether the edge leads to an exception handler.
    pub is_exceptional: bool,
}

/// One dex operation on SSA values.
#[derive(Debug)]
pub struct Instr {
    pub op: Op,
    pub result: Option<Value>,
    /// The inputs in the order in which stack code pushed them, so the value of a store is last.
    pub inputs: SmallVec<[Value; 4]>,
    /// The operand that is not a value: a literal, a string, type or member, or branch targets.
    /// Here a branch target is an [`EdgeId`], and not a label.
    pub operand: Operand,
    /// The source line, or 0 if it is unknown.
    pub line: u16,
}

impl Instr {
    /// Returns whether the instruction is encoded like a call: it has a list of arguments, and a
    /// `move-result` fetches its result.
    pub fn is_call(&self) -> bool {
        matches!(
            self.op,
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom | Op::FilledNewArray
        )
    }

    /// Returns whether the two inputs may be swapped. Floating-point operations do not count,
    /// because the order of their inputs decides which NaN they return.
    pub fn is_commutative(&self) -> bool {
        use BinOp::*;
        matches!(
            self.op,
            Op::Binary(Add | Mul | And | Or | Xor, Num::Int | Num::Long)
        )
    }

    fn constant(result: Value, kind: Kind, bits: i64, line: u16) -> Instr {
        let op = if kind == Kind::Wide {
            Op::ConstWide
        } else {
            Op::Const
        };
        Instr {
            op,
            result: Some(result),
            inputs: SmallVec::new(),
            operand: Operand::Literal(bits),
            line,
        }
    }

    fn copy(result: Value, kind: Kind, source: Value, line: u16) -> Instr {
        Instr {
            op: Op::Move(kind),
            result: Some(result),
            inputs: smallvec::smallvec![source],
            operand: Operand::None,
            line,
        }
    }
}

impl Graph {
    pub fn kind(&self, value: Value) -> Kind {
        self.kinds[value as usize]
    }

    /// Returns the number of registers that `value` needs.
    pub fn width(&self, value: Value) -> usize {
        self.kind(value).width().into()
    }

    /// Returns whether `instr` is a call whose inputs must lie in consecutive registers.
    pub fn takes_range(&self, instr: &Instr) -> bool {
        instr.is_call()
            && instr
                .inputs
                .iter()
                .map(|&input| self.width(input))
                .sum::<usize>()
                > MAX_LISTED_WORDS
    }

    pub fn instrs(&self) -> impl Iterator<Item = &Instr> {
        self.blocks.iter().flat_map(|block| &block.instrs)
    }

    /// Returns the copies that taking an edge performs, each as (parameter, argument).
    pub fn copies(&self, edge: EdgeId) -> impl Iterator<Item = (Value, Value)> {
        let Edge { to, arguments, .. } = &self.edges[edge];
        self.blocks[*to]
            .parameters
            .iter()
            .copied()
            .zip(arguments.iter().copied())
    }

    fn new_value(&mut self, kind: Kind) -> Value {
        self.kinds.push(kind);
        self.kinds.len() as Value - 1
    }

    /// Removes the parameters of `block` that `keep` rejects, and their arguments on every edge
    /// into the block.
    fn retain_parameters(&mut self, block: BlockId, keep: impl Fn(Value) -> bool) {
        let Block {
            parameters,
            entries,
            ..
        } = &mut self.blocks[block];
        for &edge in entries.iter() {
            let mut parameters = parameters.iter();
            self.edges[edge]
                .arguments
                .retain(|_| parameters.next().is_some_and(|&parameter| keep(parameter)));
        }
        parameters.retain(|&parameter| keep(parameter));
    }
}

/// Optimises a newly built graph, and prepares it for register allocation.
pub fn simplify(graph: &mut Graph, budget: &mut Budget) -> Result<()> {
    prune::remove_trivial_parameters(graph, budget)?;
    let constants = constants::Constants::find(graph);
    constants.fold(graph);
    filled::fill_arrays(graph, &constants);
    ranges::isolate_arguments(graph, &constants);

    loops::measure_depths(graph);
    loops::hoist_constants(graph, &constants);
    constants.place(graph);

    prune::remove_dead_values(graph);
    schedule::delay_increments(graph);
    Ok(())
}

//! A method as a graph of blocks, in which each value has one definition.
//!
//! Loads, stores and stack shuffles leave no trace here. Where paths meet, a block has parameters and each edge into
//! it has arguments. An instruction that can throw into a handler is the last of its block, and the edges to the
//! handlers leave before it defines its result.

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

/// An index into [`Graph::kinds`].
pub type Value = u32;
pub type BlockId = usize;
pub type EdgeId = usize;

/// The most words that a call names one by one. One with more takes a range of registers.
pub const MAX_LISTED_WORDS: usize = 5;

#[derive(Debug, Default)]
pub struct Graph {
    /// In the order of the code. The first one's parameters are the method's.
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    pub kinds: Vec<Kind>,
    /// The blocks, each after all that dominate it.
    pub order: Vec<BlockId>,
}

#[derive(Debug, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub instrs: Vec<Instr>,
    pub entries: SmallVec<[EdgeId; 2]>,
    pub exits: SmallVec<[EdgeId; 2]>,
    /// The exit that is taken unless the last instruction branches, returns or throws.
    pub next: Option<EdgeId>,
    /// The exits to handlers, with the class that each catches.
    pub catches: Vec<(Option<Text>, EdgeId)>,
    /// How many loops lie around it.
    pub depth: u32,
}

#[derive(Debug)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
    pub arguments: Vec<Value>,
    pub is_exceptional: bool,
}

#[derive(Debug)]
pub struct Instr {
    pub op: Op,
    pub result: Option<Value>,
    /// In the order of the stack: a store's value comes last.
    pub inputs: SmallVec<[Value; 4]>,
    /// The labels of a branch are [`EdgeId`]s.
    pub operand: Operand,
    pub line: u16,
}

impl Instr {
    pub fn is_call(&self) -> bool {
        matches!(
            self.op,
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom | Op::FilledNewArray
        )
    }

    /// Not on floating point, where the order decides which NaN comes out.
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

    pub fn width(&self, value: Value) -> usize {
        self.kind(value).width().into()
    }

    /// Whether its inputs must lie in consecutive registers.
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

    /// The parameter and the argument of each copy along an edge.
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

    /// Keeps those parameters of a block, and their arguments, that `keep` accepts.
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

/// Makes a built graph ready for registers.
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

//! Code generation: writes a method's SSA graph as dex code, once each value has been given a
//! register.
//!
//! Blocks are written in order. An edge between blocks passes arguments to the parameters of its
//! target block, and these become moves between registers. The moves of a plain jump go at the end
//! of the block. Those of any other edge must run only if that edge is taken, so they get a piece
//! of code of their own (edge splitting). Such a piece, with a jump to the target at its end, is a
//! *stub*:
//!
//! - A conditional branch is inverted, to skip over the moves and a jump to the target.
//! - A switch case goes to a stub after the block.
//! - An exception goes to a stub at the end of the method, which takes the exception, makes the
//!   moves, and jumps into the handler just after its `move-exception`.
//!
//! Most instructions can name only the first 16 or 256 registers. An operand in a higher register
//! is copied through a *scratch register*, one of a few that are reserved at the start of the
//! frame. `select` chooses encodings, `moves` writes moves, and `jumps` tidies the result.

mod jumps;
mod moves;
mod select;

use rustc_hash::FxHashMap;
use vm_dex::write::{Code, Instruction, Label, Operand, Try};
use vm_dex::{Op, Opcode};

use moves::Move;

use crate::error::{Error, Result};
use crate::opcodes;
use crate::registers::Allocation;
use crate::ssa::{Block, BlockId, EdgeId, Graph, Instr};

/// Returns the dex code of a method.
pub fn emit(graph: &Graph, allocation: &Allocation) -> Result<Code> {
    // Scratch registers come first in the frame, so adding one renumbers all the others, which can
    // make another operand too high for its instruction. The method is therefore written again
    // until it has as many scratch registers as it needs.
    let mut scratch = 0;
    loop {
        let registers = u16::try_from(scratch + allocation.local_words + allocation.argument_words)
            .map_err(|_| Error::unsupported("the method needs more than 65,535 registers"))?;
        let mut emitter = Emitter {
            graph,
            allocation,
            scratch,
            scratch_taken: 0,
            scratch_needed: 0,
            code: Code {
                registers,
                ins: allocation.argument_words as u16,
                ..Code::default()
            },
            positions: vec![0; 2 * graph.blocks.len()],
            handler_stubs: FxHashMap::default(),
            is_try_open: false,
        };
        emitter.write_method();
        if emitter.scratch_needed <= scratch {
            let Emitter {
                mut code,
                positions,
                ..
            } = emitter;
            jumps::relabel(&mut code, |label| positions[label as usize]);
            jumps::shorten(&mut code);
            return Ok(code);
        }
        scratch = emitter.scratch_needed;
    }
}

/// The state of one attempt to write a method.
struct Emitter<'a> {
    graph: &'a Graph,
    allocation: &'a Allocation,
    /// The number of scratch registers that this attempt's frame has.
    scratch: usize,
    /// The number of scratch registers that the current instruction has taken.
    scratch_taken: usize,
    /// The most scratch registers that any instruction has needed.
    scratch_needed: usize,
    code: Code,
    /// The instruction index of each label. The first labels are those of [`start_of`] and
    /// [`after_move_exception`], two for each block.
    positions: Vec<Label>,
    /// The label of each stub that leads to a handler, by the handler's block and the stub's moves.
    /// Edges that have the same handler and the same moves share a stub.
    handler_stubs: FxHashMap<(BlockId, Vec<Move>), Label>,
    /// Whether the last try range may still be extended. This becomes false when an instruction
    /// that can throw is written after the range, because the range's handlers must not cover that
    /// instruction.
    is_try_open: bool,
}

/// Returns the label of a block's first instruction.
fn start_of(block: BlockId) -> Label {
    2 * block as Label
}

/// Returns the label just after a block's `move-exception`, or the label of the block's start if
/// the block has no `move-exception`.
fn after_move_exception(block: BlockId) -> Label {
    start_of(block) + 1
}

impl Emitter<'_> {
    /// Writes the whole method.
    fn write_method(&mut self) {
        self.move_parameters();
        for (id, block) in self.graph.blocks.iter().enumerate() {
            let is_reachable = id == 0 || !block.entries.is_empty();
            if is_reachable {
                self.write_block(id, block);
            }
        }
        self.write_handler_stubs();
    }

    /// Moves the method's parameters from where they arrive to their allocated registers.
    fn move_parameters(&mut self) {
        let mut from = self.code.registers - self.code.ins;
        let mut moves = Vec::new();
        for &parameter in &self.graph.blocks[0].parameters {
            let kind = self.graph.kind(parameter);
            let to = self.register(parameter);
            moves.push(Move { kind, to, from });
            from += kind.width();
        }
        self.move_all(moves);
    }

    /// Writes the stubs that make the moves of exceptional edges.
    fn write_handler_stubs(&mut self) {
        let mut stubs: Vec<_> = std::mem::take(&mut self.handler_stubs)
            .into_iter()
            .collect();
        stubs.sort_by_key(|&(_, label)| label);
        for ((handler, moves), label) in stubs {
            self.bind(label);
            if let Some(first) = self.graph.blocks[handler].instrs.first()
                && first.op == Op::MoveException
            {
                self.select(first);
            }
            self.move_all(moves);
            self.goto(after_move_exception(handler));
        }
    }

    /// Starts a new entry of the line table at the next instruction, if the line is known and new.
    fn record_line(&mut self, line: u32) {
        let previous = self.code.lines.last().map(|&(_, line)| line);
        if line != 0 && previous != Some(line) {
            self.code.lines.push((self.here(), line));
        }
    }

    /// Writes a block's instructions, and the code of its outgoing edges.
    fn write_block(&mut self, id: BlockId, block: &Block) {
        self.bind(start_of(id));
        self.bind(after_move_exception(id));
        let mut case_stubs = Vec::new();
        for (index, instr) in block.instrs.iter().enumerate() {
            let start = self.here();
            self.record_line(instr.line.into());
            match &instr.operand {
                Operand::Target(edge) => self.branch(instr, *edge as EdgeId),
                Operand::Switch(cases) => case_stubs = self.switch(instr, cases),
                _ => self.select(instr),
            }
            // Only the last instruction of a block can throw into the block's handlers. Any other
            // instruction that can throw has no handlers, and ends the open try range.
            if instr.op == Op::MoveException {
                self.bind(after_move_exception(id));
            } else if index + 1 == block.instrs.len() && !block.catches.is_empty() {
                self.cover(start, block);
            } else if self.is_try_open && opcodes::plain(instr.op).can_throw() {
                self.is_try_open = false;
            }
        }

        if let Some(edge) = block.next {
            self.follow(edge);
        }
        for (label, edge) in case_stubs {
            self.bind(label);
            self.follow(edge);
        }
    }

    /// Writes a conditional branch along `edge`.
    fn branch(&mut self, instr: &Instr, edge: EdgeId) {
        let opcode = opcodes::plain(instr.op);
        if self.moves_on(edge).is_empty() {
            return self.select_branch(
                opcode,
                instr,
                Operand::Target(start_of(self.graph.edges[edge].to)),
            );
        }
        let skip = self.new_label();
        self.select_branch(opcode.opposite(), instr, Operand::Target(skip));
        self.follow(edge);
        self.bind(skip);
    }

    /// Writes a switch. Returns the edges that need a stub for their moves, each with the label at
    /// which the caller must write the stub.
    fn switch(&mut self, instr: &Instr, cases: &[(i32, Label)]) -> Vec<(Label, EdgeId)> {
        let mut labels = FxHashMap::default();
        let mut case_stubs = Vec::new();
        let cases = cases.iter().map(|&(key, edge)| {
            let label = *labels.entry(edge).or_insert_with(|| {
                let edge = edge as EdgeId;
                if self.moves_on(edge).is_empty() {
                    return start_of(self.graph.edges[edge].to);
                }
                let label = self.new_label();
                case_stubs.push((label, edge));
                label
            });
            (key, label)
        });
        let operand = Operand::Switch(cases.collect());
        self.select_branch(opcodes::plain(instr.op), instr, operand);
        case_stubs
    }

    /// Writes the moves of `edge`, and a jump to its target.
    fn follow(&mut self, edge: EdgeId) {
        self.move_all(self.moves_on(edge));
        self.goto(start_of(self.graph.edges[edge].to));
    }

    /// Returns the moves of `edge`, without those whose source and destination are the same
    /// register.
    fn moves_on(&self, edge: EdgeId) -> Vec<Move> {
        let moves = self.graph.copies(edge).map(|(parameter, argument)| Move {
            kind: self.graph.kind(parameter),
            to: self.register(parameter),
            from: self.register(argument),
        });
        moves.filter(|copy| copy.to != copy.from).collect()
    }

    /// Puts the instructions from `start` onwards under the handlers of `block`. The previous try
    /// range is extended if it has the same handlers.
    fn cover(&mut self, start: Label, block: &Block) {
        let mut range = Try {
            start,
            end: self.here(),
            catches: Vec::new(),
            catch_all: None,
        };
        for (class, edge) in &block.catches {
            let key = (self.graph.edges[*edge].to, self.moves_on(*edge));
            // An edge without moves goes straight to the handler, and any other to a stub.
            let label = match self.handler_stubs.get(&key) {
                _ if key.1.is_empty() => start_of(key.0),
                Some(&label) => label,
                None => {
                    let label = self.new_label();
                    self.handler_stubs.insert(key, label);
                    label
                }
            };
            match class {
                Some(class) => range.catches.push((class.clone(), label)),
                None => range.catch_all = Some(label),
            }
        }

        match self.code.tries.last_mut() {
            Some(last)
                if self.is_try_open
                    && (&last.catches, last.catch_all) == (&range.catches, range.catch_all) =>
            {
                last.end = range.end;
            }
            _ => self.code.tries.push(range),
        }
        self.is_try_open = true;
    }

    /// Returns the index of the next instruction to be written.
    fn here(&self) -> Label {
        self.code.instructions.len() as Label
    }

    /// Creates a label, whose position [`Self::bind`] sets later.
    fn new_label(&mut self) -> Label {
        self.positions.push(0);
        self.positions.len() as Label - 1
    }

    /// Makes `label` stand for the next instruction to be written.
    fn bind(&mut self, label: Label) {
        self.positions[label as usize] = self.here();
    }

    fn goto(&mut self, label: Label) {
        self.push(Opcode::Goto, &[], Operand::Target(label));
    }

    fn push(&mut self, opcode: Opcode, registers: &[u16], operand: Operand) {
        self.code
            .instructions
            .push(Instruction::new(opcode, registers, operand));
    }
}

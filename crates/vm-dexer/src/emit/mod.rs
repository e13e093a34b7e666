//! Lays a graph out as dex code: its blocks, the copies on their edges, and the ranges of their handlers.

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

pub fn emit(graph: &Graph, allocation: &Allocation) -> Result<Code> {
    // Scratch registers come first in the frame, so adding one can push another operand out of reach.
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
            pads: FxHashMap::default(),
            is_try_open: false,
        };
        emitter.method();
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

struct Emitter<'a> {
    graph: &'a Graph,
    allocation: &'a Allocation,
    scratch: usize,
    /// By the current instruction.
    scratch_taken: usize,
    scratch_needed: usize,
    code: Code,
    /// Of each label. The first are two for each block: its start, and what follows its `move-exception`.
    positions: Vec<Label>,
    /// The handlers that first make the copies of an edge.
    pads: FxHashMap<(BlockId, Vec<Move>), Label>,
    /// Whether the last try range can grow, as nothing outside it has been able to throw since.
    is_try_open: bool,
}

fn start_of(block: BlockId) -> Label {
    2 * block as Label
}

fn after_catch(block: BlockId) -> Label {
    start_of(block) + 1
}

impl Emitter<'_> {
    fn method(&mut self) {
        let graph = self.graph;
        let mut arrival = self.code.registers - self.code.ins;
        let parameters = graph.blocks[0].parameters.iter().map(|&parameter| {
            let kind = graph.kind(parameter);
            arrival += kind.width();
            Move {
                kind,
                to: self.register(parameter),
                from: arrival - kind.width(),
            }
        });
        self.move_all(parameters.collect());
        for (id, block) in graph
            .blocks
            .iter()
            .enumerate()
            .filter(|(id, block)| *id == 0 || !block.entries.is_empty())
        {
            self.block(id, block);
        }

        let mut pads: Vec<_> = std::mem::take(&mut self.pads).into_iter().collect();
        pads.sort_by_key(|&(_, label)| label);
        for ((landing, moves), label) in pads {
            self.bind(label);
            if let Some(first) = graph.blocks[landing]
                .instrs
                .first()
                .filter(|first| first.op == Op::MoveException)
            {
                self.select(first);
            }
            self.move_all(moves);
            self.goto(after_catch(landing));
        }
    }

    fn block(&mut self, id: BlockId, block: &Block) {
        self.bind(start_of(id));
        self.bind(after_catch(id));
        let mut detours = Vec::new();
        for (index, instr) in block.instrs.iter().enumerate() {
            let start = self.here();
            if instr.line != 0
                && self
                    .code
                    .lines
                    .last()
                    .is_none_or(|&(_, line)| line != instr.line.into())
            {
                self.code.lines.push((start, instr.line.into()));
            }
            match &instr.operand {
                Operand::Target(edge) => self.branch(instr, *edge as EdgeId),
                Operand::Switch(cases) => detours = self.switch(instr, cases),
                _ => self.select(instr),
            }
            if instr.op == Op::MoveException {
                self.bind(after_catch(id));
            } else if index + 1 == block.instrs.len() && !block.catches.is_empty() {
                self.cover(start, block);
            } else if self.is_try_open && opcodes::plain(instr.op).can_throw() {
                self.is_try_open = false;
            }
        }
        if let Some(edge) = block.next {
            self.follow(edge);
        }
        for (label, edge) in detours {
            self.bind(label);
            self.follow(edge);
        }
    }

    fn branch(&mut self, instr: &Instr, edge: EdgeId) {
        let opcode = opcodes::plain(instr.op);
        if self.moves_on(edge).is_empty() {
            return self.test(
                opcode,
                instr,
                Operand::Target(start_of(self.graph.edges[edge].to)),
            );
        }
        let skip = self.new_label();
        self.test(opcode.opposite(), instr, Operand::Target(skip));
        self.follow(edge);
        self.bind(skip);
    }

    /// Returns the edges that have copies to make, with the label where each is still to be written.
    fn switch(&mut self, instr: &Instr, cases: &[(i32, Label)]) -> Vec<(Label, EdgeId)> {
        let (mut labels, mut detours) = (FxHashMap::default(), Vec::new());
        let cases = cases.iter().map(|&(key, edge)| {
            let label = *labels.entry(edge).or_insert_with(|| {
                let edge = edge as EdgeId;
                if self.moves_on(edge).is_empty() {
                    return start_of(self.graph.edges[edge].to);
                }
                let label = self.new_label();
                detours.push((label, edge));
                label
            });
            (key, label)
        });
        let operand = Operand::Switch(cases.collect());
        self.test(opcodes::plain(instr.op), instr, operand);
        detours
    }

    fn follow(&mut self, edge: EdgeId) {
        self.move_all(self.moves_on(edge));
        self.goto(start_of(self.graph.edges[edge].to));
    }

    fn moves_on(&self, edge: EdgeId) -> Vec<Move> {
        let moves = self.graph.copies(edge).map(|(parameter, argument)| Move {
            kind: self.graph.kind(parameter),
            to: self.register(parameter),
            from: self.register(argument),
        });
        moves.filter(|copy| copy.to != copy.from).collect()
    }

    /// Puts what was written since `start` under the handlers of `block`.
    fn cover(&mut self, start: Label, block: &Block) {
        let mut range = Try {
            start,
            end: self.here(),
            catches: Vec::new(),
            catch_all: None,
        };
        for (class, edge) in &block.catches {
            let key = (self.graph.edges[*edge].to, self.moves_on(*edge));
            let label = match self.pads.get(&key) {
                _ if key.1.is_empty() => start_of(key.0),
                Some(&label) => label,
                None => {
                    let label = self.new_label();
                    self.pads.insert(key, label);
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

    fn here(&self) -> Label {
        self.code.instructions.len() as Label
    }

    fn new_label(&mut self) -> Label {
        self.positions.push(0);
        self.positions.len() as Label - 1
    }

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

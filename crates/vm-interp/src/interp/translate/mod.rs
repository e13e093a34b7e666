//! From a method's dex code, which is verified, to slots.
//!
//! `nop`, `move-result` and `move-exception` get no slot, and `branches` fuses the common ends of blocks. Within a
//! block the translator follows which register each accumulator mirrors, and picks the handlers that read it there.

use std::sync::OnceLock;

use vm_dex::{Args, BinOp, CodeError, CodeItem, DexError, DexPc, Instruction, Kind, Op, Reg};
use vm_heap::ObjRef;
use vm_verify::Deferred;

use super::code::{A, B, C, Catch, Code, Insn, NO_OPERAND, Operand, Site, Try, with_word};
use super::handlers::{arithmetic, array, call, check, moves, object};
use super::link;
use super::machine::{Handler, Read};
use crate::thread::DISCARD_REGISTER;

mod branches;

pub(super) fn translate(
    item: CodeItem<'static>,
    deferred: Vec<Deferred>,
) -> Result<Code, DexError> {
    let mut instructions = Vec::with_capacity(item.bytecode.len() as usize / 2 + 1);
    for decoded in item.instructions() {
        instructions.push(decoded?);
    }
    let mut translator = Translator {
        item,
        instructions: &instructions,
        deferred: &deferred,
        places: vec![Place::default(); item.bytecode.len() as usize + 1],
        insns: Vec::with_capacity(instructions.len() * 3 / 2 + 2),
        sites: Vec::with_capacity(instructions.len() * 3 / 2 + 2),
        jumps: Vec::new(),
        switches: Vec::new(),
        pc: 0,
        integer: None,
        floating: None,
    };
    translator.find_targets()?;
    translator.emit_all()?;
    let (ordered, starts_with_loop) = (translator.insns.len(), translator.places[0].is_target);
    translator.resolve_jumps()?;
    let tries = translator.tries()?;
    let (insns, sites) = (translator.insns.into(), translator.sites.into());
    Ok(Code {
        insns,
        sites,
        tries,
        item,
        ordered,
        starts_with_loop,
        deferred: deferred.into(),
        roots: OnceLock::new(),
        profile: Default::default(),
    })
}

/// What is known of a pc.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Of the instruction that starts here.
    index: u32,
    /// The first slot that runs when control arrives here.
    slot: u32,
    is_target: bool,
}

struct Translator<'a> {
    item: CodeItem<'static>,
    instructions: &'a [(DexPc, Instruction)],
    deferred: &'a [Deferred],
    places: Vec<Place>,
    insns: Vec<Insn>,
    sites: Vec<Site>,
    /// Each branching slot, and its target.
    jumps: Vec<(usize, DexPc)>,
    /// Each switch's slot, and its pc.
    switches: Vec<(usize, DexPc)>,
    pc: DexPc,
    /// The register, or pair, that the general accumulator mirrors.
    integer: Option<(Reg, Kind)>,
    /// The pair that the floating-point accumulator mirrors.
    floating: Option<Reg>,
}

impl Translator<'_> {
    fn emit_all(&mut self) -> Result<(), CodeError> {
        let (mut index, mut checks) = (0, self.deferred.iter().enumerate().peekable());
        while let Some(&(pc, instruction)) = self.instructions.get(index) {
            self.pc = pc;
            self.places[pc as usize].slot = self.insns.len() as u32;
            if self.places[pc as usize].is_target {
                self.forget_accumulators();
            }
            while let Some((number, _)) = checks.next_if(|(_, check)| check.pc <= pc) {
                self.emit(check::deferred(), with_word(0, 0, number as u32));
            }
            index += match self.emit_fused_branch(index) {
                Some(count) => count,
                None => self.emit_instruction(index, instruction).map(|()| 1)?,
            };
        }
        self.emit(check::unreachable(), [0; 4]);
        Ok(())
    }

    fn emit_instruction(
        &mut self,
        index: usize,
        instruction: Instruction,
    ) -> Result<(), CodeError> {
        let Instruction {
            a, b, c, literal, ..
        } = instruction;
        let registers = [a, b, c, 0];
        let single = |operand, register| [(operand, register, Read::Single)];
        match instruction.op() {
            Op::Nop | Op::MoveResult(_) | Op::MoveException => {}
            Op::Move(kind) => {
                let read = self.reading_any(b, kind);
                let accumulated = self.accumulated([(B, b, read)]);
                self.emit_result(moves::copy(read, accumulated), registers, read);
            }
            Op::Const => self.emit_result(
                moves::constant(),
                with_word(a, 0, literal as u32),
                Read::Single,
            ),
            Op::ConstWide if i32::try_from(literal).is_ok() => {
                self.emit_result(
                    moves::short_wide_constant(),
                    with_word(a, 0, literal as u32),
                    Read::Long,
                );
            }
            Op::ConstWide => {
                self.emit_result(moves::wide_constant(), registers, Read::Long);
                self.emit_data(literal as u64, [0; 4], false);
            }
            Op::ReturnVoid => self.emit(call::return_void(), registers),
            Op::Return(Kind::Wide) => self.emit(
                call::returning::<i64>(self.accumulated([(A, a, Read::Long)])),
                registers,
            ),
            Op::Return(_) => self.emit(
                call::returning::<Option<ObjRef>>(self.accumulated(single(A, a))),
                registers,
            ),
            Op::MonitorEnter => self.emit(object::monitor_enter(), registers),
            Op::MonitorExit => self.emit(object::monitor_exit(), registers),
            Op::Throw => self.emit(object::throw(), registers),
            Op::FillArrayData => self.emit(array::fill(), registers),
            Op::ArrayLength => self.emit_result(
                array::length(self.accumulated(single(B, b))),
                registers,
                Read::Single,
            ),
            Op::ArrayGet(access) => {
                let accumulated = self.accumulated([(C, c, Read::Single), (B, b, Read::Single)]);
                self.emit_result(
                    array::get(access, accumulated),
                    registers,
                    access.kind().into(),
                );
            }

            Op::ArrayPut(access) => {
                let read = self.reading_any(a, access.kind());
                let accumulated = self.accumulated([(A, a, read), (C, c, Read::Single)]);
                self.emit(
                    array::put(access, accumulated, read == Read::Double),
                    registers,
                );
            }
            Op::Compare(num, bias) => {
                let accumulated = self.accumulated([(B, b, num.into()), (C, c, num.into())]);
                self.emit_result(
                    arithmetic::compare(num, bias, accumulated),
                    registers,
                    Read::Single,
                );
            }
            Op::Unary(op, num) => {
                self.emit_result(
                    arithmetic::unary(op, num, self.accumulated([(B, b, num.into())])),
                    registers,
                    num.into(),
                );
            }
            Op::Convert(from, to) => {
                self.emit_result(
                    arithmetic::convert(from, to, self.accumulated([(B, b, from.into())])),
                    registers,
                    to.into(),
                );
            }
            Op::Binary(op, num) => {
                let right = if BinOp::is_shift(op) {
                    Read::Single
                } else {
                    num.into()
                };
                let accumulated = self.accumulated([(B, b, num.into()), (C, c, right)]);
                self.emit_result(
                    arithmetic::binary(op, num, accumulated),
                    registers,
                    num.into(),
                );
            }
            Op::BinaryLit(op) => {
                let handler = arithmetic::binary_with_literal(op, self.accumulated(single(B, b)));
                self.emit_result(handler, with_word(a, b, literal as u32), Read::Single);
            }
            Op::Goto => self.emit_goto(instruction.target(self.pc)),
            Op::If(_) | Op::IfZero(_) => unreachable!("every conditional branch is a test"),
            Op::PackedSwitch | Op::SparseSwitch => self.emit_switch(instruction)?,

            Op::ConstString
            | Op::ConstClass
            | Op::ConstMethodHandle
            | Op::ConstMethodType
            | Op::NewInstance
            | Op::NewArray => {
                self.emit_result(link::HANDLER, registers, Read::Single);
            }
            Op::StaticGet(access) => {
                self.emit_result(link::HANDLER, registers, access.kind().into())
            }
            Op::CheckCast => self.emit_unlinked(registers, A, Read::Single),
            Op::InstanceOf => {
                self.emit_unlinked(registers, B, Read::Single);
                self.wrote(a, Read::Single);
            }
            Op::InstanceGet(access) => {
                self.emit_unlinked(registers, B, Read::Single);
                self.wrote(a, access.kind().into());
            }
            Op::InstancePut(access) | Op::StaticPut(access) => {
                self.emit_unlinked(registers, A, self.reading_any(a, access.kind()));
            }
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom | Op::FilledNewArray => {
                self.emit_call(index, instruction.args);
            }
        }
        Ok(())
    }

    fn emit_call(&mut self, index: usize, arguments: Args) {
        let (first, fifth) = call::argument_operands(arguments);
        let result = self
            .instructions
            .get(index + 1)
            .and_then(|(_, next)| match next.op() {
                Op::MoveResult(kind) => Some((next.a, kind)),
                _ => None,
            });
        self.emit(link::HANDLER, first);
        self.emit_data(
            0,
            [
                fifth,
                result.map_or(DISCARD_REGISTER as u16, |(register, _)| register),
                0,
                0,
            ],
            true,
        );
        self.forget_accumulators();
        result.inspect(|&(register, kind)| self.wrote(register, kind.into()));
    }

    /// Emits an instruction that linking will give a handler, and notes for it whether `operand` is accumulated.
    fn emit_unlinked(&mut self, registers: [u16; 4], operand: Operand, read: Read) {
        let accumulated = self.accumulated([(operand, registers[usize::from(operand)], read)]);
        self.insns.push(Insn::new(link::HANDLER, registers));
        self.sites.push(Site {
            accumulated,
            floating: read == Read::Double,
            ..self.site()
        });
    }

    fn emit(&mut self, handler: Handler, operands: [u16; 4]) {
        self.insns.push(Insn::new(handler, operands));
        self.sites.push(self.site());
    }

    fn site(&self) -> Site {
        let (integer, double) = (
            self.integer.map_or(0, |(register, _)| register),
            self.floating.unwrap_or(0),
        );
        Site {
            integer,
            double,
            ..Site::at(self.pc)
        }
    }

    /// Emits an instruction that writes `A`.
    fn emit_result(&mut self, handler: Handler, operands: [u16; 4], result: Read) {
        self.emit(handler, operands);
        self.wrote(operands[0], result);
    }

    fn emit_data(&mut self, word: u64, operands: [u16; 4], in_call: bool) {
        self.insns.push(Insn::data(word, operands));
        self.sites.push(Site {
            in_call,
            ..Site::at(self.pc)
        });
    }

    /// The first of the operands whose register an accumulator mirrors.
    fn accumulated<const N: usize>(&self, operands: [(Operand, Reg, Read); N]) -> Operand {
        let is_mirrored = |&(_, register, read): &(Operand, Reg, Read)| match read {
            Read::Single => self.integer == Some((register, Kind::Single)),
            Read::Long => self.integer == Some((register, Kind::Wide)),
            Read::Double => self.floating == Some(register),
        };
        operands
            .into_iter()
            .find(is_mirrored)
            .map_or(NO_OPERAND, |(operand, ..)| operand)
    }

    /// How to read a value that is only copied, and so may come from either accumulator.
    fn reading_any(&self, register: Reg, kind: Kind) -> Read {
        if kind == Kind::Wide && self.floating == Some(register) {
            Read::Double
        } else {
            kind.into()
        }
    }

    /// A handler has written `register`, and its accumulator.
    fn wrote(&mut self, register: Reg, result: Read) {
        self.overwrote(register, if result == Read::Single { 1 } else { 2 });
        match result {
            Read::Single => self.integer = Some((register, Kind::Single)),
            Read::Long => self.integer = Some((register, Kind::Wide)),
            Read::Double => self.floating = Some(register),
        }
    }

    /// No accumulator mirrors these registers any more.
    fn overwrote(&mut self, first: Reg, count: u32) {
        let overlaps = |other: Reg, width: u32| {
            u32::from(other) < u32::from(first) + count
                && u32::from(first) < u32::from(other) + width
        };
        self.integer
            .take_if(|&mut (register, kind)| overlaps(register, kind.width().into()));
        self.floating.take_if(|&mut register| overlaps(register, 2));
    }

    fn forget_accumulators(&mut self) {
        (self.integer, self.floating) = (None, None);
    }

    fn tries(&self) -> Result<Box<[Try]>, DexError> {
        let catch = |handler: vm_dex::Handler| {
            let place = self.places[handler.target as usize];
            let (_, first) = self.instructions[place.index as usize];
            Catch {
                class: handler.catch_type,
                slot: place.slot as usize,
                register: (first.op() == Op::MoveException).then_some(first.a),
            }
        };
        let mut shared = rustc_hash::FxHashMap::<u16, std::sync::Arc<[Catch]>>::default();
        let tries = self.item.tries().map(|range| {
            if let std::collections::hash_map::Entry::Vacant(entry) =
                shared.entry(range.handlers_offset)
            {
                entry.insert(self.item.handlers(&range)?.into_iter().map(catch).collect());
            }
            Ok(Try {
                pcs: range.start..range.end,
                catches: shared[&range.handlers_offset].clone(),
            })
        });
        tries.collect()
    }
}

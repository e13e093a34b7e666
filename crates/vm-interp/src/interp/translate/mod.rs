//! Translates a method's verified dex code into pre-decoded instructions.
//!
//! The result is an array of *slots* of equal size. A slot holds the address of a handler and the
//! handler's operands, already unpacked, and therefore the interpreter decodes nothing as it runs.
//! The translator also makes two optimisations:
//!
//! - **Superinstructions.** A common sequence of instructions is *fused* into one slot, which saves
//!   dispatches. A call includes its `move-result`, and [`branches`] fuses the usual ends of basic
//!   blocks. Fusion is sound because no branch leads into the middle of a fused sequence, and the
//!   slot writes every register that the instructions would have written. A `nop` gets no slot, and
//!   neither does a `move-exception`, whose work the unwinder does.
//! - **Accumulators.** A handler leaves a copy of its result in an accumulator, which is a register
//!   of the processor. Within a basic block, the translator tracks which dex register each
//!   accumulator is a copy of, and gives a later instruction a variant of its handler that reads
//!   the copy.
//!
//! For example, this loop adds up the numbers below `v2`:
//!
//! ```text
//!       const/4 v0, 0              0  const A=v0 #0
//!       const/4 v1, 0              1  const A=v1 #0
//! :top  if-ge v1, v2, :end         2  if-ge A=v1 B=v2 -> 5
//!       add-int/2addr v0, v1       3  add-int A=v0 B=v0 C=v1
//!       add-int/lit8 v1, v1, 1     4  add+if-lt A=v1,v2 #1 -> 3 (ticks)
//!       goto :top
//! :end  return v0                  5  return A=v0
//! ```
//!
//! The translator resolves nothing. An instruction that names a class, a member or a constant
//! object gets the handler of [`link`], which *links* the slot when it first runs: it resolves the
//! name and rewrites the slot. [`listing`] prints the slots of a method, and
//! `tests/interp/translation.txt` shows each fusion.

use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use vm_dex::{Args, BinOp, CodeError, CodeItem, DexError, DexPc, Instruction, Kind, Op, Reg};
use vm_heap::ObjRef;
use vm_verify::Deferred;

use self::listing::Form;
pub use self::listing::slot_listing;
use super::code::{A, B, C, Catch, Code, Insn, NO_OPERAND, Operand, SlotInfo, Try, with_word};
use super::handlers::{arithmetic, array, call, check, moves, object};
use super::link;
use super::machine::{Handler, ValueType};
use crate::thread::DISCARD_REGISTER;

mod branches;
mod listing;

/// Translates verified code. `deferred` lists, in order of pc, the checks that the verifier has
/// left to be made as the code runs.
pub(super) fn translate(
    item: CodeItem<'static>,
    deferred: Vec<Deferred>,
) -> Result<Code, DexError> {
    translate_with_forms(item, deferred, None)
}

/// Translates verified code. If `forms` is given, it receives a description of each slot that is
/// not simply one dex instruction, such as a fused branch or a slot of data.
fn translate_with_forms(
    item: CodeItem<'static>,
    deferred: Vec<Deferred>,
    forms: Option<&mut FxHashMap<usize, Form>>,
) -> Result<Code, DexError> {
    // The capacities are estimates. An instruction takes about two code units, and a call, which is
    // a common instruction, takes two slots.
    let code_units = item.bytecode.len() as usize;
    let mut instructions = Vec::with_capacity(code_units / 2 + 1);
    for decoded in item.instructions() {
        instructions.push(decoded?);
    }
    let expected_slots = instructions.len() * 3 / 2 + 2;

    let mut translator = Translator {
        item,
        instructions: &instructions,
        deferred: &deferred,
        by_pc: vec![PcInfo::default(); code_units + 1],
        insns: Vec::with_capacity(expected_slots),
        sites: Vec::with_capacity(expected_slots),
        jumps: Vec::new(),
        switches: Vec::new(),
        pc: 0,
        in_acc: None,
        in_float_acc: None,
        forms,
    };
    translator.find_targets()?;
    translator.emit_all()?;
    let ordered = translator.insns.len();
    translator.resolve_jumps()?;

    Ok(Code {
        tries: translator.tries()?,
        starts_with_loop: translator.by_pc[0].is_target,
        insns: translator.insns.into(),
        sites: translator.sites.into(),
        item,
        ordered,
        deferred: deferred.into(),
        roots: OnceLock::new(),
        links: Default::default(),
    })
}

/// What the translator knows about one pc, which is an offset in the method's dex code.
#[derive(Clone, Copy, Default)]
struct PcInfo {
    /// The index in [`Translator::instructions`] of the instruction that starts here.
    index: u32,
    /// The first slot that runs when control arrives here.
    slot: u32,
    /// Whether a branch, a switch or an exception can lead here.
    is_target: bool,
}

/// An operand that a handler could read from an accumulator, with the dex register that it names
/// and the type of its value.
type Candidate = (Operand, Reg, ValueType);

/// The state of the translation of one method.
struct Translator<'a> {
    item: CodeItem<'static>,
    instructions: &'a [(DexPc, Instruction)],
    deferred: &'a [Deferred],
    by_pc: Vec<PcInfo>,
    /// The slots that have been emitted.
    insns: Vec<Insn>,
    /// For each slot, where it came from and what the accumulators hold when it starts.
    sites: Vec<SlotInfo>,
    /// Each slot that branches, with the pc of its target.
    jumps: Vec<(usize, DexPc)>,
    /// The slot of each switch, with the pc of the switch instruction.
    switches: Vec<(usize, DexPc)>,
    /// The pc of the instruction that is being translated.
    pc: DexPc,
    /// The register, or pair of registers, of which the general accumulator holds a copy.
    in_acc: Option<(Reg, Kind)>,
    /// The pair of registers of which the floating-point accumulator holds a copy.
    in_float_acc: Option<Reg>,
    /// The forms of slots, by slot number. They are recorded only for a listing.
    forms: Option<&'a mut FxHashMap<usize, Form>>,
}

impl Translator<'_> {
    /// Emits the slots of all instructions, in order of pc.
    fn emit_all(&mut self) -> Result<(), CodeError> {
        let mut checks = self.deferred.iter().enumerate().peekable();
        let mut index = 0;
        while let Some(&(pc, instruction)) = self.instructions.get(index) {
            self.pc = pc;
            self.by_pc[pc as usize].slot = self.insns.len() as u32;
            if self.by_pc[pc as usize].is_target {
                self.forget_accumulators();
            }

            while let Some((number, _)) = checks.next_if(|(_, check)| check.pc <= pc) {
                self.note(Form::DeferredCheck);
                self.emit(check::deferred(), with_word(0, 0, number as u32));
            }

            if let Some(count) = self.emit_fused_branch(index) {
                index += count;
            } else {
                self.emit_instruction(index, instruction)?;
                index += 1;
            }
        }

        self.note(Form::Unreachable);
        self.emit(check::unreachable(), [0; 4]);
        Ok(())
    }

    /// Emits the slots of one instruction that is not part of a fused branch.
    fn emit_instruction(
        &mut self,
        index: usize,
        instruction: Instruction,
    ) -> Result<(), CodeError> {
        use ValueType::{Double, Long, Single};

        let Instruction {
            a, b, c, literal, ..
        } = instruction;
        let registers = [a, b, c, 0];
        match instruction.op() {
            Op::Nop | Op::MoveResult(_) | Op::MoveException => {}
            Op::Move(kind) => {
                let value = self.type_for_copy(b, kind);
                self.emit_reading([(B, b, value)], registers, |acc| moves::copy(value, acc));
                self.wrote(a, value);
            }
            Op::Const => {
                self.emit(moves::constant(), with_word(a, 0, literal as u32));
                self.wrote(a, Single);
            }
            Op::ConstWide if i32::try_from(literal).is_ok() => {
                let operands = with_word(a, 0, literal as u32);
                self.emit(moves::short_wide_constant(), operands);
                self.wrote(a, Long);
            }
            Op::ConstWide => {
                self.emit(moves::wide_constant(), registers);
                self.wrote(a, Long);
                self.emit_data(Form::WideLiteral, literal as u64, [0; 4]);
            }

            Op::ReturnVoid => self.emit(call::return_void(), registers),
            Op::Return(Kind::Wide) => {
                self.emit_reading([(A, a, Long)], registers, call::returning::<i64>);
            }
            Op::Return(_) => {
                let handler = call::returning::<Option<ObjRef>>;
                self.emit_reading([(A, a, Single)], registers, handler);
            }
            Op::MonitorEnter => self.emit(object::monitor_enter(), registers),
            Op::MonitorExit => self.emit(object::monitor_exit(), registers),
            Op::Throw => self.emit(object::throw(), registers),

            Op::FillArrayData => self.emit(array::fill(), registers),
            Op::ArrayLength => {
                self.emit_reading([(B, b, Single)], registers, array::length);
                self.wrote(a, Single);
            }
            Op::ArrayGet(access) => {
                let reads = [(C, c, Single), (B, b, Single)];
                self.emit_reading(reads, registers, |acc| array::get(access, acc));
                self.wrote(a, access.kind().into());
            }
            Op::ArrayPut(access) => {
                let value = self.type_for_copy(a, access.kind());
                let handler = |acc| array::put(access, acc, value == Double);
                self.emit_reading([(A, a, value), (C, c, Single)], registers, handler);
            }

            Op::Compare(num, bias) => {
                let reads = [(B, b, num.into()), (C, c, num.into())];
                self.emit_reading(reads, registers, |acc| arithmetic::compare(num, bias, acc));
                self.wrote(a, Single);
            }
            Op::Unary(op, num) => {
                let handler = |acc| arithmetic::unary(op, num, acc);
                self.emit_reading([(B, b, num.into())], registers, handler);
                self.wrote(a, num.into());
            }
            Op::Convert(from, to) => {
                let handler = |acc| arithmetic::convert(from, to, acc);
                self.emit_reading([(B, b, from.into())], registers, handler);
                self.wrote(a, to.into());
            }
            Op::Binary(op, num) => {
                // The count of a shift is an int, even where the shifted value is a long.
                let right = if BinOp::is_shift(op) {
                    Single
                } else {
                    num.into()
                };
                let reads = [(B, b, num.into()), (C, c, right)];
                self.emit_reading(reads, registers, |acc| arithmetic::binary(op, num, acc));
                self.wrote(a, num.into());
            }
            Op::BinaryLit(op) => {
                let handler = |acc| arithmetic::binary_with_literal(op, acc);
                self.emit_reading([(B, b, Single)], with_word(a, b, literal as u32), handler);
                self.wrote(a, Single);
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
                self.emit_unlinked(registers, None);
                self.wrote(a, Single);
            }
            Op::StaticGet(access) => {
                self.emit_unlinked(registers, None);
                self.wrote(a, access.kind().into());
            }
            Op::CheckCast => self.emit_unlinked(registers, Some((A, a, Single))),
            Op::InstanceOf => {
                self.emit_unlinked(registers, Some((B, b, Single)));
                self.wrote(a, Single);
            }
            Op::InstanceGet(access) => {
                self.emit_unlinked(registers, Some((B, b, Single)));
                self.wrote(a, access.kind().into());
            }
            Op::InstancePut(access) | Op::StaticPut(access) => {
                let value = self.type_for_copy(a, access.kind());
                self.emit_unlinked(registers, Some((A, a, value)));
            }
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom | Op::FilledNewArray => {
                self.emit_call(index, instruction.args);
            }
        }
        Ok(())
    }

    /// Emits the two slots of the call at `index`, which include its `move-result` if it has one.
    fn emit_call(&mut self, index: usize, arguments: Args) {
        let mut result = None;
        if let Some((_, next)) = self.instructions.get(index + 1)
            && let Op::MoveResult(kind) = next.op()
        {
            result = Some((next.a, kind));
        }
        let result_register = result.map_or(DISCARD_REGISTER as u16, |(register, _)| register);

        let (first_four, fifth) = call::argument_operands(arguments);
        self.emit_unlinked(first_four, None);
        self.emit_data(Form::CallResult, 0, [fifth, result_register, 0, 0]);

        // The callee overwrites both accumulators, and returns its result in the general one.
        self.forget_accumulators();
        if let Some((register, kind)) = result {
            self.wrote(register, kind.into());
        }
    }

    /// Emits a slot that gets its real handler when it is linked. The slot's [`SlotInfo`] tells the
    /// linker whether that handler may read `candidate` from an accumulator.
    fn emit_unlinked(&mut self, operands: [u16; 4], candidate: Option<Candidate>) {
        let site = SlotInfo {
            accumulated: self.accumulated(candidate),
            floating: matches!(candidate, Some((_, _, ValueType::Double))),
            ..self.site()
        };
        self.note(Form::Unlinked);
        self.insns.push(Insn::new(link::HANDLER, operands));
        self.sites.push(site);
    }

    /// Emits a slot whose handler reads nothing from an accumulator.
    fn emit(&mut self, handler: Handler, operands: [u16; 4]) {
        self.emit_reading([], operands, |_| handler);
    }

    /// Emits a slot whose handler may read one operand from an accumulator. The chosen operand is
    /// the first of `candidates` whose value an accumulator holds. `handler_for` is given that
    /// operand, or [`NO_OPERAND`], and returns the handler.
    fn emit_reading<const N: usize>(
        &mut self,
        candidates: [Candidate; N],
        operands: [u16; 4],
        handler_for: impl FnOnce(Operand) -> Handler,
    ) {
        let accumulated = self.accumulated(candidates);
        self.insns
            .push(Insn::new(handler_for(accumulated), operands));
        self.sites.push(SlotInfo {
            accumulated,
            ..self.site()
        });
    }

    /// Emits a slot that is never run, and that holds data for the slot before it.
    fn emit_data(&mut self, form: Form, data: u64, operands: [u16; 4]) {
        self.note(form);
        self.insns.push(Insn::data(data, operands));
        self.sites.push(SlotInfo {
            in_call: matches!(form, Form::CallResult),
            ..SlotInfo::at(self.pc)
        });
    }

    /// Records the form of the slot that is emitted next, if a listing is being made.
    fn note(&mut self, form: Form) {
        if let Some(forms) = &mut self.forms {
            forms.insert(self.insns.len(), form);
        }
    }

    /// Describes the slot that is emitted next. Deoptimisation needs to know what the accumulators
    /// hold there, because it must fill them before it resumes a method in the middle of a block.
    fn site(&self) -> SlotInfo {
        SlotInfo {
            integer: self.in_acc.map_or(0, |(register, _)| register),
            double: self.in_float_acc.unwrap_or(0),
            ..SlotInfo::at(self.pc)
        }
    }

    /// Returns the first of the operands whose value is in an accumulator, or [`NO_OPERAND`].
    fn accumulated(&self, candidates: impl IntoIterator<Item = Candidate>) -> Operand {
        for (operand, register, value) in candidates {
            let is_in_accumulator = match value {
                ValueType::Single => self.in_acc == Some((register, Kind::Single)),
                ValueType::Long => self.in_acc == Some((register, Kind::Wide)),
                ValueType::Double => self.in_float_acc == Some(register),
            };
            if is_in_accumulator {
                return operand;
            }
        }
        NO_OPERAND
    }

    /// Chooses the type, and thus the accumulator, for a value that an instruction only copies.
    /// Copying a long and copying a double are the same operation, so a wide value may come from
    /// either accumulator.
    fn type_for_copy(&self, register: Reg, kind: Kind) -> ValueType {
        if kind == Kind::Wide && self.in_float_acc == Some(register) {
            ValueType::Double
        } else {
            kind.into()
        }
    }

    /// Notes that the last slot writes its result both to `register` and to an accumulator.
    fn wrote(&mut self, register: Reg, result: ValueType) {
        let width = if result == ValueType::Single { 1 } else { 2 };
        self.overwrote(register, width);
        match result {
            ValueType::Single => self.in_acc = Some((register, Kind::Single)),
            ValueType::Long => self.in_acc = Some((register, Kind::Wide)),
            ValueType::Double => self.in_float_acc = Some(register),
        }
    }

    /// Notes that the last slot writes `count` registers from `first` on, which makes any copy of
    /// them in an accumulator out of date.
    fn overwrote(&mut self, first: Reg, count: u32) {
        let overlaps = |other: Reg, width: u32| {
            u32::from(other) < u32::from(first) + count
                && u32::from(first) < u32::from(other) + width
        };
        if let Some((register, kind)) = self.in_acc
            && overlaps(register, kind.width().into())
        {
            self.in_acc = None;
        }
        if let Some(register) = self.in_float_acc
            && overlaps(register, 2)
        {
            self.in_float_acc = None;
        }
    }

    fn forget_accumulators(&mut self) {
        self.in_acc = None;
        self.in_float_acc = None;
    }

    /// Translates the method's try ranges. Ranges that share a list of exception handlers in the
    /// dex file share the translated list too.
    fn tries(&self) -> Result<Box<[Try]>, DexError> {
        let mut lists = FxHashMap::<u16, Arc<[Catch]>>::default();
        let mut tries = Vec::new();
        for range in self.item.tries() {
            let catches = match lists.entry(range.handlers_offset) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let handlers = self.item.handlers(&range)?.into_iter();
                    entry.insert(handlers.map(|handler| self.catch(handler)).collect())
                }
            };
            tries.push(Try {
                pcs: range.start..range.end,
                catches: Arc::clone(catches),
            });
        }
        Ok(tries.into())
    }

    /// Translates one exception handler, including the `move-exception` that it may start with.
    fn catch(&self, handler: vm_dex::Handler) -> Catch {
        let target = self.by_pc[handler.target as usize];
        let (_, first) = self.instructions[target.index as usize];
        Catch {
            class: handler.catch_type,
            slot: target.slot as usize,
            register: (first.op() == Op::MoveException).then_some(first.a),
        }
    }
}

//! Prints the slots (the pre-decoded instructions) of a translated method, for tests and for the
//! manual.
//!
//! The address of a handler does not tell its name. The listing therefore translates the method
//! again, and asks the translator to record the [`Form`] of each slot as it goes.

use rustc_hash::FxHashMap;
use vm_dex::{Cond, Instruction, Op};

use super::translate_with_forms;
use crate::interp::code::{A, B, C, Code, Operand};
use crate::interp::handlers::branch::Comparison;
use crate::meta::Method;
use crate::runtime::{Env, Result};
use crate::thread::DISCARD_REGISTER;

/// What a slot holds, where that is not simply the handler of one dex instruction.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// An instruction that gets its handler when it first runs.
    Unlinked,
    /// The second slot of a call.
    CallResult,
    /// The second slot of a `const-wide`.
    WideLiteral,
    /// A conditional branch, which may be fused with a `const` or an increment.
    Test {
        cond: Cond,
        comparison: Comparison,
        is_backward: bool,
    },
    Goto {
        is_backward: bool,
    },
    AddAndGoto,
    /// Four entries of the table of a switch.
    SwitchTable,
    /// A check that the verifier has left to be made as the code runs.
    DeferredCheck,
    /// The slot that follows the last instruction.
    Unreachable,
}

/// Translates `method` and lists the resulting slots, in the state that they have before they first
/// run. The method itself is left as it is.
///
/// Each line holds the number of a slot, the form of its handler, and its operands:
///
/// | Notation | Meaning |
/// | --- | --- |
/// | `const+if-lt` | one handler that does the work of several instructions |
/// | `link(iget)` | a slot that resolves what it names, and is rewritten, when it first runs |
/// | `.result`, `.literal`, `.table` | a slot that holds data for another slot |
/// | `B=v1` | operand `B` names register `v1` |
/// | `B=v1(acc)` | the handler reads that value from an accumulator |
/// | `#5` | a literal |
/// | `-> 3` | a branch to slot 3 |
/// | `(ticks)` | a backward branch, which counts towards the next safepoint |
///
/// # Errors
/// Throws a `VerifyError` if the method has no code, or if its code does not verify.
pub fn slot_listing(env: Env, method: &Method) -> Result<String> {
    let (item, deferred) = method.verify(env)?;
    let mut forms = FxHashMap::default();
    let code = translate_with_forms(item, deferred, Some(&mut forms))
        .map_err(|error| method.reject(env, &error))?;

    let mut listing = String::new();
    for number in 0..code.insns.len() {
        let slot = Slot {
            code: &code,
            number,
        };
        let text = slot.describe(forms.get(&number).copied());
        listing += &format!("{number:>2}  {}\n", text.trim_end());
    }
    Ok(listing)
}

/// One slot of translated code.
#[derive(Clone, Copy)]
struct Slot<'a> {
    code: &'a Code,
    number: usize,
}

impl Slot<'_> {
    fn describe(self, form: Option<Form>) -> String {
        let insn = &self.code.insns[self.number];
        let instruction = self.code.instruction(self.code.sites[self.number].pc);
        let Some(form) = form else {
            return format!("{} {}", name(instruction), self.operands(instruction));
        };
        match form {
            Form::Unlinked => format!("link({}) {}", name(instruction), self.operands(instruction)),
            Form::CallResult if insn.operand(B) as i16 == DISCARD_REGISTER => {
                ".result discarded".into()
            }
            Form::CallResult => format!(".result {}", self.registers(&[B])),
            Form::WideLiteral => format!(".literal #{}", insn.cache() as i64),
            Form::Test {
                cond,
                comparison,
                is_backward,
            } => format!(
                "{} {}",
                self.test(cond, comparison),
                self.target(is_backward)
            ),
            Form::Goto { is_backward } => format!("goto {}", self.target(is_backward)),
            Form::AddAndGoto => {
                let counter = self.registers(&[A]);
                let step = insn.operand(B) as i16;
                format!("add+goto {counter} #{step} {}", self.target(true))
            }
            Form::SwitchTable => ".table".into(),
            Form::DeferredCheck => format!("deferred-check #{}", insn.word()),
            Form::Unreachable => "unreachable".into(),
        }
    }

    /// Formats the operands of a slot that stands for one instruction.
    fn operands(self, instruction: Instruction) -> String {
        let insn = &self.code.insns[self.number];
        let literal = insn.word() as i32;
        match instruction.op() {
            Op::ReturnVoid => String::new(),
            Op::ConstWide if i32::try_from(instruction.literal).is_err() => self.registers(&[A]),
            Op::Const | Op::ConstWide => format!("{} #{literal}", self.registers(&[A])),
            Op::BinaryLit(_) => format!("{} #{literal}", self.registers(&[A, B])),
            Op::PackedSwitch | Op::SparseSwitch => {
                let key = self.registers(&[A]);
                format!(
                    "{key} cases={} table {}",
                    insn.operand(B),
                    self.target(false)
                )
            }
            Op::Invoke(_) | Op::InvokePolymorphic | Op::InvokeCustom | Op::FilledNewArray => {
                let arguments = instruction
                    .args
                    .iter()
                    .map(|register| format!("v{register}"));
                format!("{{{}}}", Vec::from_iter(arguments).join(", "))
            }
            Op::ArrayGet(_) | Op::ArrayPut(_) | Op::Compare(..) | Op::Binary(..) => {
                self.registers(&[A, B, C])
            }
            Op::Move(_)
            | Op::ArrayLength
            | Op::Unary(..)
            | Op::Convert(..)
            | Op::NewArray
            | Op::InstanceOf
            | Op::InstanceGet(_)
            | Op::InstancePut(_) => self.registers(&[A, B]),
            Op::Return(_)
            | Op::MonitorEnter
            | Op::MonitorExit
            | Op::Throw
            | Op::FillArrayData
            | Op::ConstString
            | Op::ConstClass
            | Op::ConstMethodHandle
            | Op::ConstMethodType
            | Op::NewInstance
            | Op::CheckCast
            | Op::StaticGet(_)
            | Op::StaticPut(_) => self.registers(&[A]),
            Op::Nop | Op::MoveResult(_) | Op::MoveException => unreachable!("these have no slot"),
            Op::Goto | Op::If(_) | Op::IfZero(_) => unreachable!("a branch has a form"),
        }
    }

    /// Formats a conditional branch, except for its target.
    fn test(self, cond: Cond, comparison: Comparison) -> String {
        let name = format!("if-{cond:?}").to_lowercase();
        let prefix = match comparison {
            Comparison::Registers => return format!("{name} {}", self.registers(&[A, B])),
            Comparison::Zero => return format!("{name}z {}", self.registers(&[A])),
            Comparison::Constant => "const",
            Comparison::Counter => "add",
        };
        let insn = &self.code.insns[self.number];
        let (left, right) = insn.register_pair(A);
        let mark = self.accumulator_mark(A);
        let literal = insn.operand(B) as i16;
        format!("{prefix}+{name} A=v{left}{mark},v{right} #{literal}")
    }

    /// Formats operands that name registers.
    fn registers(self, operands: &[Operand]) -> String {
        let describe = |&operand: &Operand| {
            let name = char::from(b'A' + operand);
            let register = self.code.insns[self.number].operand(operand);
            format!("{name}=v{register}{}", self.accumulator_mark(operand))
        };
        Vec::from_iter(operands.iter().map(describe)).join(" ")
    }

    fn accumulator_mark(self, operand: Operand) -> &'static str {
        if self.code.sites[self.number].accumulated == operand {
            "(acc)"
        } else {
            ""
        }
    }

    /// Formats the slot to which the 32-bit operand points.
    fn target(self, is_backward: bool) -> String {
        let distance = self.code.insns[self.number].word() as i32;
        let target = self
            .code
            .slot_of(self.code.at(self.number).displaced(distance));
        let ticks = if is_backward { " (ticks)" } else { "" };
        format!("-> {target}{ticks}")
    }
}

/// Returns the name of an instruction's handler. Opcodes that differ only in their encoding, such
/// as `add-int` and `add-int/2addr`, share a handler.
fn name(instruction: Instruction) -> String {
    let opcode = instruction.opcode.name();
    let family = opcode.split_once('/').map_or(opcode, |(family, _)| family);
    match instruction.op() {
        Op::BinaryLit(_) => format!("{family}/lit"),
        _ => family.into(),
    }
}

//! Symbolic stack code: the form that bytecode is decoded to, and in which the code for lambdas and
//! other generated methods is written.
//!
//! Like bytecode, it runs on an operand stack and numbered local variables. Unlike bytecode, it
//! names classes and members directly, branches to instruction indices, and expresses each
//! computation as the dex operation that will perform it. A long or a double takes two words of the
//! stack. A value's *kind* says whether it is 32-bit, 64-bit or a reference.

mod assembler;
mod peephole;
mod subroutines;

use smallvec::{SmallVec, smallvec};
use vm_dex::write::{MemberRef, Operand, Text};
use vm_dex::{Cond, InvokeKind, Kind, Op};

pub use assembler::Assembler;

use crate::error::Result;
use crate::names::{kind_of, signature};
use crate::opcodes;

/// The index of an instruction in a [`Body`]. Inside an [`Assembler`], a label is instead a name
/// that is replaced by the index when the code is finished.
pub type Label = u32;

/// The number of a local variable.
pub type Slot = u32;

/// The stack code of one method.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub insns: Vec<Insn>,
    /// The source line of each instruction, or 0 if it is unknown.
    pub lines: Vec<u16>,
    /// The exception handlers, in the order in which they are tried.
    pub handlers: Vec<Handler>,
}

/// An exception handler: an exception thrown in `start..end` continues at `target`.
#[derive(Clone, Debug)]
pub struct Handler {
    pub start: Label,
    /// The first instruction after the covered range.
    pub end: Label,
    pub target: Label,
    /// The class of exceptions to catch, or `None` to catch all.
    pub class: Option<Text>,
}

/// One instruction of stack code.
#[derive(Clone, Debug)]
pub enum Insn {
    Nop,
    /// Pushes a number or null. A number is given as its bits, sign-extended to 64.
    Const(Kind, i64),
    Load(Kind, Slot),
    Store(Kind, Slot),
    /// Adds a constant to an int local.
    Increment(Slot, i16),
    Pop {
        words: u8,
    },
    /// Copies the top `words` of the stack, and inserts the copy below the next `under` words.
    Dup {
        words: u8,
        under: u8,
    },
    Swap,
    /// Runs a dex operation, which pops its inputs and pushes its result. See [`effect`].
    Compute(Op, Operand),
    Goto(Label),
    /// Pops two values, and branches if they meet the condition.
    If(Cond, Kind, Label),
    /// Pops one value, and branches if comparing it with zero or null meets the condition.
    IfZero(Cond, Kind, Label),
    /// Pops a key and branches on it. Holds the cases in ascending order of key, and the default
    /// target.
    Switch(Box<[(i32, Label)]>, Label),
    Return(Option<Kind>),
    Throw,
    /// Unlocks a synchronized method's monitor, and rethrows the exception on the stack.
    Unwind,
    /// Calls a subroutine, which is how old compilers wrote `finally`.
    /// [`Body::without_subroutines`] removes every `Jsr` and `Ret` before the other passes run.
    Jsr(Label),
    /// Returns from a subroutine.
    Ret,
}

impl Insn {
    /// Returns whether execution can go on to the next instruction.
    pub fn can_continue(&self) -> bool {
        !matches!(
            self,
            Insn::Goto(_)
                | Insn::Switch(..)
                | Insn::Return(_)
                | Insn::Throw
                | Insn::Unwind
                | Insn::Ret
        )
    }

    /// Returns whether the dex form of this instruction can throw into one of the method's
    /// handlers.
    pub fn can_throw(&self) -> bool {
        match self {
            Insn::Compute(op, _) => opcodes::plain(*op).can_throw(),
            other => matches!(other, Insn::Throw),
        }
    }

    /// Returns the labels that this instruction can branch to.
    pub fn targets(&self) -> impl Iterator<Item = Label> {
        let (cases, last): (&[_], _) = match self {
            Insn::Goto(target)
            | Insn::If(.., target)
            | Insn::IfZero(.., target)
            | Insn::Jsr(target) => (&[], Some(*target)),
            Insn::Switch(cases, default) => (cases, Some(*default)),
            _ => (&[], None),
        };
        cases.iter().map(|&(_, target)| target).chain(last)
    }

    fn targets_mut(&mut self) -> impl Iterator<Item = &mut Label> {
        let (cases, last): (&mut [_], _) = match self {
            Insn::Goto(target)
            | Insn::If(.., target)
            | Insn::IfZero(.., target)
            | Insn::Jsr(target) => (&mut [], Some(target)),
            Insn::Switch(cases, default) => (cases, Some(default)),
            _ => (&mut [], None),
        };
        cases.iter_mut().map(|(_, target)| target).chain(last)
    }
}

impl Body {
    /// Returns a flag for each instruction, and one for the end of the code, that is set if a
    /// branch or a handler refers to that position.
    pub fn labelled(&self) -> Vec<bool> {
        let mut labelled = vec![false; self.insns.len() + 1];
        let in_handlers = self
            .handlers
            .iter()
            .flat_map(|handler| [handler.start, handler.end, handler.target]);
        for label in self.insns.iter().flat_map(Insn::targets).chain(in_handlers) {
            labelled[label as usize] = true;
        }
        labelled
    }

    /// Adds the handler that unlocks a synchronized method's monitor when an exception leaves the
    /// method. It covers all the code and is tried last.
    pub fn unlock_on_throw(&mut self) {
        let end = self.insns.len() as Label;
        self.handlers.push(Handler {
            start: 0,
            end,
            target: end,
            class: None,
        });
        self.insns.push(Insn::Unwind);
        self.lines.push(self.lines.last().copied().unwrap_or(0));
    }
}

/// Returns the kinds of the values that an [`Insn::Compute`] pops, deepest first, and the kind of
/// the value that it pushes.
pub fn effect(op: Op, operand: &Operand) -> Result<(SmallVec<[Kind; 8]>, Option<Kind>)> {
    use Kind::{Object, Single};
    let call = |has_receiver: bool, descriptor: &Text| {
        let signature = signature(descriptor)?;
        let mut inputs = SmallVec::new();
        if has_receiver {
            inputs.push(Object);
        }
        inputs.extend(signature.parameters.iter().map(|ty| kind_of(ty)));
        Ok((inputs, Kind::of(signature.result[0])))
    };
    Ok(match (op, operand) {
        (Op::Invoke(kind), Operand::Method(method)) => {
            return call(kind != InvokeKind::Static, &method.descriptor);
        }
        (_, Operand::Polymorphic(site)) => return call(!is_linker(&site.0), &site.1),
        (_, Operand::CallSite(site)) => return call(false, &site.descriptor),
        (
            Op::ConstString
            | Op::ConstClass
            | Op::ConstMethodHandle
            | Op::ConstMethodType
            | Op::NewInstance,
            _,
        ) => (smallvec![], Some(Object)),
        (Op::MonitorEnter | Op::MonitorExit | Op::FillArrayData, _) => (smallvec![Object], None),
        (Op::CheckCast, _) => (smallvec![Object], Some(Object)),
        (Op::InstanceOf | Op::ArrayLength, _) => (smallvec![Object], Some(Single)),
        (Op::NewArray, _) => (smallvec![Single], Some(Object)),
        (Op::Compare(num, _), _) => (smallvec![num.kind(); 2], Some(Single)),
        (Op::ArrayGet(access), _) => (smallvec![Object, Single], Some(access.kind())),
        (Op::ArrayPut(access), _) => (smallvec![Object, Single, access.kind()], None),
        (Op::InstanceGet(access), _) => (smallvec![Object], Some(access.kind())),
        (Op::InstancePut(access), _) => (smallvec![Object, access.kind()], None),
        (Op::StaticGet(access), _) => (smallvec![], Some(access.kind())),
        (Op::StaticPut(access), _) => (smallvec![access.kind()], None),
        (Op::Unary(_, num), _) => (smallvec![num.kind()], Some(num.kind())),
        (Op::Convert(from, to), _) => (smallvec![from.kind()], Some(to.kind())),
        (Op::Binary(op, num), _) => (
            smallvec![num.kind(), if op.is_shift() { Single } else { num.kind() }],
            Some(num.kind()),
        ),
        _ => unreachable!("stack code has no {op:?}"),
    })
}

/// Returns whether `method` is one of `MethodHandle.linkTo*`, the only static methods among those
/// that accept any signature (the signature-polymorphic methods). They have no receiver to pop.
fn is_linker(method: &MemberRef) -> bool {
    method.name.starts_with(b"linkTo")
}

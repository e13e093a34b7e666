//! Symbolic code for a stack machine: what bytecode decodes to, and what desugaring writes.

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

/// An index into a [`Body`]'s instructions. In an [`Assembler`], the name of one.
pub type Label = u32;

/// The number of a local variable.
pub type Slot = u32;

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub insns: Vec<Insn>,
    /// The source line of each instruction, or 0.
    pub lines: Vec<u16>,
    /// The first that matches wins.
    pub handlers: Vec<Handler>,
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub start: Label,
    /// Exclusive.
    pub end: Label,
    pub target: Label,
    /// `None` catches everything.
    pub class: Option<Text>,
}

#[derive(Clone, Debug)]
pub enum Insn {
    Nop,
    /// The bits of a number, sign-extended, or null.
    Const(Kind, i64),
    Load(Kind, Slot),
    Store(Kind, Slot),
    Increment(Slot, i16),
    Pop {
        words: u8,
    },
    /// Copies the top `words` to below the `under` words that follow them.
    Dup {
        words: u8,
        under: u8,
    },
    Swap,
    /// A dex operation that takes its inputs from the stack, and leaves its result there.
    Compute(Op, Operand),
    Goto(Label),
    /// Compares two values.
    If(Cond, Kind, Label),
    /// Compares a value with zero or null.
    IfZero(Cond, Kind, Label),
    /// Cases by ascending key, and the default.
    Switch(Box<[(i32, Label)]>, Label),
    Return(Option<Kind>),
    Throw,
    /// Unlocks a synchronized method's monitor, and throws.
    Unwind,
    Jsr(Label),
    Ret,
}

impl Insn {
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

    /// Whether its dex instruction has edges to the handlers.
    pub fn can_throw(&self) -> bool {
        match self {
            Insn::Compute(op, _) => opcodes::plain(*op).can_throw(),
            other => matches!(other, Insn::Throw),
        }
    }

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
    /// For each instruction, and the end, whether a branch or a handler's range names it.
    pub fn labelled(&self) -> Vec<bool> {
        let mut labelled = vec![false; self.insns.len() + 1];
        let in_handlers = self
            .handlers
            .iter()
            .flat_map(|handler| [handler.start, handler.end, handler.target]);
        self.insns
            .iter()
            .flat_map(Insn::targets)
            .chain(in_handlers)
            .for_each(|label| labelled[label as usize] = true);
        labelled
    }

    /// Adds the last handler of a synchronized method.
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

/// What an [`Insn::Compute`] pops, deepest first, and what it pushes.
pub fn effect(op: Op, operand: &Operand) -> Result<(SmallVec<[Kind; 8]>, Option<Kind>)> {
    use Kind::{Object, Single};
    let call = |has_receiver: bool, descriptor: &Text| {
        let signature = signature(descriptor)?;
        let parameters = signature
            .parameters
            .iter()
            .map(|parameter| kind_of(parameter));
        Ok((
            has_receiver
                .then_some(Object)
                .into_iter()
                .chain(parameters)
                .collect(),
            Kind::of(signature.result[0]),
        ))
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

/// The signature-polymorphic methods that are static.
fn is_linker(method: &MemberRef) -> bool {
    method.name.starts_with(b"linkTo")
}

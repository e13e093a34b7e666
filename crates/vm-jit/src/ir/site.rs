//! Sites: the places where compiled code calls, or hands over to the runtime.

use cranelift_codegen::entity::entity_impl;
use vm_dex::{DexPc, Reg};
use vm_interp::{Class, Method};

use super::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(u32);
entity_impl!(SiteId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(u32);
entity_impl!(ScopeId);

/// The compiled method, or one inlined copy of another.
#[derive(Clone, Copy)]
pub struct Scope {
    pub method: &'static Method,
    pub caller: Option<Point>,
}

/// An instruction in a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub scope: ScopeId,
    pub pc: DexPc,
}

impl Point {
    /// The start of the compiled method.
    pub const ENTRY: Point = Point {
        scope: ScopeId(0),
        pc: 0,
    };
}

/// A register of one of the frames that a point stands for. The compiled method's frame has depth 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameRegister {
    pub depth: u8,
    pub register: Reg,
    /// Whether the register's object must really be allocated, and not only described. Deoptimisation can run out of
    /// memory for a described object, and then throws the error from the site. The handlers that catch it need this
    /// register.
    pub needs_real_object: bool,
}

#[derive(Clone, Debug)]
pub struct Site {
    pub point: Point,
    pub action: Action,
    pub on_throw: OnThrow,
    /// Where the interpreter wants each value of the instruction's state.
    pub registers: Vec<FrameRegister>,
}

/// What the runtime does when it is called from a site. The comments give the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// `exception`, which a callee or this code threw.
    Rethrow,
    /// Goes on in the interpreter, with the site's instruction.
    Exit(Exit),
    Fault(Fault),
    Poll,
    Enter,
    New(Id<Class>),
    /// `length`
    NewArray(Id<Class>),
    /// `object`
    Lock,
    /// `object`
    Unlock,
    /// `class word`
    Select(Id<Method>),
    /// `class word, method word`
    SelectByWord,
    /// `object, offset, value`: stores a reference, under `--drop-write-barrier`. It is no safepoint.
    StoreDropping,
    /// `class word, class word`. It is no safepoint.
    IsSubtype,
    Initialize(Id<Class>),
    /// `array`
    FillArray,
}

/// Why compiled code gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    /// The instruction had never run.
    Unreached,
    /// The receiver is of a class that the call had not seen.
    Receiver,
    /// A guard failed that was hoisted out of the loop that starts here.
    Hoisted,
    /// A method trace has started, which must see the call that is next.
    Traced,
}

/// An exception that an instruction throws by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    NullPointer,
    /// `array, index`. The array may be null.
    Index,
    DivideByZero,
    /// `length`
    NegativeSize,
    /// `object`
    Cast(Id<Class>),
    /// `array, value`
    Store,
}

/// Where an exception from a site goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnThrow {
    /// No frame here has a handler: the method returns it.
    Propagate,
    /// To the interpreter, for handlers that had never been needed. The state has what they read.
    Interpret,
    /// The code goes on, and looks at it through [`Op::Thrown`](super::Op::Thrown).
    Continue,
}

//! Describes *sites*: the places where compiled code calls a Java method or the runtime.
//!
//! At a site, the runtime may have to walk the stack, throw an exception or deoptimise. A site
//! therefore records which dex instruction it belongs to, which inlined calls led there, and which
//! of the interpreter's registers are live. The values of those registers are the site's
//! *deoptimisation state*.

use cranelift_codegen::entity::entity_impl;
use vm_dex::{DexPc, Reg};
use vm_interp::api::{ClassRef, Method};

use super::Id;

/// An index into `Graph::sites`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(u32);
entity_impl!(SiteId);

/// An index into `Graph::scopes`. The compiled method has index 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlineScopeId(u32);
entity_impl!(InlineScopeId);

/// The compiled method, or one copy of a method that was inlined into it.
#[derive(Clone, Copy)]
pub struct InlineScope {
    pub method: &'static Method,
    /// The call that this copy replaces, or `None` for the compiled method.
    pub caller: Option<Point>,
}

/// A dex instruction in an inline scope. With the scope's chain of callers, it stands for a stack
/// of Java frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub scope: InlineScopeId,
    pub pc: DexPc,
}

impl Point {
    /// The start of the compiled method.
    pub const ENTRY: Point = Point {
        scope: InlineScopeId(0),
        pc: 0,
    };
}

/// A dex register in one of the Java frames that a [`Point`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameRegister {
    /// How deeply the frame is inlined. The compiled method's frame has depth 0.
    pub depth: u8,
    pub register: Reg,
    /// Whether escape analysis must not remove the allocation of this register's object.
    /// Deoptimisation allocates each removed object. If memory runs out, it leaves the register
    /// null and throws `OutOfMemoryError` from the site. This flag is set if code that runs after
    /// that error could read the register.
    pub needs_real_object: bool,
}

/// What the runtime needs to know about one instruction that calls out of the compiled code.
#[derive(Clone, Debug)]
pub struct Site {
    pub point: Point,
    /// What the runtime does when the instruction calls it.
    pub runtime_call: RuntimeCall,
    pub on_throw: OnThrow,
    /// The interpreter's register for each value of the instruction's deoptimisation state.
    pub registers: Vec<FrameRegister>,
}

/// A service that compiled code asks of the runtime. Where a comment starts with names in code
/// font, they are the operands that the code passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeCall {
    /// `exception`: throws an exception that a callee or the compiled code itself has raised.
    Rethrow,
    /// Deoptimises: the interpreter finishes the method, starting with the site's instruction.
    Deoptimize(DeoptReason),
    /// Creates and throws the exception for a failed check.
    Fault(Fault),
    /// Stops at a safepoint, because another thread has asked for that.
    Poll,
    /// Handles a failed stack check at a method's entry: either the stack has overflowed, or
    /// another thread has asked for a safepoint.
    Enter,
    /// Allocates an instance of the class.
    New(Id<ClassRef>),
    /// `length`: allocates an array of this array class.
    NewArray(Id<ClassRef>),
    /// `object`: enters its monitor.
    Lock,
    /// `object`: leaves its monitor.
    Unlock,
    /// `class ID`: performs method dispatch, and returns the ID of the class's implementation of
    /// this method.
    Select(Id<&'static Method>),
    /// `class ID, method ID`: like `Select`, for a method that is known only at run time.
    SelectById,
    /// `class ID, class ID`: returns whether the first class is a subtype of the second. This call
    /// is not a safepoint.
    IsSubtype,
    /// Initialises the class, unless that has been done.
    Initialize(Id<ClassRef>),
    /// `array`: runs the site's `fill-array-data` instruction.
    FillArray,
}

/// The reason why compiled code deoptimises. Most are failed *speculations*: assumptions that the
/// compiler made from what the interpreter had seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeoptReason {
    /// The code has reached an instruction or a switch case that had never run when it was
    /// compiled.
    Unreached,
    /// The receiver's class is not among those that the call had seen.
    Receiver,
    /// A guard that was hoisted out of a loop has failed. The site is the start of that loop.
    Hoisted,
    /// The program has started a method trace, which must record every call. Inlined calls are not
    /// recorded, so the interpreter must make the next one.
    Traced,
}

/// A failed check, for which a dex instruction throws an exception. Operands are listed as for
/// [`RuntimeCall`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    NullPointer,
    /// `array, index`: the index is out of bounds, or the array is null.
    Index,
    DivideByZero,
    /// `length`: the length of a new array is negative.
    NegativeSize,
    /// `object`: the object cannot be cast to this class.
    Cast(Id<ClassRef>),
    /// `array, value`: the array's element type does not admit the value.
    Store,
}

/// What happens to an exception that is thrown at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnThrow {
    /// None of the site's Java frames has a handler, so the compiled method returns the exception
    /// to its caller.
    Propagate,
    /// There are handlers, but they were not compiled. The code deoptimises, and the interpreter
    /// looks for one. The state has the registers that the handlers read.
    Deoptimize,
    /// The handlers were compiled. The code continues, and gets the exception from
    /// [`Op::Thrown`](super::Op::Thrown).
    Continue,
}

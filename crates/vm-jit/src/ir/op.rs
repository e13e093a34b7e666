//! The operations of the intermediate representation, and the properties by which passes classify
//! them.
//!
//! An operation that can call out of the compiled code has a [`Site`](super::Site), which says what
//! the runtime does when it is called. A *safepoint* is a place where the thread may stop for a
//! garbage collection.

use std::fmt;
use std::ops::Deref;

pub use cranelift_codegen::ir::condcodes::IntCC as Cc;
use vm_dex::{Access, BinOp, NanBias, Num, UnaryOp};
use vm_interp::api::{ClassRef, Method};

/// An operation. Where a comment starts with names in code font, they are the instruction's
/// arguments, in order. `a cc b` means that `a` and `b` satisfy the operation's condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant, sign-extended if it has 32 bits. Null is the 32-bit zero. A constant belongs to
    /// no block.
    Const(i64),
    /// The method's argument with this index. In code for on-stack replacement, it is the
    /// interpreter's register with this number.
    Parameter(u16),
    /// Takes one input for each predecessor, and yields the input for the edge by which the block
    /// was entered.
    Phi,
    /// `value`: stands for the value that has replaced this instruction, until `optimize/cleanup`
    /// removes it.
    Alias,

    /// `a, b`: arithmetic. An integer divisor must not be zero, so a division must stay after the
    /// [`Op::Guard`] that tests its divisor.
    Binary(BinOp, Num),
    /// `a`: negation, complement, or narrowing to a byte, char or short.
    Unary(UnaryOp, Num),
    /// `a`: converts from the first type to the second.
    Convert(Num, Num),
    /// `a, b`: yields -1, 0 or 1 as `a` is less than, equal to or greater than `b`.
    Compare(Num, NanBias),
    /// An intrinsic of `Math`, `Integer` or `Long`, with the arguments of that method.
    Math(Math, Num),
    /// `a, b, then, otherwise`: yields `then` if `a cc b`, and else `otherwise`.
    Select(Cc),

    /// `object`: yields the ID of its class, or 0 for null.
    ClassOf,
    /// `class ID`: yields the class's mirror (its `java.lang.Class` object), or null if it has none
    /// yet.
    Mirror,
    /// `array`: yields its length, or 0 for null.
    Length,
    /// `object`: yields 1 if it is an instance of the class, and else 0.
    InstanceOf(Id<ClassRef>),
    /// `object`: yields 1 if it is null or an instance of the class, and else 0.
    Castable(Id<ClassRef>),
    /// `array, value`: yields 1 if the array's element type admits the value, and else 0.
    Storable,
    /// `class ID`: yields the address of the method at this index of the class's vtable.
    VirtualMethod(u32),
    /// `class ID`: yields the address of the class's implementation of this interface method, or
    /// throws if there is none.
    InterfaceMethod(Id<&'static Method>),

    /// Reads memory. The arguments are `object` for a field, `array, index` for an element, and
    /// `object, offset` for a raw place.
    Load(Place),
    /// Writes memory. It takes the arguments of a load, followed by the value.
    Store(Place),
    /// A sequentially consistent read-modify-write, which yields the old value. It takes the
    /// arguments of a load, followed by the operands of the [`Atomic`].
    Atomic(Atomic, Place),
    /// A compiler barrier: no load moves up across it, and no store moves down.
    Barrier,
    /// A full memory fence: a barrier that also keeps earlier stores before later loads.
    Fence,
    /// `object`: keeps the object reachable until this point.
    KeepAlive,
    /// Loads the reference or number at this offset in the current `Thread`.
    ThreadWord(u32),

    /// Allocates an instance of the class, with all fields zero.
    New(Id<ClassRef>),
    /// `length`: allocates an array of this array class. The length must not be negative.
    NewArray(Id<ClassRef>),
    /// `object`: enters its monitor.
    Lock,
    /// `object`: leaves its monitor.
    Unlock,
    /// `address of the method, arguments...`: calls a Java method.
    Call,
    /// Calls a Rust function that neither throws nor reaches a safepoint.
    Leaf(Leaf),
    /// Makes the site's [`RuntimeCall`](super::RuntimeCall), and passes the arguments to it.
    CallRuntime,
    /// `call`: yields the exception that a Java call or runtime call threw, or null. The call's
    /// site must be [`OnThrow::Continue`](super::OnThrow::Continue).
    Thrown,
    /// A safepoint that stops this thread if another thread has asked it to stop. Every cycle in
    /// the graph has a poll, so that a long loop cannot delay a collection.
    Poll,
    /// A safepoint at a method's entry, which also checks for room on the stack.
    Enter,

    /// `a, b, operands...`: does nothing if `a cc b`, and otherwise acts as [`Op::Trap`] with the
    /// operands.
    Guard(Cc),
    /// Marks the end of a loop's *preheader*, the block just before the loop. It holds the
    /// deoptimisation state for guards that are moved out of the loop to that block. It generates
    /// no code.
    LoopEntry,
    /// `fields...`: describes an object whose allocation was removed. It appears only in
    /// deoptimisation states. The number is an index into `Graph::layouts`.
    Virtual(u32),

    /// Goes to the only successor.
    Jump,
    /// `a, b`: goes to the first successor if `a cc b`, and else to the second.
    Branch(Cc),
    /// `key`: goes to the successor that the key's case names, or to the first if there is no such
    /// case. The number is an index into `Graph::switches`.
    Switch(u32),
    /// `value`: returns from the compiled method. There is no argument if the method is void.
    Return,
    /// `exception`: throws an exception that no compiled handler catches.
    Throw,
    /// `operands...`: leaves the compiled code for good through the site's runtime call, which
    /// deoptimises or throws.
    Trap,
}

/// The numeric methods of the class library that are compiled to a few instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Abs,
    Min,
    Max,
    Sqrt,
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    RotateLeft,
    RotateRight,
    MultiplyHigh,
}

/// The atomic operations. Each comment starts with the operands that follow the place's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `value`: stores the value.
    Swap,
    /// `operand`: adds the operand to the old value.
    Add,
    /// `operand`: stores the bitwise and of the operand and the old value.
    And,
    /// `operand`: stores the bitwise or of the operand and the old value.
    Or,
    /// `expected, value`: stores the value if the old value is the expected one.
    CompareExchange,
}

/// A Rust function that compiled code calls directly. `runtime/leaves` defines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub address: usize,
    /// Whether it takes and returns doubles. Otherwise it takes the thread, then integers and
    /// references.
    pub floating: bool,
    /// Whether it may write to the heap.
    pub writes: bool,
}

/// What a load or store accesses, without saying in which object or at which index: one field, or
/// the elements of arrays of one type. Different places never overlap, unless one is
/// [`Place::Raw`]. Alias analysis relies on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Field(FieldSlot),
    Element(Access),
    /// Any offset in an object, as `Unsafe` accesses it. If the object is null, the offset is an
    /// absolute address.
    Raw(Access),
}

/// A field, as compiled code accesses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldSlot {
    /// The ID of the class that declares the field.
    pub holder: u32,
    /// The field's offset from the start of its object, in bytes.
    pub offset: u32,
    pub access: Access,
    /// Whether compiled code may assume that no call changes the field once its object is
    /// constructed.
    pub stable: bool,
}

impl Place {
    pub fn access(self) -> Access {
        match self {
            Place::Field(FieldSlot { access, .. })
            | Place::Element(access)
            | Place::Raw(access) => access,
        }
    }

    /// Returns the base-2 logarithm of the place's size in bytes.
    pub fn size_shift(self) -> i64 {
        match self.access() {
            Access::Boolean | Access::Byte => 0,
            Access::Char | Access::Short => 1,
            Access::Single | Access::Object => 2,
            Access::Wide => 3,
        }
    }
}

impl Op {
    /// Returns whether the result depends only on the arguments, and the operation has no side
    /// effect.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Binary(..) | Unary(..) | Convert(..) | Compare(..) | Math(..) | Select(_)
        ) || matches!(
            self,
            ClassOf | Mirror | Length | InstanceOf(_) | Castable(_) | Storable | VirtualMethod(_)
        ) || matches!(self, Leaf(self::Leaf { floating: true, .. }))
    }

    /// Returns whether the instruction may be removed if its result is unused. Running out of
    /// memory does not count as a side effect.
    pub fn is_removable(self) -> bool {
        use Op::*;
        self.is_pure()
            || matches!(
                self,
                Parameter(_) | Phi | Alias | Load(_) | ThreadWord(_) | New(_) | Thrown
            )
    }

    /// Returns whether any place in the heap may have another value afterwards, because the
    /// operation writes to unknown places or synchronises with other threads.
    pub fn clobbers_memory(self) -> bool {
        use Op::*;
        matches!(
            self,
            Store(Place::Raw(_)) | Atomic(..) | Barrier | Fence | Lock | Call | CallRuntime
        ) || matches!(self, Leaf(self::Leaf { writes: true, .. }))
    }

    /// Returns whether the operation ends a block.
    pub fn is_terminator(self) -> bool {
        matches!(
            self,
            Op::Jump | Op::Branch(_) | Op::Switch(_) | Op::Return | Op::Throw | Op::Trap
        )
    }

    /// Returns whether a garbage collection may run during the operation, with the compiled code
    /// continuing afterwards.
    pub fn is_safepoint(self) -> bool {
        use Op::*;
        matches!(
            self,
            InterfaceMethod(_)
                | New(_)
                | NewArray(_)
                | Lock
                | Unlock
                | Call
                | CallRuntime
                | Poll
                | Enter
        )
    }
}

/// A reference to a class, method or field that is compared and hashed by address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id<T>(pub T);

impl<T> Deref for Id<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Display> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

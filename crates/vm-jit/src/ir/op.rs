//! The operations. Each comment gives the arguments, in order.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

pub use cranelift_codegen::ir::condcodes::IntCC as Cc;
use vm_dex::{Access, BinOp, NanBias, Num, UnaryOp};
use vm_interp::{Class, Method};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Bits, sign-extended if there are 32. Null is the 32-bit zero. A constant belongs to no block.
    Const(i64),
    /// The argument with this number; under OSR, the interpreter's register.
    Parameter(u16),
    /// One value for each predecessor.
    Phi,
    /// `value`, which has replaced this instruction.
    Alias,

    /// `a, b`. An integer divisor is not zero, so a division stays behind its guard.
    Binary(BinOp, Num),
    Unary(UnaryOp, Num),
    Convert(Num, Num),
    /// `a, b`: -1, 0 or 1.
    Compare(Num, NanBias),
    Math(Math, Num),
    /// `a, b, then, otherwise`
    Select(Cc),

    /// `object`: its class word, or 0 for null.
    ClassOf,
    /// `class`: its `Class` object, or null if it has none yet.
    Mirror,
    /// `array`: its length, or 0 for null.
    Length,
    /// `object`: 1 or 0.
    InstanceOf(Id<Class>),
    /// `object`: like `InstanceOf`, but 1 for null.
    Castable(Id<Class>),
    /// `array, value`: 1 if the array can hold the value.
    Storable,
    /// `class`: the address of the method in this entry of its vtable.
    VirtualMethod(u32),
    /// `class`: the address of its implementation of this interface method. It throws if there is none.
    InterfaceMethod(Id<Method>),

    /// `object`, then the index of an element or the offset of a raw place.
    Load(Place),
    /// The arguments of a load, then the value.
    Store(Place),
    /// The arguments of a load, then the operands. It is sequentially consistent, and yields the value found.
    Atomic(Atomic, Place),
    /// No load moves up across this, and no store down.
    Barrier,
    /// A barrier that also keeps earlier stores before later loads.
    Fence,
    /// `object`, which stays reachable until here.
    KeepAlive,
    /// The reference or number at this offset in the `Thread`.
    ThreadWord(u32),

    New(Id<Class>),
    /// `length`, which is not negative.
    NewArray(Id<Class>),
    /// `object`
    Lock,
    /// `object`
    Unlock,
    /// `address of the method, arguments...`
    Call,
    /// A call of Rust code at this address, which neither throws nor reaches a safepoint.
    Leaf(Leaf),
    /// Asks the runtime for what the site says, with these operands.
    Request,
    /// `call or request`: what it threw, or null. Only for a site that is [`OnThrow::Continue`](super::OnThrow).
    Thrown,
    /// A safepoint in a cycle.
    Poll,
    /// A safepoint at a method's entry, which also checks for room on the stack.
    Enter,

    /// `a, b, operands...`: leaves as the site says unless `a cc b`.
    Guard(Cc),
    /// Ends a loop's preheader, with the state for guards that are hoisted to it. It generates no code.
    LoopEntry,
    /// `fields...`: an object that was never allocated, as a state describes it. Indexes `Graph::layouts`.
    Virtual(u32),

    Jump,
    /// `a, b`: to the first successor if `a cc b`, else to the second.
    Branch(Cc),
    /// `key`: to the successor that `Graph::switches` has for it at this index, else to the first.
    Switch(u32),
    /// `value`, unless the method is void.
    Return,
    /// `exception`
    Throw,
    /// Leaves as the site says.
    Leave,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `value`
    Swap,
    /// `operand`
    Add,
    And,
    Or,
    /// `expected, value`
    CompareExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub address: usize,
    /// Whether it takes and returns doubles. Otherwise it takes the thread, then integers and references.
    pub floating: bool,
    pub writes: bool,
}

/// Where a load or a store goes. Two places that differ never overlap, unless one is raw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Field(Slot),
    Element(Access),
    /// Anywhere in an object, as `Unsafe` says. With a null object, the offset is an address.
    Raw(Access),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// The word of the class that declares the field.
    pub holder: u32,
    pub offset: u32,
    pub access: Access,
    /// Compiled code takes it to keep its value once its object is constructed, whatever is called.
    pub stable: bool,
}

impl Place {
    pub fn access(self) -> Access {
        match self {
            Place::Field(Slot { access, .. }) | Place::Element(access) | Place::Raw(access) => {
                access
            }
        }
    }

    /// The logarithm of its size in bytes.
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
    /// Whether the result depends on the arguments alone, and nothing else happens.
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

    /// Whether it may go if its result is not used. Running out of memory does not count as an effect.
    pub fn is_removable(self) -> bool {
        use Op::*;
        self.is_pure()
            || matches!(
                self,
                Parameter(_) | Phi | Alias | Load(_) | ThreadWord(_) | New(_) | Thrown
            )
    }

    /// Whether anything in the heap may look different afterwards.
    pub fn changes_everything(self) -> bool {
        use Op::*;
        matches!(
            self,
            Store(Place::Raw(_)) | Atomic(..) | Barrier | Fence | Lock | Call | Request
        ) || matches!(self, Leaf(self::Leaf { writes: true, .. }))
    }

    /// Whether it ends a block.
    pub fn is_terminator(self) -> bool {
        matches!(
            self,
            Op::Jump | Op::Branch(_) | Op::Switch(_) | Op::Return | Op::Throw | Op::Leave
        )
    }

    /// Whether a collection may run, after which the code goes on.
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
                | Request
                | Poll
                | Enter
        )
    }
}

/// A class or a method, compared by identity.
pub struct Id<T: 'static>(pub &'static T);

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> Deref for Id<T> {
    type Target = &'static T;

    fn deref(&self) -> &&'static T {
        &self.0
    }
}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for Id<T> {}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl<T: fmt::Display> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

//! The operations that Dalvik's opcodes perform, independent of how they are encoded.
//!
//! Many opcodes differ only in the size of their operands or the type that they work on. An [`Op`]
//! groups them, so that a verifier or compiler handles each operation once. For example, `add-int`
//! and `add-int/2addr` are both `Op::Binary(BinOp::Add, Num::Int)`.

/// The operation that an opcode performs.
///
/// In the descriptions, `a`, `b`, `c`, `literal`, `index`, `offset`, `proto` and `args` are the
/// fields of [`crate::Instruction`]. Names such as `types` are the tables of the dex file, and
/// `result` is the hidden value that a following `move-result` reads. A *payload* is a table of
/// data that is stored among the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Nop,
    /// `a = b`
    Move(Kind),
    /// `a = result`, which the preceding invoke or `filled-new-array` has set
    MoveResult(Kind),
    /// Sets `a` to the exception that was just caught.
    MoveException,
    ReturnVoid,
    /// `return a`
    Return(Kind),
    /// `a = literal`, for a 32-bit value or null
    Const,
    /// `a = literal`, for a 64-bit value
    ConstWide,
    /// `a = strings[index]`
    ConstString,
    /// `a = types[index]`
    ConstClass,
    /// `a = method_handles[index]`
    ConstMethodHandle,
    /// `a = protos[index]`
    ConstMethodType,
    /// Locks `a`.
    MonitorEnter,
    /// Unlocks `a`.
    MonitorExit,
    /// Throws `ClassCastException` unless `a` is null or an instance of `types[index]`.
    CheckCast,
    /// `a = b instanceof types[index]`
    InstanceOf,
    /// `a = b.length`
    ArrayLength,
    /// `a = new types[index]`
    NewInstance,
    /// Sets `a` to a new array of type `types[index]` and length `b`.
    NewArray,
    /// Sets `result` to a new array of type `types[index]` whose elements are `args`.
    FilledNewArray,
    /// Fills the array `a` from the payload at `offset`.
    FillArrayData,
    /// `throw a`
    Throw,
    /// Jumps by `offset`.
    Goto,
    /// Switches on `a`. The payload at `offset` has cases for consecutive keys.
    PackedSwitch,
    /// Switches on `a`. The payload at `offset` has cases for a sorted list of keys.
    SparseSwitch,
    /// Sets `a` to -1, 0 or 1 if `b` is less than, equal to or greater than `c`. The [`NanBias`]
    /// gives the result if either is NaN, and is ignored for longs.
    Compare(Num, NanBias),
    /// Jumps by `offset` if the condition holds between `a` and `b`.
    If(Cond),
    /// Jumps by `offset` if the condition holds between `a` and zero (or null).
    IfZero(Cond),
    /// `a = b[c]`
    ArrayGet(Access),
    /// `b[c] = a`
    ArrayPut(Access),
    /// `a = b.fields[index]`
    InstanceGet(Access),
    /// `b.fields[index] = a`
    InstancePut(Access),
    /// `a = fields[index]`
    StaticGet(Access),
    /// `fields[index] = a`
    StaticPut(Access),
    /// `result = methods[index](args)`
    Invoke(InvokeKind),
    /// `result = methods[index](args)`, for a method such as `MethodHandle.invoke` that accepts any
    /// signature. `proto` is the signature of this call, without the receiver.
    InvokePolymorphic,
    /// `result = call_sites[index](args)`
    InvokeCustom,
    /// `a = op b`
    Unary(UnaryOp, Num),
    /// `a = b`, converted from the first type to the second
    Convert(Num, Num),
    /// `a = b op c`. The count of a shift is an int, even when a long is shifted.
    Binary(BinOp, Num),
    /// `a = b op literal`, on ints
    BinaryLit(BinOp),
}

/// The way in which registers hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A 32-bit primitive.
    Single,
    /// A 64-bit primitive, in a pair of registers.
    Wide,
    /// A reference.
    Object,
}

impl Kind {
    /// Returns the number of registers that a value takes.
    pub const fn width(self) -> u16 {
        match self {
            Kind::Wide => 2,
            Kind::Single | Kind::Object => 1,
        }
    }

    /// Returns the kind of a type, given the first byte of its descriptor or its shorty (one-letter
    /// form), such as `J` for long. Returns `None` for `void`.
    pub const fn of(shorty: u8) -> Option<Kind> {
        match Access::of(shorty) {
            Some(access) => Some(access.kind()),
            None => None,
        }
    }
}

/// The type of a field or array element, as the get and put instructions distinguish it. For
/// example, `iget` reads both ints and floats, but bytes have their own `iget-byte`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// An int or a float.
    Single,
    /// A long or a double.
    Wide,
    Object,
    Boolean,
    Byte,
    Char,
    Short,
}

impl Access {
    /// Returns the way in which registers hold a value of this type.
    pub const fn kind(self) -> Kind {
        match self {
            Access::Wide => Kind::Wide,
            Access::Object => Kind::Object,
            Access::Single | Access::Boolean | Access::Byte | Access::Char | Access::Short => {
                Kind::Single
            }
        }
    }

    /// Returns the access for a type, given its shorty or the first byte of its descriptor. Returns
    /// `None` for `void`.
    pub const fn of(shorty: u8) -> Option<Access> {
        Some(match shorty {
            b'I' | b'F' => Access::Single,
            b'J' | b'D' => Access::Wide,
            b'L' | b'[' => Access::Object,
            b'Z' => Access::Boolean,
            b'B' => Access::Byte,
            b'C' => Access::Char,
            b'S' => Access::Short,
            _ => return None,
        })
    }
}

/// The types that arithmetic works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Num {
    Int,
    Long,
    Float,
    Double,
}

impl Num {
    pub const fn kind(self) -> Kind {
        match self {
            Num::Int | Num::Float => Kind::Single,
            Num::Long | Num::Double => Kind::Wide,
        }
    }
}

/// The result of a floating-point comparison in which an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NanBias {
    /// The result is -1, as in `cmpl-float`.
    Less,
    /// The result is 1, as in `cmpg-float`.
    Greater,
}

/// The comparison that a conditional branch makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

/// The way in which an invoke chooses the method to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    /// Looks the method up in the receiver's class.
    Virtual,
    /// Runs the version of the method that the caller's class inherits.
    Super,
    /// Runs exactly the named method, which is private or a constructor.
    Direct,
    /// Runs a method that has no receiver.
    Static,
    /// Looks up an interface's method in the receiver's class.
    Interface,
}

/// An operation on one number. `ToByte`, `ToChar` and `ToShort` truncate an int to that type, and
/// extend the result to an int again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Not,
    ToByte,
    ToChar,
    ToShort,
}

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinOp {
    Add,
    Sub,
    /// Reverse subtraction, `literal - b`. Only [`Op::BinaryLit`] uses it. There is no opcode for
    /// `b - literal`, which is written as `b + (-literal)`.
    Rsub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    /// A right shift that keeps the sign: Java's `>>`.
    Shr,
    /// A right shift that fills with zeros: Java's `>>>`.
    Ushr,
}

impl BinOp {
    pub const fn is_shift(self) -> bool {
        matches!(self, BinOp::Shl | BinOp::Shr | BinOp::Ushr)
    }
}

//! What an opcode means, apart from how it is encoded.

/// A family of opcodes. `a`, `b` and `c` are the registers of [`crate::Instruction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Nop,
    /// `a = b`
    Move(Kind),
    /// `a =` the result of the preceding invoke or `filled-new-array`
    MoveResult(Kind),
    /// `a =` the exception just caught
    MoveException,
    ReturnVoid,
    /// `return a`
    Return(Kind),
    /// `a = literal`
    Const,
    /// `a = literal`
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
    /// `(types[index]) a`
    CheckCast,
    /// `a = b instanceof types[index]`
    InstanceOf,
    /// `a = b.length`
    ArrayLength,
    /// `a = new types[index]`
    NewInstance,
    /// `a =` a new array of type `types[index]` and length `b`
    NewArray,
    /// `result =` a new array of type `types[index]` that holds `args`
    FilledNewArray,
    /// Fills `a` from the payload at `offset`.
    FillArrayData,
    /// `throw a`
    Throw,
    /// Jumps by `offset`.
    Goto,
    /// Switches on `a`, by the payload at `offset`.
    PackedSwitch,
    /// Switches on `a`, by the payload at `offset`.
    SparseSwitch,
    /// `a =` -1, 0 or 1 as `b` is below, at or above `c`. The bias means nothing for longs.
    Compare(Num, NanBias),
    /// Jumps by `offset` if `a cond b`.
    If(Cond),
    /// Jumps by `offset` if `a cond 0`.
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
    /// `result = methods[index](args)`, with the signature `proto` after the receiver
    InvokePolymorphic,
    /// `result = call_sites[index](args)`
    InvokeCustom,
    /// `a = op b`
    Unary(UnaryOp, Num),
    /// `a = b`, converted from the first type to the second
    Convert(Num, Num),
    /// `a = b op c`. The count of a shift is an int, whatever is shifted.
    Binary(BinOp, Num),
    /// `a = b op literal`, on ints
    BinaryLit(BinOp),
}

/// The three shapes that a value has in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A 32-bit primitive.
    Single,
    /// A 64-bit primitive, in a pair of registers.
    Wide,
    Object,
}

impl Kind {
    /// How many registers a value takes.
    pub const fn width(self) -> u16 {
        match self {
            Kind::Wide => 2,
            Kind::Single | Kind::Object => 1,
        }
    }

    /// The kind of a type, from the first byte of its descriptor or its letter in a shorty. `void` has none.
    pub const fn of(letter: u8) -> Option<Kind> {
        match Access::of(letter) {
            Some(access) => Some(access.kind()),
            None => None,
        }
    }
}

/// The shape of a field or an array element.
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
    pub const fn kind(self) -> Kind {
        match self {
            Access::Wide => Kind::Wide,
            Access::Object => Kind::Object,
            Access::Single | Access::Boolean | Access::Byte | Access::Char | Access::Short => {
                Kind::Single
            }
        }
    }

    /// The access for a type, from the first byte of its descriptor. `void` has none.
    pub const fn of(letter: u8) -> Option<Access> {
        Some(match letter {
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

/// What a comparison with NaN yields: -1 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NanBias {
    Less,
    Greater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Super,
    Direct,
    Static,
    Interface,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Not,
    ToByte,
    ToChar,
    ToShort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinOp {
    Add,
    Sub,
    /// `literal - b`. Only the literal forms have it, and they have no `Sub`.
    Rsub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Ushr,
}

impl BinOp {
    pub const fn is_shift(self) -> bool {
        matches!(self, BinOp::Shl | BinOp::Shr | BinOp::Ushr)
    }
}

//! The decoded form of an instruction.
//!
//! Dalvik is a register machine: an instruction names the registers that it reads and writes. Most
//! operations have several encodings of different sizes, and an [`Instruction`] hides the
//! difference. Both `add-int v0, v0, v1` and the shorter `add-int/2addr v0, v1` decode to `a = 0`,
//! `b = 0` and `c = 1`, with the same [`Op`].

use crate::{
    CallSiteIdx, DexPc, FieldIdx, MethodHandleIdx, MethodIdx, Op, Opcode, ProtoIdx, Reg, StringIdx,
    TypeIdx,
};

/// One decoded instruction. Its [`Op`] says which operands it has, and the others are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    /// The first register, which receives the result if there is one.
    pub a: Reg,
    /// The second register. In a `/2addr` form it repeats `a`, and the other operand is `c`.
    pub b: Reg,
    /// The third register.
    pub c: Reg,
    /// The constant operand. It is sign-extended, and is the whole value even for `const/high16`
    /// and `const-wide/high16`, which encode only its top 16 bits.
    pub literal: i64,
    /// An index into the table that [`Opcode::index_kind`] names. Methods such as
    /// [`Instruction::field`] return it as that table's own index type, such as [`FieldIdx`].
    pub index: u32,
    /// The argument and result types of the call, if this is an `invoke-polymorphic`.
    pub proto: ProtoIdx,
    /// The distance from this instruction to its branch target or its payload (the table of a
    /// switch or a `fill-array-data`), in 16-bit code units.
    pub offset: i32,
    pub args: Args,
}

/// The argument registers of an invoke or a `filled-new-array`. A long or a double takes two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Args {
    /// The arguments are in the first `count` registers of `regs`.
    List { count: u8, regs: [Reg; 5] },
    /// The arguments are in `count` consecutive registers, starting at `first`.
    Range { count: u8, first: Reg },
}

impl Args {
    /// The empty list of arguments.
    pub const NONE: Args = Args::List {
        count: 0,
        regs: [0; 5],
    };

    #[inline]
    pub const fn len(self) -> usize {
        let (Args::List { count, .. } | Args::Range { count, .. }) = self;
        count as usize
    }

    pub const fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, position: usize) -> Option<Reg> {
        if position < self.len() {
            Some(self.at(position))
        } else {
            None
        }
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Reg> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |position| self.at(position))
    }

    /// Returns the register at `position`, which must be less than the length.
    #[inline]
    fn at(self, position: usize) -> Reg {
        match self {
            Args::List { regs, .. } => regs[position],
            Args::Range { first, .. } => first + position as Reg,
        }
    }
}

impl Instruction {
    /// Returns an instruction whose operands are all zero.
    pub const fn new(opcode: Opcode) -> Instruction {
        Instruction {
            opcode,
            a: 0,
            b: 0,
            c: 0,
            literal: 0,
            index: 0,
            proto: ProtoIdx(0),
            offset: 0,
            args: Args::NONE,
        }
    }

    #[inline]
    pub const fn op(&self) -> Op {
        self.opcode.op()
    }

    /// Returns the length of the encoded instruction, in code units.
    #[inline]
    pub const fn units(&self) -> u32 {
        self.opcode.format().units() as u32
    }

    /// Returns the pc of the branch target or payload, given that this instruction is at `pc`. In
    /// unverified code, the result may lie outside the method.
    #[inline]
    pub const fn target(&self, pc: DexPc) -> DexPc {
        pc.wrapping_add_signed(self.offset)
    }

    pub const fn string(&self) -> StringIdx {
        StringIdx(self.index)
    }

    pub const fn type_idx(&self) -> TypeIdx {
        TypeIdx(self.index)
    }

    pub const fn field(&self) -> FieldIdx {
        FieldIdx(self.index)
    }

    pub const fn method(&self) -> MethodIdx {
        MethodIdx(self.index)
    }

    pub const fn call_site(&self) -> CallSiteIdx {
        CallSiteIdx(self.index)
    }

    pub const fn method_handle(&self) -> MethodHandleIdx {
        MethodHandleIdx(self.index)
    }
}

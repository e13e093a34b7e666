//! Decoding: from code units to [`Instruction`]s.

use crate::error::{CodeError, CodeProblem};
use crate::{
    CallSiteIdx, DexPc, FieldIdx, Format, MethodHandleIdx, MethodIdx, Op, Opcode, ProtoIdx, Reg,
    StringIdx, TypeIdx,
};

/// One instruction, with its encoding undone. [`Op`] says which operands it has; the others are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub a: Reg,
    /// In a `/2addr` form, this repeats `a`, and the second register is `c`.
    pub b: Reg,
    pub c: Reg,
    /// Sign-extended, and shifted in the `high16` forms.
    pub literal: i64,
    pub index: u32,
    /// The signature of an `invoke-polymorphic`.
    pub proto: ProtoIdx,
    /// From this instruction to its branch target or its payload, in code units.
    pub offset: i32,
    pub args: Args,
}

/// The argument registers of an invoke or a `filled-new-array`. A wide value takes two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Args {
    List { count: u8, regs: [Reg; 5] },
    Range { count: u8, first: Reg },
}

impl Args {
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
        (position < self.len()).then(|| self.at(position))
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Reg> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |position| self.at(position))
    }

    #[inline]
    fn at(self, position: usize) -> Reg {
        match self {
            Args::List { regs, .. } => regs[position],
            Args::Range { first, .. } => first + position as Reg,
        }
    }
}

impl Instruction {
    /// An instruction whose operands are all zero.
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

    /// The length in code units.
    #[inline]
    pub const fn units(&self) -> u32 {
        self.opcode.format().units() as u32
    }

    /// The branch target or payload of this instruction, when it stands at `pc`. Only verification puts it in range.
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

/// A method's code units, as they lie in the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bytecode<'a> {
    pub(crate) units: &'a [[u8; 2]],
}

impl<'a> Bytecode<'a> {
    pub fn new(little_endian_units: &'a [u8]) -> Bytecode<'a> {
        Bytecode {
            units: little_endian_units.as_chunks().0,
        }
    }

    /// The length in code units.
    pub const fn len(self) -> u32 {
        self.units.len() as u32
    }

    pub const fn is_empty(self) -> bool {
        self.units.is_empty()
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.units.as_flattened()
    }

    #[inline]
    pub fn unit(self, pc: DexPc) -> Option<u16> {
        self.units
            .get(pc as usize)
            .map(|&unit| u16::from_le_bytes(unit))
    }

    /// Every instruction with its pc, stepping over payloads. It ends after the first error.
    pub fn instructions(self) -> Instructions<'a> {
        Instructions { code: self, pc: 0 }
    }

    /// Decodes the instruction at `pc`. A payload reads as `nop`.
    #[inline]
    pub fn decode(self, pc: DexPc) -> Result<Instruction, CodeError> {
        let fail = |problem| CodeError { pc, problem };
        let rest = self.units.get(pc as usize..).unwrap_or_default();
        let &[byte, high] = rest.first().ok_or(fail(CodeProblem::Truncated))?;
        let opcode = Opcode::from_byte(byte).ok_or(fail(CodeProblem::UnusedOpcode(byte)))?;
        let format = opcode.format();
        if rest.len() < usize::from(format.units()) {
            return Err(fail(CodeProblem::Truncated));
        }

        let unit = |n: usize| u16::from_le_bytes(rest[n]);
        let pair = |n: usize| u32::from(unit(n)) | u32::from(unit(n + 1)) << 16;
        let (aa, a, b) = (Reg::from(high), Reg::from(high & 0xf), Reg::from(high >> 4));
        let mut it = Instruction::new(opcode);
        match format {
            Format::F10x => {}
            Format::F12x if matches!(opcode.op(), Op::Binary(..)) => (it.a, it.b, it.c) = (a, a, b),
            Format::F12x => (it.a, it.b) = (a, b),
            Format::F11n => (it.a, it.literal) = (a, i64::from(high as i8 >> 4)),
            Format::F11x => it.a = aa,
            Format::F10t => it.offset = i32::from(high as i8),
            Format::F20t => it.offset = i32::from(unit(1) as i16),
            Format::F22x => (it.a, it.b) = (aa, unit(1)),
            Format::F21t => (it.a, it.offset) = (aa, i32::from(unit(1) as i16)),
            Format::F21s => (it.a, it.literal) = (aa, i64::from(unit(1) as i16)),
            Format::F21h => {
                let shift = if opcode == Opcode::ConstWideHigh16 {
                    48
                } else {
                    16
                };
                (it.a, it.literal) = (aa, i64::from(unit(1) as i16) << shift);
            }
            Format::F21c => (it.a, it.index) = (aa, u32::from(unit(1))),
            Format::F23x => (it.a, it.b, it.c) = (aa, unit(1) & 0xff, unit(1) >> 8),
            Format::F22b => {
                (it.a, it.b, it.literal) = (aa, unit(1) & 0xff, i64::from(unit(1) as i16 >> 8))
            }
            Format::F22t => (it.a, it.b, it.offset) = (a, b, i32::from(unit(1) as i16)),
            Format::F22s => (it.a, it.b, it.literal) = (a, b, i64::from(unit(1) as i16)),
            Format::F22c => (it.a, it.b, it.index) = (a, b, u32::from(unit(1))),
            Format::F30t => it.offset = pair(1) as i32,
            Format::F32x => (it.a, it.b) = (unit(1), unit(2)),
            Format::F31i => (it.a, it.literal) = (aa, i64::from(pair(1) as i32)),
            Format::F31t => (it.a, it.offset) = (aa, pair(1) as i32),
            Format::F31c => (it.a, it.index) = (aa, pair(1)),
            Format::F35c | Format::F45cc => {
                let (count, regs) = (high >> 4, unit(2));
                if count > 5 {
                    return Err(fail(CodeProblem::TooManyArguments(count)));
                }
                it.index = u32::from(unit(1));
                it.args = Args::List {
                    count,
                    regs: [regs & 0xf, regs >> 4 & 0xf, regs >> 8 & 0xf, regs >> 12, a],
                };
            }
            Format::F3rc | Format::F4rcc => {
                if u32::from(unit(2)) + u32::from(high) > 0x1_0000 {
                    return Err(fail(CodeProblem::RangeOverflow));
                }
                it.index = u32::from(unit(1));
                it.args = Args::Range {
                    count: high,
                    first: unit(2),
                };
            }
            Format::F51l => {
                (it.a, it.literal) = (aa, i64::from(pair(1)) | i64::from(pair(3)) << 32)
            }
        }
        if matches!(format, Format::F45cc | Format::F4rcc) {
            it.proto = ProtoIdx(u32::from(unit(3)));
        }
        Ok(it)
    }
}

/// See [`Bytecode::instructions`].
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    code: Bytecode<'a>,
    pc: DexPc,
}

impl Instructions<'_> {
    #[inline]
    fn advance(&mut self) -> Result<Option<(DexPc, Instruction)>, CodeError> {
        while let Some(payload) = self.code.payload(self.pc)? {
            self.pc += payload.units();
        }
        if self.pc >= self.code.len() {
            return Ok(None);
        }
        let (pc, instruction) = (self.pc, self.code.decode(self.pc)?);
        self.pc += instruction.units();
        Ok(Some((pc, instruction)))
    }
}

impl Iterator for Instructions<'_> {
    type Item = Result<(DexPc, Instruction), CodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.advance()
            .inspect_err(|_| self.pc = self.code.len())
            .transpose()
    }
}

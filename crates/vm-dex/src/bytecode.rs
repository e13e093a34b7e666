//! Decodes a method's code into instructions and payloads.
//!
//! Code is an array of 16-bit *code units*. An instruction takes one to five of them. The low byte
//! of its first unit is the opcode, whose [`Format`] says where the operands are. For example,
//! `add-int v0, v2, v3` has the format `23x`:
//!
//! ```text
//!           unit 0     unit 1
//! layout    AA | op    CC | BB     (high byte first)
//! value     00 | 90    03 | 02     a = 0, b = 2, c = 3
//! ```
//!
//! The operands `a`, `b` and `c` are fields of [`Instruction`]. A *pc* is a position in the code,
//! counted in code units from its start. A *payload* is a table of switch cases or array elements
//! that is stored among the instructions.

use crate::error::{CodeError, CodeProblem};
use crate::payload::{
    ARRAY_DATA_SIGNATURE, ArrayData, PACKED_SWITCH_SIGNATURE, Payload, SPARSE_SWITCH_SIGNATURE,
    Switch, read_payload,
};
use crate::{Args, DexPc, Format, Instruction, Op, Opcode, ProtoIdx, Reg};

/// The most registers that an instruction can list one by one.
const MAX_LISTED_ARGUMENTS: u8 = 5;
/// The number of registers that 16 bits can name.
const REGISTER_COUNT: u32 = 0x1_0000;

/// The undecoded code units of one method, borrowed from the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bytecode<'a> {
    pub(crate) units: &'a [[u8; 2]],
}

impl<'a> Bytecode<'a> {
    /// Wraps bytes that hold code units. An odd byte at the end is ignored.
    pub fn new(little_endian_units: &'a [u8]) -> Bytecode<'a> {
        Bytecode {
            units: little_endian_units.as_chunks().0,
        }
    }

    /// Returns the length in code units.
    pub const fn len(self) -> u32 {
        self.units.len() as u32
    }

    pub const fn is_empty(self) -> bool {
        self.units.is_empty()
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.units.as_flattened()
    }

    /// Returns the code unit at `pc`, or `None` if that is past the end.
    #[inline]
    pub fn unit(self, pc: DexPc) -> Option<u16> {
        self.units
            .get(pc as usize)
            .map(|&unit| u16::from_le_bytes(unit))
    }

    /// Returns an iterator over the instructions and their pcs. It skips payloads, and ends after
    /// the first error.
    pub fn instructions(self) -> Instructions<'a> {
        Instructions { code: self, pc: 0 }
    }

    /// Decodes the instruction at `pc`. The start of a payload decodes as a `nop`.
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

        let unit = |position: usize| u16::from_le_bytes(rest[position]);
        let signed_unit = |position: usize| unit(position) as i16;
        let two_units =
            |position: usize| u32::from(unit(position)) | u32::from(unit(position + 1)) << 16;

        // The high byte of the first code unit holds either one 8-bit operand or two 4-bit
        // operands.
        let high_byte = Reg::from(high);
        let low_nibble = Reg::from(high & 0xf);
        let high_nibble = Reg::from(high >> 4);

        let mut decoded = Instruction::new(opcode);
        match format {
            Format::F10x => {}
            // In a two-address form such as `add-int/2addr`, the first register is both the result
            // and the left operand.
            Format::F12x if matches!(opcode.op(), Op::Binary(..)) => {
                decoded.a = low_nibble;
                decoded.b = low_nibble;
                decoded.c = high_nibble;
            }
            Format::F12x => {
                decoded.a = low_nibble;
                decoded.b = high_nibble;
            }
            Format::F11n => {
                decoded.a = low_nibble;
                decoded.literal = i64::from(high as i8 >> 4);
            }
            Format::F11x => decoded.a = high_byte,
            Format::F10t => decoded.offset = i32::from(high as i8),
            Format::F20t => decoded.offset = i32::from(signed_unit(1)),
            Format::F22x => {
                decoded.a = high_byte;
                decoded.b = unit(1);
            }
            Format::F21t => {
                decoded.a = high_byte;
                decoded.offset = i32::from(signed_unit(1));
            }
            Format::F21s => {
                decoded.a = high_byte;
                decoded.literal = i64::from(signed_unit(1));
            }
            // The instruction holds only the top 16 bits of a 32-bit or 64-bit literal.
            Format::F21h => {
                let shift = if opcode == Opcode::ConstWideHigh16 {
                    48
                } else {
                    16
                };
                decoded.a = high_byte;
                decoded.literal = i64::from(signed_unit(1)) << shift;
            }
            Format::F21c => {
                decoded.a = high_byte;
                decoded.index = u32::from(unit(1));
            }
            Format::F23x => {
                decoded.a = high_byte;
                decoded.b = unit(1) & 0xff;
                decoded.c = unit(1) >> 8;
            }
            Format::F22b => {
                decoded.a = high_byte;
                decoded.b = unit(1) & 0xff;
                decoded.literal = i64::from(signed_unit(1) >> 8);
            }
            Format::F22t => {
                decoded.a = low_nibble;
                decoded.b = high_nibble;
                decoded.offset = i32::from(signed_unit(1));
            }
            Format::F22s => {
                decoded.a = low_nibble;
                decoded.b = high_nibble;
                decoded.literal = i64::from(signed_unit(1));
            }
            Format::F22c => {
                decoded.a = low_nibble;
                decoded.b = high_nibble;
                decoded.index = u32::from(unit(1));
            }
            Format::F30t => decoded.offset = two_units(1) as i32,
            Format::F32x => {
                decoded.a = unit(1);
                decoded.b = unit(2);
            }
            Format::F31i => {
                decoded.a = high_byte;
                decoded.literal = i64::from(two_units(1) as i32);
            }
            Format::F31t => {
                decoded.a = high_byte;
                decoded.offset = two_units(1) as i32;
            }
            Format::F31c => {
                decoded.a = high_byte;
                decoded.index = two_units(1);
            }
            Format::F35c | Format::F45cc => {
                let count = high >> 4;
                if count > MAX_LISTED_ARGUMENTS {
                    return Err(fail(CodeProblem::TooManyArguments(count)));
                }
                // The third code unit holds the first four registers, in four bits each. The high
                // byte of the first code unit holds the count and the fifth register.
                let packed = unit(2);
                let regs = [
                    packed & 0xf,
                    packed >> 4 & 0xf,
                    packed >> 8 & 0xf,
                    packed >> 12,
                    low_nibble,
                ];
                decoded.index = u32::from(unit(1));
                decoded.args = Args::List { count, regs };
            }
            Format::F3rc | Format::F4rcc => {
                let first = unit(2);
                if u32::from(first) + u32::from(high) > REGISTER_COUNT {
                    return Err(fail(CodeProblem::RangeOverflow));
                }
                decoded.index = u32::from(unit(1));
                decoded.args = Args::Range { count: high, first };
            }
            Format::F51l => {
                decoded.a = high_byte;
                decoded.literal = i64::from(two_units(1)) | i64::from(two_units(3)) << 32;
            }
        }
        if matches!(format, Format::F45cc | Format::F4rcc) {
            decoded.proto = ProtoIdx(u32::from(unit(3)));
        }
        Ok(decoded)
    }

    /// Returns the payload that starts at `pc`, or `None` if no payload starts there.
    #[inline]
    pub fn payload(self, pc: DexPc) -> Result<Option<Payload<'a>>, CodeError> {
        match self.unit(pc) {
            Some(
                signature @ (PACKED_SWITCH_SIGNATURE
                | SPARSE_SWITCH_SIGNATURE
                | ARRAY_DATA_SIGNATURE),
            ) => {
                let payload = read_payload(signature, self.units[pc as usize + 1..].as_flattened());
                payload.map(Some).ok_or(CodeError {
                    pc,
                    problem: CodeProblem::TruncatedPayload,
                })
            }
            _ => Ok(None),
        }
    }

    /// Returns the switch payload at `pc`, which is the [`Instruction::target`] of a packed or
    /// sparse switch.
    pub fn switch(self, pc: DexPc) -> Result<Switch<'a>, CodeError> {
        match self.payload(pc)? {
            Some(Payload::Switch(switch)) => Ok(switch),
            _ => Err(CodeError {
                pc,
                problem: CodeProblem::WrongPayload,
            }),
        }
    }

    /// Returns the array payload at `pc`, which is the [`Instruction::target`] of a
    /// `fill-array-data`.
    pub fn array_data(self, pc: DexPc) -> Result<ArrayData<'a>, CodeError> {
        match self.payload(pc)? {
            Some(Payload::ArrayData(data)) => Ok(data),
            _ => Err(CodeError {
                pc,
                problem: CodeProblem::WrongPayload,
            }),
        }
    }
}

/// The iterator that [`Bytecode::instructions`] returns.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    code: Bytecode<'a>,
    pc: DexPc,
}

impl Instructions<'_> {
    /// Skips any payloads, and decodes the next instruction. Returns `None` at the end of the code.
    #[inline]
    fn advance(&mut self) -> Result<Option<(DexPc, Instruction)>, CodeError> {
        while let Some(payload) = self.code.payload(self.pc)? {
            self.pc += payload.units();
        }
        if self.pc >= self.code.len() {
            return Ok(None);
        }
        let pc = self.pc;
        let instruction = self.code.decode(pc)?;
        self.pc += instruction.units();
        Ok(Some((pc, instruction)))
    }
}

impl Iterator for Instructions<'_> {
    type Item = Result<(DexPc, Instruction), CodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance();
        if next.is_err() {
            self.pc = self.code.len();
        }
        next.transpose()
    }
}

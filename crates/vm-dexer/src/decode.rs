//! Decodes a `Code` attribute to stack code.

use vm_dex::write::Text;
use vm_dex::{Access, BinOp, Cond, Kind, NanBias, Num, Op, UnaryOp};

use crate::budget::STEPS_PER_INSN;
use crate::classfile::{Attributes, Pool, Reader};
use crate::desugar::{Host, Invoke};
use crate::error::{Error, Result};
use crate::names::is_type;
use crate::stack::{Assembler, Body, Handler, Insn, Label, Slot};

// Bytecode numbers its families of instructions in these orders.
const KINDS: [Kind; 5] = [
    Kind::Single,
    Kind::Wide,
    Kind::Single,
    Kind::Wide,
    Kind::Object,
];
const NUMS: [Num; 4] = [Num::Int, Num::Long, Num::Float, Num::Double];
const CONDS: [Cond; 6] = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::Gt, Cond::Le];
const ARITHMETIC: [BinOp; 5] = [BinOp::Add, BinOp::Sub, BinOp::Mul, BinOp::Div, BinOp::Rem];
const BITWISE: [BinOp; 6] = [
    BinOp::Shl,
    BinOp::Shr,
    BinOp::Ushr,
    BinOp::And,
    BinOp::Or,
    BinOp::Xor,
];
const NARROWINGS: [UnaryOp; 3] = [UnaryOp::ToByte, UnaryOp::ToChar, UnaryOp::ToShort];
const FIELD_OPS: [fn(Access) -> Op; 4] = [
    Op::StaticGet,
    Op::StaticPut,
    Op::InstanceGet,
    Op::InstancePut,
];
const INVOKES: [Invoke; 4] = [
    Invoke::Virtual,
    Invoke::Special,
    Invoke::Static,
    Invoke::Interface,
];
/// `Byte` stands for booleans too, until the array's type is known.
const ELEMENTS: [Access; 8] = {
    use Access::*;
    [Single, Wide, Single, Wide, Object, Byte, Char, Short]
};

const WIDE: u8 = 0xc4;

pub fn decode<'a>(reader: &mut Reader<'a>, host: &mut Host<'a>) -> Result<Body> {
    let pool = &host.file.pool;
    let (_max_stack, max_locals, code) = (reader.u16()?, reader.u16()?, reader.block()?);
    if !(1..=0xffff).contains(&code.len()) {
        return Err(Error::format(format!(
            "the code is {} bytes long, not 1 to 65,535",
            code.len()
        )));
    }
    // The first labels are the offsets into the code.
    let mut out = Assembler::default();
    out.labels(code.len() + 1);
    out.first_temporary = max_locals.into();
    for _ in 0..reader.u16()? {
        let [start, end, target] = [reader.u16()?, reader.u16()?, reader.u16()?].map(Label::from);
        if start >= end || end as usize > code.len() || target as usize >= code.len() {
            return Err(Error::format(
                "an exception handler or its range lies outside the code",
            ));
        }
        out.handle(Handler {
            start,
            end,
            target,
            class: pool.optional(reader.u16()?, Pool::class)?,
        });
    }
    let mut lines = Vec::new();
    for mut table in Attributes::parse(reader, pool)?.all("LineNumberTable") {
        lines.extend(table.list(|entry| Ok((Label::from(entry.u16()?), entry.u16()?)))?);
    }
    lines.sort_by_key(|&(offset, _)| offset);
    let mut lines = lines.into_iter().peekable();

    let mut decoder = Decoder {
        reader: Reader(code),
        length: code.len(),
        offset: 0,
        out,
        host,
    };
    while !decoder.reader.0.is_empty() {
        decoder.offset = (code.len() - decoder.reader.0.len()) as Label;
        while let Some((_, line)) = lines.next_if(|&(offset, _)| offset <= decoder.offset) {
            decoder.out.line = line;
        }
        decoder.out.bind(decoder.offset);
        let before = decoder.out.len();
        decoder.instruction()?;
        decoder
            .host
            .budget
            .spend((decoder.out.len() - before) * STEPS_PER_INSN)?;
    }
    decoder.out.bind(code.len() as Label);
    decoder.out.finish()
}

struct Decoder<'a, 'h> {
    reader: Reader<'a>,
    length: usize,
    /// Of the current instruction.
    offset: Label,
    out: Assembler,
    host: &'h mut Host<'a>,
}

impl Decoder<'_, '_> {
    fn instruction(&mut self) -> Result<()> {
        let is_wide = self.reader.0.first() == Some(&WIDE);
        let opcode = self.reader.bytes(1 + usize::from(is_wide))?[usize::from(is_wide)];
        if is_wide && !matches!(opcode, 0x15..=0x19 | 0x36..=0x3a | 0x84 | 0xa9) {
            return Err(self.fault(format_args!("opcode {opcode:#04x} has no wide form")));
        }
        match self.simple(opcode, is_wide)? {
            Some(insn) => _ = self.out.push(insn),
            None => self.symbolic(opcode)?,
        }
        Ok(())
    }

    /// The instructions that name no constant.
    fn simple(&mut self, opcode: u8, is_wide: bool) -> Result<Option<Insn>> {
        let from = |first: u8| usize::from(opcode - first);
        let compute = |op: Op| Insn::Compute(op, Default::default());
        Ok(Some(match opcode {
            0x00 => Insn::Nop,
            0x01 => Insn::Const(Kind::Object, 0),
            0x02..=0x08 => Insn::Const(Kind::Single, i64::from(opcode) - 0x03),
            0x09..=0x0a => Insn::Const(Kind::Wide, from(0x09) as i64),
            0x0b..=0x0d => Insn::Const(Kind::Single, (from(0x0b) as f32).to_bits().into()),
            0x0e..=0x0f => Insn::Const(Kind::Wide, (from(0x0e) as f64).to_bits() as i64),
            0x10..=0x11 => Insn::Const(Kind::Single, self.signed(opcode == 0x11)?.into()),
            0x15..=0x19 => Insn::Load(KINDS[from(0x15)], self.slot(is_wide)?),
            0x1a..=0x2d => Insn::Load(
                KINDS[from(0x1a) / 4],
                self.checked_slot(from(0x1a) as Slot % 4)?,
            ),
            0x2e..=0x35 => compute(Op::ArrayGet(ELEMENTS[from(0x2e)])),
            0x36..=0x3a => Insn::Store(KINDS[from(0x36)], self.slot(is_wide)?),
            0x3b..=0x4e => Insn::Store(
                KINDS[from(0x3b) / 4],
                self.checked_slot(from(0x3b) as Slot % 4)?,
            ),
            0x4f..=0x56 => compute(Op::ArrayPut(ELEMENTS[from(0x4f)])),
            0x57..=0x58 => Insn::Pop {
                words: opcode - 0x56,
            },
            0x59..=0x5e => Insn::Dup {
                words: 1 + (opcode - 0x59) / 3,
                under: (opcode - 0x59) % 3,
            },
            0x5f => Insn::Swap,
            0x60..=0x73 => compute(Op::Binary(ARITHMETIC[from(0x60) / 4], NUMS[from(0x60) % 4])),
            0x74..=0x77 => compute(Op::Unary(UnaryOp::Neg, NUMS[from(0x74)])),
            0x78..=0x83 => compute(Op::Binary(BITWISE[from(0x78) / 2], NUMS[from(0x78) % 2])),
            0x84 => Insn::Increment(self.slot(is_wide)?, self.signed(is_wide)?),
            0x85..=0x90 => {
                // From each type to each of the three others.
                let (source, other) = (from(0x85) / 3, from(0x85) % 3);
                compute(Op::Convert(
                    NUMS[source],
                    NUMS[other + usize::from(other >= source)],
                ))
            }
            0x91..=0x93 => compute(Op::Unary(NARROWINGS[from(0x91)], Num::Int)),
            0x94 => compute(Op::Compare(Num::Long, NanBias::Less)),
            0x95..=0x98 => compute(Op::Compare(
                NUMS[2 + from(0x95) / 2],
                [NanBias::Less, NanBias::Greater][from(0x95) % 2],
            )),
            0x99..=0x9e => Insn::IfZero(CONDS[from(0x99)], Kind::Single, self.near()?),
            0x9f..=0xa4 => Insn::If(CONDS[from(0x9f)], Kind::Single, self.near()?),
            0xa5..=0xa6 => Insn::If(CONDS[from(0xa5)], Kind::Object, self.near()?),
            0xa7 => Insn::Goto(self.near()?),
            0xa8 => Insn::Jsr(self.near()?),
            0xa9 => self.slot(is_wide).map(|_| Insn::Ret)?,
            0xaa..=0xab => self.switch(opcode == 0xaa)?,
            0xac..=0xb0 => Insn::Return(Some(KINDS[from(0xac)])),
            0xb1 => Insn::Return(None),
            0xbe => compute(Op::ArrayLength),
            0xbf => Insn::Throw,
            0xc2 => compute(Op::MonitorEnter),
            0xc3 => compute(Op::MonitorExit),
            0xc6..=0xc7 => Insn::IfZero(CONDS[from(0xc6)], Kind::Object, self.near()?),
            0xc8 => Insn::Goto(self.far()?),
            0xc9 => Insn::Jsr(self.far()?),
            _ => return Ok(None),
        }))
    }

    /// The instructions that name a constant or a type.
    fn symbolic(&mut self, opcode: u8) -> Result<()> {
        let (pool, reader, out) = (&self.host.file.pool, &mut self.reader, &mut self.out);
        match opcode {
            0x12 => self.host.load_constant(out, reader.u8()?.into())?,
            0x13..=0x14 => self.host.load_constant(out, reader.u16()?)?,
            0xb2..=0xb5 => {
                _ = out.field(
                    FIELD_OPS[usize::from(opcode - 0xb2)],
                    pool.field(reader.u16()?)?,
                )
            }
            0xb6..=0xb9 => self.host.invoke(
                out,
                INVOKES[usize::from(opcode - 0xb6)],
                pool.method(reader.u16()?)?,
            ),
            0xba => self.host.invoke_dynamic(out, reader.u16()?)?,
            0xbb => _ = out.with_type(Op::NewInstance, pool.class(reader.u16()?)?),
            0xbc => match b"ZCFDBSIJ".get(usize::from(reader.u8()?.wrapping_sub(4))) {
                Some(&letter) => _ = out.with_type(Op::NewArray, Text::from_mutf8(&[b'[', letter])),
                None => return Err(self.fault("`newarray` names no type")),
            },
            0xbd => {
                let array = Text::concat(&[b"[", &pool.class(reader.u16()?)?]);
                self.host.budget.spend(array.len())?;
                if !is_type(&array) {
                    return Err(self.fault("an array has more than 255 dimensions"));
                }
                out.with_type(Op::NewArray, array);
            }
            0xc0 => _ = out.with_type(Op::CheckCast, pool.class(reader.u16()?)?),
            0xc1 => _ = out.with_type(Op::InstanceOf, pool.class(reader.u16()?)?),
            0xc5 => {
                let (array, dimensions) = (pool.class(reader.u16()?)?, usize::from(reader.u8()?));
                if dimensions == 0
                    || dimensions > array.iter().take_while(|&&byte| byte == b'[').count()
                {
                    return Err(self.fault(format_args!(
                        "{array} cannot be made with {dimensions} dimensions"
                    )));
                }
                out.new_multi_array(&array, dimensions);
            }
            _ => return Err(self.fault(format_args!("unknown opcode {opcode:#04x}"))),
        }
        if matches!(opcode, 0xb9 | 0xba) {
            // `invokeinterface` and `invokedynamic` end in two bytes that say nothing new.
            self.reader.u16()?;
        }
        Ok(())
    }

    fn switch(&mut self, is_table: bool) -> Result<Insn> {
        self.reader.bytes(3 - self.offset as usize % 4)?;
        let (default, first) = (self.far()?, self.reader.i32()?);
        let mut cases: Vec<(i32, Label)> = if is_table {
            (first..=self.reader.i32()?)
                .map(|key| Ok((key, self.far()?)))
                .collect::<Result<_>>()?
        } else {
            (0..first)
                .map(|_| Ok((self.reader.i32()?, self.far()?)))
                .collect::<Result<_>>()?
        };
        if !cases.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(self.fault("the keys of a switch are out of order"));
        }
        cases.retain(|&(_, target)| target != default);
        Ok(Insn::Switch(cases.into(), default))
    }

    fn signed(&mut self, is_wide: bool) -> Result<i16> {
        Ok(if is_wide {
            self.reader.u16()? as i16
        } else {
            (self.reader.u8()? as i8).into()
        })
    }

    fn slot(&mut self, is_wide: bool) -> Result<Slot> {
        let slot = if is_wide {
            self.reader.u16()?.into()
        } else {
            self.reader.u8()?.into()
        };
        self.checked_slot(slot)
    }

    fn checked_slot(&self, slot: Slot) -> Result<Slot> {
        let count = self.out.first_temporary;
        if slot < count {
            Ok(slot)
        } else {
            Err(self.fault(format_args!(
                "local {slot} is not among the {count} declared"
            )))
        }
    }

    fn near(&mut self) -> Result<Label> {
        let distance = self.signed(true)?;
        self.target(distance.into())
    }

    fn far(&mut self) -> Result<Label> {
        let distance = self.reader.i32()?;
        self.target(distance)
    }

    fn target(&self, distance: i32) -> Result<Label> {
        let target = self
            .offset
            .checked_add_signed(distance)
            .filter(|&target| (target as usize) < self.length);
        target.ok_or_else(|| self.fault("a branch leaves the code"))
    }

    #[cold]
    fn fault(&self, problem: impl std::fmt::Display) -> Error {
        Error::verify(format!("at offset {}: {problem}", self.offset))
    }
}

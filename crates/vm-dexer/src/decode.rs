//! Decodes a method's `Code` attribute to *stack code*: the converter's own form of bytecode, which
//! the module `stack` defines.
//!
//! Bytecode has many opcodes for each operation: one for each type, and short forms for common
//! operands. The opcodes of such a family are consecutive, so the decoder matches a range of
//! opcodes and looks up the variant by its distance from the first. Calls and loads from the
//! constant pool are passed to the [`Host`], which represents the class being converted and may
//! expand one instruction into many.

use vm_dex::write::Text;
use vm_dex::{Access, BinOp, Cond, Kind, NanBias, Num, Op, UnaryOp};

use crate::budget::STEPS_PER_INSN;
use crate::classfile::bytecode::*;
use crate::classfile::{Attributes, Pool, Reader};
use crate::desugar::{Host, Invoke};
use crate::error::{Error, Result};
use crate::names::is_type;
use crate::stack::{Assembler, Body, Handler, Insn, Label, Slot};

// Each table lists the variants of a family of instructions in the order of their opcodes.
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
/// The element types of the array loads and stores. Bytecode uses the same opcodes for bytes and
/// booleans, so `Byte` stands for both. A later pass, `ssa::arrays`, tells them apart.
const ELEMENTS: [Access; 8] = {
    use Access::*;
    [Single, Wide, Single, Wide, Object, Byte, Char, Short]
};

/// The element types of `newarray`, as their one-letter descriptors, in the order of the numbers
/// that the instruction uses for them.
const NEWARRAY_TYPES: &[u8] = b"ZCFDBSIJ";
/// The number by which `newarray` names the first of [`NEWARRAY_TYPES`].
const FIRST_NEWARRAY_TYPE: u8 = 4;

/// The greatest length of a method's bytecode that the JVM specification allows.
const MAX_CODE_BYTES: usize = 0xffff;

/// Decodes the content of a `Code` attribute, including its exception handlers and line numbers.
pub fn decode<'a>(reader: &mut Reader<'a>, host: &mut Host<'a>) -> Result<Body> {
    let pool = &host.file.pool;
    let _max_stack = reader.u16()?;
    let max_locals = reader.u16()?;
    let code = reader.block()?;
    if !(1..=MAX_CODE_BYTES).contains(&code.len()) {
        return Err(Error::format(format!(
            "the code is {} bytes long, not 1 to 65,535",
            code.len()
        )));
    }

    // Labels are numbered from 0. Create one for each byte of the code and one for its end, so that
    // label N can stand for offset N.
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
        out.add_handler(Handler {
            start,
            end,
            target,
            class: pool.optional(reader.u16()?, Pool::class)?,
        });
    }

    let attributes = Attributes::parse(reader, pool)?;
    let mut lines = line_table(&attributes)?.into_iter().peekable();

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

/// Returns each offset at which a source line starts, with the line, sorted by offset.
fn line_table(attributes: &Attributes<'_>) -> Result<Vec<(Label, u16)>> {
    let mut lines = Vec::new();
    for mut table in attributes.all("LineNumberTable") {
        lines.extend(table.list(|entry| Ok((Label::from(entry.u16()?), entry.u16()?)))?);
    }
    lines.sort_by_key(|&(offset, _)| offset);
    Ok(lines)
}

/// The state of decoding one method's instructions.
struct Decoder<'a, 'h> {
    reader: Reader<'a>,
    /// The length of the whole code in bytes.
    length: usize,
    /// The offset of the current instruction.
    offset: Label,
    out: Assembler,
    host: &'h mut Host<'a>,
}

impl Decoder<'_, '_> {
    /// Decodes the next instruction and appends its stack code.
    fn instruction(&mut self) -> Result<()> {
        let is_wide = self.reader.0.first() == Some(&WIDE);
        let opcode = self.reader.bytes(1 + usize::from(is_wide))?[usize::from(is_wide)];

        // Only the loads and stores of locals, `iinc` and `ret` have a wide form.
        if is_wide && !matches!(opcode, ILOAD..=ALOAD | ISTORE..=ASTORE | IINC | RET) {
            return Err(self.fault(format_args!("opcode {opcode:#04x} has no wide form")));
        }
        match self.simple(opcode, is_wide)? {
            Some(insn) => {
                self.out.push(insn);
            }
            None => self.symbolic(opcode)?,
        }
        Ok(())
    }

    /// Decodes an instruction that names no pool entry or type. Returns `None` for any other
    /// opcode. `is_wide` says whether the prefix `wide` came before it, which gives it 16-bit
    /// operands.
    fn simple(&mut self, opcode: u8, is_wide: bool) -> Result<Option<Insn>> {
        let offset_from = |first: u8| usize::from(opcode - first);
        let compute = |op: Op| Insn::Compute(op, Default::default());
        Ok(Some(match opcode {
            NOP => Insn::Nop,
            ACONST_NULL => Insn::Const(Kind::Object, 0),
            ICONST_M1..=ICONST_5 => Insn::Const(Kind::Single, offset_from(ICONST_M1) as i64 - 1),
            LCONST_0..=LCONST_1 => Insn::Const(Kind::Wide, offset_from(LCONST_0) as i64),
            FCONST_0..=FCONST_2 => Insn::Const(
                Kind::Single,
                (offset_from(FCONST_0) as f32).to_bits().into(),
            ),
            DCONST_0..=DCONST_1 => {
                Insn::Const(Kind::Wide, (offset_from(DCONST_0) as f64).to_bits() as i64)
            }
            BIPUSH..=SIPUSH => Insn::Const(Kind::Single, self.signed(opcode == SIPUSH)?.into()),
            ILOAD..=ALOAD => Insn::Load(KINDS[offset_from(ILOAD)], self.slot(is_wide)?),
            // Each of the five types (int, long, float, double and reference) has four opcodes, for
            // locals 0 to 3.
            ILOAD_0..=ALOAD_3 => Insn::Load(
                KINDS[offset_from(ILOAD_0) / 4],
                self.checked_slot(offset_from(ILOAD_0) as Slot % 4)?,
            ),
            IALOAD..=SALOAD => compute(Op::ArrayGet(ELEMENTS[offset_from(IALOAD)])),
            ISTORE..=ASTORE => Insn::Store(KINDS[offset_from(ISTORE)], self.slot(is_wide)?),
            ISTORE_0..=ASTORE_3 => Insn::Store(
                KINDS[offset_from(ISTORE_0) / 4],
                self.checked_slot(offset_from(ISTORE_0) as Slot % 4)?,
            ),
            IASTORE..=SASTORE => compute(Op::ArrayPut(ELEMENTS[offset_from(IASTORE)])),
            POP..=POP2 => Insn::Pop {
                words: 1 + opcode - POP,
            },
            // The order is `dup`, `dup_x1`, `dup_x2`, and then the same three for two words.
            DUP..=DUP2_X2 => Insn::Dup {
                words: 1 + (opcode - DUP) / 3,
                under: (opcode - DUP) % 3,
            },
            SWAP => Insn::Swap,
            IADD..=DREM => compute(Op::Binary(
                ARITHMETIC[offset_from(IADD) / 4],
                NUMS[offset_from(IADD) % 4],
            )),
            INEG..=DNEG => compute(Op::Unary(UnaryOp::Neg, NUMS[offset_from(INEG)])),
            // Each operation has two opcodes, for int and long.
            ISHL..=LXOR => compute(Op::Binary(
                BITWISE[offset_from(ISHL) / 2],
                NUMS[offset_from(ISHL) % 2],
            )),
            IINC => Insn::Increment(self.slot(is_wide)?, self.signed(is_wide)?),
            I2L..=D2F => {
                // There are three conversions from each numeric type, one to each of the others.
                // `other` (0, 1 or 2) is the target's position in a list of the types that leaves
                // out the source. To get an index into `NUMS`, add one if the target comes after
                // the source. For example, from long (index 1), the targets int, float and double
                // have the indices 0, 2 and 3.
                let source = offset_from(I2L) / 3;
                let other = offset_from(I2L) % 3;
                compute(Op::Convert(
                    NUMS[source],
                    NUMS[other + usize::from(other >= source)],
                ))
            }
            I2B..=I2S => compute(Op::Unary(NARROWINGS[offset_from(I2B)], Num::Int)),
            LCMP => compute(Op::Compare(Num::Long, NanBias::Less)),
            // The order is `fcmpl`, `fcmpg`, `dcmpl`, `dcmpg`.
            FCMPL..=DCMPG => compute(Op::Compare(
                NUMS[2 + offset_from(FCMPL) / 2],
                [NanBias::Less, NanBias::Greater][offset_from(FCMPL) % 2],
            )),
            IFEQ..=IFLE => {
                Insn::IfZero(CONDS[offset_from(IFEQ)], Kind::Single, self.short_branch()?)
            }
            IF_ICMPEQ..=IF_ICMPLE => Insn::If(
                CONDS[offset_from(IF_ICMPEQ)],
                Kind::Single,
                self.short_branch()?,
            ),
            IF_ACMPEQ..=IF_ACMPNE => Insn::If(
                CONDS[offset_from(IF_ACMPEQ)],
                Kind::Object,
                self.short_branch()?,
            ),
            GOTO => Insn::Goto(self.short_branch()?),
            JSR => Insn::Jsr(self.short_branch()?),
            // The local that holds the return address is checked but not kept, because subroutines
            // are inlined without tracking return addresses.
            RET => self.slot(is_wide).map(|_| Insn::Ret)?,
            TABLESWITCH..=LOOKUPSWITCH => self.switch(opcode == TABLESWITCH)?,
            IRETURN..=ARETURN => Insn::Return(Some(KINDS[offset_from(IRETURN)])),
            RETURN => Insn::Return(None),
            ARRAYLENGTH => compute(Op::ArrayLength),
            ATHROW => Insn::Throw,
            MONITORENTER => compute(Op::MonitorEnter),
            MONITOREXIT => compute(Op::MonitorExit),
            IFNULL..=IFNONNULL => Insn::IfZero(
                CONDS[offset_from(IFNULL)],
                Kind::Object,
                self.short_branch()?,
            ),
            GOTO_W => Insn::Goto(self.long_branch()?),
            JSR_W => Insn::Jsr(self.long_branch()?),
            _ => return Ok(None),
        }))
    }

    /// Decodes an instruction that names a pool entry or a type, and appends its stack code.
    fn symbolic(&mut self, opcode: u8) -> Result<()> {
        let pool = &self.host.file.pool;
        let reader = &mut self.reader;
        let out = &mut self.out;
        match opcode {
            LDC => self.host.load_constant(out, reader.u8()?.into())?,
            LDC_W..=LDC2_W => self.host.load_constant(out, reader.u16()?)?,
            GETSTATIC..=PUTFIELD => {
                out.field(
                    FIELD_OPS[usize::from(opcode - GETSTATIC)],
                    pool.field(reader.u16()?)?,
                );
            }
            INVOKEVIRTUAL..=INVOKEINTERFACE => self.host.invoke(
                out,
                INVOKES[usize::from(opcode - INVOKEVIRTUAL)],
                pool.method(reader.u16()?)?,
            ),
            INVOKEDYNAMIC => self.host.invoke_dynamic(out, reader.u16()?)?,
            NEW => {
                out.with_type(Op::NewInstance, pool.class(reader.u16()?)?);
            }
            NEWARRAY => {
                let position = reader.u8()?.wrapping_sub(FIRST_NEWARRAY_TYPE);
                let Some(&shorty) = NEWARRAY_TYPES.get(usize::from(position)) else {
                    return Err(self.fault("`newarray` names no type"));
                };
                out.with_type(Op::NewArray, Text::from_mutf8(&[b'[', shorty]));
            }
            ANEWARRAY => {
                let array = Text::concat(&[b"[", &pool.class(reader.u16()?)?]);
                self.host.budget.spend(array.len())?;
                if !is_type(&array) {
                    return Err(self.fault("an array has more than 255 dimensions"));
                }
                out.with_type(Op::NewArray, array);
            }
            CHECKCAST => {
                out.with_type(Op::CheckCast, pool.class(reader.u16()?)?);
            }
            INSTANCEOF => {
                out.with_type(Op::InstanceOf, pool.class(reader.u16()?)?);
            }
            MULTIANEWARRAY => {
                let array = pool.class(reader.u16()?)?;
                let dimensions = usize::from(reader.u8()?);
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
        if matches!(opcode, INVOKEINTERFACE | INVOKEDYNAMIC) {
            // `invokeinterface` and `invokedynamic` end in two redundant bytes.
            self.reader.u16()?;
        }
        Ok(())
    }

    /// Decodes a `tableswitch` or a `lookupswitch`. Cases that go to the default target are
    /// dropped.
    fn switch(&mut self, is_table: bool) -> Result<Insn> {
        // The operands are aligned to four bytes. The first is the default target. The second is
        // the lowest key in a `tableswitch`, and the number of cases in a `lookupswitch`.
        self.reader.bytes(3 - self.offset as usize % 4)?;
        let default = self.long_branch()?;
        let first = self.reader.i32()?;
        let mut cases: Vec<(i32, Label)> = if is_table {
            (first..=self.reader.i32()?)
                .map(|key| Ok((key, self.long_branch()?)))
                .collect::<Result<_>>()?
        } else {
            (0..first)
                .map(|_| Ok((self.reader.i32()?, self.long_branch()?)))
                .collect::<Result<_>>()?
        };
        if !cases.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(self.fault("the keys of a switch are out of order"));
        }
        cases.retain(|&(_, target)| target != default);
        Ok(Insn::Switch(cases.into(), default))
    }

    /// Reads a signed operand of two bytes if `is_wide`, and otherwise of one.
    fn signed(&mut self, is_wide: bool) -> Result<i16> {
        Ok(if is_wide {
            self.reader.u16()? as i16
        } else {
            (self.reader.u8()? as i8).into()
        })
    }

    /// Reads the number of a local variable.
    fn slot(&mut self, is_wide: bool) -> Result<Slot> {
        let slot = if is_wide {
            self.reader.u16()?.into()
        } else {
            self.reader.u8()?.into()
        };
        self.checked_slot(slot)
    }

    /// Returns `slot`, or fails if the method does not declare a local with that number.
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

    /// Reads a 16-bit branch distance, and returns the label of its target.
    fn short_branch(&mut self) -> Result<Label> {
        let distance = self.signed(true)?;
        self.target(distance.into())
    }

    /// Reads a 32-bit branch distance, and returns the label of its target.
    fn long_branch(&mut self) -> Result<Label> {
        let distance = self.reader.i32()?;
        self.target(distance)
    }

    /// Returns the label that lies `distance` bytes from the current instruction.
    fn target(&self, distance: i32) -> Result<Label> {
        let target = self
            .offset
            .checked_add_signed(distance)
            .filter(|&target| (target as usize) < self.length);
        target.ok_or_else(|| self.fault("a branch leaves the code"))
    }

    /// Returns a verification error that names the current instruction's offset.
    #[cold]
    fn fault(&self, problem: impl std::fmt::Display) -> Error {
        Error::verify(format!("at offset {}: {problem}", self.offset))
    }
}

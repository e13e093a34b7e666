//! Turns symbolic code into a code item and its line table.

use super::buffer::Buffer;
use super::pool::Pool;
use super::{Code, Instruction, Label, Operand, Try};
use crate::debug_info::{
    ADVANCE_LINE, ADVANCE_PC, END_SEQUENCE, FIRST_SPECIAL, LINE_BASE, LINE_RANGE,
};
use crate::{
    ARRAY_DATA_SIGNATURE, Flow, Format, Op, Opcode, PACKED_SWITCH_SIGNATURE,
    SPARSE_SWITCH_SIGNATURE,
};

type Result<T> = std::result::Result<T, &'static str>;

/// A conditional branch that does not reach: its opposite, over a `goto/32`.
const FAR_BRANCH_UNITS: u32 = 5;

/// Where a code item holds the offset of its debug information.
pub(super) const DEBUG_INFO_FIELD: usize = 8;

pub(super) struct Assembler<'a> {
    code: &'a Code,
    pool: &'a Pool<'a>,
    /// The address of each instruction, and of the end.
    addresses: Vec<u32>,
}

impl<'a> Assembler<'a> {
    /// Lays the code out, widening branches until all of them reach.
    pub fn new(code: &'a Code, pool: &'a Pool<'a>) -> Result<Assembler<'a>> {
        let size = |instruction: &Instruction| match &instruction.operand {
            Operand::String(text)
                if pool.strings.items.len() > 0xffff && pool.string(text) > 0xffff =>
            {
                3
            }
            _ => u32::from(instruction.opcode.format().units()),
        };
        let mut sizes: Vec<u32> = code.instructions.iter().map(size).collect();
        let mut assembler = Assembler {
            code,
            pool,
            addresses: vec![0; sizes.len() + 1],
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (at, size) in sizes.iter().enumerate() {
                assembler.addresses[at + 1] = assembler.addresses[at] + size;
            }
            for (at, instruction) in code.instructions.iter().enumerate() {
                let Operand::Target(target) = instruction.operand else {
                    continue;
                };
                let needed = branch_units(instruction.opcode, assembler.distance(at, target)?);
                changed |= needed > sizes[at];
                sizes[at] = sizes[at].max(needed);
            }
        }
        Ok(assembler)
    }

    fn address(&self, label: Label) -> Result<u32> {
        self.addresses
            .get(label as usize)
            .copied()
            .ok_or("a label lies outside the code")
    }

    fn distance(&self, from: usize, to: Label) -> Result<i32> {
        Ok(self.address(to)? as i32 - self.addresses[from] as i32)
    }

    /// Appends the code item to `out`, which must be aligned.
    pub fn write_code(&self, out: &mut Vec<u8>) -> Result<()> {
        let units = self.encode()?;
        let (tries, handlers) = self.tries()?;
        let calls = self
            .code
            .instructions
            .iter()
            .filter(|call| call.opcode.flow().contains(Flow::INVOKE));
        out.u16(self.code.registers);
        out.u16(self.code.ins);
        out.u16(
            calls
                .map(|call| call.argument_words.into())
                .max()
                .unwrap_or(0),
        );
        out.u16(u16::try_from(tries.len() / 8).map_err(|_| "more than 65,535 try ranges")?);
        out.u32(0);
        out.u32(units.len() as u32);
        units.iter().for_each(|&unit| out.u16(unit));
        if !tries.is_empty() {
            out.align(4);
            out.extend(tries);
            out.extend(handlers);
        }
        Ok(())
    }

    fn encode(&self) -> Result<Vec<u16>> {
        let end = self.addresses[self.code.instructions.len()];
        let mut units = Vec::with_capacity(end as usize);
        let mut payloads = Vec::new();
        for (at, instruction) in self.code.instructions.iter().enumerate() {
            let size = self.addresses[at + 1] - self.addresses[at];
            let mut opcode = instruction.opcode;
            let mut proto = 0;
            let operand: i64 = match &instruction.operand {
                Operand::None => 0,
                Operand::Literal(value) => *value,
                Operand::Target(target) if size == FAR_BRANCH_UNITS => {
                    pack(
                        &mut units,
                        opcode.opposite(),
                        instruction,
                        FAR_BRANCH_UNITS.into(),
                        0,
                    )?;
                    opcode = Opcode::Goto32;
                    (self.distance(at, *target)? - 2).into()
                }
                Operand::Target(target) => {
                    if opcode.op() == Op::Goto {
                        opcode = [Opcode::Goto, Opcode::Goto16, Opcode::Goto32][size as usize - 1];
                    }
                    self.distance(at, *target)?.into()
                }
                Operand::Switch(_) | Operand::ArrayData(_) => {
                    // Payloads are 4-byte aligned; the padding is a `nop`.
                    let address = (end + payloads.len() as u32).next_multiple_of(2);
                    payloads.resize((address - end) as usize, 0);
                    self.payload(&mut payloads, at)?;
                    (address - self.addresses[at]).into()
                }
                Operand::String(text) => {
                    opcode = if size == 3 {
                        Opcode::ConstStringJumbo
                    } else {
                        opcode
                    };
                    self.pool.string(text).into()
                }
                Operand::Type(descriptor) => self.pool.type_(descriptor).into(),
                Operand::Field(field) => self.pool.fields.index(&field.key()).into(),
                Operand::Method(method) => self.pool.methods.index(&method.key()).into(),
                Operand::Polymorphic(call) => {
                    proto = self.pool.proto(&call.1) as u16;
                    self.pool.methods.index(&call.0.key()).into()
                }
                Operand::Proto(descriptor) => self.pool.proto(descriptor).into(),
                Operand::MethodHandle(handle) => self.pool.handles.index(&**handle).into(),
                Operand::CallSite(site) => self.pool.call_site(site).into(),
            };
            pack(&mut units, opcode, instruction, operand, proto)?;
        }
        units.extend(payloads);
        Ok(units)
    }

    fn payload(&self, units: &mut Vec<u16>, at: usize) -> Result<()> {
        let instruction = &self.code.instructions[at];
        let case_count =
            |count: i64| u16::try_from(count).map_err(|_| "a switch has more than 65,535 cases");
        match &instruction.operand {
            Operand::Switch(cases) if instruction.opcode == Opcode::PackedSwitch => {
                let (first, last) = cases
                    .first()
                    .zip(cases.last())
                    .map_or((0, -1), |(a, b)| (a.0, b.0));
                units.extend([
                    PACKED_SWITCH_SIGNATURE,
                    case_count(i64::from(last) - i64::from(first) + 1)?,
                ]);
                units.extend(halves(first));
                let mut cases = cases.iter().peekable();
                for key in first..=last {
                    let target = cases
                        .next_if(|case| case.0 == key)
                        .map_or(at as Label + 1, |case| case.1);
                    units.extend(halves(self.distance(at, target)?));
                }
            }
            Operand::Switch(cases) => {
                units.extend([SPARSE_SWITCH_SIGNATURE, case_count(cases.len() as i64)?]);
                units.extend(cases.iter().flat_map(|&(key, _)| halves(key)));
                for &(_, target) in cases.iter() {
                    units.extend(halves(self.distance(at, target)?));
                }
            }
            Operand::ArrayData(data) => {
                let length = data
                    .bytes
                    .len()
                    .checked_div(data.element_width.into())
                    .ok_or("elements of no width")?;
                units.extend([ARRAY_DATA_SIGNATURE, data.element_width]);
                units.extend(halves(length as i32));
                units.extend(
                    data.bytes
                        .chunks(2)
                        .map(|pair| u16::from_le_bytes([pair[0], *pair.get(1).unwrap_or(&0)])),
                );
            }
            _ => unreachable!("only switches and array data have payloads"),
        }
        Ok(())
    }

    /// The try items, and the list of handlers that they point into.
    fn tries(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let (mut tries, mut list) = (Vec::new(), Vec::new());
        if self.code.tries.is_empty() {
            return Ok((tries, list));
        }
        let handlers: Vec<Vec<u8>> = self
            .code
            .tries
            .iter()
            .map(|range| self.handlers(range))
            .collect::<Result<_>>()?;
        let mut distinct: Vec<&Vec<u8>> = handlers.iter().collect();
        distinct.sort();
        distinct.dedup();
        list.uleb(distinct.len() as u32);
        let mut offsets = Vec::new();
        for handler in &distinct {
            offsets.push(
                u16::try_from(list.len()).map_err(|_| "the exception handlers exceed 64 KB")?,
            );
            list.extend_from_slice(handler);
        }
        for (range, handler) in self.code.tries.iter().zip(&handlers) {
            let (mut start, end) = (self.address(range.start)?, self.address(range.end)?);
            // A try item's length has 16 bits, so a longer range takes several.
            while start < end {
                let stop = self.addresses[self
                    .addresses
                    .partition_point(|&at| at <= end.min(start + 0xffff))
                    - 1];
                tries.u32(start);
                tries.u16((stop - start) as u16);
                tries.u16(offsets[distinct.partition_point(|other| *other < handler)]);
                start = stop;
            }
        }
        Ok((tries, list))
    }

    fn handlers(&self, range: &Try) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let count = range.catches.len() as i32;
        out.sleb(if range.catch_all.is_some() {
            -count
        } else {
            count
        });
        for (descriptor, target) in &range.catches {
            out.uleb(self.pool.type_(descriptor));
            out.uleb(self.address(*target)?);
        }
        if let Some(target) = range.catch_all {
            out.uleb(self.address(target)?);
        }
        Ok(out)
    }

    /// The debug information: line numbers, and no names. Empty if there are no lines.
    pub fn debug_info(&self, parameters: usize) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let Some(&(_, mut line)) = self.code.lines.first() else {
            return Ok(out);
        };
        let mut address = 0;
        out.uleb(line);
        out.uleb(parameters as u32);
        out.resize(out.len() + parameters, 0);
        for &(label, next_line) in &self.code.lines {
            let mut units = self
                .address(label)?
                .checked_sub(address)
                .ok_or("the lines are out of order")? as i32;
            let mut lines = next_line.wrapping_sub(line) as i32;
            (address, line) = (address + units as u32, next_line);
            if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines) {
                out.push(ADVANCE_LINE);
                out.sleb(std::mem::take(&mut lines));
            }
            let special = i32::from(FIRST_SPECIAL) + lines - LINE_BASE;
            if units > (0xff - special) / LINE_RANGE {
                out.push(ADVANCE_PC);
                out.uleb(std::mem::take(&mut units) as u32);
            }
            out.push((special + units * LINE_RANGE) as u8);
        }
        out.push(END_SEQUENCE);
        Ok(out)
    }
}

/// Only `goto/32` may branch to itself.
fn branch_units(opcode: Opcode, distance: i32) -> u32 {
    let is_near = distance != 0 && i16::try_from(distance).is_ok();
    match (opcode.op() == Op::Goto, is_near) {
        (true, true) if i8::try_from(distance).is_ok() => 1,
        (_, true) => 2,
        (true, false) => 3,
        (false, false) => FAR_BRANCH_UNITS,
    }
}

fn halves(value: i32) -> [u16; 2] {
    [value as u16, (value >> 16) as u16]
}

/// Encodes one instruction. `operand` is its literal, distance or index.
fn pack(
    units: &mut Vec<u16>,
    opcode: Opcode,
    instruction: &Instruction,
    operand: i64,
    proto: u16,
) -> Result<()> {
    use Format::*;
    let [a, b, c, d, e] = instruction.registers;
    let fit = |value: u16, bits: u32| {
        if value >> bits == 0 {
            Ok(value)
        } else {
            Err("a register is out of reach")
        }
    };
    let nibbles = |low: u16, high: u16| -> Result<u16> { Ok(fit(low, 4)? | fit(high, 4)? << 4) };
    let first = |high_byte: u16| opcode as u16 | high_byte << 8;
    let count = u16::from(instruction.argument_words);
    let [low, high] = halves(operand as i32);
    match opcode.format() {
        F10x => units.push(first(0)),
        F12x => units.push(first(nibbles(a, b)?)),
        F11n => units.push(first(nibbles(a, low & 0xf)?)),
        F11x => units.push(first(fit(a, 8)?)),
        F10t => units.push(first(low & 0xff)),
        F20t => units.extend([first(0), low]),
        F22x => units.extend([first(fit(a, 8)?), b]),
        F21t | F21s | F21c => units.extend([first(fit(a, 8)?), low]),
        F21h if opcode == Opcode::ConstHigh16 => units.extend([first(fit(a, 8)?), high]),
        F21h => units.extend([first(fit(a, 8)?), (operand >> 48) as u16]),
        F23x => units.extend([first(fit(a, 8)?), fit(b, 8)? | fit(c, 8)? << 8]),
        F22b => units.extend([first(fit(a, 8)?), fit(b, 8)? | low << 8]),
        F22t | F22s | F22c => units.extend([first(nibbles(a, b)?), low]),
        F30t => units.extend([first(0), low, high]),
        F32x => units.extend([first(0), a, b]),
        F31i | F31t | F31c => units.extend([first(fit(a, 8)?), low, high]),
        F35c | F45cc => units.extend([
            first(nibbles(e, count)?),
            low,
            nibbles(a, b)? | nibbles(c, d)? << 8,
        ]),
        F3rc | F4rcc => units.extend([first(count), low, a]),
        F51l => units.extend(
            [first(fit(a, 8)?), low, high]
                .into_iter()
                .chain(halves((operand >> 32) as i32)),
        ),
    }
    if matches!(opcode.format(), F45cc | F4rcc) {
        units.push(proto);
    }
    Ok(())
}

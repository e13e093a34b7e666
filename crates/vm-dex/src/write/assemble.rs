//! The assembler, which turns one method's code into a dex code item and debug information. Its
//! input uses names and labels in place of indices and offsets. Sizes and addresses (pcs) are
//! counted in 16-bit code units.
//!
//! The size of a branch depends on the distance to its target, which depends on the sizes of the
//! instructions between them. The assembler solves this by *branch relaxation*: it widens every
//! branch that cannot reach its target, recomputes the addresses, and repeats until nothing
//! changes. This ends because branches only ever grow. It never narrows an instruction, and leaves
//! the choice of registers to its caller.
//!
//! A `goto` grows into `goto/16` and then `goto/32`. A conditional branch has no wider form, so it
//! is replaced by two instructions: a branch on the opposite condition, and a `goto/32` that this
//! branch jumps over:
//!
//! ```text
//! if-eqz v0, :far      becomes      if-nez v0, :next
//!                                   goto/32 :far
//!                                   :next
//! ```

use super::buffer::Buffer;
use super::pack::{halves, pack};
use super::pool::Pool;
use super::{ArrayData, Code, Instruction, Label, Operand, Try};
use crate::debug_info::{
    ADVANCE_LINE, ADVANCE_PC, END_SEQUENCE, FIRST_SPECIAL, LINE_BASE, LINE_RANGE,
};
use crate::{
    ARRAY_DATA_SIGNATURE, Flow, Op, Opcode, PACKED_SWITCH_SIGNATURE, SPARSE_SWITCH_SIGNATURE,
};

/// A result whose error describes the problem. The caller adds the name of the method.
type Result<T> = std::result::Result<T, &'static str>;

/// The size in code units of a conditional branch.
const CONDITIONAL_BRANCH_UNITS: u32 = 2;
/// The size in code units of a conditional branch together with the `goto/32` that it skips.
const FAR_BRANCH_UNITS: u32 = 5;
/// The size in code units of `const-string/jumbo`, whose index has 32 bits.
const JUMBO_STRING_UNITS: u32 = 3;
/// The largest string index that a plain `const-string` can hold.
const MAX_SHORT_STRING_INDEX: u32 = 0xffff;
/// The most code units that one row of the table of try ranges can cover.
const MAX_TRY_UNITS: u32 = 0xffff;
/// The size in bytes of one row of the table of try ranges.
const TRY_ROW_SIZE: usize = 8;

/// The position, within a code item, of the field that holds the offset of its debug information.
pub(super) const DEBUG_INFO_FIELD: usize = 8;

/// A method's code, with an address assigned to each instruction.
pub(super) struct Assembler<'a> {
    code: &'a Code,
    pool: &'a Pool<'a>,
    /// The pc of each instruction, followed by the pc at which the instructions end.
    addresses: Vec<u32>,
}

impl<'a> Assembler<'a> {
    /// Assigns the addresses, widening branches until all of them reach their targets.
    pub fn new(code: &'a Code, pool: &'a Pool<'a>) -> Result<Assembler<'a>> {
        let mut sizes: Vec<u32> = code
            .instructions
            .iter()
            .map(|instruction| initial_units(instruction, pool))
            .collect();
        let mut assembler = Assembler {
            code,
            pool,
            addresses: vec![0; sizes.len() + 1],
        };
        loop {
            for (at, size) in sizes.iter().enumerate() {
                assembler.addresses[at + 1] = assembler.addresses[at] + size;
            }
            if !assembler.widen_branches(&mut sizes)? {
                return Ok(assembler);
            }
        }
    }

    /// Increases the size of each branch that cannot reach its target from its current address.
    /// Returns whether any size changed.
    fn widen_branches(&self, sizes: &mut [u32]) -> Result<bool> {
        let mut changed = false;
        for (at, instruction) in self.code.instructions.iter().enumerate() {
            let Operand::Target(target) = instruction.operand else {
                continue;
            };
            let needed = branch_units(instruction.opcode, self.distance(at, target)?);
            if needed > sizes[at] {
                sizes[at] = needed;
                changed = true;
            }
        }
        Ok(changed)
    }

    fn address(&self, label: Label) -> Result<u32> {
        self.addresses
            .get(label as usize)
            .copied()
            .ok_or("a label lies outside the code")
    }

    /// Returns the branch offset from instruction number `from` to a label, in code units.
    fn distance(&self, from: usize, to: Label) -> Result<i32> {
        Ok(self.address(to)? as i32 - self.addresses[from] as i32)
    }

    /// Appends the code item to `out`, whose length must be a multiple of four.
    pub fn write_code(&self, out: &mut Vec<u8>) -> Result<()> {
        let units = self.encode()?;
        let (tries, handlers) = self.tries()?;
        let try_count =
            u16::try_from(tries.len() / TRY_ROW_SIZE).map_err(|_| "more than 65,535 try ranges")?;

        out.u16(self.code.registers);
        out.u16(self.code.ins);
        out.u16(self.outs());
        out.u16(try_count);
        // The caller fills in the offset of the debug information once that has been written.
        out.u32(0);
        out.u32(units.len() as u32);
        for unit in units {
            out.u16(unit);
        }
        if !tries.is_empty() {
            out.align(4);
            out.extend(tries);
            out.extend(handlers);
        }
        Ok(())
    }

    /// Returns the largest number of argument registers that any invoke in the method passes.
    fn outs(&self) -> u16 {
        let instructions = self.code.instructions.iter();
        let calls = instructions.filter(|call| call.opcode.flow().contains(Flow::INVOKE));
        calls
            .map(|call| call.argument_words.into())
            .max()
            .unwrap_or(0)
    }

    /// Returns the code units of all the instructions, followed by those of their payloads, which
    /// are the tables of switch cases and array elements.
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
                // A far conditional branch becomes two instructions. This arm writes the branch on
                // the opposite condition, and the `pack` after the `match` writes the `goto/32`.
                // The distance to the target counts from the `goto/32`.
                Operand::Target(target) if size == FAR_BRANCH_UNITS => {
                    let skip = FAR_BRANCH_UNITS.into();
                    pack(&mut units, opcode.opposite(), instruction, skip, 0)?;
                    opcode = Opcode::Goto32;
                    (self.distance(at, *target)? - CONDITIONAL_BRANCH_UNITS as i32).into()
                }
                Operand::Target(target) => {
                    if opcode.op() == Op::Goto {
                        opcode = [Opcode::Goto, Opcode::Goto16, Opcode::Goto32][size as usize - 1];
                    }
                    self.distance(at, *target)?.into()
                }
                Operand::Switch(_) | Operand::ArrayData(_) => {
                    // A payload must be aligned to four bytes. A zero unit, which is a `nop`, pads
                    // it.
                    let address = (end + payloads.len() as u32).next_multiple_of(2);
                    payloads.resize((address - end) as usize, 0);
                    self.payload(&mut payloads, at)?;
                    (address - self.addresses[at]).into()
                }
                Operand::String(text) => {
                    if size == JUMBO_STRING_UNITS {
                        opcode = Opcode::ConstStringJumbo;
                    }
                    self.pool.string(text).into()
                }
                Operand::Type(descriptor) => self.pool.type_(descriptor).into(),
                Operand::Field(field) => self.pool.fields.index(&field.key()).into(),
                Operand::Method(method) => self.pool.methods.index(&method.key()).into(),
                Operand::Polymorphic(call) => {
                    let (method, descriptor) = &**call;
                    proto = self.pool.proto(descriptor) as u16;
                    self.pool.methods.index(&method.key()).into()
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

    /// Appends the payload of instruction number `at` to `units`.
    fn payload(&self, units: &mut Vec<u16>, at: usize) -> Result<()> {
        let instruction = &self.code.instructions[at];
        match &instruction.operand {
            Operand::Switch(cases) if instruction.opcode == Opcode::PackedSwitch => {
                self.packed_switch(units, at, cases)
            }
            Operand::Switch(cases) => self.sparse_switch(units, at, cases),
            Operand::ArrayData(data) => array_data(units, data),
            _ => unreachable!("only switches and array data have payloads"),
        }
    }

    /// Appends a payload with a target for every key from the first case's to the last case's. A
    /// key that has no case continues at the instruction after the switch.
    fn packed_switch(&self, units: &mut Vec<u16>, at: usize, cases: &[(i32, Label)]) -> Result<()> {
        // A switch without cases gets the empty range from 0 to -1.
        let first = cases.first().map_or(0, |&(key, _)| key);
        let last = cases.last().map_or(-1, |&(key, _)| key);
        let count = case_count(i64::from(last) - i64::from(first) + 1)?;
        units.extend([PACKED_SWITCH_SIGNATURE, count]);
        units.extend(halves(first));

        let mut cases = cases.iter().peekable();
        for key in first..=last {
            let target = match cases.next_if(|&&(case_key, _)| case_key == key) {
                Some(&(_, target)) => target,
                None => at as Label + 1,
            };
            units.extend(halves(self.distance(at, target)?));
        }
        Ok(())
    }

    /// Appends a payload that lists the keys, and then their targets.
    fn sparse_switch(&self, units: &mut Vec<u16>, at: usize, cases: &[(i32, Label)]) -> Result<()> {
        units.extend([SPARSE_SWITCH_SIGNATURE, case_count(cases.len() as i64)?]);
        for &(key, _) in cases {
            units.extend(halves(key));
        }
        for &(_, target) in cases {
            units.extend(halves(self.distance(at, target)?));
        }
        Ok(())
    }

    /// Returns the encoded table of try ranges, and the encoded handler lists that it points into.
    fn tries(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let mut tries = Vec::new();
        let mut lists = Vec::new();
        if self.code.tries.is_empty() {
            return Ok((tries, lists));
        }

        // Ranges whose handlers are equal share one list.
        let handlers: Vec<Vec<u8>> = self
            .code
            .tries
            .iter()
            .map(|range| self.handlers(range))
            .collect::<Result<_>>()?;
        let mut distinct: Vec<&Vec<u8>> = handlers.iter().collect();
        distinct.sort();
        distinct.dedup();

        lists.uleb(distinct.len() as u32);
        let mut offsets = Vec::new();
        for list in &distinct {
            let offset =
                u16::try_from(lists.len()).map_err(|_| "the exception handlers exceed 64 KB")?;
            offsets.push(offset);
            lists.extend_from_slice(list);
        }

        for (range, list) in self.code.tries.iter().zip(&handlers) {
            let position = distinct.partition_point(|other| *other < list);
            self.write_try(&mut tries, range, offsets[position])?;
        }
        Ok((tries, lists))
    }

    /// Appends the row for a try range. A range that is too long for one row is written as several
    /// rows, each of which ends at an instruction boundary.
    fn write_try(&self, out: &mut Vec<u8>, range: &Try, handlers_offset: u16) -> Result<()> {
        let mut start = self.address(range.start)?;
        let end = self.address(range.end)?;
        while start < end {
            // End the row at the last instruction boundary that is at most `MAX_TRY_UNITS` from its
            // start and not past the end of the range.
            let limit = end.min(start + MAX_TRY_UNITS);
            let past_limit = self.addresses.partition_point(|&address| address <= limit);
            let stop = self.addresses[past_limit - 1];
            out.u32(start);
            out.u16((stop - start) as u16);
            out.u16(handlers_offset);
            start = stop;
        }
        Ok(())
    }

    /// Encodes the handler list of a try range. The list starts with the number of handlers that
    /// name an exception class. That number is negated if the list ends with a catch-all.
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

    /// Encodes the method's line numbers as the program that `crate::debug_info` describes. It
    /// names no parameters or variables. The result is empty if the method has no lines.
    pub fn debug_info(&self, parameter_count: usize) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let Some(&(_, mut line)) = self.code.lines.first() else {
            return Ok(out);
        };
        out.uleb(line);
        out.uleb(parameter_count as u32);
        // A zero byte says that a parameter has no name.
        out.resize(out.len() + parameter_count, 0);

        let mut address = 0;
        for &(label, next_line) in &self.code.lines {
            let next_address = self.address(label)?;
            let pc_step = next_address
                .checked_sub(address)
                .ok_or("the lines are out of order")?;
            let line_step = next_line.wrapping_sub(line);
            write_line_step(&mut out, pc_step as i32, line_step as i32);
            address = next_address;
            line = next_line;
        }
        out.push(END_SEQUENCE);
        Ok(out)
    }
}

/// Appends the debug opcodes that advance the pc and the line, and then emit that line. A single
/// byte, called a special opcode, does all of this if both steps are small. A step that is too
/// large for it is written separately beforehand, as an `ADVANCE_LINE` or `ADVANCE_PC`.
fn write_line_step(out: &mut Vec<u8>, mut pc_step: i32, mut line_step: i32) {
    if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&line_step) {
        out.push(ADVANCE_LINE);
        out.sleb(line_step);
        line_step = 0;
    }
    let special = i32::from(FIRST_SPECIAL) + line_step - LINE_BASE;
    if pc_step > (i32::from(u8::MAX) - special) / LINE_RANGE {
        out.push(ADVANCE_PC);
        out.uleb(pc_step as u32);
        pc_step = 0;
    }
    out.push((special + pc_step * LINE_RANGE) as u8);
}

/// Returns the size of an instruction in code units, before any branch has been widened.
fn initial_units(instruction: &Instruction, pool: &Pool<'_>) -> u32 {
    // Most files have too few strings for any index to be large. Testing that first saves looking
    // up the string.
    if pool.strings.items.len() > MAX_SHORT_STRING_INDEX as usize
        && let Operand::String(text) = &instruction.operand
        && pool.string(text) > MAX_SHORT_STRING_INDEX
    {
        return JUMBO_STRING_UNITS;
    }
    instruction.opcode.format().units().into()
}

/// Returns the size in code units that a branch needs in order to reach across `distance`.
fn branch_units(opcode: Opcode, distance: i32) -> u32 {
    // The format allows only `goto/32` to branch to itself, so a distance of 0 counts as far.
    let is_near = distance != 0 && i16::try_from(distance).is_ok();
    if opcode.op() != Op::Goto {
        return if is_near {
            CONDITIONAL_BRANCH_UNITS
        } else {
            FAR_BRANCH_UNITS
        };
    }

    let goto = if !is_near {
        Opcode::Goto32
    } else if i8::try_from(distance).is_ok() {
        Opcode::Goto
    } else {
        Opcode::Goto16
    };
    goto.format().units().into()
}

/// Checks that the number of a switch's cases fits in its payload's 16-bit field.
fn case_count(count: i64) -> Result<u16> {
    u16::try_from(count).map_err(|_| "a switch has more than 65,535 cases")
}

/// Appends the payload of a `fill-array-data`, padded with a zero byte to whole code units.
fn array_data(units: &mut Vec<u16>, data: &ArrayData) -> Result<()> {
    let width = usize::from(data.element_width);
    let count = data
        .bytes
        .len()
        .checked_div(width)
        .ok_or("elements of no width")?;
    units.extend([ARRAY_DATA_SIGNATURE, data.element_width]);
    units.extend(halves(count as i32));
    for pair in data.bytes.chunks(2) {
        let high = pair.get(1).copied().unwrap_or(0);
        units.push(u16::from_le_bytes([pair[0], high]));
    }
    Ok(())
}

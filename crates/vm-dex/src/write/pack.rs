//! Packs one instruction into 16-bit code units. This is the inverse of
//! [`crate::Bytecode::decode`].

use super::Instruction;
use crate::{Format, Opcode};

/// Splits a number into two code units, the low half first.
pub(super) fn halves(value: i32) -> [u16; 2] {
    [value as u16, (value >> 16) as u16]
}

/// Appends an instruction to `units`. Fails if a register does not fit the opcode's format.
///
/// `instruction` supplies only the registers. The opcode is passed separately, because the
/// assembler may have chosen a wider form, such as `goto/16` for `goto`. `operand` is the literal,
/// branch offset or index. `proto` is the index of the prototype of an `invoke-polymorphic`, and is
/// otherwise ignored.
pub(super) fn pack(
    units: &mut Vec<u16>,
    opcode: Opcode,
    instruction: &Instruction,
    operand: i64,
    proto: u16,
) -> Result<(), &'static str> {
    use Format::*;
    let [a, b, c, d, e] = instruction.registers;
    let count = u16::from(instruction.argument_words);
    let [low, high] = halves(operand as i32);
    // Builds the instruction's first code unit from its high byte. The low byte is the opcode.
    let first = |high_byte: u16| opcode as u16 | high_byte << 8;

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
        F35c | F45cc => {
            let four_registers = nibbles(a, b)? | nibbles(c, d)? << 8;
            units.extend([first(nibbles(e, count)?), low, four_registers]);
        }
        F3rc | F4rcc => units.extend([first(count), low, a]),
        F51l => {
            units.extend([first(fit(a, 8)?), low, high]);
            units.extend(halves((operand >> 32) as i32));
        }
    }
    if matches!(opcode.format(), F45cc | F4rcc) {
        units.push(proto);
    }
    Ok(())
}

/// Returns `value` if it fits in a field that is `bits` wide.
fn fit(value: u16, bits: u32) -> Result<u16, &'static str> {
    if value >> bits == 0 {
        Ok(value)
    } else {
        Err("a register is out of reach")
    }
}

/// Packs two 4-bit values into one byte.
fn nibbles(low: u16, high: u16) -> Result<u16, &'static str> {
    Ok(fit(low, 4)? | fit(high, 4)? << 4)
}

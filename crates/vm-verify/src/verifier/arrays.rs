//! The type rules for the instructions that read and write arrays.
//!
//! An array register that is known to be null suits every array opcode, because the instruction can
//! then only throw a `NullPointerException`.
//!
//! In each method, `line` holds the type of every register before the instruction. A type's
//! *shorty* is one letter: that of a primitive type's descriptor, or `L` for any reference type.

use vm_dex::{Access, Instruction, Kind, Mutf8, Reg, descriptor};

use super::{RegisterLine, Verifier};
use crate::error::Result;
use crate::reg_type::{IntRange, RegType, Wide};

impl<'a> Verifier<'a, '_> {
    /// Requires an array in the register `array`, and returns the shorty of its elements. Returns
    /// `None` if the register is known to be null.
    pub(super) fn require_array(&self, line: &RegisterLine, array: Reg) -> Result<Option<u8>> {
        let shorty = match line[array.into()] {
            RegType::Zero | RegType::Null => return Ok(None),
            RegType::Reference(id) => self.references.element_shorty(id),
            _ => None,
        };
        if shorty.is_none() {
            return Err(self.mismatch(line, array, "an array"));
        }
        Ok(shorty)
    }

    /// Checks the array and the index of an `aget` or `aput`. Returns the shorty of the array's
    /// elements, or `None` if the array is known to be null.
    fn array_access(
        &self,
        line: &RegisterLine,
        instruction: &Instruction,
        access: Access,
    ) -> Result<Option<u8>> {
        // The operand `a` is the value, `b` is the array, and `c` is the index.
        self.require_primitive(line, instruction.c, b'I')?;
        let element = self.require_array(line, instruction.b)?;
        if element.is_none_or(|shorty| Access::of(shorty) == Some(access)) {
            return Ok(element);
        }

        let expected = match access {
            Access::Single => "int[] or float[]",
            Access::Wide => "long[] or double[]",
            Access::Object => "an array of references",
            Access::Boolean => "boolean[]",
            Access::Byte => "byte[]",
            Access::Char => "char[]",
            Access::Short => "short[]",
        };
        Err(self.mismatch(line, instruction.b, expected))
    }

    /// Checks an `aget`, and returns the type of the element that it loads.
    pub(super) fn array_get(
        &mut self,
        line: &RegisterLine,
        instruction: &Instruction,
        access: Access,
    ) -> Result<RegType> {
        let element = self.array_access(line, instruction, access)?;
        Ok(match (element, line[instruction.b.into()]) {
            (Some(b'L'), RegType::Reference(array)) => {
                RegType::Reference(self.references.component(array))
            }
            (Some(shorty), _) => RegType::primitive(shorty),
            // The array is null, so the load always throws and its element type is unknown. The
            // code after the load is still verified, so the result gets the type that allows the
            // most uses: a constant, or null.
            (None, _) => match access.kind() {
                Kind::Single => RegType::Constant(IntRange::BOOLEAN),
                Kind::Wide => RegType::Low(Wide::Constant),
                Kind::Object => RegType::Null,
            },
        })
    }

    /// Checks an `aput`. The class of a stored reference is checked at run time, not here.
    pub(super) fn array_put(
        &mut self,
        line: &RegisterLine,
        instruction: &Instruction,
        access: Access,
    ) -> Result<()> {
        let element = self.array_access(line, instruction, access)?;
        let value = instruction.a;
        if access == Access::Object {
            self.require_object(line, value)?;
        } else if let Some(shorty) = element {
            self.require_primitive(line, value, shorty)?;
        } else {
            self.require_kind(line, value, access.kind())?;
        }
        Ok(())
    }

    /// Checks that each operand of a `filled-new-array` fits the elements of `array_type`.
    pub(super) fn filled_new_array(
        &mut self,
        line: &RegisterLine,
        instruction: &Instruction,
        array_type: &'a Mutf8,
    ) -> Result<()> {
        let element = descriptor::component(array_type).unwrap_or_default();
        for register in instruction.args.iter() {
            self.require_type(line, register, element)?;
        }
        Ok(())
    }

    /// Checks that the elements in the payload (the data table) of a `fill-array-data` have the
    /// same size as the elements of the array.
    pub(super) fn fill_array(&self, line: &RegisterLine, instruction: &Instruction) -> Result<()> {
        let payload_pc = instruction.target(self.pc);
        let width = self.code.bytecode.array_data(payload_pc)?.width;
        match (self.require_array(line, instruction.a)?, width) {
            (None, _) | (Some(b'Z' | b'B'), 1) | (Some(b'C' | b'S'), 2) => Ok(()),
            (Some(b'I' | b'F'), 4) | (Some(b'J' | b'D'), 8) => Ok(()),
            _ => Err(self.mismatch(
                line,
                instruction.a,
                format_args!("an array of {width}-byte primitives"),
            )),
        }
    }
}

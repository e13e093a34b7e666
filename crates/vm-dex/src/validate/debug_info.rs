//! The rules for debug information, which records a method's line numbers and the names of its
//! variables as a sequence of opcodes for a small state machine.
//!
//! - A method's debug information names at most 65,536 parameters, and every register's number fits
//!   in 16 bits.
//! - Every index of a name, a type or a signature is in range, or is the special value that means
//!   "absent".
//! - The sequence of opcodes ends before the section of debug information does.

use super::layout::Layout;
use crate::cursor::{Cursor, check_index};
use crate::debug_info::{
    ADVANCE_LINE, ADVANCE_PC, END_LOCAL, END_SEQUENCE, RESTART_LOCAL, SET_FILE, START_LOCAL,
    START_LOCAL_EXTENDED,
};
use crate::section::Section;
use crate::{Dex, Reg, Result};

const MAX_PARAMETERS: u32 = 0x1_0000;

pub(super) fn check(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<()> {
    layout
        .walk(Section::DebugInfo, |cursor| check_item(dex, cursor))
        .map(drop)
}

/// Checks the debug information of one method, whose format `crate::debug_info` describes.
fn check_item(dex: &Dex<'_>, cursor: &mut Cursor<'_>) -> Result<()> {
    let _first_line = cursor.uleb()?;
    let parameters = cursor.uleb()?;
    require!(
        parameters <= MAX_PARAMETERS,
        "it names {parameters} parameters"
    );
    for _ in 0..parameters {
        check_optional_index(cursor, "string", dex.string_count())?;
    }
    loop {
        match cursor.u8()? {
            END_SEQUENCE => return Ok(()),
            ADVANCE_PC | ADVANCE_LINE => _ = cursor.uleb()?,
            opcode @ (START_LOCAL | START_LOCAL_EXTENDED) => {
                check_register(cursor)?;
                check_optional_index(cursor, "string", dex.string_count())?;
                check_optional_index(cursor, "type", dex.type_count())?;
                if opcode == START_LOCAL_EXTENDED {
                    check_optional_index(cursor, "string", dex.string_count())?;
                }
            }
            END_LOCAL | RESTART_LOCAL => check_register(cursor)?,
            SET_FILE => check_optional_index(cursor, "string", dex.string_count())?,
            _without_operands => {}
        }
    }
}

/// Reads the number of a register, and checks that it fits in 16 bits.
fn check_register(cursor: &mut Cursor<'_>) -> Result<()> {
    let register = cursor.uleb()?;
    require!(register <= Reg::MAX.into(), "it names register {register}");
    Ok(())
}

/// Reads an index that may be absent, and checks it against a table of `count` rows.
#[inline]
fn check_optional_index(cursor: &mut Cursor<'_>, table: &'static str, count: u32) -> Result<()> {
    if let Some(index) = cursor.optional_index()? {
        check_index(table, index, count)?;
    }
    Ok(())
}

//! The rules for code items, each of which holds one method's frame size, instructions and
//! exception handlers. The instructions themselves are left to the bytecode verifier.
//!
//! - The method has enough registers for its own arguments. The number of registers that it passes
//!   to a call is at most five, or at most the number that it has, whichever is larger.
//! - Try ranges are in order, do not overlap, and lie inside the code. The padding before them is
//!   zero.
//! - Code with try ranges has 1 to 65,535 lists of handlers, and each range points to the start of
//!   one.
//! - A list of handlers names at most 65,536 exception types. Their indices are in range, and the
//!   handlers lie inside the code.
//!
//! Android does not check a code item's pointer to its debug information.

use super::layout::{Items, Layout};
use crate::code::{CODE_HEADER_SIZE, read_try};
use crate::cursor::{Cursor, check_index, u16_at, u32_at};
use crate::section::Section;
use crate::{Dex, Result, TryItem};

/// The most registers that an invoke can list one by one. It may name the same register several
/// times, so even a method with fewer registers can pass this many arguments.
const MAX_LISTED_ARGUMENTS: u16 = 5;
const MAX_HANDLER_LISTS: u32 = 0xffff;
const MAX_CAUGHT_TYPES: u32 = 0x1_0000;

/// Checks the section of code items, and returns their offsets.
pub(super) fn check(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<Items> {
    let mut list_offsets = Vec::new();
    layout.walk(Section::Code, |cursor| {
        check_item(dex, cursor, &mut list_offsets)
    })
}

/// Checks one code item. `list_offsets` is a buffer that is reused for every item.
fn check_item(dex: &Dex<'_>, cursor: &mut Cursor<'_>, list_offsets: &mut Vec<usize>) -> Result<()> {
    let header = cursor.bytes(CODE_HEADER_SIZE)?;
    let registers = u16_at(header, 0);
    let ins = u16_at(header, 2);
    let outs = u16_at(header, 4);
    let try_count = u16_at(header, 6);
    let units = u32_at(header, 12);
    require!(
        ins <= registers,
        "it has {ins} words of arguments, but only {registers} registers"
    );
    require!(
        outs <= registers.max(MAX_LISTED_ARGUMENTS),
        "it passes {outs} words, but has only {registers} registers"
    );
    cursor.table::<2>(units)?;
    if try_count == 0 {
        return Ok(());
    }

    if units % 2 == 1 {
        require!(
            cursor.bytes(2)? == [0, 0],
            "the padding before its try ranges is not zero"
        );
    }
    let tries = cursor.table::<8>(try_count.into())?;
    check_handler_lists(dex, cursor, units, list_offsets)?;
    check_tries(tries, units, list_offsets)
}

/// Checks the lists of handlers, and leaves their offsets in `offsets`, in rising order.
fn check_handler_lists(
    dex: &Dex<'_>,
    cursor: &mut Cursor<'_>,
    units: u32,
    offsets: &mut Vec<usize>,
) -> Result<()> {
    let available = cursor.rest.len();
    let count = cursor.uleb()?;
    require!(
        (1..=MAX_HANDLER_LISTS).contains(&count),
        "it has try ranges and {count} lists of handlers"
    );
    offsets.clear();
    for _ in 0..count {
        offsets.push(available - cursor.rest.len());
        // The absolute value of `size` is the number of handlers that name a type. If `size` is
        // zero or negative, a catch-all follows them.
        let size = cursor.sleb()?;
        let caught_types = size.unsigned_abs();
        require!(
            caught_types <= MAX_CAUGHT_TYPES,
            "a list of handlers catches {caught_types} types"
        );
        for _ in 0..caught_types {
            check_index("type", cursor.uleb()?, dex.type_count())?;
            check_handler(cursor.uleb()?, units)?;
        }
        let catches_all = size <= 0;
        if catches_all {
            check_handler(cursor.uleb()?, units)?;
        }
    }
    Ok(())
}

fn check_handler(pc: u32, units: u32) -> Result<()> {
    require!(pc < units, "the handler at {pc:#06x} lies outside the code");
    Ok(())
}

/// Checks the try ranges of a method whose code is `units` code units long, and whose handler lists
/// start at `list_offsets`.
fn check_tries(tries: &[[u8; 8]], units: u32, list_offsets: &[usize]) -> Result<()> {
    let mut previous_end = 0;
    for row in tries {
        let TryItem {
            start,
            end,
            handlers_offset,
        } = read_try(row);
        require!(
            start >= previous_end,
            "the try range at {start:#06x} is out of order or overlaps another"
        );
        require!(
            start < units && end <= units,
            "the try range at {start:#06x} lies outside the code"
        );
        let has_list = list_offsets.binary_search(&handlers_offset.into()).is_ok();
        require!(
            has_list,
            "the try range at {start:#06x} points to no list of handlers"
        );
        previous_end = end;
    }
    Ok(())
}

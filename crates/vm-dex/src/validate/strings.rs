//! The rules for strings.
//!
//! - A string is valid modified UTF-8, with no overlong encodings, and ends with a zero byte. The
//!   length stored before it equals its number of UTF-16 code units.
//! - Each string id (a row of the table of strings) points to a string, and the ids are sorted by
//!   their strings' UTF-16 code units, without repeats.

use super::layout::Layout;
use super::{Ascending, check_rows};
use crate::cursor::{Cursor, u32_at};
use crate::section::Section;
use crate::{Dex, Mutf8, Result, StringIdx};

/// Checks every string of the section, whether an id points to it or not, and then checks the ids.
pub(super) fn check_section(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<()> {
    let strings = layout.walk(Section::StringData, |cursor| read(cursor).map(drop))?;
    let mut order = Ascending::new();
    check_rows(Section::StringIds, dex.string_count(), |index| {
        strings.check(offset_of(dex, index))?;
        order.check(dex.string(StringIdx(index)), "its string")
    })
}

/// Checks the strings that the ids point to, wherever in the file they are.
pub(super) fn check_table(dex: &Dex<'_>) -> Result<()> {
    let mut order = Ascending::new();
    let mut total = 0;
    check_rows(Section::StringIds, dex.string_count(), |index| {
        let text = read(&mut dex.cursor(offset_of(dex, index), "its string"))?;
        // Strings that do not overlap cannot be longer in total than the file. Without this check,
        // many ids that point into one long string would take quadratic time.
        total += text.len();
        require!(total <= dex.data.len(), "the strings overlap");
        order.check(text, "its string")
    })
}

/// Returns the offset that a string id points to.
fn offset_of(dex: &Dex<'_>, index: u32) -> u32 {
    u32_at(&dex.strings[index as usize], 0)
}

/// Reads one string, and checks its encoding and its stated length.
#[inline]
fn read<'a>(cursor: &mut Cursor<'a>) -> Result<&'a Mutf8> {
    let units = cursor.uleb()? as usize;
    // Most strings are ASCII, with one byte for each code unit. A byte is ASCII and not zero
    // exactly if it is positive as an `i8`. The fold has no early exit, so that the compiler can
    // vectorise it.
    if let Some([text @ .., 0]) = cursor.rest.get(..=units)
        && text
            .iter()
            .fold(true, |is_ascii, &byte| is_ascii & (byte as i8 > 0))
    {
        cursor.bytes(units + 1)?;
        return Ok(Mutf8::new(text));
    }

    let length = cursor.rest.iter().take_while(|&&byte| byte != 0).count();
    let text = Mutf8::new(cursor.bytes(length)?);
    cursor.u8()?;
    require!(text.is_well_formed(), "it is not modified UTF-8");
    require!(
        text.utf16_len() == units,
        "it states a length of {units}, but has {} code units",
        text.utf16_len()
    );
    Ok(text)
}

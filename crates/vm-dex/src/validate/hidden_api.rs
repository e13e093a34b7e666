//! The rules for hidden API data, which says which members of Android's own classes an app may use.
//!
//! The section has one item. The item holds its own size, then an offset for each class, and then
//! the classes' flags. A class whose offset is not 0 has flags for each of its members. Offsets
//! count from the start of the item, and each member's flags are one variable-length (ULEB128)
//! number.
//!
//! - An offset is 0, or points to where the flags of the previous class end. The offset of a class
//!   without members is 0.
//! - Android sorts members into lists, such as "allowed" and "blocked". A member's flags give the
//!   number of its list.
//! - The item ends with the flags of the last member.

use super::layout::Layout;
use crate::cursor::{Cursor, u32_at};
use crate::section::Section;
use crate::{Dex, Result};

/// The low four bits of a member's flags give the number of its list, and this is the only invalid
/// number. Every other value is accepted, even if Android has no such list yet.
const NO_LIST: u32 = 0xf;

pub(super) fn check(dex: &Dex<'_>, layout: &Layout<'_>) -> Result<()> {
    layout
        .walk(Section::HiddenApi, |cursor| check_item(dex, cursor))
        .map(drop)
}

fn check_item(dex: &Dex<'_>, cursor: &mut Cursor<'_>) -> Result<()> {
    let available = cursor.rest.len();
    let size = cursor.u32()? as usize;
    let offsets = cursor.table::<4>(dex.class_count())?;
    for ((_, def), row) in dex.class_defs().zip(offsets) {
        let offset = u32_at(row, 0) as usize;
        if offset == 0 {
            continue;
        }
        let class = dex.descriptor(def.class);
        let expected = available - cursor.rest.len();
        require!(
            def.data_offset != 0,
            "it has flags for {class}, which has no members"
        );
        require!(
            offset == expected,
            "it puts the flags of {class} at {offset:#x}, not {expected:#x}"
        );
        let counts = dex
            .cursor(def.data_offset, "the class data")
            .member_counts()?;
        for _member in counts.into_iter().flat_map(|count| 0..count) {
            let flags = cursor.uleb()?;
            require!(
                flags & NO_LIST != NO_LIST,
                "a member of {class} has the invalid flags {flags:#x}"
            );
        }
    }
    let actual = available - cursor.rest.len();
    require!(
        size == actual,
        "it gives its size as {size}, but has {actual} bytes"
    );
    Ok(())
}

//! The rules for method handles and call sites. A *call site* holds the constants that the VM uses
//! to find the target of an `invoke-custom`. They are stored as an *encoded array*: a count
//! followed by values that each start with a tag for their type.
//!
//! - A method handle is of a known kind, and the index of its field or method is in range.
//! - A call site points to an encoded array, which starts with a method handle, a name and a method
//!   type.

use super::layout::{Items, Layout};
use super::values::skip_simple;
use crate::section::Section;
use crate::value::tag;
use crate::{Dex, Result};

/// The tags of the values that a call site's array must start with, and their names in messages.
const LINKAGE: [(u8, &str); 3] = [
    (tag::METHOD_HANDLE, "a method handle"),
    (tag::STRING, "a name"),
    (tag::METHOD_TYPE, "a method type"),
];

/// Checks the tables of method handles and call sites. `arrays` holds the offsets of the file's
/// encoded arrays.
pub(super) fn check(dex: &Dex<'_>, layout: &Layout<'_>, arrays: &Items) -> Result<()> {
    layout.walk(Section::MethodHandles, |cursor| {
        dex.read_method_handle(cursor.bytes(8)?).map(drop)
    })?;
    layout.walk(Section::CallSiteIds, |cursor| {
        check_call_site(dex, cursor.u32()?, arrays)
    })?;
    Ok(())
}

fn check_call_site(dex: &Dex<'_>, offset: u32, arrays: &Items) -> Result<()> {
    arrays.check(offset)?;
    let mut values = dex.cursor(offset, "its array");
    let count = values.uleb()?;
    for (position, (tag, name)) in (0..).zip(LINKAGE) {
        require!(
            position < count && skip_simple(&mut values)? == tag,
            "value {position} of its array is not {name}"
        );
    }
    Ok(())
}

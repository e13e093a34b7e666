//! The rules for the header, beyond the magic number, byte order and file size that [`Dex::open`]
//! checks.
//!
//! - The version is not 036, which Android never used.
//! - The checksum matches the contents. Android ignores the SHA-1 signature.
//! - The header's field for its own size is right for the file's version.
//! - Each table and area that the header points to lies inside the file, or has offset 0 if it is
//!   empty. Tables are aligned to four bytes.
//! - There are at most 65,535 types, and at most 65,535 prototypes.

use std::ops::Range;

use super::fault;
use crate::cursor::u32_at;
use crate::header::{CHECKSUM_END, at};
use crate::section::Section;
use crate::{Dex, DexError, Result};

/// The version number that Android skipped, and therefore refuses.
const SKIPPED_VERSION: u16 = 36;
/// The most types, or prototypes, that a file may have. Their indices have 16 bits, and the last
/// value is reserved to mean "none".
const MAX_SHORT_IDS: u32 = 0xffff;

/// The place and size of a section whose rows have a fixed size, as the header gives them.
pub(super) struct Table {
    pub section: Section,
    pub count: u32,
    pub offset: usize,
    pub row_size: usize,
}

/// Checks the checksum, and then the other fields of the header.
pub(super) fn check(dex: &Dex<'_>) -> Result<()> {
    let stored = dex.checksum();
    let computed = simd_adler32::adler32(&&dex.bytes()[CHECKSUM_END..]);
    if stored != computed {
        return Err(DexError::Checksum { stored, computed });
    }
    check_fields(dex).map_err(|cause| fault(format_args!("bad dex header: {cause}")))
}

fn check_fields(dex: &Dex<'_>) -> Result<()> {
    require!(
        dex.version() != SKIPPED_VERSION,
        "Android does not open version 036"
    );
    let stated = field(dex, at::HEADER_SIZE);
    require!(
        stated == dex.header_size(),
        "it gives its size as {stated:#x}, not {:#x}",
        dex.header_size()
    );

    for (name, position) in [("link", at::LINK_AREA), ("data", at::DATA_AREA)] {
        check_area(dex, name, field(dex, position + 4), field(dex, position))?;
    }
    for Table {
        section,
        count,
        offset,
        row_size,
    } in tables(dex)
    {
        check_area(dex, section.item(), offset, count as usize * row_size)?;
        require!(
            offset.is_multiple_of(4),
            "the {} section at offset {offset:#x} is not aligned",
            section.item()
        );
    }
    require!(
        map_offset(dex).is_multiple_of(4),
        "the map at offset {:#x} is not aligned",
        map_offset(dex)
    );

    for (name, count) in [
        ("types", dex.type_count()),
        ("prototypes", dex.proto_count()),
    ] {
        require!(
            count <= MAX_SHORT_IDS,
            "there are {count} {name}, and at most {MAX_SHORT_IDS} are allowed"
        );
    }
    Ok(())
}

/// Checks that a range of bytes lies inside the file, or has offset 0 if it is empty.
fn check_area(dex: &Dex<'_>, name: &str, offset: usize, size: usize) -> Result<()> {
    if size == 0 {
        require!(
            offset == 0,
            "the {name} section is empty, but its offset is {offset:#x}, not 0"
        );
    } else {
        let is_inside = offset >= dex.start && offset + size <= dex.data.len();
        require!(
            is_inside,
            "the {name} section of {size} bytes at offset {offset:#x} is not inside the file"
        );
    }
    Ok(())
}

/// Returns the 32-bit field at `position` in the header.
fn field(dex: &Dex<'_>, position: usize) -> usize {
    u32_at(dex.bytes(), position) as usize
}

pub(super) fn map_offset(dex: &Dex<'_>) -> usize {
    field(dex, at::MAP_OFFSET)
}

/// Returns the range of offsets in which items of variable size may lie. If several dex files share
/// a container (version 041), that is everything from this file's header to the end of the
/// container.
pub(super) fn data_area(dex: &Dex<'_>) -> Range<usize> {
    if dex.is_in_container() {
        return dex.start..dex.data.len();
    }
    let offset = field(dex, at::DATA_AREA + 4);
    offset..offset + field(dex, at::DATA_AREA)
}

/// Returns the six tables that the header points to.
pub(super) fn tables(dex: &Dex<'_>) -> [Table; 6] {
    let table = |section, position, row_size| Table {
        section,
        count: u32_at(dex.bytes(), position),
        offset: field(dex, position + 4),
        row_size,
    };
    [
        table(Section::StringIds, at::STRING_IDS, 4),
        table(Section::TypeIds, at::TYPE_IDS, 4),
        table(Section::ProtoIds, at::PROTO_IDS, 12),
        table(Section::FieldIds, at::FIELD_IDS, 8),
        table(Section::MethodIds, at::METHOD_IDS, 8),
        table(Section::ClassDefs, at::CLASS_DEFS, 32),
    ]
}

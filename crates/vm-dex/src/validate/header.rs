//! The rules for the header, beyond the magic number, byte order and file size that [`Dex::open`] checks.
//!
//! - The version is not 036, which was skipped.
//! - The checksum is that of the contents. Android ignores the SHA-1 signature.
//! - The header states the size that its version has.
//! - Each area that the header places lies inside the file. An empty one has offset 0, and a table is aligned.
//! - There are at most 65,535 types, and as many prototypes.

use std::ops::Range;

use super::fault;
use crate::cursor::u32_at;
use crate::section::Section;
use crate::{Dex, DexError, Result};

/// The checksum covers what follows it.
pub(crate) const CHECKSUM_END: usize = 12;

const SKIPPED_VERSION: u16 = 36;
/// Type and prototype indices have 16 bits, and the last value stands for none.
const MAX_SHORT_IDS: u32 = 0xffff;

// Where the header holds its fields. An area is given as a size, followed by an offset.
const HEADER_SIZE_FIELD: usize = 0x24;
const LINK_AREA: usize = 0x2c;
const MAP_OFFSET: usize = 0x34;
const DATA_AREA: usize = 0x68;

/// A table of ids that the header places.
pub(super) struct Table {
    pub section: Section,
    pub count: u32,
    pub offset: usize,
    pub row_size: usize,
}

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
    let stated = field(dex, HEADER_SIZE_FIELD);
    require!(
        stated == dex.header_size(),
        "it gives its size as {stated:#x}, not {:#x}",
        dex.header_size()
    );

    for (name, at) in [("link", LINK_AREA), ("data", DATA_AREA)] {
        check_area(dex, name, field(dex, at + 4), field(dex, at))?;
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

fn field(dex: &Dex<'_>, at: usize) -> usize {
    u32_at(dex.bytes(), at) as usize
}

pub(super) fn map_offset(dex: &Dex<'_>) -> usize {
    field(dex, MAP_OFFSET)
}

/// Returns the offsets that the items of variable size may take. In a container that is all from the header on.
pub(super) fn data_area(dex: &Dex<'_>) -> Range<usize> {
    if dex.is_in_container() {
        return dex.start..dex.data.len();
    }
    let offset = field(dex, DATA_AREA + 4);
    offset..offset + field(dex, DATA_AREA)
}

pub(super) fn tables(dex: &Dex<'_>) -> [Table; 6] {
    let table = |section, at, row_size| Table {
        section,
        count: u32_at(dex.bytes(), at),
        offset: field(dex, at + 4),
        row_size,
    };
    [
        table(Section::StringIds, 0x38, 4),
        table(Section::TypeIds, 0x40, 4),
        table(Section::ProtoIds, 0x48, 12),
        table(Section::FieldIds, 0x50, 8),
        table(Section::MethodIds, 0x58, 8),
        table(Section::ClassDefs, 0x60, 32),
    ]
}

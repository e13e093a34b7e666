//! Decodes the records of the zip format, as PKWARE's specification (APPNOTE) lays them out.
//!
//! ```text
//! for each entry:      local header, data, [data descriptor]
//! central directory:   a central record for each entry
//! at the end:          [zip64 end record, zip64 locator], end record
//! ```
//!
//! A reader starts at the end record, which gives the place of the central directory. The *zip64*
//! records hold 64-bit values for the 16-bit and 32-bit fields that overflow in a large zip. Parts
//! in brackets are optional. A local header or a central record may end with *extra fields*, which
//! are extensions that are each tagged with an id.

pub(super) const LOCAL_SIGNATURE: &[u8] = b"PK\x03\x04";
pub(super) const CENTRAL_SIGNATURE: &[u8] = b"PK\x01\x02";
pub(super) const END_SIGNATURE: &[u8] = b"PK\x05\x06";
const ZIP64_END_SIGNATURE: &[u8] = b"PK\x06\x06";
const ZIP64_LOCATOR_SIGNATURE: &[u8] = b"PK\x06\x07";
const DESCRIPTOR_SIGNATURE: &[u8] = b"PK\x07\x08";

// The lengths of the records' fixed parts.
pub(super) const LOCAL_LENGTH: u64 = 30;
const CENTRAL_LENGTH: usize = 46;
pub(super) const END_LENGTH: u64 = 22;
pub(super) const ZIP64_END_LENGTH: u64 = 56;
pub(super) const ZIP64_LOCATOR_LENGTH: u64 = 20;
pub(super) const DESCRIPTOR_LENGTH: u64 = 16;

// The numbers of the two supported compression methods.
pub(super) const STORED: u16 = 0;
pub(super) const DEFLATED: u16 = 8;

/// The value of a 16-bit field whose true value is in a zip64 record.
const OVERFLOW_16: u64 = 0xffff;
/// The value of a 32-bit field whose true value is in a zip64 record.
const OVERFLOW_32: u64 = 0xffff_ffff;
/// The id of the extra field that holds an entry's zip64 values.
const ZIP64_EXTRA_ID: u64 = 1;
/// A flag of the local header. If it is set, the CRC and sizes are in a data descriptor after the
/// entry's data.
const HAS_DESCRIPTOR: u64 = 1 << 3;

/// The CRC and sizes of an entry's data. The central record holds them, and so does either the
/// local header or the data descriptor.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Summary {
    pub crc: u32,
    /// The size of the compressed data.
    pub packed_size: u64,
    /// The size of the uncompressed data.
    pub size: u64,
}

impl Summary {
    /// Decodes the three fields that start at offset `at` of a record.
    fn parse(bytes: &[u8], at: usize) -> Option<Summary> {
        let crc = number(bytes, at, 4)? as u32;
        Some(Summary {
            crc,
            packed_size: number(bytes, at + 4, 4)?,
            size: number(bytes, at + 8, 4)?,
        })
    }

    /// Decodes a data descriptor, whose signature is optional.
    pub fn parse_descriptor(bytes: &[u8]) -> Option<Summary> {
        Summary::parse(bytes.strip_prefix(DESCRIPTOR_SIGNATURE).unwrap_or(bytes), 0)
    }
}

/// The end record, or its zip64 form.
pub(super) struct End {
    /// The number of entries.
    pub count: u64,
    pub directory_size: u64,
    pub directory_offset: u64,
    pub comment_length: u64,
    /// Whether a field has overflowed, so that the zip64 form must be read.
    pub overflows: bool,
}

impl End {
    pub fn parse(bytes: &[u8]) -> Option<End> {
        let count = number(bytes, 10, 2)?;
        let directory_size = number(bytes, 12, 4)?;
        let directory_offset = number(bytes, 16, 4)?;
        let overflows = [number(bytes, 8, 2)?, count].contains(&OVERFLOW_16)
            || [directory_size, directory_offset].contains(&OVERFLOW_32);
        Some(End {
            count,
            directory_size,
            directory_offset,
            comment_length: number(bytes, 20, 2)?,
            overflows,
        })
    }

    pub fn parse_zip64(bytes: &[u8]) -> Option<End> {
        if !bytes.starts_with(ZIP64_END_SIGNATURE) {
            return None;
        }
        Some(End {
            count: number(bytes, 32, 8)?,
            directory_size: number(bytes, 40, 8)?,
            directory_offset: number(bytes, 48, 8)?,
            comment_length: 0,
            overflows: false,
        })
    }

    /// Decodes a zip64 locator, and returns the offset of the zip64 end record that it points to.
    pub fn parse_locator(bytes: &[u8]) -> Option<u64> {
        number(bytes.strip_prefix(ZIP64_LOCATOR_SIGNATURE)?, 4, 8)
    }
}

/// An entry's record in the central directory, without its name.
#[derive(Clone, Copy)]
pub(super) struct Central {
    /// The compression method, such as [`STORED`].
    pub method: u16,
    pub summary: Summary,
    /// The offset of the entry's local header.
    pub header_offset: u64,
}

impl Central {
    /// Takes one record off the front of `rest`, and returns it with its name.
    pub fn take<'d>(rest: &mut &'d [u8]) -> Option<(&'d [u8], Central)> {
        let fixed = rest
            .split_off(..CENTRAL_LENGTH)
            .filter(|fixed| fixed.starts_with(CENTRAL_SIGNATURE))?;
        let name = rest.split_off(..number(fixed, 28, 2)? as usize)?;
        let extra = rest.split_off(..number(fixed, 30, 2)? as usize)?;
        let _comment = rest.split_off(..number(fixed, 32, 2)? as usize)?;
        let mut summary = Summary::parse(fixed, 16)?;
        let mut header_offset = number(fixed, 42, 4)?;
        widen(
            [
                &mut summary.size,
                &mut summary.packed_size,
                &mut header_offset,
            ],
            extra,
        )?;
        Some((
            name,
            Central {
                method: number(fixed, 10, 2)? as u16,
                summary,
                header_offset,
            },
        ))
    }
}

/// The fixed part of the header that stands before an entry's data. The name and the extra fields
/// follow it.
pub(super) struct Local {
    /// Whether a data descriptor follows the data and replaces `summary`.
    pub has_descriptor: bool,
    pub name_length: u64,
    pub extra_length: u64,
    summary: Summary,
}

impl Local {
    pub fn parse(bytes: &[u8]) -> Option<Local> {
        if !bytes.starts_with(LOCAL_SIGNATURE) {
            return None;
        }
        Some(Local {
            has_descriptor: number(bytes, 6, 2)? & HAS_DESCRIPTOR != 0,
            name_length: number(bytes, 26, 2)?,
            extra_length: number(bytes, 28, 2)?,
            summary: Summary::parse(bytes, 14)?,
        })
    }

    /// Returns the header's CRC and sizes. Sizes that have overflowed are taken from `extra`, the
    /// header's extra fields.
    pub fn summary(&self, extra: &[u8]) -> Option<Summary> {
        let mut summary = self.summary;
        widen([&mut summary.size, &mut summary.packed_size], extra)?;
        Some(summary)
    }
}

/// Replaces each field that has overflowed by its value in the zip64 extra field.
fn widen<const N: usize>(fields: [&mut u64; N], extra: &[u8]) -> Option<()> {
    if fields.iter().all(|field| **field != OVERFLOW_32) {
        return Some(());
    }
    let values = zip64_extra(extra)?;
    // The zip64 extra field should hold values only for the fields that have overflowed, but some
    // zip tools put a value there for every field.
    let lists_all = values.len() >= N * 8;
    let mut at = 0;
    for field in fields {
        if lists_all || *field == OVERFLOW_32 {
            *field = number(values, at, 8)?;
            at += 8;
        }
    }
    Some(())
}

/// Returns the data of the zip64 field among a record's extra fields. Each field is a 16-bit id, a
/// 16-bit length, and its data.
fn zip64_extra(mut extra: &[u8]) -> Option<&[u8]> {
    loop {
        let header = extra.split_off(..4)?;
        let data = extra.split_off(..number(header, 2, 2)? as usize)?;
        if number(header, 0, 2)? == ZIP64_EXTRA_ID {
            return Some(data);
        }
    }
}

/// Reads a little-endian number that is `width` bytes long.
fn number(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    let field = bytes.get(at..at + width)?;
    let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
    Some(field.iter().rfold(0, append))
}

//! Fills in the header of a dex file, once the rest has been written. `crate::header` has its
//! layout.

use super::buffer::Buffer;
use super::output::Output;
use super::pool::Pool;
use crate::Mutf8;
use crate::header::{CHECKSUM_END, ENDIAN_TAG, HEADER_SIZE, at};
use crate::section::Section;

/// Writes the header. `data_start` is the offset at which the tables of ids end.
pub(super) fn write(out: &mut Output, pool: &Pool<'_>, map_offset: u32, data_start: u32) {
    out.patch(0, &[b"dex\n", &version(pool)[..], b"\0"].concat());

    let file_size = out.bytes.len() as u32;
    let mut fields = Vec::new();
    fields.u32(file_size);
    fields.u32(HEADER_SIZE as u32);
    fields.u32(ENDIAN_TAG);
    // The link area, which the format reserves for statically linked files, is empty, so its size
    // and offset are zero.
    fields.u32(0);
    fields.u32(0);
    fields.u32(map_offset);
    // Write the count and offset of the six tables of ids. They are rows 1 to 6 of the map, and
    // their `Section` values are also 1 to 6, so those values can index the map.
    for table in &out.map[Section::StringIds as usize..=Section::ClassDefs as usize] {
        fields.u32(table.count);
        fields.u32(table.offset);
    }
    fields.u32(file_size - data_start);
    fields.u32(data_start);
    out.patch(at::FILE_SIZE, &fields);

    // The checksum covers the signature, so it is computed last.
    let signature = sha1_smol::Sha1::from(&out.bytes[at::FILE_SIZE..]).digest();
    out.patch(at::SIGNATURE, &signature.bytes());
    repair_checksum(&mut out.bytes);
}

/// Recomputes the checksum in a dex file's header. A file too short to have one is left alone.
pub fn repair_checksum(file: &mut [u8]) {
    if let Some((start, contents)) = file.split_first_chunk_mut::<CHECKSUM_END>() {
        let checksum = simd_adler32::adler32(&&*contents);
        start[at::CHECKSUM..].copy_from_slice(&checksum.to_le_bytes());
    }
}

/// Chooses the version of the format. Version 039 has every opcode. Version 040, which fewer tools
/// read, is needed only if a name contains a space, as Kotlin allows.
fn version(pool: &Pool<'_>) -> &'static [u8; 3] {
    let members = pool.fields.items.iter().chain(&pool.methods.items);
    let mut names = members.map(|[_, name, _]| name).chain(&pool.types.items);
    if names.any(|name| has_space(name)) {
        b"040"
    } else {
        b"039"
    }
}

/// Returns whether a name contains one of the space characters that are allowed only from version
/// 040 on.
fn has_space(name: &[u8]) -> bool {
    if name.is_ascii() {
        return name.contains(&b' ');
    }
    let is_space = |unit| matches!(unit, 0x20 | 0xa0 | 0x2000..=0x200a | 0x202f);
    Mutf8::new(name).utf16().any(is_space)
}

//! Reads the resource bundles of the module `jdk.localedata`: class files and a few data files,
//! which the build script compressed together in blocks.
//!
//! A block is unpacked when one of its files is first requested, and is then kept in memory.

use std::io::Read;
use std::sync::OnceLock;

use lzma_rust2::LzmaReader;

use crate::table::Table;
use crate::{LOCALE_BLOCK_STARTS, LOCALE_BLOCKS, LOCALE_FILES, part, text};

/// The content of each block, once it has been unpacked.
static UNPACKED: [OnceLock<Vec<u8>>; LOCALE_BLOCKS.len()] =
    [const { OnceLock::new() }; LOCALE_BLOCKS.len()];

/// Returns a file of the locale data by its path, such as
/// `sun/text/resources/cldr/ext/FormatData_de.class`.
pub fn locale_file(path: &str) -> Option<&'static [u8]> {
    // These positions are offsets into the unpacked data of all blocks, laid end to end. No file
    // spans two blocks.
    let [start, end] = Table(part(LOCALE_FILES))
        .get(path.as_bytes())?
        .map(|position| position as usize);
    let block = LOCALE_BLOCK_STARTS.partition_point(|&block_start| block_start <= start) - 1;
    let block_start = LOCALE_BLOCK_STARTS[block];
    let bytes = UNPACKED[block].get_or_init(|| unpack(block));
    Some(&bytes[start - block_start..end - block_start])
}

/// Iterates over the paths of all files of the locale data, in no particular order.
pub fn locale_paths() -> impl Iterator<Item = &'static str> {
    Table(part(LOCALE_FILES)).keys().map(text)
}

/// Decompresses the block with this number.
fn unpack(block: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    LzmaReader::new_mem_limit(part(LOCALE_BLOCKS[block].clone()), u32::MAX, None)
        .and_then(|mut reader| reader.read_to_end(&mut bytes))
        .expect("the build script wrote a valid block");
    bytes
}

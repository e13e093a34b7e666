//! Compresses the resource bundles of the module `jdk.localedata`. A *bundle* is a class that holds
//! one kind of data, such as date formats, for one locale. `src/locale_data.rs` reads the result.
//!
//! The bundles are larger than all the rest of the class library, and a program uses only a few.
//! They are therefore embedded as class files, and the VM converts a bundle to dex only when it
//! loads it. This also means that the build need not compress them again when the dex converter
//! changes.

use std::io::Write;
use std::num::NonZeroUsize;
use std::thread;

use anyhow::Result;
use lzma_rust2::{LzmaOptions, LzmaWriter};

use crate::cache::Cache;
use crate::layout::Layout;
use crate::table;
use crate::tools::Files;

/// The packages that hold nothing but bundles. The module's few other classes, which are its locale
/// providers, are converted to dex like the rest of the class library.
const PACKAGES: [&str; 4] = [
    "sun/text/resources/ext/",
    "sun/text/resources/cldr/ext/",
    "sun/util/resources/ext/",
    "sun/util/resources/cldr/ext/",
];

/// Files are compressed together in blocks of about this size. Bundles of one kind contain the same
/// lookup keys, so they compress much better together than alone. Larger blocks would save little
/// more, and reading one file means unpacking its whole block.
const BLOCK_SIZE: usize = 512 << 10;
/// The compression level, which is LZMA's default.
const LEVEL: u32 = 6;
/// The size of LZMA's dictionary. It only has to cover one block.
const DICTIONARY_SIZE: u32 = 1 << 20;

/// Returns whether the file with this path belongs to the compressed locale data.
pub fn is_bundle(path: &str) -> bool {
    PACKAGES.iter().any(|package| path.starts_with(package))
}

/// Appends the compressed blocks to the image, and a table that maps each path to the file's start
/// and end. Those positions are offsets into the uncompressed data of all blocks, laid end to end.
/// The constant `LOCALE_BLOCK_STARTS` gives the offset at which each block starts.
pub fn append(image: &mut Layout, cache: &Cache, files: &Files) -> Result<()> {
    let mut blocks: Vec<Vec<u8>> = Vec::new();
    let mut block_starts = Vec::new();
    let mut index = Vec::new();
    let mut position = 0;
    for (path, content) in files {
        match blocks.last_mut() {
            Some(block) if block.len() < BLOCK_SIZE => block.extend_from_slice(content),
            _ => {
                blocks.push(content.to_vec());
                block_starts.push(position);
            }
        }
        index.push((
            path.as_bytes(),
            [position as u32, (position + content.len()) as u32],
        ));
        position += content.len();
    }

    let ranges: Vec<_> = compress_all(cache, &blocks)?
        .iter()
        .map(|block| image.append(block))
        .collect();
    image.define(
        "LOCALE_BLOCKS",
        &format!("[Range<usize>; {}]", ranges.len()),
        ranges,
    );
    image.define(
        "LOCALE_BLOCK_STARTS",
        &format!("[usize; {}]", block_starts.len()),
        block_starts,
    );
    image.append_named("LOCALE_FILES", &table::write(&index));
    Ok(())
}

/// Compresses the blocks on all processors, or takes them from the cache. This file's source is
/// part of the cache's key, because it holds the compression settings.
fn compress_all(cache: &Cache, blocks: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
    let compress_one = |&(number, block): &(usize, &Vec<u8>)| {
        cache.bytes(
            &format!("locale-{number}"),
            (include_str!("locale_data.rs"), block),
            |_| compress(block),
        )
    };

    let numbered: Vec<_> = blocks.iter().enumerate().collect();
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let blocks_per_thread = numbered.len().div_ceil(threads).max(1);
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for blocks in numbered.chunks(blocks_per_thread) {
            workers.push(scope.spawn(move || Vec::from_iter(blocks.iter().map(compress_one))));
        }
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("compressing does not panic"))
            .collect()
    })
}

fn compress(block: &[u8]) -> Result<Vec<u8>> {
    // Nothing in a class file is aligned, so the position of a byte does not help to predict it.
    // Setting `pb` (position bits) to 0 tells LZMA to ignore the position.
    let options = LzmaOptions {
        dict_size: DICTIONARY_SIZE,
        pb: 0,
        ..LzmaOptions::with_preset(LEVEL)
    };
    let mut writer = LzmaWriter::new_use_header(Vec::new(), &options, Some(block.len() as u64))?;
    writer.write_all(block)?;
    Ok(writer.finish()?)
}

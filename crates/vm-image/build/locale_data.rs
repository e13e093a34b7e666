//! Compresses the resource bundles of `jdk.localedata`, for `src/locale_data.rs` to read.
//!
//! They are larger than all the rest of the library, and a program uses a handful at most. So they stay class files,
//! which the VM converts when it loads one, and this step does not depend on the converter.

use std::io::Write;
use std::num::NonZeroUsize;
use std::thread;

use anyhow::Result;
use lzma_rust2::{LzmaOptions, LzmaWriter};

use crate::cache::Cache;
use crate::layout::Layout;
use crate::table;
use crate::tools::Files;

/// The packages that hold only bundles. The module's few other classes, its providers, are converted by the build.
const PACKAGES: [&str; 4] = [
    "sun/text/resources/ext/",
    "sun/text/resources/cldr/ext/",
    "sun/util/resources/ext/",
    "sun/util/resources/cldr/ext/",
];

/// Files are compressed together in blocks of about this size, since bundles of one kind have the same keys. Larger
/// blocks would save little more, and reading one file takes unpacking its whole block.
const BLOCK_SIZE: usize = 512 << 10;
/// LZMA's default level. The dictionary need be no larger than a block.
const LEVEL: u32 = 6;
const DICTIONARY_SIZE: u32 = 1 << 20;

pub fn is_bundle(path: &str) -> bool {
    PACKAGES.iter().any(|package| path.starts_with(package))
}

/// Appends the compressed blocks, and a table from each path to its start and end among the unpacked bytes.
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

fn compress_all(cache: &Cache, blocks: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
    let compress_one = |&(number, block): &(usize, &Vec<u8>)| {
        cache.bytes(
            &format!("locale-{number}"),
            (include_str!("locale_data.rs"), block),
            |_| compress(block),
        )
    };
    let numbered: Vec<_> = blocks.iter().enumerate().collect();
    let share = numbered
        .len()
        .div_ceil(thread::available_parallelism().map_or(1, NonZeroUsize::get));
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for blocks in numbered.chunks(share.max(1)) {
            workers.push(scope.spawn(move || Vec::from_iter(blocks.iter().map(compress_one))));
        }
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("compressing does not panic"))
            .collect()
    })
}

fn compress(block: &[u8]) -> Result<Vec<u8>> {
    // Nothing in a class file is aligned, so a byte's position tells nothing about it: no position bits.
    let options = LzmaOptions {
        dict_size: DICTIONARY_SIZE,
        pb: 0,
        ..LzmaOptions::with_preset(LEVEL)
    };
    let mut writer = LzmaWriter::new_use_header(Vec::new(), &options, Some(block.len() as u64))?;
    writer.write_all(block)?;
    Ok(writer.finish()?)
}

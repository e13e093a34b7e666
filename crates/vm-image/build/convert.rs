//! Converts the library's classes to dex files, and indexes them.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow};
use vm_dex::Dex;
use vm_dex::write::write_dex;
use vm_dexer::{Options, convert_class};

use crate::cache::{Cache, fingerprint, read_tree};
use crate::table;
use crate::tools::Files;

/// The bytes of class files that go into one dex file: far from the format's limits, and enough files for all cores.
const GROUP_SIZE: usize = 6 << 20;

/// The code that decides what a group converts to.
const CONVERTER_SOURCES: [&str; 3] = ["build", "../vm-dex/src", "../vm-dexer/src"];

/// Paths and contents of the class files of one dex file.
type Group<'a> = Vec<(&'a str, &'a [u8])>;

/// `overlay` replaces and adds to `classes`.
pub fn to_dex(cache: &Cache, classes: &Files, overlay: &Files) -> Result<Vec<Vec<u8>>> {
    let sources: Result<Vec<_>> = CONVERTER_SOURCES
        .iter()
        .map(|folder| read_tree(Path::new(folder)))
        .collect();
    let converter = fingerprint(sources?);
    let groups = group(classes, overlay, &fs::read_to_string("boot-classes.txt")?);

    let mut results: Vec<_> = groups.iter().map(|_| Ok(Vec::new())).collect();
    let work = Mutex::new(groups.iter().zip(&mut results).enumerate());
    let next = || work.lock().expect("no thread panics with the lock").next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            scope.spawn(|| {
                while let Some((number, (group, result))) = next() {
                    *result = cache.bytes(&format!("dex-{number}"), (converter, group), |_| {
                        convert(group)
                    });
                }
            });
        }
    });
    results.into_iter().collect()
}

/// The first group is what boot touches, so that start-up faults in few pages, and all that an edit to the overlay
/// can change. The others end at the same classes whatever the first one takes.
fn group<'a>(classes: &Files<'a>, overlay: &Files<'a>, boot_list: &str) -> Vec<Group<'a>> {
    let boot: HashSet<String> = boot_list
        .lines()
        .map(|name| format!("{}.class", name.replace('.', "/")))
        .collect();
    let mut groups: Vec<Group> = vec![
        overlay
            .iter()
            .map(|(&path, &bytes)| (path, bytes))
            .collect(),
    ];
    let mut size = 0;
    for (&path, &bytes) in classes {
        let number = 1 + size / GROUP_SIZE;
        size += bytes.len();
        groups.resize_with(number + 1, Group::new);
        if !overlay.contains_key(path) {
            groups[if boot.contains(path) { 0 } else { number }].push((path, bytes));
        }
    }
    // Code is laid out in this order, so the overlay's classes that boot does not need go last.
    groups[0].sort_by_key(|(path, _)| !boot.contains(*path));
    groups
}

fn convert(group: &Group) -> Result<Vec<u8>> {
    let options = Options {
        vm_hints: true,
        without_assertions: true,
        ..Options::default()
    };
    let mut classes = Vec::new();
    for (path, bytes) in group {
        classes.extend(
            convert_class(bytes, &options)
                .map_err(|error| anyhow!("cannot convert {path}: {error}"))?,
        );
    }
    write_dex(&classes).context("cannot write the library's dex")
}

/// A table from each descriptor to the number of its dex file and of its class definition.
pub fn class_index(dex_files: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for (number, bytes) in (0..).zip(dex_files) {
        let dex = Dex::open(bytes)?;
        entries.extend(
            dex.class_defs()
                .map(|(index, def)| (dex.descriptor(def.class).as_bytes(), [number, index.0])),
        );
    }
    Ok(table::write(&entries))
}

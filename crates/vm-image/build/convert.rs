//! Converts the class library's class files to dex files, and builds the index of their classes.
//!
//! The classes are divided into *groups*. Each group becomes one dex file, and is converted and
//! cached on its own. The *overlay* is the set of classes that minidvm adds to the class library,
//! together with the JDK's classes that it patches.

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

/// The approximate total size, in bytes, of the class files in one group. It keeps a dex file well
/// within the format's limits, and gives enough groups to convert them in parallel.
const GROUP_SIZE: usize = 6 << 20;

/// The folders of the source code that performs the conversion. A change to any of them invalidates
/// the cached dex files.
const CONVERTER_SOURCES: [&str; 3] = ["build", "../vm-dex/src", "../vm-dexer/src"];

/// The path and content of each class file that goes into one dex file.
type Group<'a> = Vec<(&'a str, &'a [u8])>;

/// Converts the JDK's `classes` and the `overlay` to dex files, using all processors. A class of
/// the overlay replaces the JDK's class of the same path.
pub fn to_dex(cache: &Cache, classes: &Files, overlay: &Files) -> Result<Vec<Vec<u8>>> {
    let sources: Result<Vec<_>> = CONVERTER_SOURCES
        .iter()
        .map(|folder| read_tree(Path::new(folder)))
        .collect();
    let converter = fingerprint(sources?);
    let groups = group(classes, overlay, &fs::read_to_string("boot-classes.txt")?);

    // Each thread takes the next group that is waiting, and writes to that group's slot of
    // `results`.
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

/// Divides the classes into groups. `boot_list` names the classes that the VM loads at start-up.
///
/// The first group holds those classes, so that start-up touches few pages of memory. It also holds
/// the whole overlay, so that editing a patch changes no other group. The other groups are formed
/// by cutting the sorted list of all the JDK's classes into pieces of about `GROUP_SIZE` bytes. The
/// cuts are chosen before the first group's classes are taken out of that list. Moving a class into
/// the first group therefore shifts no other class, and most cached dex files stay valid.
fn group<'a>(classes: &Files<'a>, overlay: &Files<'a>, boot_list: &str) -> Vec<Group<'a>> {
    let boot: HashSet<String> = boot_list
        .lines()
        .map(|name| format!("{}.class", name.replace('.', "/")))
        .collect();
    let overlay_group: Group = overlay
        .iter()
        .map(|(&path, &bytes)| (path, bytes))
        .collect();
    let mut groups = vec![overlay_group];
    let mut size = 0;
    for (&path, &bytes) in classes {
        let number = 1 + size / GROUP_SIZE;
        size += bytes.len();
        groups.resize_with(number + 1, Group::new);
        if !overlay.contains_key(path) {
            let chosen = if boot.contains(path) { 0 } else { number };
            groups[chosen].push((path, bytes));
        }
    }

    // A dex file holds the classes' code in the order of the group. Put the classes that start-up
    // needs first, so that their code is close together.
    groups[0].sort_by_key(|(path, _)| !boot.contains(*path));
    groups
}

/// Converts one group to a dex file.
fn convert(group: &Group) -> Result<Vec<u8>> {
    let options = Options {
        vm_hints: true,
        without_assertions: true,
        ..Options::default()
    };
    let mut classes = Vec::new();
    for (path, bytes) in group {
        let converted = convert_class(bytes, &options)
            .map_err(|error| anyhow!("cannot convert {path}: {error}"))?;
        classes.extend(converted);
    }
    write_dex(&classes).context("cannot write the library's dex")
}

/// Builds the table that maps each class's descriptor to the number of its dex file and the index
/// of its definition in that file.
pub fn class_index(dex_files: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for (number, bytes) in (0..).zip(dex_files) {
        let dex = Dex::open(bytes)?;
        for (index, def) in dex.class_defs() {
            entries.push((dex.descriptor(def.class).as_bytes(), [number, index.0]));
        }
    }
    Ok(table::write(&entries))
}

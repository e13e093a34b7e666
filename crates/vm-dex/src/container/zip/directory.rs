//! Finds and reads a zip's central directory, by Android's rules or by the JDK's.
//!
//! The *central directory* lists a zip's entries. The *end record*, at the end of the file, says
//! where the directory is and how many entries it has. Android and the JDK disagree about unusual
//! files, and malware is built to exploit such differences. A zip is therefore read by the rules of
//! the platform that would run it: Android's if it holds dex or is an APK, and otherwise the JDK's.
//!
//! | | Android (libziparchive) | The JDK |
//! | --- | --- | --- |
//! | The records that are used | As many as the end record says | All that are in the directory |
//! | Two entries of one name | Refused | The later one wins |
//! | Bytes before the first entry, or after the end record | Refused | Skipped |
//! | A name that holds a NUL or is not UTF-8 | Refused | Not checked here |

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::records::{
    CENTRAL_SIGNATURE, Central, END_LENGTH, END_SIGNATURE, End, LOCAL_SIGNATURE, ZIP64_END_LENGTH,
    ZIP64_LOCATOR_LENGTH,
};
use crate::container::source::Source;
use crate::container::{ANDROID_MANIFEST, ContainerError, Result, is_class_name, multidex_name};

/// The greatest distance of the end record from the end of the file. Only a comment of up to 65,535
/// bytes may follow it.
const END_RECORD_REACH: u64 = END_LENGTH + 0xffff;
/// The largest directory that is accepted, since it is read into memory whole. This is enough for
/// two million entries with long names.
const MAX_DIRECTORY_SIZE: u64 = 256 << 20;

/// The platform by whose rules a zip is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    Android,
    Jdk,
}

/// A zip's central directory, which lists its entries.
pub(super) struct Directory {
    pub rules: Rules,
    /// The record of each entry, by name. The offsets in these records count from the start of the
    /// source, including any bytes that come before the zip.
    pub entries: BTreeMap<Box<str>, Central>,
    /// The offset at which the directory starts. The entries' data must end before it.
    pub start: u64,
}

/// An end record, and where it was found.
struct Ending {
    record: End,
    /// The position of the record, or of its zip64 form (the one with 64-bit fields) if it has one.
    position: u64,
    /// Whether the record is the last thing in the file, apart from the optional comment that
    /// belongs to it. This is false if the comment holds bytes that look like another end record.
    ends_file: bool,
}

/// An entry's undecoded name, and its record in the central directory.
type Record<'d> = (&'d [u8], Central);

impl Directory {
    /// Finds and reads the directory, and chooses the rules for the zip.
    pub fn read(source: &Source<'_>) -> Result<Directory> {
        let Some((ending, start)) = locate(source)? else {
            return Err(if has_at(source, 0, b"PK") {
                damaged("its central directory is missing")
            } else {
                ContainerError::Unrecognised
            });
        };
        let End {
            count,
            directory_size,
            directory_offset,
            ..
        } = ending.record;
        if directory_size > MAX_DIRECTORY_SIZE {
            return Err(damaged(format!(
                "its central directory is larger than {MAX_DIRECTORY_SIZE} bytes"
            )));
        }
        let bytes = source.read(start, directory_size)?;
        let mut rest = &*bytes;
        let mut records: Vec<Record<'_>> =
            std::iter::from_fn(|| Central::take(&mut rest)).collect();

        let rules = rules_for(&records);
        // Android requires the directory to have at least `count` records. Under the JDK's rules,
        // having fewer is an error only if the directory also has bytes that could not be parsed.
        if (records.len() as u64) < count && (rules == Rules::Android || !rest.is_empty()) {
            return Err(damaged(format!(
                "its central directory has {} of its {count} records",
                records.len()
            )));
        }
        // If other bytes, such as a launcher script, come before the zip, the offsets in the zip do
        // not count them. `shift` is the number of those bytes.
        let shift = start - directory_offset;
        if rules == Rules::Android {
            records.truncate(count as usize);
            check_as_android(source, &ending, shift, &records, start)?;
        }

        let mut entries = BTreeMap::new();
        for (name, mut record) in records {
            record.header_offset = record.header_offset.saturating_add(shift);
            entries.insert(String::from_utf8_lossy(name).into(), record);
        }
        Ok(Directory {
            rules,
            entries,
            start,
        })
    }
}

/// Chooses Android's rules for a zip that has a `classes.dex`, or that has an Android manifest and
/// no class files.
fn rules_for(records: &[Record<'_>]) -> Rules {
    let has = |wanted: &str| records.iter().any(|(name, _)| *name == wanted.as_bytes());
    let has_class_files = || {
        records
            .iter()
            .any(|(name, _)| str::from_utf8(name).is_ok_and(is_class_name))
    };
    if has(&multidex_name(0)) || has(ANDROID_MANIFEST) && !has_class_files() {
        Rules::Android
    } else {
        Rules::Jdk
    }
}

/// Makes the checks that only Android makes. `shift` is the number of bytes before the zip, and
/// `end` is the offset at which the entries' data ends.
fn check_as_android(
    source: &Source<'_>,
    ending: &Ending,
    shift: u64,
    records: &[Record<'_>],
    end: u64,
) -> Result<()> {
    if !ending.ends_file {
        return Err(refused("it does not end with its end record"));
    }
    if shift != 0 || !has_at(source, 0, LOCAL_SIGNATURE) {
        return Err(refused("other bytes come before its first entry"));
    }
    let mut names = FxHashSet::default();
    for (name, record) in records {
        if !names.insert(name) {
            return Err(refused(format!(
                "it has two entries named {}",
                String::from_utf8_lossy(name).escape_debug()
            )));
        }
        if !is_valid_name(name) {
            return Err(refused(format!(
                "the name {} holds a NUL or is not UTF-8",
                name.escape_ascii()
            )));
        }
        if record.header_offset >= end {
            return Err(refused(format!(
                "the entry {} starts past the end of the data",
                name.escape_ascii()
            )));
        }
    }
    Ok(())
}

/// Returns whether Android accepts an entry's name. It rejects NUL, and otherwise checks only that
/// each leading byte of UTF-8 has its continuation bytes. Unlike Rust, it therefore accepts
/// surrogates and overlong forms.
fn is_valid_name(name: &[u8]) -> bool {
    let mut bytes = name.iter();
    while let Some(&first) = bytes.next() {
        let is_valid = match first.leading_ones() {
            0 => first != 0,
            length @ 2..=6 => {
                (1..length).all(|_| bytes.next().is_some_and(|byte| byte.leading_ones() == 1))
            }
            _ => false,
        };
        if !is_valid {
            return false;
        }
    }
    true
}

/// Searches backward for an end record that leads to a directory, and returns it with the
/// directory's position.
fn locate(source: &Source<'_>) -> Result<Option<(Ending, u64)>> {
    let tail_start = source.length().saturating_sub(END_RECORD_REACH);
    let tail = source.read(tail_start, source.length() - tail_start)?;
    let mut is_last = true;
    for (at, bytes) in tail.windows(END_LENGTH as usize).enumerate().rev() {
        if !bytes.starts_with(END_SIGNATURE) {
            continue;
        }
        let Some(record) = End::parse(bytes) else {
            continue;
        };
        let position = tail_start + at as u64;
        let ends_file = is_last && position + END_LENGTH + record.comment_length == source.length();
        is_last = false;

        let mut ending = Ending {
            record,
            position,
            ends_file,
        };
        // If there is a zip64 end record, the directory ends where that record starts, so its
        // position is always used. Its values are used only if a field of the ordinary end record
        // has overflowed.
        if let Some((zip64_record, zip64_position)) = zip64_end(source, position) {
            ending.position = zip64_position;
            if ending.record.overflows {
                ending.record = zip64_record;
            }
        }
        if let Some(start) = directory_start(source, &ending) {
            return Ok(Some((ending, start)));
        }
    }
    Ok(None)
}

/// Returns the zip64 end record that belongs to the end record at `end_position`, and its position.
/// The *locator* is a small record just before the end record. The zip64 record is looked for at
/// the offset that the locator gives, and then directly before the locator.
fn zip64_end(source: &Source<'_>, end_position: u64) -> Option<(End, u64)> {
    let locator_position = end_position.checked_sub(ZIP64_LOCATOR_LENGTH)?;
    let stated = End::parse_locator(&source.read(locator_position, ZIP64_LOCATOR_LENGTH).ok()?)?;
    let read_at = |position| {
        let bytes = source.read(position, ZIP64_END_LENGTH).ok()?;
        Some((End::parse_zip64(&bytes)?, position))
    };
    read_at(stated).or_else(|| read_at(locator_position.checked_sub(ZIP64_END_LENGTH)?))
}

/// Returns the position of the directory. Two places are tried: first the offset that the end
/// record gives, as on Android, and then directly before the end record, as in the JDK.
fn directory_start(source: &Source<'_>, ending: &Ending) -> Option<u64> {
    let End {
        directory_size,
        directory_offset,
        ..
    } = ending.record;
    // `latest` is where the directory starts if it ends exactly at the end record.
    let latest = ending
        .position
        .checked_sub(directory_size)
        .filter(|&latest| directory_offset <= latest)?;
    // An empty directory has no records whose signature could prove that the end record is genuine.
    // The end record is then trusted only if it is the last thing in the file.
    if directory_size == 0 {
        return ending.ends_file.then_some(latest);
    }
    [directory_offset, latest]
        .into_iter()
        .find(|&start| has_at(source, start, CENTRAL_SIGNATURE))
}

/// Returns whether the source holds the bytes `expected` at `position`.
fn has_at(source: &Source<'_>, position: u64, expected: &[u8]) -> bool {
    source
        .read(position, expected.len() as u64)
        .is_ok_and(|bytes| *bytes == *expected)
}

fn damaged(problem: impl Into<String>) -> ContainerError {
    ContainerError::DamagedZip(problem.into())
}

fn refused(problem: impl Into<String>) -> ContainerError {
    ContainerError::RefusedByAndroid(problem.into())
}

//! Converts a set of class files to dex classes, in parallel.

use std::fmt;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use vm_dex::AccessFlags;
use vm_dex::container::Entry;
use vm_dex::write::{Class, MemberRef};
use vm_dexer::{Options, PrivateMethods, convert_class};

use crate::progress;

/// A class file that cannot be converted.
#[derive(Debug)]
pub struct Reject {
    pub name: String,
    pub cause: vm_dexer::Error,
}

impl fmt::Display for Reject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.name, self.cause)
    }
}

/// Converts `entries`, and returns the classes and the files that could not be converted. If a
/// class is defined twice, the first definition is kept.
///
/// The worker threads have ended when this returns, because entering the sandbox and forking both
/// need a process with one thread.
pub fn convert(entries: &[Entry<'_>]) -> Result<(Vec<Class>, Vec<Reject>)> {
    let threads = rayon::ThreadPoolBuilder::new();
    let outcomes = threads.build_scoped(
        |thread| thread.run(),
        |pool| pool.install(|| convert_each(entries)),
    );
    let outcomes = outcomes.context("cannot start the threads that convert")?;

    let mut classes = Vec::new();
    let mut rejects = Vec::new();
    let mut seen = FxHashSet::default();
    for (outcome, entry) in outcomes.into_iter().zip(entries) {
        match outcome {
            Ok(new) => classes.extend(
                new.into_iter()
                    .filter(|class| seen.insert(class.descriptor.clone())),
            ),
            Err(cause) => rejects.push(Reject {
                name: entry.name.clone(),
                cause,
            }),
        }
    }
    Ok((classes, rejects))
}

/// Converts each class file, in two rounds.
///
/// Nestmates are classes that may call each other's private methods, such as a class and its inner
/// classes. ART requires `invoke-direct` for a call of a private method, but only the callee's
/// class file says whether the method is private. The first round therefore assumes that no method
/// is private, and records the methods that each conversion asked about. The second round repeats
/// the few conversions for which that assumption was wrong.
fn convert_each(entries: &[Entry<'_>]) -> Vec<Result<Vec<Class>, vm_dexer::Error>> {
    let bar = progress::bar("Converting", entries.len());
    let first_round = entries.par_iter().map(|entry| {
        let asked = Mutex::new(Vec::new());
        let outcome = convert_one(entry, &|method| {
            asked.lock().push(method.clone());
            false
        });
        bar.inc(1);
        (outcome, asked.into_inner())
    });
    let drafts: Vec<_> = first_round.collect();

    let drafted = drafts.iter().flat_map(|(outcome, _)| outcome).flatten();
    let private: FxHashSet<MemberRef> = drafted.flat_map(private_methods).collect();
    let is_private = |method: &MemberRef| private.contains(method);
    let second_round = drafts
        .into_par_iter()
        .zip(entries)
        .map(|((outcome, asked), entry)| {
            if asked.iter().any(is_private) {
                convert_one(entry, &is_private)
            } else {
                outcome
            }
        });
    second_round.collect()
}

/// Converts one class file. The converter calls `is_private` to ask about the methods of other
/// classes.
fn convert_one(
    entry: &Entry<'_>,
    is_private: PrivateMethods<'_>,
) -> Result<Vec<Class>, vm_dexer::Error> {
    convert_class(
        &entry.bytes,
        &Options {
            is_private: Some(is_private),
            ..Options::default()
        },
    )
}

fn private_methods(class: &Class) -> impl Iterator<Item = MemberRef> {
    class
        .methods
        .iter()
        .filter(|method| method.flags.contains(AccessFlags::PRIVATE))
        .map(|method| MemberRef {
            class: class.descriptor.clone(),
            name: method.name.clone(),
            descriptor: method.descriptor.clone(),
        })
}

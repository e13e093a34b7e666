//! Converting a set of class files, on all cores.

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

/// The first definition of a class wins. The threads have ended when this returns, as the sandbox and a fork need.
pub fn convert(entries: &[Entry<'_>]) -> Result<(Vec<Class>, Vec<Reject>)> {
    let threads = rayon::ThreadPoolBuilder::new();
    let outcomes = threads.build_scoped(
        |thread| thread.run(),
        |pool| pool.install(|| convert_each(entries)),
    );
    let outcomes = outcomes.context("cannot start the threads that convert")?;
    let (mut classes, mut rejects, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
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

/// ART demands `invoke-direct` for a call of a nestmate's private method, and only the nestmate's file tells which
/// those are. So a first round notes what each class asks about, and the few that guessed wrong are converted again.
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

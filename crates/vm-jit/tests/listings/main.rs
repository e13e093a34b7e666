//! Checks the listings that show readers what the compiler does: the examples of each pass in
//! `passes/`, and those in `docs/internals/tour.md`.
//!
//! After a change to the compiler, this command rewrites the listings. Read the difference, and
//! mend the prose around them, before you commit it.
//!
//! ```sh
//! UPDATE_LISTINGS=1 cargo test --workspace --test listings
//! ```

#![cfg(target_arch = "x86_64")]

mod example;
#[path = "../differential/machine.rs"]
mod machine;
mod passes;
mod tour;

use std::fs;
use std::path::{Path, PathBuf};

use crate::example::Example;

/// A text file that holds Java examples, and listings that are generated from them.
trait Document {
    fn path(&self) -> &Path;

    /// Returns the examples, in the order in which the file has them.
    fn examples(&self) -> Vec<Example>;

    /// Returns the text that the file should have, given the listings of each example.
    fn render(&self, listings: &[example::Listings]) -> String;
}

/// A single test checks all the documents, because their examples must share one VM. Only the first
/// VM of a process gets its heap at the usual low address, and the machine code is different for a
/// heap elsewhere.
#[test]
fn every_listing_shows_what_the_compiler_does() {
    let mut documents: Vec<Box<dyn Document>> = vec![Box::new(tour::Tour::read())];
    for file in passes::PassFile::read_all() {
        documents.push(Box::new(file));
    }

    let examples: Vec<Example> = documents.iter().flat_map(|it| it.examples()).collect();
    let mut listings = example::list_all(&examples).into_iter();

    let mut failures = Vec::new();
    for document in &documents {
        let own: Vec<_> = listings.by_ref().take(document.examples().len()).collect();
        failures.extend(check(document.path(), &document.render(&own)).err());
    }
    assert!(
        failures.is_empty(),
        "{}\nTo accept the new listings, run the test with UPDATE_LISTINGS=1.",
        failures.join("\n")
    );
}

/// Compares a file with the text that it should have, and describes the first line that differs.
/// If `UPDATE_LISTINGS` is set, it writes the text to the file instead.
fn check(path: &Path, wanted: &str) -> Result<(), String> {
    let found = fs::read_to_string(path).unwrap();
    if found.lines().eq(wanted.lines()) {
        return Ok(());
    }
    if std::env::var_os("UPDATE_LISTINGS").is_some() {
        fs::write(path, wanted).unwrap();
        return Ok(());
    }

    let pairs = found.lines().zip(wanted.lines());
    let equal_lines = pairs.take_while(|(found, wanted)| found == wanted).count();
    let line_of = |text: &str| {
        text.lines()
            .nth(equal_lines)
            .unwrap_or("(the end)")
            .to_owned()
    };
    Err(format!(
        "{}:{}\n  the file has: {}\n  the VM gives: {}",
        path.display(),
        equal_lines + 1,
        line_of(&found),
        line_of(wanted)
    ))
}

/// Resolves a path that is relative to this crate's folder.
fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

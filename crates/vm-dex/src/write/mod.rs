//! The dex writer, which turns a symbolic model of classes into dex files.
//!
//! The caller describes each [`Class`] with names and labels. The writer replaces the names by
//! indices into the file's sorted tables, and the labels by offsets.
//!
//! | Step | Module |
//! |---|---|
//! | Describe the classes | `model`, `text` |
//! | Collect and number everything that the classes name | `pool`, `table`, `definition` |
//! | Lay out and encode each method | `assemble`, `pack` |
//! | Encode constants and annotations | `values`, `annotations` |
//! | Write the sections and the header | `file`, `header`, `output`, `buffer` |
//!
//! **The order of the sections must not change.** [`crate::Dex::is_converter_output`] recognises
//! this writer's files by that order, including files that users have stored. The module `file` has
//! the details.

mod annotations;
mod assemble;
mod buffer;
mod definition;
mod file;
mod header;
mod model;
mod output;
mod pack;
mod pool;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod values;

use rustc_hash::{FxHashMap, FxHashSet};

pub use header::repair_checksum;
pub use model::*;
use pool::Pool;
pub use text::{Signature, Text, is_field_type};

/// The reason why classes cannot be written as dex.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("the classes name more than 65,536 {0}, the most that one dex file holds")]
    TooMany(&'static str),
    #[error("class {0} is defined twice")]
    DuplicateClass(Text),
    #[error("class {class} defines {member} twice")]
    DuplicateMember { class: Text, member: Text },
    #[error("malformed descriptor {0:?}")]
    BadDescriptor(Text),
    #[error("{class}->{method}: {problem}")]
    BadCode {
        class: Text,
        method: Text,
        problem: &'static str,
    },
}

/// Writes one dex file that holds all of `classes`. Fails if they do not fit in one.
pub fn write_dex(classes: &[Class]) -> Result<Vec<u8>, WriteError> {
    check_distinct(classes)?;
    let (pool, class_count) = Pool::collect(classes)?;
    match pool.overflow {
        Some(table) => Err(WriteError::TooMany(table)),
        None => file::write(&supertypes_first(&classes[..class_count]), pool),
    }
}

/// Writes as many dex files as the classes need, and at least one. Each file is filled with the
/// next classes in the given order, until one of its tables is full.
pub fn write_multidex(mut classes: &[Class]) -> Result<Vec<Vec<u8>>, WriteError> {
    check_distinct(classes)?;
    let mut files = Vec::new();
    while !classes.is_empty() || files.is_empty() {
        let (pool, class_count) = Pool::collect(classes)?;
        if class_count == 0
            && let Some(table) = pool.overflow
        {
            return Err(WriteError::TooMany(table));
        }
        files.push(file::write(
            &supertypes_first(&classes[..class_count]),
            pool,
        )?);
        classes = &classes[class_count..];
    }
    Ok(files)
}

/// Checks that no two classes have the same name.
fn check_distinct(classes: &[Class]) -> Result<(), WriteError> {
    let mut seen = FxHashSet::default();
    for class in classes {
        if !seen.insert(&class.descriptor) {
            return Err(WriteError::DuplicateClass(class.descriptor.clone()));
        }
    }
    Ok(())
}

/// Orders the classes so that each follows its supertypes, as the format requires, and otherwise
/// keeps their order.
///
/// This is a topological sort by depth-first search, with `path` as the stack. A cycle of
/// supertypes is not an error here; the VM reports it when it loads the classes.
fn supertypes_first(classes: &[Class]) -> Vec<&Class> {
    let mut unvisited: FxHashMap<&Text, &Class> = classes
        .iter()
        .map(|class| (&class.descriptor, class))
        .collect();
    let mut order = Vec::with_capacity(classes.len());
    let mut path = Vec::new();
    for root in classes {
        path.extend(unvisited.remove(&root.descriptor));
        while let Some(&class) = path.last() {
            let mut supertypes = class.superclass.iter().chain(&class.interfaces);
            match supertypes.find_map(|name| unvisited.remove(name)) {
                Some(supertype) => path.push(supertype),
                None => order.extend(path.pop()),
            }
        }
    }
    order
}

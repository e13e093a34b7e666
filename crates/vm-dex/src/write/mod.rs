//! The dex writer: a symbolic model of classes, and its serialisation.
//!
//! | Step | Module |
//! |---|---|
//! | Collect and sort everything that the classes name | `pool` |
//! | Lay out and encode each method | `assemble` |
//! | Encode constants and annotations | `values`, `annotations` |
//! | Write the sections and the header | `file` |

mod annotations;
mod assemble;
mod buffer;
mod file;
mod model;
mod pool;
#[cfg(test)]
mod tests;
mod text;
mod values;

use rustc_hash::{FxHashMap, FxHashSet};

pub use file::repair_checksum;
pub use model::*;
use pool::Pool;
pub use text::{Signature, Text, is_field_type};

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

/// One dex file that holds all of `classes`.
pub fn write_dex(classes: &[Class]) -> Result<Vec<u8>, WriteError> {
    check_distinct(classes)?;
    let (pool, taken) = Pool::collect(classes)?;
    match pool.overflow {
        Some(table) => Err(WriteError::TooMany(table)),
        None => file::write(&supertypes_first(&classes[..taken]), pool),
    }
}

/// As many dex files as the format's limits demand, each filled with the next classes in the given order.
pub fn write_multidex(mut classes: &[Class]) -> Result<Vec<Vec<u8>>, WriteError> {
    check_distinct(classes)?;
    let mut files = Vec::new();
    while !classes.is_empty() || files.is_empty() {
        let (pool, taken) = Pool::collect(classes)?;
        if let (0, Some(table)) = (taken, pool.overflow) {
            return Err(WriteError::TooMany(table));
        }
        files.push(file::write(&supertypes_first(&classes[..taken]), pool)?);
        classes = &classes[taken..];
    }
    Ok(files)
}

fn check_distinct(classes: &[Class]) -> Result<(), WriteError> {
    let mut seen = FxHashSet::default();
    match classes.iter().find(|class| !seen.insert(&class.descriptor)) {
        Some(class) => Err(WriteError::DuplicateClass(class.descriptor.clone())),
        None => Ok(()),
    }
}

/// The given order, except that each class follows its supertypes. A cycle is left for the linker to report.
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
            match class
                .superclass
                .iter()
                .chain(&class.interfaces)
                .find_map(|name| unvisited.remove(name))
            {
                Some(supertype) => path.push(supertype),
                None => order.extend(path.pop()),
            }
        }
    }
    order
}

//! The checks that Android makes before it opens a dex file. A file that breaks one rule is refused whole.
//!
//! Each module lists its rules at its top.
//!
//! | What is checked | Module |
//! |---|---|
//! | The version, the checksum, and the places that the header gives | `header` |
//! | The map, and that the sections follow it without overlap | `layout` |
//! | The encoding and the order of strings | `strings` |
//! | The tables of types, prototypes, fields and methods | `ids`, `names` |
//! | Constants | `values` |
//! | Method handles and call sites | `call_sites` |
//! | Annotations, and the sets and directories that hold them | `annotations` |
//! | The frame, try ranges and handlers of each method | `code` |
//! | Line numbers and the names of variables | `debug_info` |
//! | Classes and their supertypes | `class_defs` |
//! | The members of classes | `class_data`, `flags` |
//! | The restrictions on the members of Android's own classes | `hidden_api` |
//!
//! Every section is read once, after the sections that it points into. Reading one yields the set of offsets at which
//! its items start, so a pointer is checked by testing a bit. Instructions are left to the bytecode verifier.

/// Fails with a formatted cause unless the condition holds. The loop over the items adds which item it was.
macro_rules! require {
    ($condition:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::validate::fault(format_args!($($cause)+)));
        }
    };
}

mod annotations;
mod bit_set;
mod call_sites;
mod class_data;
mod class_defs;
mod code;
mod debug_info;
mod flags;
mod header;
mod hidden_api;
mod ids;
mod layout;
mod names;
mod strings;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;

pub(crate) use header::CHECKSUM_END;
use layout::Layout;
use names::Names;
pub(crate) use names::is_space;

use crate::section::Section;
use crate::{Dex, DexError, Result};

/// Android enforces some rules only from this version on, because older tools wrote files that break them.
const STRICT_VERSION: u16 = 37;

impl Dex<'_> {
    /// Gives Android's verdict on the file, in time that is linear in its size.
    pub fn validate(&self) -> Result<()> {
        header::check(self)?;
        let layout = Layout::read(self)?;

        strings::check_section(self, &layout)?;
        let type_lists = ids::check_type_lists(self, &layout)?;
        let types = ids::check_tables(self, Names::Android)?;

        let arrays = values::check_arrays(self, &layout)?;
        call_sites::check(self, &layout, &arrays)?;
        let directories = annotations::check(self, &layout)?;
        debug_info::check(self, &layout)?;
        let code = code::check(self, &layout)?;

        let classes = class_defs::check(self, &types, &type_lists, &directories, &arrays)?;
        class_data::check(self, &layout, &types, &classes, &code)?;
        hidden_api::check(self, &layout)
    }

    /// Checks the file before the VM runs it. That is Android's verdict, unless `minidvm dex` wrote the file: such a
    /// file stands for class files, and may hold any name or flag that the JVM allows.
    pub fn validate_to_run(&self) -> Result<()> {
        if self.is_converter_output() {
            header::check(self)?;
            return self.validate_ids();
        }
        self.validate()
    }

    /// Whether our own writer laid out this file. It alone starts the data with the strings and puts the debug
    /// information after the code: D8 and dx put the code before the strings, and smali puts it after the debug
    /// information.
    pub fn is_converter_output(&self) -> bool {
        let Ok(sections) = layout::listed_sections(self) else {
            return false;
        };
        let mut data = sections.skip_while(|&section| {
            section.is_some_and(|it| it as u16 <= Section::MethodHandles as u16)
        });
        data.next() == Some(Some(Section::StringData))
            && data.any(|section| section == Some(Section::Code))
            && data.next() == Some(Some(Section::DebugInfo))
    }

    /// Checks only the tables of ids, and allows any name that a class file may hold.
    ///
    /// This is for dex that was converted from class files. It can hold names and flags that
    /// Android refuses. What belongs to one class is checked when it is read.
    pub fn validate_ids(&self) -> Result<()> {
        strings::check_table(self)?;
        ids::check_tables(self, Names::Jvm).map(drop)
    }
}

#[cold]
fn fault(cause: fmt::Arguments<'_>) -> DexError {
    DexError::Malformed(cause.to_string())
}

/// Calls `check` with the index of each row of a table, and names the row in its error.
fn check_rows(table: Section, count: u32, mut check: impl FnMut(u32) -> Result<()>) -> Result<()> {
    for index in 0..count {
        check(index).map_err(|cause| fault(format_args!("{} {index}: {cause}", table.item())))?;
    }
    Ok(())
}

/// Checks that the keys of a list rise, so that the list is sorted and has no duplicates.
struct Ascending<T>(Option<T>);

impl<T: PartialOrd> Ascending<T> {
    fn new() -> Ascending<T> {
        Ascending(None)
    }

    /// Checks the next key. `what` names it in the error.
    #[inline]
    fn check(&mut self, key: T, what: impl fmt::Display) -> Result<()> {
        require!(
            self.0.as_ref().is_none_or(|previous| *previous < key),
            "{what} is out of order or repeated"
        );
        self.0 = Some(key);
        Ok(())
    }
}

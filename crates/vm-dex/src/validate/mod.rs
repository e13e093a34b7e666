//! Validates the structure of a dex file, with the checks that Android makes before it opens one. A
//! file that breaks any rule is refused as a whole.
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
//! A *section* holds the file's items of one kind, such as all its strings. Every section is read
//! once, after the sections that it points into. Reading a section yields the set of offsets at
//! which its items start, so a later pointer is checked by testing one bit. Instructions are left
//! to the bytecode verifier.

/// Returns an error with the formatted message unless the condition holds. The message may say
/// "it", because the loop that checks the items puts the name of the item in front.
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

use layout::Layout;
use names::Names;

use crate::section::Section;
use crate::{Dex, DexError, Result};

/// The first version of the format for which Android enforces its stricter rules on access flags
/// and on the order of classes. Older tools wrote files that break them.
const STRICT_VERSION: u16 = 37;

impl Dex<'_> {
    /// Checks the file as Android would, in time that is linear in its size.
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

    /// Checks the file before the VM runs it. Android's rules apply, unless `minidvm dex` wrote the
    /// file. A file from that command was converted from class files, and may hold any name or flag
    /// that the JVM allows.
    pub fn validate_to_run(&self) -> Result<()> {
        if self.is_converter_output() {
            header::check(self)?;
            return self.validate_ids();
        }
        self.validate()
    }

    /// Returns whether minidvm's own writer produced this file, judging by the order of its
    /// sections.
    ///
    /// No other tool does both of these things: put the text of the strings first after the tables
    /// of ids, and put the debug information directly after the code. Android's compilers D8 and dx
    /// put the code before the strings, and the smali assembler puts the code after the debug
    /// information. Users have stored converted files that would fail Android's rules, so this
    /// function must go on recognising them.
    ///
    /// A file in which no method has line numbers has no debug information. It is not recognised,
    /// and Android's rules apply to it.
    pub fn is_converter_output(&self) -> bool {
        let Ok(sections) = layout::listed_sections(self) else {
            return false;
        };
        let is_header_or_table = |section: &Option<Section>| {
            section.is_some_and(|section| section as u16 <= Section::MethodHandles as u16)
        };
        let mut data = sections.skip_while(is_header_or_table);
        data.next() == Some(Some(Section::StringData))
            && data.any(|section| section == Some(Section::Code))
            && data.next() == Some(Some(Section::DebugInfo))
    }

    /// Checks only the tables of strings, types, prototypes, fields, methods and classes, and
    /// allows any name that a class file may hold.
    ///
    /// This is meant for dex that was converted from class files, which can hold names and flags
    /// that Android refuses. The items of each class are checked later, when they are read.
    pub fn validate_ids(&self) -> Result<()> {
        strings::check_table(self)?;
        ids::check_tables(self, Names::Jvm).map(drop)
    }
}

/// Returns the error for a broken rule.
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

/// A checker that a list is sorted and has no duplicates. It is given the keys one by one, and
/// holds the previous key.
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

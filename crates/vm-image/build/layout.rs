//! Lays out the *image*, which is the one block of bytes that holds the embedded class library, and
//! generates the Rust constants that say where its parts are. `src/lib.rs` includes both the bytes
//! and the constants.

use std::fmt::Write;
use std::ops::Range;

use crate::table;

/// The alignment of each part. No structure in a dex file needs a larger alignment.
const ALIGNMENT: usize = 8;

/// An image under construction.
#[derive(Default)]
pub struct Layout {
    pub bytes: Vec<u8>,
    /// The Rust source of the constants that have been defined so far.
    pub constants: String,
}

impl Layout {
    /// Appends a part, and returns the range of bytes that it occupies in the image.
    pub fn append(&mut self, part: &[u8]) -> Range<usize> {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(part);
        start..self.bytes.len()
    }

    /// Appends a part, and defines the constant `name` as the range of bytes that it occupies.
    pub fn append_named(&mut self, name: &str, part: &[u8]) {
        let range = self.append(part);
        self.define(name, "Range<usize>", range);
    }

    /// Appends the files, and then a table that maps each file's path to its start and end in the
    /// image. Defines the constant `name` as the range of the table.
    pub fn append_files<'a>(
        &mut self,
        name: &str,
        files: impl Iterator<Item = (&'a str, &'a [u8])>,
    ) {
        let mut entries = Vec::new();
        for (path, content) in files {
            let Range { start, end } = self.append(content);
            entries.push((path.as_bytes(), [start as u32, end as u32]));
        }
        self.append_named(name, &table::write(&entries));
    }

    /// Defines a Rust constant. The `Debug` form of `value` must be a valid Rust expression.
    pub fn define(&mut self, name: &str, type_name: &str, value: impl std::fmt::Debug) {
        writeln!(self.constants, "const {name}: {type_name} = {value:?};")
            .expect("writing to a String cannot fail");
    }
}

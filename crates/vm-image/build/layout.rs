//! Lays the image out as one block of bytes, and writes the Rust constants that say where its parts are.

use std::fmt::Write;
use std::ops::Range;

use crate::table;

/// Enough for every item of a dex file.
const ALIGNMENT: usize = 8;

#[derive(Default)]
pub struct Layout {
    pub bytes: Vec<u8>,
    pub constants: String,
}

impl Layout {
    pub fn append(&mut self, part: &[u8]) -> Range<usize> {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(part);
        start..self.bytes.len()
    }

    pub fn append_named(&mut self, name: &str, part: &[u8]) {
        let range = self.append(part);
        self.define(name, "Range<usize>", range);
    }

    /// Appends the files, and a table `name` from each one's path to its start and end.
    pub fn append_files<'a>(
        &mut self,
        name: &str,
        files: impl Iterator<Item = (&'a str, &'a [u8])>,
    ) {
        let locate = |(path, content): (&'a str, &[u8])| {
            let Range { start, end } = self.append(content);
            (path.as_bytes(), [start as u32, end as u32])
        };
        let entries: Vec<_> = files.map(locate).collect();
        self.append_named(name, &table::write(&entries));
    }

    pub fn define(&mut self, name: &str, type_name: &str, value: impl std::fmt::Debug) {
        writeln!(self.constants, "const {name}: {type_name} = {value:?};")
            .expect("a String takes any write");
    }
}

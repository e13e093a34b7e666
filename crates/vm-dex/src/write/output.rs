//! The dex file while it is being written: its bytes, and the map of its sections.

use rustc_hash::FxHashMap;

use super::buffer::Buffer;
use crate::section::Section;

/// One row of the map: a section, the number of its items, and its offset.
pub(super) struct MapEntry {
    pub section: Section,
    pub count: u32,
    pub offset: u32,
}

/// The file so far. All the items of a section must be written before the next section begins.
pub(super) struct Output {
    pub bytes: Vec<u8>,
    /// The sections so far, in the order of the file. An empty table of ids has a row too, because
    /// the header is filled in from these rows. [`Output::write_map`] leaves such rows out.
    pub map: Vec<MapEntry>,
    /// The offset of each item that [`Output::shared`] has written to the current section.
    shared_items: FxHashMap<Vec<u8>, u32>,
}

impl Output {
    /// Starts a file with `reserved` zero bytes, which will hold the sections that `map` lists.
    pub fn new(reserved: usize, map: Vec<MapEntry>) -> Output {
        Output {
            bytes: vec![0; reserved],
            map,
            shared_items: FxHashMap::default(),
        }
    }

    /// Starts an item of `section`, and returns its offset. The caller then appends its bytes.
    pub fn begin(&mut self, section: Section) -> u32 {
        let offset = self.bytes.align(section.alignment());
        match self.map.last_mut() {
            Some(entry) if entry.section == section => entry.count += 1,
            _ => {
                self.map.push(MapEntry {
                    section,
                    count: 1,
                    offset,
                });
                self.shared_items = FxHashMap::default();
            }
        }
        offset
    }

    /// Writes `item` to `section`, and returns its offset. If this function has already written the
    /// same bytes to the section, it returns the earlier offset and writes nothing.
    pub fn shared(&mut self, section: Section, item: Vec<u8>) -> u32 {
        let is_current = self
            .map
            .last()
            .is_some_and(|entry| entry.section == section);
        if is_current && let Some(&offset) = self.shared_items.get(&item) {
            return offset;
        }

        let offset = self.begin(section);
        self.bytes.extend_from_slice(&item);
        self.shared_items.insert(item, offset);
        offset
    }

    /// Overwrites bytes that have already been written or reserved.
    pub fn patch(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    /// Writes the map as the last section, and returns its offset.
    pub fn write_map(&mut self) -> u32 {
        let offset = self.begin(Section::Map);
        let entries: Vec<&MapEntry> = self.map.iter().filter(|entry| entry.count > 0).collect();
        self.bytes.u32(entries.len() as u32);
        for entry in entries {
            self.bytes.u32(entry.section as u32);
            self.bytes.u32(entry.count);
            self.bytes.u32(entry.offset);
        }
        offset
    }
}

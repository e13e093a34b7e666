//! The rules for the map, and for how sections and their items lie in the file.
//!
//! A *section* holds items of one kind, and the *map* has a row for each section. The *data area*
//! is the part of the file that the header sets aside for items of variable size. A *container* is
//! a file of version 041, which may hold several dex files.
//!
//! - Each row of the map names a known kind of section, and no kind appears twice. The rows are
//!   sorted by offset, and every offset lies inside the file.
//! - The map lists the header, the map itself, and each table that the header points to, and agrees
//!   with the header about their offsets and sizes.
//! - The other sections together have no more items than the data area has bytes.
//! - Items of variable size lie in the data area.
//! - A section ends before the next one starts. An empty section may not start exactly where the
//!   previous section ends.
//! - Padding between items and between sections is zero, except in a container.

use std::ops::Range;

use super::bit_set::BitSet;
use super::header::{self, Table};
use super::{Ascending, fault};
use crate::cursor::{Cursor, u16_at, u32_at};
use crate::section::{MAP_ROW_SIZE, Section};
use crate::{Dex, DexError, Result};

/// One row of the map.
#[derive(Clone, Copy)]
struct Row {
    section: Section,
    count: u32,
    offset: usize,
}

/// A file's map, once it has been checked.
pub(super) struct Layout<'a> {
    dex: Dex<'a>,
    rows: Vec<Row>,
    data_area: Range<usize>,
}

/// The offsets at which the items of one section start.
pub(super) struct Items {
    section: Section,
    /// The section's offset in the file.
    base: usize,
    /// The offset of each item, counted from `base`.
    starts: BitSet,
}

impl Items {
    /// Checks that `offset` points to one of the items.
    #[inline]
    pub fn check(&self, offset: u32) -> Result<()> {
        let is_item = (offset as usize)
            .checked_sub(self.base)
            .is_some_and(|at| self.starts.contains(at));
        require!(
            is_item,
            "no {} starts at offset {offset:#x}",
            self.section.item()
        );
        Ok(())
    }

    /// Checks that `offset` points to one of the items, or is 0 for none.
    #[inline]
    pub fn check_optional(&self, offset: u32) -> Result<()> {
        if offset == 0 {
            Ok(())
        } else {
            self.check(offset)
        }
    }
}

/// Returns the kind of each row of the map, in order and unchecked. An unknown kind is `None`.
pub(super) fn listed_sections<'a>(
    dex: &Dex<'a>,
) -> Result<impl Iterator<Item = Option<Section>> + use<'a>> {
    let rows = Cursor::new(dex.data, header::map_offset(dex), "the map")
        .counted_table::<MAP_ROW_SIZE>()?;
    Ok(rows.iter().map(|row| Section::from_code(u16_at(row, 0))))
}

impl<'a> Layout<'a> {
    /// Reads and checks the map, and compares it with what the header says about the same sections.
    pub fn read(dex: &Dex<'a>) -> Result<Layout<'a>> {
        let mut layout = Layout {
            dex: *dex,
            rows: Vec::new(),
            data_area: header::data_area(dex),
        };
        let offset = header::map_offset(dex);
        let in_map = |cause| fault(format_args!("the map at offset {offset:#x}: {cause}"));
        layout.read_rows(offset).map_err(in_map)?;
        layout.check_item_count().map_err(in_map)?;

        let header = Table {
            section: Section::Header,
            count: 1,
            offset: dex.start,
            row_size: dex.header_size(),
        };
        let map = Table {
            section: Section::Map,
            count: 1,
            offset,
            row_size: 4 + MAP_ROW_SIZE * layout.rows.len(),
        };
        let tables = [header, map].into_iter().chain(header::tables(dex));
        for table in tables {
            if let Some(position) = layout.find_table(&table).map_err(in_map)? {
                let end = table.offset + table.count as usize * table.row_size;
                layout.check_gap(position, end)?;
            }
        }
        Ok(layout)
    }

    /// Reads the rows of the map, and checks their kinds and their order.
    fn read_rows(&mut self, map_offset: usize) -> Result<()> {
        let mut order = Ascending::new();
        for row in
            Cursor::new(self.dex.data, map_offset, "the map").counted_table::<MAP_ROW_SIZE>()?
        {
            let code = u16_at(row, 0);
            let section = Section::from_code(code)
                .ok_or_else(|| fault(format_args!("unknown section {code:#06x}")))?;
            let name = section.item();
            let offset = u32_at(row, 8) as usize;
            require!(
                self.position(section).is_none(),
                "it lists the {name} section twice"
            );
            let is_inside = (self.dex.start..self.dex.data.len()).contains(&offset);
            require!(
                is_inside,
                "the {name} section at offset {offset:#x} is not inside the file"
            );
            order.check(offset, format_args!("the offset of the {name} section"))?;
            self.rows.push(Row {
                section,
                count: u32_at(row, 4),
                offset,
            });
        }
        Ok(())
    }

    /// Checks that the data area has at least as many bytes as the map lists items. The header and
    /// the six tables that it points to are left out of the count.
    fn check_item_count(&self) -> Result<()> {
        let after_tables = self
            .rows
            .iter()
            .filter(|row| row.section as u16 > Section::ClassDefs as u16);
        let items: usize = after_tables.map(|row| row.count as usize).sum();
        let bytes = self.data_area.len();
        require!(
            items <= bytes,
            "it lists {items} items, but the data section has only {bytes} bytes"
        );
        Ok(())
    }

    /// Returns the position of the map's row for `table`, and checks that the row agrees with the
    /// header. An empty table needs no row.
    fn find_table(&self, table: &Table) -> Result<Option<usize>> {
        let name = table.section.item();
        let Some(position) = self.position(table.section) else {
            require!(table.count == 0, "it does not list the {name} section");
            return Ok(None);
        };
        let Row { count, offset, .. } = self.rows[position];
        require!(
            count == table.count && offset == table.offset,
            "it gives the {name} section {count} items at offset {offset:#x}, \
             but the header gives {} at {:#x}",
            table.count,
            table.offset
        );
        Ok(Some(position))
    }

    /// Returns the position of a section's row in the map.
    fn position(&self, section: Section) -> Option<usize> {
        self.rows.iter().position(|row| row.section == section)
    }

    /// Calls `check` for each item of a section, and returns the offsets of the items. `check`
    /// receives a cursor at the item's start, and must leave it at the item's end.
    pub fn walk(
        &self,
        section: Section,
        mut check: impl FnMut(&mut Cursor<'a>) -> Result<()>,
    ) -> Result<Items> {
        let mut items = Items {
            section,
            base: 0,
            starts: BitSet::default(),
        };
        let Some(position) = self.position(section) else {
            return Ok(items);
        };
        let Row { count, offset, .. } = self.rows[position];
        let file = self.dex.data;
        let alignment = section.alignment();
        let limit = self
            .rows
            .get(position + 1)
            .map_or(file.len(), |next| next.offset);

        items.base = offset;
        let mut end = offset;
        for index in 0..count {
            let start = end.next_multiple_of(alignment);
            let name = section.item();
            require!(
                start < limit,
                "the {name} section at offset {offset:#x} ends after {index} of its {count} items"
            );
            self.check_padding(end..start, section)?;
            let mut cursor = Cursor::new(file, start, name);
            check(&mut cursor).map_err(|cause| in_item(section, start, cause))?;
            items.starts.insert(start - offset);
            end = file.len() - cursor.rest.len();
        }
        self.check_gap(position, end)?;
        self.check_in_data_area(section, offset..end)?;
        Ok(items)
    }

    /// Checks that a section lies in the data area. The tables of call sites and method handles are
    /// exempt, because their rows have a fixed size.
    fn check_in_data_area(
        &self,
        section: Section,
        Range { start, end }: Range<usize>,
    ) -> Result<()> {
        let is_table = matches!(section, Section::CallSiteIds | Section::MethodHandles);
        require!(
            is_table || self.data_area.start <= start && end <= self.data_area.end,
            "the {} section at offset {start:#x} is not inside the data section",
            section.item()
        );
        Ok(())
    }

    /// Checks the gap between a section and the next one. `position` is the first section's row in
    /// the map, and `end` is the offset at which that section ends.
    fn check_gap(&self, position: usize, end: usize) -> Result<()> {
        let Some(next) = self.rows.get(position + 1) else {
            return Ok(());
        };
        let name = self.rows[position].section.item();
        let next_name = next.section.item();
        let offset = next.offset;
        require!(
            end <= offset,
            "the {name} section overlaps the {next_name} section at offset {offset:#x}"
        );
        require!(
            next.count > 0 || end < offset,
            "the {next_name} section at offset {offset:#x} is empty"
        );
        self.check_padding(end..offset, next.section)
    }

    /// Checks that the bytes in `padding` are zero. `before` is the section of the item that
    /// follows.
    #[inline]
    fn check_padding(&self, padding: Range<usize>, before: Section) -> Result<()> {
        // In a container, the gaps between one file's sections hold the sections of the other
        // files.
        if self.dex.is_in_container() {
            return Ok(());
        }
        for offset in padding {
            let is_zero = self.dex.data.get(offset) == Some(&0);
            require!(
                is_zero,
                "the padding at offset {offset:#x}, before the {}, is not zero",
                before.item()
            );
        }
        Ok(())
    }
}

/// Adds the kind and offset of an item to an error that was found inside it.
#[cold]
fn in_item(section: Section, offset: usize, cause: DexError) -> DexError {
    let item = section.item();
    match cause {
        DexError::OutOfBounds { .. } => fault(format_args!(
            "the {item} at offset {offset:#x} runs past the end of the file"
        )),
        cause => fault(format_args!("the {item} at offset {offset:#x}: {cause}")),
    }
}

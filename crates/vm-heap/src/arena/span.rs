//! Spans, which are the pieces into which the heap's pages are divided, and the table that finds a
//! span from an address.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::object::HeapAddr;
use crate::object::size_class::{PAGE_SIZE, SizeClass};

/// Whole pages that hold either a block of cells of one size class, or one large object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: HeapAddr,
    pub size: u32,
    /// The size class of a block, or `None` for a large object.
    pub class: Option<SizeClass>,
}

impl Span {
    pub fn pages(self) -> Range<HeapAddr> {
        self.start..self.start + self.size
    }

    /// Returns the size of a block's cells. A large object counts as a single cell.
    pub fn cell_size(self) -> u32 {
        self.class.map_or(self.size, SizeClass::cell_size)
    }

    pub fn cell_count(self) -> u32 {
        self.size / self.cell_size()
    }

    /// Returns the addresses of the cells: the pages, less a remainder that is too small for a
    /// cell.
    pub fn cells(self) -> Range<HeapAddr> {
        self.start..self.start + self.cell_count() * self.cell_size()
    }
}

/// The table that gives, for each page in use, the start and the size class of its span. The marker
/// uses it to find the array that a dirty card lies in.
///
/// A span's start is a multiple of the page size, which leaves the low bits of an entry for the
/// class. Those bits hold the index of the size class plus one, or 0 for a large object.
///
/// Entries are written under the allocator's lock, before the span holds an object. Relaxed
/// accesses suffice, because an entry matters to the marker only after it has found a mark or a
/// dirty card in that span.
#[derive(Clone, Copy)]
pub(crate) struct SpanTable<'a>(&'a [AtomicU32]);

impl<'a> SpanTable<'a> {
    #[inline(always)]
    pub fn new(entries: &'a [AtomicU32]) -> SpanTable<'a> {
        SpanTable(entries)
    }

    /// Writes the entry of each page of a new span.
    pub fn record(self, span: Span) {
        debug_assert!(span.start.is_multiple_of(PAGE_SIZE) && span.size.is_multiple_of(PAGE_SIZE));
        let entry = span.start + span.class.map_or(0, |class| class.index() as u32 + 1);
        let pages = (span.start / PAGE_SIZE) as usize..(span.pages().end / PAGE_SIZE) as usize;
        for slot in &self.0[pages] {
            slot.store(entry, Relaxed);
        }
    }

    /// Returns the start of the cell or large object that covers `at`, which must lie in a span.
    #[inline]
    pub fn cell_covering(self, at: HeapAddr) -> HeapAddr {
        let entry = self.0[(at / PAGE_SIZE) as usize].load(Relaxed);
        let class = entry % PAGE_SIZE;
        let start = entry - class;
        match class.checked_sub(1) {
            Some(class) => at - (at - start) % SizeClass::from_index(class as usize).cell_size(),
            None => start,
        }
    }
}

//! Spans: the pieces into which the heap's pages are divided.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::size_class::{PAGE_SIZE, SizeClass};

/// Whole pages that hold either a block of cells of one class, or one large object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: u32,
    pub size: u32,
    pub class: Option<SizeClass>,
}

impl Span {
    pub fn pages(self) -> Range<u32> {
        self.start..self.start + self.size
    }

    pub fn cell_size(self) -> u32 {
        self.class.map_or(self.size, SizeClass::cell_size)
    }

    pub fn cell_count(self) -> u32 {
        self.size / self.cell_size()
    }

    /// The pages, less the remainder that is too small for a cell.
    pub fn cells(self) -> Range<u32> {
        self.start..self.start + self.cell_count() * self.cell_size()
    }
}

/// For each page in use, its span's start and class. This is how a dirty card finds the array that it lies in.
#[derive(Clone, Copy)]
pub(crate) struct SpanTable<'a>(&'a [AtomicU32]);

impl<'a> SpanTable<'a> {
    #[inline(always)]
    pub fn new(entries: &'a [AtomicU32]) -> SpanTable<'a> {
        SpanTable(entries)
    }

    pub fn record(self, span: Span) {
        // The start is a multiple of the page size, which leaves the low bits for the class; 0 is a large object.
        let entry = span.start + span.class.map_or(0, |class| class.index() as u32 + 1);
        let pages = (span.start / PAGE_SIZE) as usize..(span.pages().end / PAGE_SIZE) as usize;
        self.0[pages]
            .iter()
            .for_each(|slot| slot.store(entry, Relaxed));
    }

    /// The start of the cell or large object that covers `at`, which lies in a span.
    #[inline]
    pub fn cell_covering(self, at: u32) -> u32 {
        let entry = self.0[(at / PAGE_SIZE) as usize].load(Relaxed);
        let (start, class) = (entry - entry % PAGE_SIZE, entry % PAGE_SIZE);
        match class.checked_sub(1) {
            Some(class) => at - (at - start) % SizeClass::from_index(class as usize).cell_size(),
            None => start,
        }
    }
}

//! The page allocator, which uses best fit with coalescing.
//!
//! An *extent* is a range of free pages. The *frontier* is the address from which all pages are
//! free. A request takes the smallest extent that is large enough, or else advances the frontier.
//! Freed pages merge with their free neighbours, so no extent touches another or the frontier. For
//! example, if pages 1 to 5 are in use, freeing page 4 makes an extent, and then freeing page 5
//! moves the frontier back to page 4.
//!
//! The allocator also knows which pages are *resident*. A page that is not resident reads as zero,
//! and so needs no zeroing when it is handed out.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::object::HeapAddr;
use crate::object::size_class::PAGE_SIZE;

/// The free pages of the heap.
pub(crate) struct Pages {
    /// The size of each extent, by its start.
    by_start: BTreeMap<HeapAddr, u32>,
    /// The same extents, as (size, start).
    by_size: BTreeSet<(u32, HeapAddr)>,
    /// Everything from here up is free.
    frontier: HeapAddr,
    capacity: HeapAddr,
    /// Whether each page has been handed out since it last came from the kernel.
    resident: Vec<bool>,
}

/// Returns the numbers of the pages in `range`.
fn indices(range: &Range<HeapAddr>) -> Range<usize> {
    (range.start / PAGE_SIZE) as usize..(range.end / PAGE_SIZE) as usize
}

impl Pages {
    pub fn new(capacity: HeapAddr) -> Pages {
        // The first page stays empty, so that no object lies at address 0, which means null.
        Pages {
            by_start: BTreeMap::new(),
            by_size: BTreeSet::new(),
            frontier: PAGE_SIZE,
            capacity,
            resident: Vec::new(),
        }
    }

    pub fn frontier(&self) -> HeapAddr {
        self.frontier
    }

    /// Returns the end of the pages that have ever been handed out.
    pub fn high_water(&self) -> HeapAddr {
        self.resident.len() as u32 * PAGE_SIZE
    }

    /// Takes `size` bytes of whole pages. Returns their start address, and the range within them
    /// that might still hold old data and needs zeroing.
    pub fn take(&mut self, size: u32) -> Option<(HeapAddr, Range<HeapAddr>)> {
        let start = match self.by_size.range((size, 0)..).next() {
            Some(&(found, start)) => {
                self.remove(start, found);
                if found > size {
                    self.insert(start + size, found - size);
                }
                start
            }
            None if size <= self.capacity - self.frontier => {
                self.frontier += size;
                self.frontier - size
            }
            None => return None,
        };
        let pages = indices(&(start..start + size));
        if self.resident.len() < pages.end {
            self.resident.resize(pages.end, false);
        }
        let stale = self.resident_part(start..start + size);
        self.resident[pages].fill(true);
        Some((start, stale))
    }

    /// Frees whole pages, and merges them with the free pages on either side.
    pub fn free(&mut self, Range { mut start, mut end }: Range<HeapAddr>) {
        debug_assert!(start.is_multiple_of(PAGE_SIZE) && end.is_multiple_of(PAGE_SIZE));
        debug_assert!(start < end && end <= self.frontier);
        if let Some((&before, &size)) = self.by_start.range(..start).next_back()
            && before + size == start
        {
            self.remove(before, size);
            start = before;
        }
        if let Some(&size) = self.by_start.get(&end) {
            self.remove(end, size);
            end += size;
        }
        if end == self.frontier {
            self.frontier = start;
        } else {
            self.insert(start, end - start);
        }
    }

    /// Gives up the free extents, so that nothing more is allocated below the frontier.
    pub fn seal(&mut self) {
        self.by_start.clear();
        self.by_size.clear();
    }

    /// Passes the resident free pages in `window` to `release`, which must leave them zero. Returns
    /// their size in bytes.
    pub fn trim(
        &mut self,
        window: Range<HeapAddr>,
        mut release: impl FnMut(Range<HeapAddr>),
    ) -> usize {
        let mut released = 0;
        for extent in self.free_ranges_in(window) {
            let extent = self.resident_part(extent);
            if extent.is_empty() {
                continue;
            }
            let pages = &mut self.resident[indices(&extent)];
            released += pages.iter().filter(|&&resident| resident).count() * PAGE_SIZE as usize;
            pages.fill(false);
            release(extent);
        }
        released
    }

    /// Returns the parts of `window` that are free and lie below `high_water()`.
    fn free_ranges_in(&self, window: Range<HeapAddr>) -> Vec<Range<HeapAddr>> {
        let extents = self
            .by_start
            .range(..window.end)
            .rev()
            .map(|(&start, &size)| start..start + size)
            .take_while(|extent| extent.end > window.start);
        std::iter::once(self.frontier..self.high_water())
            .chain(extents)
            .map(|extent| extent.start.max(window.start)..extent.end.min(window.end))
            .filter(|extent| !extent.is_empty())
            .collect()
    }

    /// Returns the part of `range` from its first resident page to its last.
    fn resident_part(&self, range: Range<HeapAddr>) -> Range<HeapAddr> {
        let pages = &self.resident[indices(&range)];
        let first = pages.iter().position(|&resident| resident).unwrap_or(0);
        let end = pages
            .iter()
            .rposition(|&resident| resident)
            .map_or(0, |last| last + 1);
        range.start + first as u32 * PAGE_SIZE..range.start + end as u32 * PAGE_SIZE
    }

    fn insert(&mut self, start: HeapAddr, size: u32) {
        self.by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    fn remove(&mut self, start: HeapAddr, size: u32) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }
}

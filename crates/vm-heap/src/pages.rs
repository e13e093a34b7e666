//! The page allocator: best fit among the freed extents, then the frontier.
//!
//! Free extents are coalesced, and none touches the frontier. A page that is not `resident` reads as zero.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::size_class::PAGE_SIZE;

pub(crate) struct Pages {
    /// Free extents: start to size.
    by_start: BTreeMap<u32, u32>,
    /// The same extents, as (size, start).
    by_size: BTreeSet<(u32, u32)>,
    /// Everything from here up is free.
    frontier: u32,
    capacity: u32,
    /// Whether each page has been handed out since it last came from the kernel.
    resident: Vec<bool>,
}

fn indices(range: &Range<u32>) -> Range<usize> {
    (range.start / PAGE_SIZE) as usize..(range.end / PAGE_SIZE) as usize
}

impl Pages {
    pub fn new(capacity: u32) -> Pages {
        // The first page stays empty, so that no object has the offset of null.
        Pages {
            by_start: BTreeMap::new(),
            by_size: BTreeSet::new(),
            frontier: PAGE_SIZE,
            capacity,
            resident: Vec::new(),
        }
    }

    pub fn frontier(&self) -> u32 {
        self.frontier
    }

    /// The end of the pages that were ever handed out.
    pub fn high_water(&self) -> u32 {
        self.resident.len() as u32 * PAGE_SIZE
    }

    /// Takes `size` bytes of whole pages. Returns their start, and the part of them that may not be zero.
    pub fn take(&mut self, size: u32) -> Option<(u32, Range<u32>)> {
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

    pub fn free(&mut self, Range { mut start, mut end }: Range<u32>) {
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

    /// Has `release` zero the resident free pages that lie in `window`. Returns their bytes.
    pub fn trim(&mut self, window: Range<u32>, mut release: impl FnMut(Range<u32>)) -> usize {
        let extents = self
            .by_start
            .range(..window.end)
            .rev()
            .map(|(&start, &size)| start..start + size);
        let free: Vec<Range<u32>> = std::iter::once(self.frontier..self.high_water())
            .chain(extents.take_while(|extent| extent.end > window.start))
            .map(|extent| extent.start.max(window.start)..extent.end.min(window.end))
            .filter(|extent| !extent.is_empty())
            .map(|extent| self.resident_part(extent))
            .filter(|extent| !extent.is_empty())
            .collect();
        let mut released = 0;
        for extent in free {
            let pages = &mut self.resident[indices(&extent)];
            released += pages.iter().filter(|&&resident| resident).count() * PAGE_SIZE as usize;
            pages.fill(false);
            release(extent);
        }
        released
    }

    /// From the first resident page of `range` to its last.
    fn resident_part(&self, range: Range<u32>) -> Range<u32> {
        let pages = &self.resident[indices(&range)];
        let first = pages.iter().position(|&resident| resident).unwrap_or(0);
        let end = pages
            .iter()
            .rposition(|&resident| resident)
            .map_or(0, |last| last + 1);
        range.start + first as u32 * PAGE_SIZE..range.start + end as u32 * PAGE_SIZE
    }

    fn insert(&mut self, start: u32, size: u32) {
        self.by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    fn remove(&mut self, start: u32, size: u32) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }
}

//! The sizes of the arena's parts, which are computed from the heap's maximum size. The arena is
//! the one mapping that holds the heap and its tables.

use super::bitmap::BYTES_PER_WORD;
use crate::object::memory::{CARD_SHIFT, METADATA, METADATA_SIZE};
use crate::object::size_class::{BLOCK_SIZE, PAGE_SIZE};

/// The size of a huge page, to which the heap's base is aligned.
pub(super) const HUGE_PAGE: usize = 2 << 20;
/// The address space that every heap gets on top of its maximum. It is enough for one partly used
/// block of every size class, in both the zygote space and the app space.
const SPARE_ADDRESSES: usize = 16 << 20;
/// The most address space that a heap can have. It stays a little below 4 GiB, so that arithmetic
/// on the end of a block cannot overflow.
const MAX_CAPACITY: usize = (1 << 32) - 2 * BLOCK_SIZE as usize;

/// The sizes from which an arena is made.
#[derive(Clone, Copy)]
pub(crate) struct ArenaLayout {
    capacity: usize,
    metadata_limit: usize,
}

impl ArenaLayout {
    /// Lays out an arena for a heap that holds up to `max_size` bytes.
    ///
    /// Objects do not move, so gaps open between them. The heap therefore gets twice as much
    /// address space as its maximum, unless `overhead_limit` allows less.
    pub fn new(max_size: usize, overhead_limit: Option<usize>) -> ArenaLayout {
        let overhead_limit = overhead_limit.unwrap_or(usize::MAX);
        let gaps = max_size.min(overhead_limit);
        let wanted = (max_size + gaps + SPARE_ADDRESSES).next_multiple_of(HUGE_PAGE);
        ArenaLayout {
            capacity: wanted.min(MAX_CAPACITY),
            metadata_limit: METADATA_SIZE.min(overhead_limit),
        }
    }

    /// Returns how many bytes of addresses the heap has.
    pub fn capacity(self) -> usize {
        self.capacity
    }

    /// Returns how many bytes of the metadata area may be used.
    pub fn metadata_limit(self) -> usize {
        self.metadata_limit
    }

    /// Returns the size of everything that precedes the heap in the mapping.
    pub fn size_below_heap(self) -> usize {
        self.tables_size() + METADATA.unsigned_abs() as usize
    }

    /// Returns the size of the whole mapping, including the slack that aligns the heap's base.
    pub fn mapped_size(self) -> usize {
        self.size_below_heap() + HUGE_PAGE + self.capacity
    }

    /// Returns the size of those parts of the mapping that can come into use.
    pub fn usable_size(self) -> usize {
        self.tables_size() + self.metadata_limit + (self.capacity >> CARD_SHIFT) + self.capacity
    }

    fn tables_size(self) -> usize {
        2 * bitmap_size(self.capacity) + span_table_size(self.capacity)
    }
}

/// Returns the bytes in one bitmap of a heap with `capacity` bytes of addresses.
#[inline]
pub(super) fn bitmap_size(capacity: usize) -> usize {
    capacity / BYTES_PER_WORD as usize * size_of::<u64>()
}

/// Returns the bytes in the span table of a heap with `capacity` bytes of addresses.
#[inline]
pub(super) fn span_table_size(capacity: usize) -> usize {
    capacity / PAGE_SIZE as usize * size_of::<u32>()
}

//! The arena: the one range of addresses that holds the heap and all its tables.
//!
//! ```text
//! [live bitmap][mark bitmap][span table][metadata][card table][heap]
//! ```
//!
//! It is a single mapping whose pages the kernel supplies on first use, so a table costs only the
//! pages that are touched. The arena has no lock. Its tables are arrays of atomic integers, and
//! each table's module says who may write it.

pub(crate) mod bitmap;
pub(crate) mod cards;
pub(crate) mod layout;
mod mapping;
pub(crate) mod span;

use std::alloc::Layout;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use self::bitmap::Bitmap;
use self::cards::CardTable;
use self::layout::{ArenaLayout, HUGE_PAGE, bitmap_size, span_table_size};
use self::mapping::Mapping;
use self::span::SpanTable;
use crate::object::memory::{CARD_SHIFT, CARDS, METADATA_SIZE, Memory, NULL_RECORD_SIZE};
use crate::object::{ALIGNMENT, HeapAddr};

/// From this address on the heap asks for huge pages, which avoid most page faults during
/// allocation and most TLB misses during marking. A small program stays below it, and so uses
/// little memory.
const HUGE_PAGES_FROM: usize = 2 * HUGE_PAGE;

/// The heap's memory, with its bitmaps and tables.
pub(crate) struct Arena {
    mapping: Mapping,
    /// The offset of the heap in the mapping.
    base: usize,
    capacity: HeapAddr,
    /// The bump pointer of the metadata area. It hands out disjoint, untouched memory, so relaxed
    /// accesses suffice.
    metadata_used: AtomicUsize,
    metadata_limit: usize,
}

impl Arena {
    pub fn new(layout: ArenaLayout) -> io::Result<Arena> {
        let capacity = layout.capacity();
        let below_base = layout.size_below_heap();
        let mapping = Mapping::new(layout.mapped_size())?;
        let start = mapping.start().addr();
        let base = (start + below_base).next_multiple_of(HUGE_PAGE) - start;
        // SAFETY: both are hints about parts of the mapping. A kernel without huge pages refuses
        // them.
        unsafe {
            mapping.advise(libc::MADV_NOHUGEPAGE, 0, base + HUGE_PAGES_FROM);
            mapping.advise(
                libc::MADV_HUGEPAGE,
                base + HUGE_PAGES_FROM,
                capacity - HUGE_PAGES_FROM,
            );
        }
        Ok(Arena {
            mapping,
            base,
            capacity: capacity as u32,
            metadata_used: AtomicUsize::new(NULL_RECORD_SIZE),
            metadata_limit: layout.metadata_limit(),
        })
    }

    /// Returns the end of the heap's addresses.
    pub fn capacity(&self) -> HeapAddr {
        self.capacity
    }

    /// Returns whether an object with a live bit starts at `address`, which may be any number.
    pub fn is_object(&self, address: HeapAddr) -> bool {
        address.is_multiple_of(ALIGNMENT) && address < self.capacity && self.live().get(address)
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        Memory::new(self.mapping.start().wrapping_add(self.base))
    }

    /// Returns `bytes` of the mapping, from `offset`, as a table.
    ///
    /// # Safety
    /// `T` must be an atomic integer, and the range must lie in the mapping and be aligned for it.
    #[inline(always)]
    unsafe fn table<T>(&self, offset: usize, bytes: usize) -> &[T] {
        // SAFETY: the caller promises an aligned part of the mapping, and any bits are a valid
        // atomic integer.
        unsafe {
            std::slice::from_raw_parts(
                self.mapping.start().add(offset).cast(),
                bytes / size_of::<T>(),
            )
        }
    }

    /// Returns the live bitmap. A thread sets the bits of its new objects in batches: when it has
    /// filled a range of free cells, and at the latest when a collection stops it.
    #[inline(always)]
    pub fn live(&self) -> Bitmap<'_> {
        // SAFETY: the live bitmap lies at the start of the mapping.
        Bitmap::new(unsafe { self.table(0, bitmap_size(self.capacity as usize)) })
    }

    /// Returns the mark bitmap. Between collections it has a bit for each survivor of the last one.
    #[inline(always)]
    pub fn marks(&self) -> Bitmap<'_> {
        let size = bitmap_size(self.capacity as usize);
        // SAFETY: the mark bitmap follows the live bitmap, whose size is a whole number of words.
        Bitmap::new(unsafe { self.table(size, size) })
    }

    #[inline(always)]
    pub fn spans(&self) -> SpanTable<'_> {
        let capacity = self.capacity as usize;
        // SAFETY: the span table follows the two bitmaps.
        SpanTable::new(unsafe { self.table(2 * bitmap_size(capacity), span_table_size(capacity)) })
    }

    #[inline(always)]
    pub fn cards(&self) -> CardTable<'_> {
        let start = self.base - CARDS.unsigned_abs() as usize;
        let size = self.capacity as usize >> CARD_SHIFT;
        // SAFETY: the card table lies just below the heap's base, and starts on a page boundary.
        CardTable::new(unsafe { self.table::<AtomicU64>(start, size) })
    }

    /// Returns the name and the mapped size of each part.
    pub fn regions(&self) -> [(&'static str, usize); 6] {
        let capacity = self.capacity as usize;
        [
            ("heap", capacity),
            ("card_table", CARDS.unsigned_abs() as usize),
            ("live_bitmap", bitmap_size(capacity)),
            ("mark_bitmap", bitmap_size(capacity)),
            ("span_table", span_table_size(capacity)),
            ("metadata", METADATA_SIZE),
        ]
    }

    /// Takes zeroed memory from the metadata area. Returns `None` if the area is full.
    pub fn allocate_metadata(&self, layout: Layout) -> Option<NonNull<u8>> {
        let advance = |used: usize| {
            let end = used
                .next_multiple_of(layout.align())
                .checked_add(layout.size())?;
            (end <= self.metadata_limit).then_some(end)
        };
        let used = self
            .metadata_used
            .fetch_update(Relaxed, Relaxed, advance)
            .ok()?;
        let start = used.next_multiple_of(layout.align());
        NonNull::new(self.memory().metadata(start as u32).cast_mut())
    }

    /// Returns how many bytes of the metadata area may be used.
    pub fn metadata_limit(&self) -> usize {
        self.metadata_limit
    }

    /// Zeroes whole pages of the heap by giving them back to the kernel.
    ///
    /// # Safety
    /// The range must hold no object, and no thread may be allocating in it.
    pub unsafe fn release(&self, pages: Range<HeapAddr>) {
        // SAFETY: `sysconf` takes no pointer and changes nothing.
        let kernel_page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u32;
        // The kernel's pages may be larger than the heap's, and it refuses to take back locked
        // pages. Whatever it does not take is zeroed here.
        let whole =
            pages.start.next_multiple_of(kernel_page)..pages.end / kernel_page * kernel_page;
        // SAFETY: the caller promises that the range holds no object and that no thread is using
        // it.
        unsafe {
            let start = self.base + whole.start as usize;
            if whole.is_empty() || !self.mapping.advise(libc::MADV_DONTNEED, start, whole.len()) {
                return self.memory().zero(pages);
            }
            self.memory().zero(pages.start..whole.start);
            self.memory().zero(whole.end..pages.end);
        }
    }
}

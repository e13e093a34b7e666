//! The address range: `[bitmaps and span table][metadata arena][card table][heap]`.
//!
//! It is one lazy mapping, so a table costs only the pages that are touched.

use std::alloc::Layout;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::bitmap::{BYTES_PER_WORD, Bitmap};
use crate::cards::CardTable;
use crate::mapping::Mapping;
use crate::memory::{CARD_SHIFT, CARDS, METADATA, METADATA_SIZE, Memory, NULL_RECORD_SIZE};
use crate::options::HeapOptions;
use crate::size_class::{BLOCK_SIZE, PAGE_SIZE};
use crate::span::SpanTable;

const HUGE_PAGE: usize = 2 << 20;
/// Past this offset the heap asks for huge pages, which spare a busy program most of its page faults and the marker
/// most of its TLB misses. A small program stays below it, and keeps its small footprint.
const HUGE_PAGES_FROM: usize = 2 * HUGE_PAGE;
/// Room for a partly used block of every class in both spaces, however small the heap.
const SPARE_ADDRESSES: usize = 16 << 20;

pub(crate) struct Reservation {
    mapping: Mapping,
    /// The offset of the heap in the mapping.
    base: usize,
    capacity: u32,
    metadata_used: AtomicUsize,
    metadata_limit: usize,
}

impl Reservation {
    pub fn new(options: &HeapOptions) -> io::Result<Reservation> {
        let capacity = Self::capacity_for(options);
        let below_base = Self::tables_size(capacity) + METADATA.unsigned_abs() as usize;
        let mapping = Mapping::new(Self::mapped_size(options))?;
        let start = mapping.start().addr();
        let base = (start + below_base).next_multiple_of(HUGE_PAGE) - start;
        // SAFETY: both are hints about parts of the mapping. A kernel without huge pages refuses them.
        unsafe {
            mapping.advise(libc::MADV_NOHUGEPAGE, 0, base + HUGE_PAGES_FROM);
            mapping.advise(
                libc::MADV_HUGEPAGE,
                base + HUGE_PAGES_FROM,
                capacity - HUGE_PAGES_FROM,
            );
        }
        Ok(Reservation {
            mapping,
            base,
            capacity: capacity as u32,
            metadata_used: AtomicUsize::new(NULL_RECORD_SIZE),
            metadata_limit: Self::metadata_limit(options),
        })
    }

    /// Objects do not move, so the heap gets twice as many addresses as it may hold bytes, unless that is limited.
    fn capacity_for(options: &HeapOptions) -> usize {
        let gaps = options
            .max_size
            .min(options.overhead_limit.unwrap_or(usize::MAX));
        let wanted = (options.max_size + gaps + SPARE_ADDRESSES).next_multiple_of(HUGE_PAGE);
        wanted.min((1 << 32) - 2 * BLOCK_SIZE as usize)
    }

    fn metadata_limit(options: &HeapOptions) -> usize {
        METADATA_SIZE.min(options.overhead_limit.unwrap_or(usize::MAX))
    }

    /// The size of the whole mapping.
    pub fn mapped_size(options: &HeapOptions) -> usize {
        let capacity = Self::capacity_for(options);
        Self::tables_size(capacity) + METADATA.unsigned_abs() as usize + HUGE_PAGE + capacity
    }

    /// The size of those parts of the mapping that can come into use.
    pub fn usable_size(options: &HeapOptions) -> usize {
        let capacity = Self::capacity_for(options);
        Self::tables_size(capacity)
            + Self::metadata_limit(options)
            + (capacity >> CARD_SHIFT)
            + capacity
    }

    fn tables_size(capacity: usize) -> usize {
        2 * Self::bitmap_size(capacity) + Self::span_table_size(capacity)
    }

    fn bitmap_size(capacity: usize) -> usize {
        capacity / BYTES_PER_WORD as usize * size_of::<u64>()
    }

    fn span_table_size(capacity: usize) -> usize {
        capacity / PAGE_SIZE as usize * size_of::<u32>()
    }

    /// The end of the heap's addresses.
    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        Memory::new(self.mapping.start().wrapping_add(self.base))
    }

    /// `T` is an atomic integer.
    #[inline(always)]
    fn table<T>(&self, offset: usize, bytes: usize) -> &[T] {
        // SAFETY: the callers name disjoint, aligned parts of the mapping, and any bits are a valid atomic integer.
        unsafe {
            std::slice::from_raw_parts(
                self.mapping.start().add(offset).cast(),
                bytes / size_of::<T>(),
            )
        }
    }

    /// Set for each object, once the run that it came from is used up or retired.
    #[inline(always)]
    pub fn live(&self) -> Bitmap<'_> {
        Bitmap::new(self.table(0, Self::bitmap_size(self.capacity as usize)))
    }

    /// Between collections, set for the survivors of the last one.
    #[inline(always)]
    pub fn marks(&self) -> Bitmap<'_> {
        let size = Self::bitmap_size(self.capacity as usize);
        Bitmap::new(self.table(size, size))
    }

    #[inline(always)]
    pub fn spans(&self) -> SpanTable<'_> {
        let capacity = self.capacity as usize;
        SpanTable::new(self.table(
            2 * Self::bitmap_size(capacity),
            Self::span_table_size(capacity),
        ))
    }

    #[inline(always)]
    pub fn cards(&self) -> CardTable<'_> {
        let start = self.base - CARDS.unsigned_abs() as usize;
        CardTable::new(self.table::<AtomicU64>(start, self.capacity as usize >> CARD_SHIFT))
    }

    /// The name and mapped size of each part.
    pub fn regions(&self) -> [(&'static str, usize); 6] {
        let capacity = self.capacity as usize;
        [
            ("heap", capacity),
            ("card_table", CARDS.unsigned_abs() as usize),
            ("live_bitmap", Self::bitmap_size(capacity)),
            ("mark_bitmap", Self::bitmap_size(capacity)),
            ("span_table", Self::span_table_size(capacity)),
            ("metadata", METADATA_SIZE),
        ]
    }

    pub fn allocate_metadata(&self, layout: Layout) -> Option<NonNull<u8>> {
        let end_after = |used: usize| {
            used.next_multiple_of(layout.align())
                .checked_add(layout.size())
        };
        let advance = |used| end_after(used).filter(|&end| end <= self.metadata_limit);
        let used = self
            .metadata_used
            .fetch_update(Relaxed, Relaxed, advance)
            .ok()?;
        NonNull::new(
            self.memory()
                .metadata(used.next_multiple_of(layout.align()) as u32)
                .cast_mut(),
        )
    }

    /// Zeroes whole pages of the heap by giving them back to the kernel.
    ///
    /// # Safety
    /// The range must hold no object, and no thread may be allocating in it.
    pub unsafe fn release(&self, pages: Range<u32>) {
        // SAFETY: a plain query.
        let kernel_page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u32;
        // The kernel's pages may be larger than ours, and it keeps those that are locked.
        let whole =
            pages.start.next_multiple_of(kernel_page)..pages.end / kernel_page * kernel_page;
        // SAFETY: nothing depends on the range's contents.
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

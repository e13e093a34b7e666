//! Thread-local allocation buffers (TLABs), from which a thread allocates by bumping a pointer.
//!
//! A thread has one TLAB for each size class. A TLAB is part of a block, which the thread obtains
//! under the allocator's lock and then uses without it. Because objects do not move, old objects
//! may lie among its cells. The thread therefore works through it one *free range* at a time: it
//! finds some adjacent free cells, zeroes them, and bumps a cursor through them.
//!
//! ```text
//! TLAB:  [old][new][new][    ][    ][old][    ][    ]
//!             ^         ^           ^               ^
//!        range_start  cursor    range_end        tlab_end
//! ```
//!
//! An object's *live bit* is its bit in the bitmap of allocated objects. New objects get their live
//! bits only when their range is used up or the TLAB is *retired* (given up by its thread). That is
//! sound because every pause retires all TLABs before the collector reads the live bits.
//!
//! All accesses are relaxed. Only the owning thread uses a [`Mutator`], except while that thread is
//! suspended, and suspending and resuming a thread order the accesses.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::Amount;
use super::instruments::ThreadCounters;
use crate::arena::Arena;
use crate::arena::bitmap::BYTES_PER_WORD;
use crate::object::size_class::{BLOCK_SIZE, SizeClass};
use crate::object::{HeapAddr, ObjRef};

/// The longest free range, in bytes. A range is zeroed all at once, so it should be short enough to
/// be still in the first-level cache when its cells are used.
const LONGEST_RANGE: u32 = 8 << 10;

/// The two addresses of a TLAB that the fast path reads.
#[derive(Default)]
#[repr(C)]
struct BumpPointer {
    /// The next cell to hand out.
    cursor: AtomicU32,
    /// Normally the end of the free range. To force every allocation onto the slow path, it is set
    /// equal to `cursor` instead.
    limit: AtomicU32,
}

/// The rest of a TLAB's state, which only the slow path needs.
#[derive(Default)]
struct Tlab {
    /// The start of the current free range. The objects from here to the cursor have no live bits
    /// yet.
    range_start: AtomicU32,
    range_end: AtomicU32,
    tlab_end: AtomicU32,
    /// The size of the next TLAB, in bytes. It doubles with each refill, so that a busy thread
    /// seldom takes the allocator's lock. It halves with each GC pause, so that idle threads hold
    /// little memory.
    refill_size: AtomicU32,
}

/// The allocation state of one thread.
#[repr(C)]
pub struct Mutator {
    /// This comes first, because compiled code finds it by [`Mutator::cursor_offset`].
    bump_pointers: [BumpPointer; SizeClass::COUNT],
    tlabs: [Tlab; SizeClass::COUNT],
    /// One bit for each size class that has a TLAB.
    classes_in_use: AtomicU64,
    pub(crate) counters: ThreadCounters,
}

impl Default for Mutator {
    fn default() -> Mutator {
        Mutator::new()
    }
}

impl Mutator {
    pub fn new() -> Mutator {
        Mutator {
            bump_pointers: std::array::from_fn(|_| BumpPointer::default()),
            tlabs: std::array::from_fn(|_| Tlab::default()),
            classes_in_use: AtomicU64::new(0),
            counters: ThreadCounters::new(),
        }
    }

    /// Returns the offset in a `Mutator` of the `u32` cursor of `class`, for compiled code.
    pub const fn cursor_offset(class: SizeClass) -> usize {
        class.index() * size_of::<BumpPointer>()
    }

    /// Returns the offset in a `Mutator` of the `u32` limit of `class`, for compiled code. No cell
    /// is available when the cursor equals the limit.
    pub const fn limit_offset(class: SizeClass) -> usize {
        Self::cursor_offset(class) + offset_of!(BumpPointer, limit)
    }

    /// Takes a zeroed cell by the fast path. The caller must write the class word, and an array's
    /// length, before its next safepoint.
    #[inline(always)]
    pub fn try_allocate(&self, class: SizeClass) -> Option<ObjRef> {
        let bump = &self.bump_pointers[class.index()];
        let cell = bump.cursor.load(Relaxed);
        let limit = bump.limit.load(Relaxed);
        if cell == limit {
            return None;
        }
        debug_assert!(cell != 0 && cell + class.cell_size() <= limit);
        bump.cursor.store(cell + class.cell_size(), Relaxed);
        // SAFETY: the cursor differs from the limit, so this mutator has a TLAB, and the contract
        // of `Host` lets no other thread change it meanwhile. The cursor therefore lies in a block,
        // and no block is at address 0.
        Some(unsafe { ObjRef::from_bits(cell).unwrap_unchecked() })
    }

    /// Returns a number that distinguishes this thread from every other living thread.
    pub(crate) fn thread_key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Takes a zeroed cell from the TLAB, moving on to its next free range if necessary. The fast
    /// path may then use the rest of the range, unless `watched` says that every allocation must
    /// take the slow path to be counted or checked.
    #[inline]
    pub(super) fn take_cell(
        &self,
        arena: &Arena,
        class: SizeClass,
        watched: bool,
    ) -> Option<ObjRef> {
        let bump = &self.bump_pointers[class.index()];
        let tlab = &self.tlabs[class.index()];
        let mut cell = bump.cursor.load(Relaxed);
        if cell == tlab.range_end.load(Relaxed) {
            cell = self.next_free_range(arena, class)?;
        }

        let next = cell + class.cell_size();
        let limit = if watched {
            next
        } else {
            tlab.range_end.load(Relaxed)
        };
        bump.cursor.store(next, Relaxed);
        bump.limit.store(limit, Relaxed);
        ObjRef::from_bits(cell)
    }

    /// Sets the live bits of the used-up range, then finds and zeroes the next one. Returns its
    /// start, or `None` if the TLAB is used up.
    #[inline]
    fn next_free_range(&self, arena: &Arena, class: SizeClass) -> Option<HeapAddr> {
        let tlab = &self.tlabs[class.index()];
        let live = arena.live();
        let size = class.cell_size();
        let tlab_end = tlab.tlab_end.load(Relaxed);

        let mut start = tlab.range_end.load(Relaxed);
        live.set_cells(tlab.range_start.load(Relaxed)..start, size);
        tlab.range_start.store(start, Relaxed);

        while start < tlab_end && live.get(start) {
            start += size;
        }
        if start >= tlab_end {
            return None;
        }

        let furthest = tlab_end.min(start + LONGEST_RANGE.next_multiple_of(size));
        let end = live.first(start..furthest).unwrap_or(furthest);
        // SAFETY: these cells have no live bit, and they lie in this thread's TLAB.
        unsafe { arena.memory().zero(start..end) };
        tlab.range_start.store(start, Relaxed);
        tlab.range_end.store(end, Relaxed);
        Some(start)
    }

    /// Returns how many bytes the next TLAB of `class` should have.
    pub(super) fn refill_size(&self, class: SizeClass) -> u32 {
        self.tlabs[class.index()]
            .refill_size
            .load(Relaxed)
            .max(BYTES_PER_WORD)
    }

    /// Replaces the used-up TLAB of `class` with `cells`.
    pub(super) fn refill(&self, class: SizeClass, cells: Range<HeapAddr>) {
        let next_size = BLOCK_SIZE.min(2 * self.refill_size(class));
        self.tlabs[class.index()]
            .refill_size
            .store(next_size, Relaxed);
        let in_use = self.classes_in_use.load(Relaxed) | 1 << class.index();
        self.classes_in_use.store(in_use, Relaxed);
        self.reset(class, cells);
    }

    /// Makes `cells` the TLAB of `class`, with an empty free range at its start.
    fn reset(&self, class: SizeClass, cells: Range<HeapAddr>) {
        let bump = &self.bump_pointers[class.index()];
        let tlab = &self.tlabs[class.index()];
        for position in [
            &bump.cursor,
            &bump.limit,
            &tlab.range_start,
            &tlab.range_end,
        ] {
            position.store(cells.start, Relaxed);
        }
        tlab.tlab_end.store(cells.end, Relaxed);
    }

    /// Gives every new object its live bit, and gives up every TLAB. Returns the amount of free
    /// cells that were never used, which the caller subtracts from the heap's allocated total.
    pub(crate) fn retire(&self, arena: &Arena) -> Amount {
        let live = arena.live();
        let mut unused = Amount::default();
        let mut in_use = self.classes_in_use.load(Relaxed);
        self.classes_in_use.store(0, Relaxed);
        while in_use != 0 {
            let class = SizeClass::from_index(in_use.trailing_zeros() as usize);
            in_use &= in_use - 1;

            let tlab = &self.tlabs[class.index()];
            let size = class.cell_size();
            let cursor = self.bump_pointers[class.index()].cursor.load(Relaxed);
            live.set_cells(tlab.range_start.load(Relaxed)..cursor, size);

            let rest = cursor..tlab.tlab_end.load(Relaxed);
            unused += Amount::cells(rest.len() as u32 / size - live.count(rest), size);
            tlab.refill_size.store(self.refill_size(class) / 2, Relaxed);
            self.reset(class, 0..0);
        }
        unused
    }

    /// Sends the next allocation of every size class to the slow path.
    pub(crate) fn close_fast_path(&self) {
        for bump in &self.bump_pointers {
            bump.limit.store(bump.cursor.load(Relaxed), Relaxed);
        }
    }
}

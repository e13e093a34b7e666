//! A thread's private part of the heap.
//!
//! For each size class a thread claims a *stretch* of a block under the heap lock, then finds the *runs* of free cells
//! in it without the lock. A run's objects get their live bits when the run is used up or retired.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::bitmap::BYTES_PER_WORD;
use crate::counters::Counters;
use crate::object::ObjRef;
use crate::reservation::Reservation;
use crate::size_class::{BLOCK_SIZE, SizeClass};
use crate::spaces::Stretch;

/// A run is zeroed all at once, so this is small enough for its cells to be in the first-level cache when used.
const LONGEST_RUN: u32 = 8 << 10;

/// Zeroed, free cells of one class, side by side: all that the fast path reads.
#[derive(Default)]
#[repr(C)]
struct Run {
    cursor: AtomicU32,
    /// The run's end, or the cursor while every allocation must take the slow path.
    limit: AtomicU32,
}

#[derive(Default)]
struct Claim {
    run_start: AtomicU32,
    run_end: AtomicU32,
    stretch_end: AtomicU32,
    /// The size of the next stretch. It doubles with each claim and halves with each pause, so that a busy thread
    /// seldom locks and a thousand idle ones hold little.
    appetite: AtomicU32,
}

/// A number of cells, and their bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount {
    pub objects: usize,
    pub bytes: usize,
}

impl Amount {
    pub fn cells(count: u32, size: u32) -> Amount {
        Amount {
            objects: count as usize,
            bytes: count as usize * size as usize,
        }
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.objects += other.objects;
        self.bytes += other.bytes;
    }
}

impl std::ops::SubAssign for Amount {
    fn sub_assign(&mut self, other: Amount) {
        self.objects -= other.objects;
        self.bytes -= other.bytes;
    }
}

/// Only its thread uses it, or the collector while that thread is suspended.
#[repr(C)]
pub struct Mutator {
    runs: [Run; SizeClass::COUNT],
    claims: [Claim; SizeClass::COUNT],
    /// One bit for each class that has a stretch.
    claimed: AtomicU64,
    /// How many more allocations the thread may make; negative for any number.
    pub(crate) allowance: AtomicI32,
    pub(crate) counters: Counters,
}

impl Default for Mutator {
    fn default() -> Mutator {
        Mutator::new()
    }
}

impl Mutator {
    pub fn new() -> Mutator {
        Mutator {
            runs: std::array::from_fn(|_| Run::default()),
            claims: std::array::from_fn(|_| Claim::default()),
            claimed: AtomicU64::new(0),
            allowance: AtomicI32::new(-1),
            counters: Counters::default(),
        }
    }

    /// For compiled code: where the `u32` cursor of `class` lies in a `Mutator`.
    pub const fn cursor_offset(class: SizeClass) -> usize {
        class.index() * size_of::<Run>()
    }

    /// For compiled code: where the `u32` limit lies. The run is empty when the cursor equals it.
    pub const fn limit_offset(class: SizeClass) -> usize {
        Self::cursor_offset(class) + 4
    }

    /// Takes a zeroed cell. The caller writes the class word, and an array's length, before its next safepoint.
    #[inline(always)]
    pub fn try_allocate(&self, class: SizeClass) -> Option<ObjRef> {
        let run = &self.runs[class.index()];
        let cell = run.cursor.load(Relaxed);
        if cell == run.limit.load(Relaxed) {
            return None;
        }
        run.cursor.store(cell + class.cell_size(), Relaxed);
        // SAFETY: a run that is not empty lies in a block, and the heap's first page is in none.
        Some(unsafe { ObjRef::from_bits(cell).unwrap_unchecked() })
    }

    /// Tells threads apart.
    pub(crate) fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Takes a zeroed cell from the stretch, and opens the rest of its run to the fast path unless `observed`.
    #[inline]
    pub(crate) fn take_cell(
        &self,
        region: &Reservation,
        class: SizeClass,
        observed: bool,
    ) -> Option<ObjRef> {
        let (run, claim) = (&self.runs[class.index()], &self.claims[class.index()]);
        let mut cell = run.cursor.load(Relaxed);
        if cell == claim.run_end.load(Relaxed) {
            cell = self.next_run(region, class)?;
        }
        let next = cell + class.cell_size();
        run.cursor.store(next, Relaxed);
        run.limit.store(
            if observed {
                next
            } else {
                claim.run_end.load(Relaxed)
            },
            Relaxed,
        );
        ObjRef::from_bits(cell)
    }

    /// Publishes the used-up run, then finds and zeroes the next one. Returns its start.
    #[inline]
    fn next_run(&self, region: &Reservation, class: SizeClass) -> Option<u32> {
        let (claim, live, size) = (
            &self.claims[class.index()],
            region.live(),
            class.cell_size(),
        );
        let (mut start, stretch_end) =
            (claim.run_end.load(Relaxed), claim.stretch_end.load(Relaxed));
        live.set_cells(claim.run_start.load(Relaxed)..start, size);
        claim.run_start.store(start, Relaxed);
        while start < stretch_end && live.get(start) {
            start += size;
        }
        if start >= stretch_end {
            return None;
        }
        let longest = stretch_end.min(start + LONGEST_RUN.next_multiple_of(size));
        let end = live.first(start..longest).unwrap_or(longest);
        // SAFETY: these cells have no live bit, and lie in this thread's stretch.
        unsafe { region.memory().zero(start..end) };
        claim.run_start.store(start, Relaxed);
        claim.run_end.store(end, Relaxed);
        Some(start)
    }

    /// How many bytes to claim next.
    pub(crate) fn appetite(&self, class: SizeClass) -> u32 {
        self.claims[class.index()]
            .appetite
            .load(Relaxed)
            .max(BYTES_PER_WORD)
    }

    /// Replaces a used-up stretch.
    pub(crate) fn adopt(&self, class: SizeClass, stretch: &Stretch) {
        self.claims[class.index()]
            .appetite
            .store(BLOCK_SIZE.min(2 * self.appetite(class)), Relaxed);
        self.claimed
            .store(self.claimed.load(Relaxed) | 1 << class.index(), Relaxed);
        self.reset(class, stretch.cells.start, stretch.cells.end);
    }

    fn reset(&self, class: SizeClass, start: u32, end: u32) {
        let (run, claim) = (&self.runs[class.index()], &self.claims[class.index()]);
        for position in [&run.cursor, &run.limit, &claim.run_start, &claim.run_end] {
            position.store(start, Relaxed);
        }
        claim.stretch_end.store(end, Relaxed);
    }

    /// Gives every object its live bit, and gives up every stretch. Returns the cells that were claimed but not used.
    pub(crate) fn retire(&self, region: &Reservation) -> Amount {
        let mut unused = Amount::default();
        let mut claimed = self.claimed.load(Relaxed);
        self.claimed.store(0, Relaxed);
        while claimed != 0 {
            let class = SizeClass::from_index(claimed.trailing_zeros() as usize);
            claimed &= claimed - 1;
            let (claim, size) = (&self.claims[class.index()], class.cell_size());
            let rest =
                self.runs[class.index()].cursor.load(Relaxed)..claim.stretch_end.load(Relaxed);
            region
                .live()
                .set_cells(claim.run_start.load(Relaxed)..rest.start, size);
            unused += Amount::cells(rest.len() as u32 / size - region.live().count(rest), size);
            claim.appetite.store(self.appetite(class) / 2, Relaxed);
            self.reset(class, 0, 0);
        }
        unused
    }

    /// Sends the next allocation of every class to the slow path.
    pub(crate) fn close_runs(&self) {
        self.runs
            .iter()
            .for_each(|run| run.limit.store(run.cursor.load(Relaxed), Relaxed));
    }
}

//! The allocator: segregated size classes, with thread-local allocation buffers (TLABs).
//!
//! A small object takes a *cell* of a *block*, in which all cells have one size. A large object
//! takes whole pages. The allocator never collects: when the footprint (the soft limit on allocated
//! bytes) leaves no room it returns `None`, and `heap::allocate` decides what to do next.
//!
//! The allocator's lock guards the spaces and the budget together, so that memory is counted in the
//! same step in which it is handed out. The lock is held briefly and never across a safepoint. The
//! only safepoint in this module is in the callback that is passed to
//! [`Allocator::allocate_large`].

mod amount;
pub(crate) mod budget;
pub(crate) mod instruments;
mod mutator;
pub(crate) mod native;
mod pages;
pub(crate) mod spaces;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

pub(crate) use self::amount::Amount;
use self::budget::Budget;
use self::instruments::Instruments;
pub use self::instruments::{AllocError, Counter};
pub use self::mutator::Mutator;
use self::native::{NativeMemory, NativePressure};
use self::spaces::Spaces;
use crate::arena::Arena;
use crate::arena::bitmap::BYTES_PER_WORD;
use crate::object::size_class::{SizeClass, heap_size};
use crate::object::{HeapAddr, ObjRef};
use crate::options::HeapOptions;

/// While a thread zeroes more than this many bytes, it is treated as suspended. Otherwise a
/// collection that wants to stop all threads would have to wait for it.
const LONG_ZEROING: usize = 1 << 20;
/// [`Allocator::trim`] works through the heap in windows of this many bytes, and releases the
/// allocator's lock after each window.
const TRIM_WINDOW: u32 = 4 << 20;

/// The part of the heap that hands out memory and accounts for it.
pub(crate) struct Allocator {
    state: Mutex<AllocatorState>,
    native: Mutex<NativeMemory>,
    max_size: usize,
    pub instruments: Instruments,
}

/// What the allocator's lock guards.
pub(crate) struct AllocatorState {
    pub spaces: Spaces,
    pub budget: Budget,
}

impl Allocator {
    /// Makes an allocator for the addresses below `capacity`.
    pub fn new(capacity: HeapAddr, options: &HeapOptions) -> Allocator {
        let instruments = Instruments::default();
        instruments.configure(options);
        Allocator {
            state: Mutex::new(AllocatorState {
                spaces: Spaces::new(capacity),
                budget: Budget::new(options.start_size, options.max_size),
            }),
            native: Mutex::default(),
            max_size: options.max_size,
            instruments,
        }
    }

    /// Takes the allocator's lock. The guard must not be held across a call to the VM through
    /// `Host`, because such a call may be a safepoint.
    pub fn lock(&self) -> MutexGuard<'_, AllocatorState> {
        self.state.lock()
    }

    /// Takes the allocator's lock, for a caller that needs only the budget.
    pub fn budget(&self) -> MappedMutexGuard<'_, Budget> {
        MutexGuard::map(self.lock(), |state| &mut state.budget)
    }

    pub fn max_size(&self) -> usize {
        self.max_size
    }

    /// Returns the end of the addresses in use.
    pub fn frontier(&self) -> HeapAddr {
        self.lock().spaces.pages.frontier()
    }

    /// Returns the address at which the zygote space (the objects made during boot) ends and the
    /// app space (all later objects) begins.
    pub fn zygote_end(&self) -> HeapAddr {
        self.lock().spaces.zygote_end()
    }

    /// Takes a zeroed cell from the thread's TLAB, without the lock.
    #[inline]
    pub fn take_cell(&self, arena: &Arena, mutator: &Mutator, class: SizeClass) -> Option<ObjRef> {
        mutator.take_cell(arena, class, self.instruments.watches(&mutator.counters))
    }

    /// Gives the thread a new TLAB in place of its used-up one, and takes a zeroed cell from it.
    /// Returns `None` if the footprint leaves no room.
    pub fn refill_and_take_cell(
        &self,
        arena: &Arena,
        mutator: &Mutator,
        class: SizeClass,
    ) -> Option<ObjRef> {
        let mut state = self.lock();
        let room = state.budget.room();
        let tlab = state
            .spaces
            .carve_tlab(arena, class, mutator.refill_size(class), room)?;
        state.budget.allocated += Amount::cells(tlab.free_cells, class.cell_size());
        drop(state);

        mutator.refill(class, tlab.cells);
        self.take_cell(arena, mutator, class)
    }

    /// Allocates `size` bytes of whole, zeroed pages. Returns `None` if the footprint leaves no
    /// room.
    ///
    /// If there is much to zero, the work is passed to `while_suspended`, which must run it in a
    /// state that lets a collection proceed.
    pub fn allocate_large(
        &self,
        arena: &Arena,
        size: usize,
        while_suspended: impl FnOnce(&mut dyn FnMut()),
    ) -> Option<ObjRef> {
        let mut state = self.lock();
        if size > state.budget.room() {
            return None;
        }
        let (span, stale) = state.spaces.new_span(arena, size as u32, None)?;
        state.budget.allocated += Amount {
            objects: 1,
            bytes: size,
        };
        drop(state);

        // SAFETY: the pages are on none of the lists that a collection sweeps, so only this thread
        // uses them.
        let mut zero = || unsafe { arena.memory().zero(stale.clone()) };
        if stale.len() > LONG_ZEROING {
            while_suspended(&mut zero);
        } else {
            zero();
        }

        arena.live().set(span.start);
        self.lock().spaces.add_young(span);
        Some(ObjRef::at(span.start))
    }

    /// Gives the free pages back to the kernel, and returns their size in bytes.
    pub fn trim(&self, arena: &Arena) -> usize {
        let mut released_bytes = 0;
        let end = self.lock().spaces.pages.high_water();
        for start in (0..end).step_by(TRIM_WINDOW as usize) {
            let window = start..start.saturating_add(TRIM_WINDOW);
            let mut state = self.lock();
            // SAFETY: the pages are free, and the allocator's lock keeps them so.
            let release = |pages| unsafe { arena.release(pages) };
            released_bytes += state.spaces.pages.trim(window, release);
            // A fair unlock lets a waiting thread allocate before the next window.
            MutexGuard::unlock_fair(state);
        }
        released_bytes
    }

    /// Counts `bytes` of native memory, and returns how urgently a collection is needed.
    pub fn add_native(&self, bytes: usize) -> NativePressure {
        let footprint = self.budget().usage().footprint_bytes;
        self.native.lock().add(bytes, footprint)
    }

    pub fn remove_native(&self, bytes: usize) {
        self.native.lock().remove(bytes);
    }
}

/// Returns how many bytes must be free under the footprint for an allocation of `bytes` to be sure
/// to succeed. A small object needs more than its cell, because it may need a new TLAB. The
/// smallest TLAB is the 512 bytes that one word of the live bitmap describes, rounded up to whole
/// cells.
pub(crate) fn room_needed_for(bytes: usize) -> usize {
    if bytes <= SizeClass::MAX_BYTES {
        heap_size(bytes) + BYTES_PER_WORD as usize
    } else {
        heap_size(bytes)
    }
}

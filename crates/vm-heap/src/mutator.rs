//! A thread's private part of the heap.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::object::ObjRef;
use crate::size_class::SizeClass;

/// Zeroed, free cells of one class, side by side.
#[derive(Default)]
#[repr(C)]
struct Run {
    cursor: AtomicU32,
    limit: AtomicU32,
}

/// Only its thread uses it, or the collector while that thread is suspended.
#[repr(C)]
pub struct Mutator {
    runs: [Run; SizeClass::COUNT],
}

impl Default for Mutator {
    fn default() -> Mutator {
        Mutator::new()
    }
}

impl Mutator {
    pub fn new() -> Mutator {
        Mutator { runs: std::array::from_fn(|_| Run::default()) }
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
}

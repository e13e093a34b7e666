//! Records the call stack that allocated each object, for `--alloc-stacks`.
//!
//! A side table has an entry for each address at which an object can start, and every allocation
//! overwrites the entry for its address. Nothing has to be done when an object dies, so the table
//! adds no work to a collection.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_heap::ObjRef;
use vm_interp::api::Obj;

use crate::site::{KEPT_FRAMES, Site, current_stack};
use crate::sparse::Sparse;

/// Every object starts at a multiple of this many bytes.
const ALIGNMENT: usize = 8;

/// Identifies a distinct stack. Numbers start at 1; an object whose allocation was not recorded has
/// 0.
pub type StackNumber = u32;

/// The allocation stack of each object. Equal stacks are stored once.
pub struct AllocationStacks {
    by_address: Sparse<AtomicU32, { 1 << 16 }>,
    numbers: Mutex<FxHashMap<Box<[Site]>, StackNumber>>,
}

impl AllocationStacks {
    pub fn new() -> AllocationStacks {
        AllocationStacks {
            by_address: Sparse::new(u32::MAX as usize / ALIGNMENT + 1),
            numbers: Mutex::default(),
        }
    }

    /// Records the calling thread's stack as the one that allocated `object`.
    pub fn record(&self, object: Obj) {
        let stack: SmallVec<[Site; KEPT_FRAMES]> = current_stack(object.env(), KEPT_FRAMES);
        let mut numbers = self.numbers.lock();
        let number = numbers.get(&*stack).copied().unwrap_or_else(|| {
            let next = numbers.len() as StackNumber + 1;
            numbers.insert(stack.as_slice().into(), next);
            next
        });
        self.by_address
            .at(object.raw().bits() as usize / ALIGNMENT)
            .store(number, Relaxed);
    }

    pub fn number_of(&self, object: ObjRef) -> StackNumber {
        self.by_address
            .get(object.bits() as usize / ALIGNMENT)
            .map_or(0, |number| number.load(Relaxed))
    }

    pub fn for_each_stack(&self, mut visit: impl FnMut(StackNumber, &[Site])) {
        for (stack, &number) in self.numbers.lock().iter() {
            visit(number, stack);
        }
    }
}

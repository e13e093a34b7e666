//! Which stack allocated each object.
//!
//! A side table has an entry for each address at which an object can start. Every allocation overwrites its own, so
//! the collector need not be followed, and its pauses do not grow.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_heap::ObjRef;
use vm_interp::Obj;

use crate::site::{KEPT_FRAMES, Site, current_stack};
use crate::sparse::Sparse;

const ALIGNMENT: usize = 8;

/// Numbers the distinct stacks from 1. An object that nobody saw being made has 0.
pub type StackNumber = u32;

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
        self.numbers
            .lock()
            .iter()
            .for_each(|(stack, &number)| visit(number, stack));
    }
}

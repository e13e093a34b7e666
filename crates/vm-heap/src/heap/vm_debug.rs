//! The allocation counters and limits of `dalvik.system.VMDebug`.
//!
//! `VMDebug` names each counter by one bit of an `int`, its `KIND_*` constant. The low 16 bits name
//! global counters, and the high 16 bits name the same counters of the calling thread. Only this
//! module knows the numbers.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Heap;
use crate::allocator::Mutator;
use crate::allocator::instruments::{Counter, Watcher};
use crate::host::{FromHeap, Host};

/// The position of each `KIND_GLOBAL_*` bit for which the heap keeps a counter.
const GLOBAL_BITS: [(u32, Counter); Counter::COUNT] = [
    (0, Counter::AllocatedObjects),
    (1, Counter::AllocatedBytes),
    (2, Counter::FreedObjects),
    (3, Counter::FreedBytes),
    (4, Counter::GcInvocations),
    (12, Counter::ExternalObjects),
    (13, Counter::ExternalBytes),
    (14, Counter::ExternalFreedObjects),
    (15, Counter::ExternalFreedBytes),
];
/// The `KIND_THREAD_*` bits lie this far above the global ones.
const THREAD_SHIFT: u32 = 16;

impl Heap {
    /// Turns allocation tracking on or off. While it is on, every allocation takes the slow path,
    /// where the VM can record it.
    pub fn set_allocation_tracking(&self, host: &dyn Host, on: bool) {
        self.set_watcher(host, Watcher::Tracking, on);
    }

    /// Starts or stops the counters that [`allocation_count`](Self::allocation_count) reads.
    pub fn set_allocation_counting(&self, host: &dyn Host, on: bool) {
        self.set_watcher(host, Watcher::Counting, on);
    }

    /// Reads the counter that one of `VMDebug`'s `KIND_*` bits names. A counter that the heap does
    /// not keep reads as 0. Returns `None` unless `kind` is a single bit.
    pub fn allocation_count(&self, host: &dyn Host, kind: i32) -> Option<i32> {
        if kind.count_ones() != 1 {
            return None;
        }
        let counter = self.counter_for_bit(host.mutator(), kind.trailing_zeros());
        Some(counter.map_or(0, |counter| counter.load(Relaxed) as i32))
    }

    /// Resets each counter whose `KIND_*` bit is set in `kinds`.
    pub fn reset_allocation_counts(&self, host: &dyn Host, kinds: i32) {
        for bit in (0..i32::BITS).filter(|bit| kinds >> bit & 1 != 0) {
            if let Some(counter) = self.counter_for_bit(host.mutator(), bit) {
                counter.store(0, Relaxed);
            }
        }
    }

    /// Allows this thread `limit` more allocations, or any number if `limit` is negative. Returns
    /// what was left of the old limit, or -1 if there was none.
    pub fn set_thread_allocation_limit(&self, host: &dyn Host, limit: i32) -> i32 {
        host.mutator().close_fast_path();
        host.mutator().counters.set_allowance(limit)
    }

    /// Turns the global limit on or off, and returns whether it was on. While it is on, the next
    /// allocation of any thread fails.
    pub fn set_global_allocation_limit(&self, host: &dyn Host, on: bool) -> bool {
        self.set_watcher(host, Watcher::GlobalLimit, on)
    }

    fn counter_for_bit<'a>(&'a self, mutator: &'a Mutator, bit: u32) -> Option<&'a AtomicU32> {
        let &(_, counter) = GLOBAL_BITS
            .iter()
            .find(|(global, _)| *global == bit % THREAD_SHIFT)?;
        if bit < THREAD_SHIFT {
            Some(self.allocator.instruments.counter(counter))
        } else {
            Some(mutator.counters.counter(counter))
        }
    }

    /// Turns `watcher` on or off, and returns whether it was on. The fast path of allocation tests
    /// no flag, so turning a watcher on must make every thread's allocation buffers look full.
    fn set_watcher(&self, host: &dyn Host, watcher: Watcher, on: bool) -> bool {
        let was_on = self.allocator.instruments.set(watcher, on);
        if on && !was_on {
            host.suspend_all();
            host.visit_mutators(FromHeap::TOKEN, &mut Mutator::close_fast_path);
            host.resume_all();
        }
        was_on
    }
}

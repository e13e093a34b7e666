//! The operations that turn allocation tracking, counters and limits on and off, and read the
//! counters.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Heap;
use crate::allocator::Mutator;
use crate::allocator::instruments::{Counter, Watcher};
use crate::host::{FromHeap, Host};

/// Selects the counters of the whole heap, or those of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterOwner {
    Heap,
    CallingThread,
}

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

    /// Returns the value of a counter.
    pub fn allocation_count(&self, host: &dyn Host, owner: CounterOwner, counter: Counter) -> u32 {
        self.counter(host.mutator(), owner, counter).load(Relaxed)
    }

    /// Sets a counter to zero.
    pub fn reset_allocation_count(&self, host: &dyn Host, owner: CounterOwner, counter: Counter) {
        self.counter(host.mutator(), owner, counter)
            .store(0, Relaxed);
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

    fn counter<'a>(
        &'a self,
        mutator: &'a Mutator,
        owner: CounterOwner,
        counter: Counter,
    ) -> &'a AtomicU32 {
        match owner {
            CounterOwner::Heap => self.allocator.instruments.counter(counter),
            CounterOwner::CallingThread => mutator.counters.counter(counter),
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

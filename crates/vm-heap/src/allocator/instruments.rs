//! The features that watch single allocations: counters, limits, tracking and `--gc-stress`.
//!
//! While any of them is on, each thread's allocation buffers are made to look full, so that every
//! allocation takes the slow path. The fast path therefore tests no flag.
//!
//! All accesses are relaxed, because no thread relies on these flags and counts to see other data.
//! A thread is sure to notice that a feature has been turned on, because turning one on suspends
//! all threads.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::Amount;
use crate::options::HeapOptions;

/// Why an allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocError {
    OutOfMemory,
    /// The thread's allocation limit was reached, and is now lifted.
    ThreadLimit,
    /// The global allocation limit was set, and is now lifted.
    GlobalLimit,
}

/// What is counted. Each count of objects is directly followed by the count of their bytes, which
/// `count_amount` relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    AllocatedObjects,
    AllocatedBytes,
    FreedObjects,
    FreedBytes,
    ExternalObjects,
    ExternalBytes,
    ExternalFreedObjects,
    ExternalFreedBytes,
    GcInvocations,
}

impl Counter {
    const COUNT: usize = Counter::GcInvocations as usize + 1;
}

/// A feature that watches the allocations of every thread. Its value is its bit in a set.
#[derive(Clone, Copy)]
pub(crate) enum Watcher {
    Counting = 1 << 0,
    GlobalLimit = 1 << 1,
    Stress = 1 << 2,
    Tracking = 1 << 3,
}

/// The value of a thread's `allowance` when the thread has no allocation limit.
const UNLIMITED: i32 = -1;

/// The counters and the allocation limit of one thread.
pub(crate) struct ThreadCounters {
    /// How many more allocations the thread may make, or [`UNLIMITED`].
    allowance: AtomicI32,
    counters: [AtomicU32; Counter::COUNT],
}

impl ThreadCounters {
    pub fn new() -> ThreadCounters {
        ThreadCounters {
            allowance: AtomicI32::new(UNLIMITED),
            counters: Default::default(),
        }
    }

    pub fn counter(&self, counter: Counter) -> &AtomicU32 {
        &self.counters[counter as usize]
    }

    /// Sets the allowance, and returns the old one. Any negative `limit` means unlimited.
    pub fn set_allowance(&self, limit: i32) -> i32 {
        self.allowance.swap(limit.max(UNLIMITED), Relaxed)
    }
}

/// The watchers and the counters that all threads share.
#[derive(Default)]
pub(crate) struct Instruments {
    /// The set of [`Watcher`]s that are on.
    watchers: AtomicU32,
    counters: [AtomicU32; Counter::COUNT],
    /// The N of `--gc-stress N`.
    stress_interval: AtomicU32,
    /// How many allocations have been made under `--gc-stress`.
    stress_allocations: AtomicU64,
}

impl Instruments {
    /// Turns `--gc-stress` on or off, as `options` say.
    pub fn configure(&self, options: &HeapOptions) {
        self.stress_interval
            .store(options.stress.map_or(0, NonZeroU32::get), Relaxed);
        self.set(Watcher::Stress, options.stress.is_some());
    }

    /// Turns `watcher` on or off, and returns whether it was on.
    pub fn set(&self, watcher: Watcher, on: bool) -> bool {
        let bit = watcher as u32;
        let old = if on {
            self.watchers.fetch_or(bit, Relaxed)
        } else {
            self.watchers.fetch_and(!bit, Relaxed)
        };
        old & bit != 0
    }

    fn is_on(&self, watcher: Watcher) -> bool {
        self.watchers.load(Relaxed) & watcher as u32 != 0
    }

    /// Returns whether anything needs to see each allocation of this thread.
    #[inline]
    pub fn watches(&self, thread: &ThreadCounters) -> bool {
        self.watchers.load(Relaxed) != 0 || thread.allowance.load(Relaxed) >= 0
    }

    /// Counts one allocation against the thread's limit and the global limit. A limit that refuses
    /// the allocation is then removed, so that the VM can allocate the exception to throw.
    pub fn check_limits(&self, thread: &ThreadCounters) -> Result<(), AllocError> {
        let allowance = thread.allowance.load(Relaxed);
        if allowance >= 0 {
            thread.allowance.store(allowance - 1, Relaxed);
        }
        if allowance == 0 {
            return Err(AllocError::ThreadLimit);
        }
        // If several threads find the limit on, only the one that turns it off fails.
        if self.is_on(Watcher::GlobalLimit) && self.set(Watcher::GlobalLimit, false) {
            return Err(AllocError::GlobalLimit);
        }
        Ok(())
    }

    /// Counts one allocation, and returns whether `--gc-stress` wants a collection before it.
    pub fn is_stress_collection_due(&self) -> bool {
        if !self.is_on(Watcher::Stress) {
            return false;
        }
        let allocations = self.stress_allocations.fetch_add(1, Relaxed) + 1;
        allocations.is_multiple_of(self.stress_interval.load(Relaxed).into())
    }

    pub fn counter(&self, counter: Counter) -> &AtomicU32 {
        &self.counters[counter as usize]
    }

    /// Adds to a global counter, and to that of `thread` if one is given. It does nothing unless
    /// counting is on.
    pub fn count(&self, thread: Option<&ThreadCounters>, counter: Counter, amount: usize) {
        self.add(thread, counter as usize, amount);
    }

    /// Adds `amount` to a counter of objects and to the counter of bytes that follows it.
    pub fn count_amount(&self, thread: Option<&ThreadCounters>, objects: Counter, amount: Amount) {
        self.add(thread, objects as usize, amount.objects);
        self.add(thread, objects as usize + 1, amount.bytes);
    }

    fn add(&self, thread: Option<&ThreadCounters>, index: usize, amount: usize) {
        if !self.is_on(Watcher::Counting) {
            return;
        }
        if let Some(thread) = thread {
            thread.counters[index].fetch_add(amount as u32, Relaxed);
        }
        self.counters[index].fetch_add(amount as u32, Relaxed);
    }
}

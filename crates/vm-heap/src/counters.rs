//! What watches single allocations and stores: counters, limits, stress, tracking and the dropped barrier.
//!
//! While any of them watches allocation, runs stay closed to the fast path, which therefore tests no flag.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::allocate::AllocError;
use crate::heap::Heap;
use crate::host::Host;
use crate::mutator::{Amount, Mutator};
use crate::object::ObjRef;
use crate::options::HeapOptions;

/// The position of a counter's bit among `VMDebug`'s `KIND_GLOBAL_*`. A count of bytes follows each count of objects.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    AllocatedObjects = 0,
    FreedObjects = 2,
    GcInvocations = 4,
    ExternalObjects = 12,
    ExternalFreedObjects = 14,
}

/// The `KIND_THREAD_*` bits lie this far above the global ones.
const THREAD_SHIFT: usize = 16;

#[derive(Default)]
pub(crate) struct Counters([AtomicU32; THREAD_SHIFT]);

// The reasons to watch every thread's allocations.
const COUNTING: u32 = 1;
const GLOBAL_LIMIT: u32 = 2;
const STRESS: u32 = 4;
const TRACKING: u32 = 8;

#[derive(Default)]
pub(crate) struct Instruments {
    watching: AtomicU32,
    counters: Counters,
    stress_every: AtomicU32,
    allocations: AtomicU64,
    /// 0 if no barrier is ever dropped.
    pub drop_every: AtomicU32,
    dropping: AtomicBool,
    card_marks: AtomicU64,
}

impl Instruments {
    pub fn configure(&self, options: &HeapOptions) {
        self.stress_every
            .store(options.stress.map_or(0, NonZeroU32::get), Relaxed);
        self.drop_every.store(
            options.drop_write_barrier.map_or(0, NonZeroU32::get),
            Relaxed,
        );
        self.set(STRESS, options.stress.is_some());
    }

    /// Returns whether `reason` was on.
    fn set(&self, reason: u32, on: bool) -> bool {
        let old = if on {
            self.watching.fetch_or(reason, Relaxed)
        } else {
            self.watching.fetch_and(!reason, Relaxed)
        };
        old & reason != 0
    }

    fn is_on(&self, reason: u32) -> bool {
        self.watching.load(Relaxed) & reason != 0
    }

    #[inline]
    pub fn observes(&self, mutator: &Mutator) -> bool {
        self.watching.load(Relaxed) != 0 || mutator.allowance.load(Relaxed) >= 0
    }

    /// Applies the limits to one allocation. Returns whether stress wants a collection before it.
    pub fn admit(&self, mutator: &Mutator) -> Result<bool, AllocError> {
        let allowance = mutator.allowance.load(Relaxed);
        if allowance >= 0 {
            mutator.allowance.store(allowance - 1, Relaxed);
        }
        if allowance == 0 {
            return Err(AllocError::ThreadLimit);
        }
        if self.is_on(GLOBAL_LIMIT) && self.set(GLOBAL_LIMIT, false) {
            return Err(AllocError::GlobalLimit);
        }
        Ok(self.is_on(STRESS) && is_nth(&self.allocations, &self.stress_every))
    }

    /// Adds to a global counter, and to that of `mutator` if given.
    pub fn count(&self, mutator: Option<&Mutator>, counter: Counter, amount: usize) {
        self.add(mutator, counter as usize, amount);
    }

    pub fn count_amount(&self, mutator: Option<&Mutator>, objects: Counter, amount: Amount) {
        self.add(mutator, objects as usize, amount.objects);
        self.add(mutator, objects as usize + 1, amount.bytes);
    }

    fn add(&self, mutator: Option<&Mutator>, index: usize, amount: usize) {
        if self.is_on(COUNTING) {
            for counters in mutator
                .map(|mutator| &mutator.counters)
                .into_iter()
                .chain([&self.counters])
            {
                counters.0[index].fetch_add(amount as u32, Relaxed);
            }
        }
    }

    /// The counters that `kinds` names, global and of `mutator`.
    fn select<'a>(
        &'a self,
        mutator: &'a Mutator,
        kinds: i32,
    ) -> impl Iterator<Item = &'a AtomicU32> {
        let all = self.counters.0.iter().chain(&mutator.counters.0);
        all.enumerate()
            .filter(move |(bit, _)| kinds >> bit & 1 != 0)
            .map(|(_, counter)| counter)
    }
}

/// Counts one occurrence, and says whether it is a multiple of `every`.
fn is_nth(count: &AtomicU64, every: &AtomicU32) -> bool {
    (count.fetch_add(1, Relaxed) + 1).is_multiple_of(every.load(Relaxed).into())
}

impl Heap {
    /// Returns whether `reason` was on.
    fn watch(&self, host: &dyn Host, reason: u32, on: bool) -> bool {
        let was_on = self.instruments.set(reason, on);
        if on && !was_on {
            host.suspend_all();
            host.visit_mutators(&mut Mutator::close_runs);
            host.resume_all();
        }
        was_on
    }

    /// While on, every allocation comes through the slow path, where the VM can note it.
    pub fn set_allocation_tracking(&self, host: &dyn Host, on: bool) {
        self.watch(host, TRACKING, on);
    }

    pub fn set_allocation_counting(&self, host: &dyn Host, on: bool) {
        self.watch(host, COUNTING, on);
    }

    /// Reads the counter with one of `VMDebug`'s `KIND_*` bits. `None` unless `kind` is a single bit.
    pub fn allocation_count(&self, host: &dyn Host, kind: i32) -> Option<i32> {
        let counter = self
            .instruments
            .select(host.mutator(), kind)
            .next()
            .filter(|_| kind.count_ones() == 1)?;
        Some(counter.load(Relaxed) as i32)
    }

    pub fn reset_allocation_counts(&self, host: &dyn Host, kinds: i32) {
        self.instruments
            .select(host.mutator(), kinds)
            .for_each(|counter| counter.store(0, Relaxed));
    }

    /// Allows this thread `limit` more allocations, or any number if negative. Returns what was left, or -1.
    pub fn set_thread_allocation_limit(&self, host: &dyn Host, limit: i32) -> i32 {
        host.mutator().close_runs();
        host.mutator().allowance.swap(limit.max(-1), Relaxed)
    }

    /// While on, the next allocation of any thread fails. Returns whether it was on.
    pub fn set_global_allocation_limit(&self, host: &dyn Host, on: bool) -> bool {
        self.watch(host, GLOBAL_LIMIT, on)
    }

    /// Called at the entry to `main`.
    pub fn start_dropping_barriers(&self) {
        self.instruments.dropping.store(true, Relaxed);
    }

    /// Like [`Memory::store_ref_at`](crate::Memory::store_ref_at), but skips one card mark in so many.
    ///
    /// # Safety
    /// `offset` must name a reference field or element of `object`, which must be live.
    #[cold]
    pub unsafe fn store_ref_dropping(&self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        let Instruments {
            dropping,
            card_marks,
            drop_every,
            ..
        } = &self.instruments;
        // SAFETY: by the contract. Without its card the store breaks the collector's rule, as the user asked.
        unsafe {
            if value.is_some() && dropping.load(Relaxed) && is_nth(card_marks, drop_every) {
                self.memory().store(object, offset, ObjRef::to_bits(value));
            } else {
                self.memory().store_ref_at(object, offset, value);
            }
        }
    }
}

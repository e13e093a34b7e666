//! The slow path of allocation: what a thread does when
//! [`Mutator::try_allocate`](crate::Mutator::try_allocate) finds no cell.
//!
//! The thread tries ever more costly steps, from refilling its buffer to clearing every soft
//! reference, and stops at the first that yields memory. Once it has taken a cell, it passes no
//! safepoint until the header is written and the caller has the object.

use std::time::Duration;

use super::Heap;
use crate::allocator::instruments::Counter;
use crate::allocator::{AllocError, Amount, room_needed_for};
use crate::collector::Session;
use crate::collector::gc_lock::Acquisition;
use crate::event::{Collection, Event, Reason, Scope};
use crate::host::{FromHeap, Host};
use crate::object::shape::{MIRROR_REF_COUNT, MIRROR_VM_WORD, Shape};
use crate::object::size_class::{BLOCK_SIZE, SizeClass, heap_size};
use crate::object::{CLASS_OFFSET, LENGTH_OFFSET, ObjRef};

/// How long a thread that should help with marking waits for the marker's mutex. The wait is
/// bounded because the kernel may have descheduled the thread that holds the mutex.
const MARKER_WAIT: Duration = Duration::from_micros(500);
/// The most slices (fixed amounts of marking work) that a thread does for one allocation.
const MAX_HELP_SLICES: usize = 16;
/// How many times the last-resort collection is tried. It is repeated if other threads take the
/// memory that it freed before this thread can.
const LAST_RESORT_ATTEMPTS: usize = 4;

impl Heap {
    /// Allocates a zeroed instance, and registers it for finalization if its class needs that.
    ///
    /// # Safety
    /// `class_word` must name the shape of an instance or of a `Reference`.
    pub unsafe fn allocate_instance(
        &self,
        host: &dyn Host,
        class_word: u32,
    ) -> Result<ObjRef, AllocError> {
        // SAFETY: the caller promises that the class word names a shape.
        let shape = unsafe { self.shape(class_word) };
        // SAFETY: the size is the one that the shape gives.
        let object = unsafe { self.allocate(host, class_word, shape.size() as usize) }?;
        if shape.is_finalizable() {
            // SAFETY: the object was just allocated, and there has been no safepoint since.
            unsafe { self.collector.register_finalizable(object) };
        }
        Ok(object)
    }

    /// Allocates an array of `length` zeroed elements.
    ///
    /// # Safety
    /// `class_word` must name the shape of an array.
    pub unsafe fn allocate_array(
        &self,
        host: &dyn Host,
        class_word: u32,
        length: u32,
    ) -> Result<ObjRef, AllocError> {
        // SAFETY: the caller promises the shape of an array, whose size includes the length field.
        unsafe {
            let size = self.shape(class_word).array_size(length);
            let array = self.allocate(host, class_word, size)?;
            self.memory().store(array, LENGTH_OFFSET, length);
            Ok(array)
        }
    }

    /// Allocates a mirror (a `java.lang.Class` object) with `static_refs` static reference fields.
    /// The heap keeps `vm_word` in it for the VM, and does not interpret it.
    ///
    /// # Safety
    /// `class_word` must name the shape of a mirror, and `total_size` must include the mirror's
    /// static references and its tail (the three words that `object::shape` describes).
    pub unsafe fn allocate_mirror(
        &self,
        host: &dyn Host,
        class_word: u32,
        static_refs: u32,
        total_size: u32,
        vm_word: u32,
    ) -> Result<ObjRef, AllocError> {
        let memory = self.memory();
        // SAFETY: the caller promises the shape of a mirror, and a size that covers the tail.
        unsafe {
            let mirror = self.allocate(host, class_word, total_size as usize)?;
            let tail = self.shape(class_word).size() as usize;
            // The size is written through a raw pointer. `store` cannot be used yet, because its
            // bounds check reads this very size field.
            memory.address(mirror, tail).cast::<u32>().write(total_size);
            memory.store(mirror, tail + MIRROR_REF_COUNT, static_refs);
            memory.store(mirror, tail + MIRROR_VM_WORD, vm_word);
            Ok(mirror)
        }
    }

    /// # Safety
    /// `class_word` must name a shape.
    unsafe fn shape(&self, class_word: u32) -> &Shape {
        // SAFETY: the caller promises that a shape lies at this offset of the metadata area.
        unsafe { &*self.memory().metadata(class_word).cast() }
    }

    /// Allocates `bytes` of zeroed memory and writes the class word.
    ///
    /// # Safety
    /// `class_word` must name a shape whose objects fit in `bytes`.
    #[inline]
    unsafe fn allocate(
        &self,
        host: &dyn Host,
        class_word: u32,
        bytes: usize,
    ) -> Result<ObjRef, AllocError> {
        let mutator = host.mutator();
        let instruments = &self.allocator.instruments;
        let watched = instruments.watches(&mutator.counters);
        if watched {
            instruments.check_limits(&mutator.counters)?;
            if instruments.is_stress_collection_due()
                && let Some(session) = self.lock_gc(host)
            {
                self.collect_with_chosen_scope(&session);
            }
        }

        let object = SizeClass::of(bytes)
            .and_then(|class| self.allocator.take_cell(&self.arena, mutator, class))
            .or_else(|| self.allocate_slowly(host, bytes))
            .ok_or(AllocError::OutOfMemory)?;
        // SAFETY: the cell belongs to this thread, and every cell has room for a header.
        unsafe { self.memory().store(object, CLASS_OFFSET, class_word) };

        if watched {
            let amount = Amount {
                objects: 1,
                bytes: heap_size(bytes),
            };
            instruments.count_amount(Some(&mutator.counters), Counter::AllocatedObjects, amount);
        }
        Ok(object)
    }

    /// Tries each way to find `bytes`, from the cheapest to the most costly.
    #[inline(never)]
    fn allocate_slowly(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let mut object = None;
        if bytes < self.allocator.max_size() {
            self.pace_collector(host, bytes);
            object = self
                .within_footprint(host, bytes)
                .or_else(|| self.beside_concurrent_collection(host, bytes))
                .or_else(|| self.after_collecting(host, bytes))
                .or_else(|| self.after_growing(host, bytes));
        } else {
            host.report(FromHeap::TOKEN, &Event::HugeAllocation { bytes });
        }

        let object = object.or_else(|| self.after_clearing_soft_references(host, bytes));
        if object.is_none() {
            self.allocator.budget().failed += Amount { objects: 1, bytes };
            host.report(FromHeap::TOKEN, &Event::OutOfMemory { bytes });
        }
        object
    }

    /// Returns whether a concurrent collection is running, or has been requested.
    ///
    /// At its end, a collection first sets the new footprint, then clears the request, and then
    /// stops counting as running. This function reads the request first, so it cannot find both
    /// flags clear while a collection is under way. Callers hold the allocator's lock, which guards
    /// the footprint. A caller that gets false therefore also sees the footprint that the last
    /// collection set.
    fn is_concurrent_collection_pending(&self) -> bool {
        self.daemons.gc.is_requested() || self.collector.gc_lock.is_collecting_concurrently()
    }

    /// Wakes the GC daemon when it is time to collect, or helps it to mark when it falls behind.
    fn pace_collector(&self, host: &dyn Host, bytes: usize) {
        let budget = self.allocator.budget();
        let should_wake =
            !self.is_concurrent_collection_pending() && budget.wants_collection(bytes);
        let should_help =
            self.collector.gc_lock.is_collecting_concurrently() && budget.may_outrun_marker();
        drop(budget);

        if should_wake {
            self.request_concurrent_collection(host);
        } else if should_help {
            // The thread does one slice of marking for each `BLOCK_SIZE` bytes that it allocates. A
            // slice marks several times that many bytes, so marking outpaces allocation.
            let slices = (bytes / BLOCK_SIZE as usize).clamp(1, MAX_HELP_SLICES);
            host.vm_wait(FromHeap::TOKEN, &mut || {
                self.collector
                    .help_to_mark(&self.arena, slices, MARKER_WAIT)
            });
        }
    }

    /// Allocates without collecting and without raising the footprint (the soft limit on allocated
    /// bytes).
    fn within_footprint(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        match SizeClass::of(bytes) {
            Some(class) => self
                .allocator
                .refill_and_take_cell(&self.arena, host.mutator(), class),
            None => self
                .allocator
                .allocate_large(&self.arena, heap_size(bytes), |zero| {
                    host.vm_wait(FromHeap::TOKEN, zero)
                }),
        }
    }

    /// If a concurrent collection is running or about to start, raises the footprint temporarily
    /// instead of waiting for that collection. Then retries the allocation.
    fn beside_concurrent_collection(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let mut budget = self.allocator.budget();
        let raised = if self.is_concurrent_collection_pending() {
            budget.grow_during_collection(room_needed_for(bytes))
        } else {
            None
        };
        drop(budget);
        self.retry_after_raising(host, bytes, raised)
    }

    /// Waits for the running collection, or runs one. If that covered only young objects and freed
    /// too little, runs a partial one.
    fn after_collecting(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let scope = match self.lock_gc_or_wait(host) {
            Acquisition::Acquired(guard) => {
                Some(self.collect_with_chosen_scope(&self.session(host, guard)))
            }
            Acquisition::Waited(scope) => scope,
            Acquisition::Recursive => return None,
        };
        let object = self.within_footprint(host, bytes);
        if object.is_some() || matches!(scope, Some(Scope::Partial | Scope::Full)) {
            return object;
        }

        let session = self.lock_gc(host)?;
        self.collect_for_allocation(&session, Reason::ForAlloc, Scope::Partial);
        drop(session);
        self.within_footprint(host, bytes)
    }

    /// Raises the footprint, as far as the heap's maximum allows.
    fn after_growing(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let raised = self.allocator.budget().grow(room_needed_for(bytes));
        self.retry_after_raising(host, bytes, raised)
    }

    /// Runs a full collection that clears every soft reference, which is the last resort.
    fn after_clearing_soft_references(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        for _ in 0..LAST_RESORT_ATTEMPTS {
            let session = self.lock_gc(host)?;
            host.report(FromHeap::TOKEN, &Event::ClearingSoftReferences { bytes });
            let usage = self
                .collect_for_allocation(&session, Reason::BeforeOom, Scope::Full)
                .usage;
            drop(session);

            let object = self.after_growing(host, bytes);
            let needed = usage.allocated_bytes + usage.external_bytes + room_needed_for(bytes);
            if object.is_some() || needed > usage.max_bytes {
                return object;
            }
        }
        None
    }

    /// Reports the `raised` footprint, if there is one, and tries again. It tries even if the
    /// footprint did not rise here, because another thread may just have raised it.
    fn retry_after_raising(
        &self,
        host: &dyn Host,
        bytes: usize,
        raised: Option<usize>,
    ) -> Option<ObjRef> {
        if let Some(footprint) = raised {
            host.report(FromHeap::TOKEN, &Event::Grew { footprint, bytes });
        }
        self.within_footprint(host, bytes)
    }

    /// Collects with the scope that the growth policy chooses, and returns that scope.
    fn collect_with_chosen_scope(&self, session: &Session<'_>) -> Scope {
        let scope = self.allocator.budget().next_scope();
        self.collect_for_allocation(session, Reason::ForAlloc, scope);
        scope
    }

    /// Runs a collection, and adds it to the allocating thread's count of collections.
    fn collect_for_allocation(
        &self,
        session: &Session<'_>,
        reason: Reason,
        scope: Scope,
    ) -> Collection {
        let mutator = session.host.mutator();
        self.allocator
            .instruments
            .count(Some(&mutator.counters), Counter::GcInvocations, 1);
        session.collect(session.plan(reason, scope))
    }
}

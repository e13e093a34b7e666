//! The slow path of allocation, and the ladder that a failing allocation climbs.
//!
//! Once a cell is taken there is no safepoint until its header is written and the caller has it.

use std::time::Duration;

use crate::bitmap::BYTES_PER_WORD;
use crate::collect::SLICE;
use crate::counters::Counter;
use crate::event::{Collection, Event, Reason, Scope};
use crate::heap::Heap;
use crate::host::Host;
use crate::mutator::Amount;
use crate::object::{LENGTH_OFFSET, ObjRef};
use crate::shape::{MIRROR_REF_COUNT, MIRROR_VM_WORD, Shape};
use crate::size_class::{BLOCK_SIZE, SizeClass, heap_size};
use crate::turn::{Attempt, Turn};

/// Zeroing more than this would hold up a pause, so it is done in VMWAIT.
const LONG_ZEROING: usize = 1 << 20;
/// How long a thread that should help waits for the marker, whose holder may have lost its processor.
const HELP_PATIENCE: Duration = Duration::from_micros(500);
/// How often the last collection is repeated when other threads take the room that it made.
const LAST_RESORTS: usize = 4;

/// Why an allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocError {
    OutOfMemory,
    /// The thread's allocation limit was reached, and is now lifted.
    ThreadLimit,
    /// The global allocation limit was set, and is now lifted.
    GlobalLimit,
}

/// The room under the footprint that is sure to satisfy a request for `bytes`. The least stretch is a word of the
/// bitmap, rounded up to a cell.
fn room_for(bytes: usize) -> usize {
    heap_size(bytes)
        + if bytes <= SizeClass::MAX_BYTES {
            BYTES_PER_WORD as usize
        } else {
            0
        }
}

impl Heap {
    /// # Safety
    /// `class_word` must name the shape of an instance or a `Reference`.
    pub unsafe fn allocate_instance(
        &self,
        host: &dyn Host,
        class_word: u32,
    ) -> Result<ObjRef, AllocError> {
        // SAFETY: by the contract.
        let shape = unsafe { self.shape(class_word) };
        let object = self.allocate(host, class_word, shape.size() as usize)?;
        if shape.is_finalizable() {
            self.state.lock().finalizable.objects.push(object);
        }
        Ok(object)
    }

    /// # Safety
    /// `class_word` must name the shape of an array.
    pub unsafe fn allocate_array(
        &self,
        host: &dyn Host,
        class_word: u32,
        length: u32,
    ) -> Result<ObjRef, AllocError> {
        // SAFETY: by the contract; the new array has room for its length.
        unsafe {
            let array =
                self.allocate(host, class_word, self.shape(class_word).array_size(length))?;
            self.memory().store(array, LENGTH_OFFSET, length);
            Ok(array)
        }
    }

    /// # Safety
    /// `class_word` must name the shape of a mirror, and `total_size` must cover its tail and static references.
    pub unsafe fn allocate_mirror(
        &self,
        host: &dyn Host,
        class_word: u32,
        static_refs: u32,
        total_size: u32,
        vm_word: u32,
    ) -> Result<ObjRef, AllocError> {
        let mirror = self.allocate(host, class_word, total_size as usize)?;
        // SAFETY: by the contract.
        unsafe {
            let tail = self.shape(class_word).size() as usize;
            self.memory().store(mirror, tail, total_size);
            self.memory()
                .store(mirror, tail + MIRROR_REF_COUNT, static_refs);
            self.memory().store(mirror, tail + MIRROR_VM_WORD, vm_word);
        }
        Ok(mirror)
    }

    unsafe fn shape(&self, class_word: u32) -> &Shape {
        // SAFETY: the callers' contracts say that the word names a shape.
        unsafe { &*self.memory().metadata(class_word).cast() }
    }

    #[inline]
    fn allocate(
        &self,
        host: &dyn Host,
        class_word: u32,
        bytes: usize,
    ) -> Result<ObjRef, AllocError> {
        let mutator = host.mutator();
        let observed = self.instruments.observes(mutator);
        if observed && self.instruments.admit(mutator)? {
            self.take_turn(host)
                .map(|turn| self.collect_for_allocation(host, &turn, Reason::ForAlloc, None));
        }
        let at_hand = SizeClass::of(bytes).and_then(|class| {
            mutator.take_cell(&self.region, class, self.instruments.observes(mutator))
        });
        let object = at_hand
            .or_else(|| self.climb_ladder(host, bytes))
            .ok_or(AllocError::OutOfMemory)?;
        // SAFETY: the cell is this thread's, and has room for a header.
        unsafe { self.memory().store(object, 0, class_word) };
        if observed {
            let amount = Amount {
                objects: 1,
                bytes: heap_size(bytes),
            };
            self.instruments
                .count_amount(Some(mutator), Counter::AllocatedObjects, amount);
        }
        Ok(object)
    }

    #[inline(never)]
    fn climb_ladder(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let object = if self.keep_pace(host, bytes) {
            self.within_footprint(host, bytes)
                .or_else(|| self.beside_concurrent_collection(host, bytes))
                .or_else(|| self.after_collecting(host, bytes))
                .or_else(|| self.after_growing(host, bytes))
        } else {
            host.report(&Event::HugeAllocation { bytes });
            None
        };
        object
            .or_else(|| self.after_clearing_soft_references(host, bytes))
            .or_else(|| {
                self.state.lock().budget.failed += Amount { objects: 1, bytes };
                host.report(&Event::OutOfMemory { bytes });
                None
            })
    }

    /// Wakes the GC daemon when it is time, or helps it when it falls behind. False if `bytes` can never fit.
    fn keep_pace(&self, host: &dyn Host, bytes: usize) -> bool {
        let state = self.state.lock();
        if bytes >= state.options.max_size {
            return false;
        }
        let should_help = state.turns.concurrent && state.budget.is_outrunning();
        let is_idle =
            state.options.concurrent && !state.turns.concurrent && !state.schedule.is_requested();
        let should_wake = is_idle && state.budget.wants_collection(bytes);
        drop(state);
        if should_wake {
            self.request_concurrent_collection(host);
        } else if should_help {
            // A slice for each block marks several times as many bytes as are allocated.
            let slices = (bytes / BLOCK_SIZE as usize).clamp(1, 16);
            host.vm_wait(&mut || {
                if let Some(mut marker) = self.marker.try_lock_for(HELP_PATIENCE) {
                    marker.trace(&self.region, slices * SLICE);
                    parking_lot::MutexGuard::unlock_fair(marker);
                }
            });
        }
        true
    }

    fn within_footprint(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let Some(class) = SizeClass::of(bytes) else {
            return self.allocate_large(host, heap_size(bytes));
        };
        let mutator = host.mutator();
        let mut state = self.state.lock();
        let room = state.budget.room();
        let stretch = state
            .spaces
            .claim(&self.region, class, mutator.appetite(class), room)?;
        state.budget.allocated += Amount::cells(stretch.free, class.cell_size());
        drop(state);
        mutator.adopt(class, &stretch);
        mutator.take_cell(&self.region, class, self.instruments.observes(mutator))
    }

    fn allocate_large(&self, host: &dyn Host, size: usize) -> Option<ObjRef> {
        let mut state = self.state.lock();
        if size > state.budget.room() {
            return None;
        }
        let (span, stale) = state.spaces.new_span(&self.region, size as u32, None)?;
        state.budget.allocated += Amount {
            objects: 1,
            bytes: size,
        };
        drop(state);
        // SAFETY: the span is on no list yet, so even a collection leaves it alone.
        let mut zero = || unsafe { self.memory().zero(stale.clone()) };
        if stale.len() > LONG_ZEROING {
            host.vm_wait(&mut zero);
        } else {
            zero();
        }
        self.region.live().set(span.start);
        self.state.lock().spaces.add_young(span);
        Some(ObjRef::at(span.start))
    }

    /// A thread borrows room rather than wait for a concurrent collection that is running or about to.
    fn beside_concurrent_collection(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let mut state = self.state.lock();
        let is_collecting = state.turns.concurrent || state.schedule.is_requested();
        let raised = if is_collecting {
            state.budget.borrow(room_for(bytes))
        } else {
            None
        };
        drop(state);
        self.retry_after_raising(host, bytes, raised)
    }

    fn after_growing(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let raised = self.state.lock().budget.grow(room_for(bytes));
        self.retry_after_raising(host, bytes, raised)
    }

    /// Retries even if the footprint did not rise here, for another thread may just have raised it.
    fn retry_after_raising(
        &self,
        host: &dyn Host,
        bytes: usize,
        raised: Option<usize>,
    ) -> Option<ObjRef> {
        if let Some(footprint) = raised {
            host.report(&Event::Grew { footprint, bytes });
        }
        self.within_footprint(host, bytes)
    }

    fn after_collecting(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        let scope = match self.take_turn_or_wait(host) {
            Attempt::Taken(turn) => Some(
                self.collect_for_allocation(host, &turn, Reason::ForAlloc, None)
                    .scope,
            ),
            Attempt::Waited(scope) => scope,
            Attempt::Recursive => return None,
        };
        self.within_footprint(host, bytes).or_else(|| {
            if matches!(scope, Some(Scope::Partial | Scope::Full)) {
                return None;
            }
            let turn = self.take_turn(host)?;
            self.collect_for_allocation(host, &turn, Reason::ForAlloc, Some(Scope::Partial));
            drop(turn);
            self.within_footprint(host, bytes)
        })
    }

    fn after_clearing_soft_references(&self, host: &dyn Host, bytes: usize) -> Option<ObjRef> {
        for _ in 0..LAST_RESORTS {
            let turn = self.take_turn(host)?;
            host.report(&Event::ClearingSoftReferences { bytes });
            let left = self
                .collect_for_allocation(host, &turn, Reason::BeforeOom, Some(Scope::Full))
                .usage;
            drop(turn);
            let object = self.after_growing(host, bytes);
            if object.is_some()
                || left.allocated_bytes + left.external_bytes + room_for(bytes) > left.max_bytes
            {
                return object;
            }
        }
        None
    }

    /// With no `scope`, the policy chooses.
    fn collect_for_allocation(
        &self,
        host: &dyn Host,
        turn: &Turn<'_>,
        reason: Reason,
        scope: Option<Scope>,
    ) -> Collection {
        self.instruments
            .count(Some(host.mutator()), Counter::GcInvocations, 1);
        let scope = scope.unwrap_or_else(|| self.state.lock().budget.next_scope());
        self.run_collection(host, turn, self.plan(reason, scope), || {})
    }
}

//! Counts the allocated memory, and decides how much more may be allocated, when to collect, and
//! with what scope. A *young* collection frees only objects made since the last collection. A
//! *partial* one covers all objects except those that were made while the VM booted, and a *full*
//! one covers all.
//!
//! The *footprint* is a soft limit on the allocated bytes, which each collection sets anew. Two
//! more levels pace concurrent collections. The GC daemon is woken at the *trigger*, which lies
//! below the footprint. While the daemon works, the footprint may rise as far as the *ceiling*.
//!
//! For example, 20 MB of survivors at the default utilisation of one half give a footprint of 40
//! MB, a trigger of 35 MB and a ceiling of 72 MB.
//!
//! At all times `allocated <= footprint <= max`, and `allocated + external <= max`.

use super::Amount;
use crate::event::{Scope, Usage};

/// The least free space after a collection. With less, young collections would run so often that
/// their fixed cost would slow the program down.
const MIN_FREE: usize = 8 << 20;
/// The most free space after a collection. It bounds the work of a young collection, whatever the
/// size of the heap.
const MAX_FREE: usize = 32 << 20;
/// The step by which the footprint rises while a concurrent collection runs.
const GROWTH_STEP: usize = 4 << 20;
/// A partial collection is overdue once the bytes freed by young collections exceed the live bytes
/// multiplied by this factor. Without this rule, old garbage could stay for ever.
const YOUNG_FREED_PER_PARTIAL: usize = 32;

/// The heap's totals, and the limits that are computed from them. Sizes are in bytes.
pub(crate) struct Budget {
    max: usize,
    /// The size below which the footprint never falls.
    floor: usize,
    /// The fraction of the footprint that should be in use after a collection.
    pub utilization: f32,
    /// The objects, together with the free cells in the threads' allocation buffers.
    pub allocated: Amount,
    /// The soft limit on `allocated`.
    footprint: usize,
    /// The allocated bytes at which the GC daemon is woken.
    trigger: usize,
    /// How far the footprint may rise while a concurrent collection runs.
    ceiling: usize,
    /// The bytes that survived the last collection.
    survivors: usize,
    /// The bytes that survived the last partial or full collection.
    proven_live: usize,
    /// The bytes that young collections have freed since the last partial or full one.
    freed_by_young: usize,
    /// The memory outside the heap that counts against `max`.
    external: usize,
    /// The soft limit on `external`, which is raised only after a collection has failed to make
    /// room.
    external_limit: usize,
    /// The allocations that have run out of memory.
    pub failed: Amount,
}

impl Budget {
    pub fn new(start: usize, max: usize) -> Budget {
        let mut budget = Budget {
            max,
            floor: start.min(max),
            utilization: 0.5,
            allocated: Amount::default(),
            footprint: 0,
            trigger: 0,
            ceiling: 0,
            survivors: 0,
            proven_live: 0,
            freed_by_young: 0,
            external: 0,
            external_limit: 0,
            failed: Amount::default(),
        };
        budget.resize_for(0);
        budget
    }

    pub fn usage(&self) -> Usage {
        Usage {
            max_bytes: self.max,
            footprint_bytes: self.footprint,
            allocated_bytes: self.allocated.bytes,
            allocated_objects: self.allocated.objects,
            external_bytes: self.external,
            failed_allocations: self.failed.objects,
            failed_bytes: self.failed.bytes,
        }
    }

    pub fn floor(&self) -> usize {
        self.floor
    }

    pub fn set_floor(&mut self, bytes: usize) {
        self.floor = bytes.min(self.max);
        if self.floor > self.footprint {
            self.resize_for(0);
        }
    }

    /// Returns the most that `allocated` may reach, given the external memory.
    fn hard_limit(&self) -> usize {
        self.max - self.external
    }

    /// Returns how many more bytes can be allocated within the footprint.
    pub fn room(&self) -> usize {
        self.footprint
            .min(self.hard_limit())
            .saturating_sub(self.allocated.bytes)
    }

    /// Returns the limit that suits `live` bytes: `live` divided by the target utilisation, with
    /// the free part kept between [`MIN_FREE`] and [`MAX_FREE`].
    fn target(&self, live: usize) -> usize {
        let free = live as f64 * (1.0 / f64::from(self.utilization) - 1.0);
        live + (free as usize).clamp(MIN_FREE, MAX_FREE)
    }

    /// Sets the footprint, the ceiling and the trigger as if `bytes` more were allocated and
    /// everything were live.
    fn resize_for(&mut self, bytes: usize) {
        let live = self.allocated.bytes + bytes;
        self.footprint = self.target(live).clamp(self.floor, self.max);
        self.ceiling = (self.footprint + MAX_FREE.max(self.footprint / 2)).min(self.hard_limit());

        // The daemon starts when a quarter of the free room is left, or sooner if the ceiling is
        // near.
        let free = self.footprint.saturating_sub(live);
        let below_ceiling = self.ceiling.saturating_sub(live);
        self.trigger = live + (free - free / 4).min(below_ceiling / 2);
    }

    /// Raises the footprint to make room for `bytes`, if the maximum allows. Returns the new
    /// footprint if it rose.
    pub fn grow(&mut self, bytes: usize) -> Option<usize> {
        if self.room() >= bytes || self.allocated.bytes + bytes > self.hard_limit() {
            return None;
        }
        self.resize_for(bytes);
        Some(self.footprint)
    }

    /// Raises the footprint towards the ceiling to make room for `bytes`, while a concurrent
    /// collection runs. Returns the new footprint if it rose.
    pub fn grow_during_collection(&mut self, bytes: usize) -> Option<usize> {
        if self.room() >= bytes || !self.fits_under_ceiling(bytes) {
            return None;
        }
        self.footprint = (self.allocated.bytes + bytes + GROWTH_STEP).min(self.ceiling);
        Some(self.footprint)
    }

    fn fits_under_ceiling(&self, bytes: usize) -> bool {
        self.allocated.bytes + bytes <= self.ceiling.min(self.hard_limit())
    }

    /// Returns whether allocating `bytes` should start a concurrent collection: the total would
    /// exceed the trigger, but would still fit under the ceiling.
    pub fn wants_collection(&self, bytes: usize) -> bool {
        self.allocated.bytes + bytes > self.trigger && self.fits_under_ceiling(bytes)
    }

    /// Returns whether allocation has gone halfway from the trigger to the ceiling. From there on,
    /// allocating threads help to mark.
    pub fn may_outrun_marker(&self) -> bool {
        self.allocated.bytes > self.trigger.midpoint(self.ceiling)
    }

    /// Chooses the scope of the next collection. A young collection never frees a survivor of an
    /// earlier one, so dead survivors pile up. The scope is partial once the survivors have grown
    /// enough since the last partial or full collection, or once such a collection is overdue.
    /// Otherwise it is young.
    pub fn next_scope(&self) -> Scope {
        let live = self.proven_live;
        let tolerated = MIN_FREE
            .max(live / 2)
            .min(self.hard_limit().saturating_sub(live) / 3);
        let overdue = self.freed_by_young > YOUNG_FREED_PER_PARTIAL * live.max(MIN_FREE);
        if self.survivors > live + tolerated || overdue {
            Scope::Partial
        } else {
            Scope::Young
        }
    }

    /// Records how many bytes a collection kept and freed, and sets the new footprint.
    pub fn after_collection(&mut self, scope: Scope, survivors: usize, freed: usize) {
        self.survivors = survivors;
        if scope == Scope::Young {
            self.freed_by_young += freed;
        } else {
            self.proven_live = survivors;
            self.freed_by_young = 0;
        }
        self.resize_for(0);
    }

    /// Counts `bytes` of external memory if they fit under its soft limit, and returns whether they
    /// did. If `raise` is true, the limit is first recomputed from the new total.
    pub fn add_external(&mut self, bytes: usize, raise: bool) -> bool {
        let total = self.external + bytes;
        if self.allocated.bytes + total > self.max {
            return false;
        }
        if raise {
            self.external_limit = self.target(total);
        }
        let fits = total <= self.external_limit;
        if fits {
            self.external = total;
        }
        fits
    }

    /// Subtracts `bytes` from the external memory, and lowers its soft limit to the target for the
    /// remaining bytes.
    pub fn remove_external(&mut self, bytes: usize) {
        self.external = self.external.saturating_sub(bytes);
        self.external_limit = self.external_limit.min(self.target(self.external));
    }
}

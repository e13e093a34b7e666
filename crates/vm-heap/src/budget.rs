//! The heap's accounts and its growth policy: how much may be allocated, when to collect, and with what scope.
//!
//! Always `allocated <= footprint <= max`, and `allocated + external <= max`.

use crate::event::{Scope, Usage};
use crate::mutator::Amount;

/// The least free room after a collection. With less, the fixed cost of a young collection shows in a program's time.
const MIN_FREE: usize = 8 << 20;
/// The most free room. It bounds the work of a young collection, whatever the size of the heap.
const MAX_FREE: usize = 32 << 20;
/// The step by which the footprint rises while a concurrent collection runs.
const GROWTH_STEP: usize = 4 << 20;
/// Old garbage is looked for at the latest when young collections have freed this many times the live bytes.
const YOUNG_FREED_PER_PARTIAL: usize = 32;

pub(crate) struct Budget {
    max: usize,
    /// The least footprint.
    floor: usize,
    pub utilization: f32,
    /// Objects, and the free cells of the stretches that threads hold.
    pub allocated: Amount,
    /// The soft limit on `allocated`.
    footprint: usize,
    /// Where the GC daemon is woken.
    trigger: usize,
    /// How far the footprint may rise while a concurrent collection runs.
    ceiling: usize,
    /// The bytes that survived the last collection.
    survivors: usize,
    /// The bytes that survived the last partial or full collection.
    proven_live: usize,
    freed_by_young: usize,
    external: usize,
    external_limit: usize,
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

    /// The bound on `allocated` that external memory leaves.
    fn hard_limit(&self) -> usize {
        self.max - self.external
    }

    /// What can be allocated within the footprint.
    pub fn room(&self) -> usize {
        self.footprint
            .min(self.hard_limit())
            .saturating_sub(self.allocated.bytes)
    }

    /// `live` divided by the target utilisation, with the free part clamped.
    fn target(&self, live: usize) -> usize {
        let free = live as f64 * (1.0 / f64::from(self.utilization) - 1.0);
        live + (free as usize).clamp(MIN_FREE, MAX_FREE)
    }

    /// Sets the footprint and the marks around it as if `bytes` more were allocated and everything were live.
    fn resize_for(&mut self, bytes: usize) {
        let live = self.allocated.bytes + bytes;
        self.footprint = self.target(live).clamp(self.floor, self.max);
        self.ceiling = (self.footprint + MAX_FREE.max(self.footprint / 2)).min(self.hard_limit());
        // The daemon starts with a quarter of the free room left, or sooner if little can be borrowed beyond it.
        let (free, borrowable) = (
            self.footprint.saturating_sub(live),
            self.ceiling.saturating_sub(live),
        );
        self.trigger = live + (free - free / 4).min(borrowable / 2);
    }

    /// Raises the footprint to make room for `bytes`, if the maximum allows. Returns the new one if it rose.
    pub fn grow(&mut self, bytes: usize) -> Option<usize> {
        (self.room() < bytes && self.allocated.bytes + bytes <= self.hard_limit()).then(|| {
            self.resize_for(bytes);
            self.footprint
        })
    }

    /// The same, for the time that a concurrent collection still needs.
    pub fn borrow(&mut self, bytes: usize) -> Option<usize> {
        (self.room() < bytes && self.can_borrow(bytes)).then(|| {
            self.footprint = (self.allocated.bytes + bytes + GROWTH_STEP).min(self.ceiling);
            self.footprint
        })
    }

    fn can_borrow(&self, bytes: usize) -> bool {
        self.allocated.bytes + bytes <= self.ceiling.min(self.hard_limit())
    }

    /// Whether an allocation of `bytes` should start a concurrent collection, and could go on beside it.
    pub fn wants_collection(&self, bytes: usize) -> bool {
        self.allocated.bytes + bytes > self.trigger && self.can_borrow(bytes)
    }

    /// Whether allocation has gone halfway from the trigger to the ceiling, and so may outrun the marker.
    pub fn is_outrunning(&self) -> bool {
        self.allocated.bytes > self.trigger.midpoint(self.ceiling)
    }

    /// Young, until the objects that young collections kept may hide enough garbage to pay for a partial one.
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

    pub fn after_collection(&mut self, scope: Scope, survivors: usize, freed: usize) {
        self.survivors = survivors;
        if scope == Scope::Young {
            self.freed_by_young += freed;
        } else {
            (self.proven_live, self.freed_by_young) = (survivors, 0);
        }
        self.resize_for(0);
    }

    /// Counts `bytes` of external memory if they fit under its soft limit, raised first if `raise`.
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

    pub fn remove_external(&mut self, bytes: usize) {
        self.external = self.external.saturating_sub(bytes);
        self.external_limit = self.external_limit.min(self.target(self.external));
    }
}

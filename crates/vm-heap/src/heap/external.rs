//! Memory outside the heap that Java objects own.
//!
//! *External* memory counts against the heap's maximum, so a request for it can fail. *Native*
//! memory is not bounded, but its growth starts collections, because only finalizers and cleaners
//! release it.

use std::time::Duration;

use super::Heap;
use crate::allocator::Amount;
use crate::allocator::instruments::Counter;
use crate::allocator::native::NativePressure;
use crate::collector::gc_lock::Acquisition;
use crate::collector::{Plan, Retention};
use crate::event::{Reason, Scope};
use crate::host::Host;

/// How long a thread that registers native memory waits for finalizers. The wait is bounded because
/// the thread may hold a lock that a finalizer needs.
const FINALIZER_WAIT: Duration = Duration::from_millis(250);

impl Heap {
    /// Counts `bytes` of external memory, collecting to make room if necessary. Returns false if
    /// they do not fit.
    pub fn track_external_allocation(&self, host: &dyn Host, bytes: usize) -> bool {
        let fits = bytes <= self.options().max_size && self.make_room_for_external(host, bytes);
        if fits {
            self.count_external(host, Counter::ExternalObjects, bytes);
        }
        fits
    }

    /// Subtracts `bytes` from the external memory. The total never goes below 0.
    pub fn track_external_free(&self, host: &dyn Host, bytes: usize) {
        self.allocator.budget().remove_external(bytes);
        self.count_external(host, Counter::ExternalFreedObjects, bytes);
    }

    /// Counts `bytes` of native memory, and collects if much of it has piled up.
    pub fn register_native_allocation(&self, host: &dyn Host, bytes: usize) {
        match self.allocator.add_native(bytes) {
            NativePressure::Low => {}
            NativePressure::Moderate => self.request_concurrent_collection(host),
            NativePressure::High => {
                self.collect(host, Reason::ExternalAlloc);
                self.run_finalization(host, Some(FINALIZER_WAIT));
            }
        }
    }

    /// Subtracts `bytes` from the native memory. The total never goes below 0.
    pub fn register_native_free(&self, bytes: usize) {
        self.allocator.remove_native(bytes);
    }

    /// Tries ever more costly ways to add `bytes` to the external memory, and returns whether one
    /// succeeded.
    fn make_room_for_external(&self, host: &dyn Host, bytes: usize) -> bool {
        let add_within_limit = || self.allocator.budget().add_external(bytes, false);
        let add_raising_limit = || self.allocator.budget().add_external(bytes, true);
        if add_within_limit() {
            return true;
        }

        let waited = matches!(self.lock_gc_or_wait(host), Acquisition::Waited(_));
        if waited && add_within_limit() {
            return true;
        }

        self.collect(host, Reason::ExternalAlloc);
        if add_within_limit() || add_raising_limit() {
            return true;
        }

        if let Some(session) = self.lock_gc(host) {
            let plan = session.plan(Reason::ExternalAlloc, Scope::Full);
            session.collect(Plan {
                retention: Retention::NoSoft,
                ..plan
            });
        }
        add_raising_limit()
    }

    fn count_external(&self, host: &dyn Host, counter: Counter, bytes: usize) {
        let amount = Amount { objects: 1, bytes };
        self.allocator
            .instruments
            .count_amount(Some(&host.mutator().counters), counter, amount);
    }
}

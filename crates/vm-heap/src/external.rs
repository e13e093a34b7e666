//! Memory outside the heap that counts against its maximum.

use crate::collect::Plan;
use crate::counters::Counter;
use crate::event::{Reason, Scope};
use crate::heap::Heap;
use crate::host::Host;
use crate::mutator::Amount;
use crate::references::Retention;
use crate::turn::Attempt;

impl Heap {
    /// Counts `bytes` of external memory, collecting to make room if need be. False if they do not fit.
    pub fn track_external_allocation(&self, host: &dyn Host, bytes: usize) -> bool {
        let add = |raise_limit| self.state.lock().budget.add_external(bytes, raise_limit);
        let collect = |retention: Option<Retention>| {
            let Some(turn) = self.take_turn(host) else {
                return;
            };
            let plan = self.plan(Reason::ExternalAlloc, Scope::Full);
            self.run_collection(
                host,
                &turn,
                Plan {
                    retention: retention.unwrap_or(plan.retention),
                    ..plan
                },
                || {},
            );
        };
        let fits = bytes <= self.options().max_size
            && (add(false)
                || matches!(self.take_turn_or_wait(host), Attempt::Waited(_)) && add(false)
                || {
                    collect(None);
                    add(false) || add(true)
                }
                || {
                    collect(Some(Retention::NoSoft));
                    add(true)
                });
        if fits {
            self.instruments.count_amount(
                Some(host.mutator()),
                Counter::ExternalObjects,
                Amount { objects: 1, bytes },
            );
        }
        fits
    }

    /// The total never goes below 0.
    pub fn track_external_free(&self, host: &dyn Host, bytes: usize) {
        self.state.lock().budget.remove_external(bytes);
        self.instruments.count_amount(
            Some(host.mutator()),
            Counter::ExternalFreedObjects,
            Amount { objects: 1, bytes },
        );
    }
}

//! Native memory that only finalizers and cleaners release. The heap does not bound it, but collects as it grows.

use std::time::Duration;

use crate::event::Reason;
use crate::heap::Heap;
use crate::host::Host;

/// The growth, in footprints, at which the registering thread collects fully and waits for the finalizers.
const BLOCKING_GROWTH: usize = 4;
/// The caller may hold a lock that a finalizer wants, so it waits no longer than this.
const FINALIZER_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct NativeMemory {
    bytes: usize,
    /// The least that `bytes` has been since it last started a collection of either kind, and a blocking one.
    least_since_request: usize,
    least_since_blocking: usize,
}

impl Heap {
    pub fn register_native_allocation(&self, host: &dyn Host, bytes: usize) {
        let mut state = self.state.lock();
        let footprint = state.budget.usage().footprint_bytes;
        let native = &mut state.native;
        native.bytes = native.bytes.saturating_add(bytes);
        if native.bytes - native.least_since_blocking > BLOCKING_GROWTH * footprint {
            (native.least_since_request, native.least_since_blocking) =
                (native.bytes, native.bytes);
            drop(state);
            self.collect(host, Reason::ExternalAlloc);
            self.run_finalization(host, Some(FINALIZER_PATIENCE));
        } else if native.bytes - native.least_since_request > footprint {
            native.least_since_request = native.bytes;
            drop(state);
            self.request_concurrent_collection(host);
        }
    }

    /// The total never goes below 0.
    pub fn register_native_free(&self, bytes: usize) {
        let native = &mut self.state.lock().native;
        native.bytes = native.bytes.saturating_sub(bytes);
        native.least_since_request = native.least_since_request.min(native.bytes);
        native.least_since_blocking = native.least_since_blocking.min(native.bytes);
    }
}

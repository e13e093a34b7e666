//! Counts the native memory that only finalizers and cleaners release.
//!
//! The heap does not bound this memory, but it collects as the memory grows. Growth is measured
//! from the lowest total since native memory last caused a collection. Memory that the program
//! frees promptly therefore causes no collections.

/// The pressure is `High` once native memory has grown by more than the heap's footprint (its soft
/// limit on allocated bytes) multiplied by this factor.
const BLOCKING_GROWTH: usize = 4;

/// How urgently the growth of native memory calls for a collection.
pub(crate) enum NativePressure {
    Low,
    /// The thread should ask for a concurrent collection.
    Moderate,
    /// The thread should collect fully, and wait for the finalizers.
    High,
}

/// The registered native memory.
#[derive(Default)]
pub(crate) struct NativeMemory {
    bytes: usize,
    /// The least that `bytes` has been since the pressure was last moderate or high.
    least_since_request: usize,
    /// The least that `bytes` has been since the pressure was last high.
    least_since_blocking: usize,
}

impl NativeMemory {
    /// Adds `bytes`, and compares the growth with the heap's `footprint`.
    pub fn add(&mut self, bytes: usize, footprint: usize) -> NativePressure {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes - self.least_since_blocking > BLOCKING_GROWTH * footprint {
            self.least_since_request = self.bytes;
            self.least_since_blocking = self.bytes;
            NativePressure::High
        } else if self.bytes - self.least_since_request > footprint {
            self.least_since_request = self.bytes;
            NativePressure::Moderate
        } else {
            NativePressure::Low
        }
    }

    /// Subtracts `bytes`. The total never goes below 0.
    pub fn remove(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_sub(bytes);
        self.least_since_request = self.least_since_request.min(self.bytes);
        self.least_since_blocking = self.least_since_blocking.min(self.bytes);
    }
}

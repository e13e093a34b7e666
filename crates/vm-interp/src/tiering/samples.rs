//! The tiering state of a method: its count of samples, and its compiled code.
//!
//! Once in every `TICK_PERIOD` calls and backward branches, the interpreter counts a *sample* for
//! the method that it is running.

use std::sync::atomic::Ordering;

use crate::meta::Method;

impl Method {
    /// Returns how many samples have found the interpreter at the method's entry or in one of its
    /// loops.
    pub fn samples(&self) -> u32 {
        self.tiering.samples.load(Ordering::Relaxed)
    }

    /// Counts a sample, and returns the new count. Threads that race may lose a sample, which does
    /// no harm.
    pub(crate) fn add_sample(&self) -> u32 {
        let samples = self.samples().saturating_add(1);
        self.tiering.samples.store(samples, Ordering::Relaxed);
        samples
    }

    /// Returns the number by which the compiler identifies the method's compiled code, if the
    /// method has any.
    #[inline]
    pub fn compiled(&self) -> Option<u32> {
        let entry = self.tiering.compiled.load(Ordering::Acquire);
        (entry != 0).then_some(entry)
    }
}

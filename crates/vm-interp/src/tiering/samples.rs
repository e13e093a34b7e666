//! The samples that show a method to be hot, and the entry of the code that it then gets.

use std::sync::atomic::Ordering;

use crate::meta::Method;

impl Method {
    /// How often the interpreter has been found at its entry or in one of its loops.
    pub fn samples(&self) -> u32 {
        self.tiering.samples.load(Ordering::Relaxed)
    }

    /// Threads that race may lose a sample, which does no harm.
    pub(crate) fn add_sample(&self) -> u32 {
        let samples = self.samples().saturating_add(1);
        self.tiering.samples.store(samples, Ordering::Relaxed);
        samples
    }

    /// The entry of its compiled code.
    #[inline]
    pub fn compiled(&self) -> Option<u32> {
        Some(self.tiering.compiled.load(Ordering::Acquire)).filter(|&entry| entry != 0)
    }
}

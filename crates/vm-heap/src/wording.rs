//! The printed names of a collection's reason and scope and of the heap's spaces, and the text of
//! the heap's fatal errors.
//!
//! The GC log and the diagnostics share these words. The heap prints none of them itself.

use crate::event::{Reason, Scope, Space};
use crate::host::FatalError;

impl Reason {
    /// Returns the word with which a collection's log line starts.
    pub fn name(self) -> &'static str {
        match self {
            Reason::ForAlloc => "GC_FOR_ALLOC",
            Reason::Concurrent => "GC_CONCURRENT",
            Reason::Explicit => "GC_EXPLICIT",
            Reason::BeforeOom => "GC_BEFORE_OOM",
            Reason::ExternalAlloc => "GC_EXTERNAL_ALLOC",
            Reason::HprofDumpHeap => "GC_HPROF_DUMP_HEAP",
        }
    }
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Scope::Young => "young",
            Scope::Partial => "partial",
            Scope::Full => "full",
        }
    }
}

impl Space {
    pub fn name(self) -> &'static str {
        match self {
            Space::Zygote => "zygote",
            Space::App => "app",
        }
    }
}

impl FatalError {
    /// Returns the lines to print before the process ends. There are none for a stuck finalizer
    /// thread (`WorkerWedged`), which the VM has already reported.
    pub fn report(&self) -> &str {
        match self {
            FatalError::VerificationFailed { report } => report,
            FatalError::WorkerWedged => "",
            FatalError::TooFullToCompact => "The heap is too full to compact\n",
        }
    }
}

/// Returns the line that ends a run in which the verifier found nothing wrong.
pub(crate) fn verification_summary(collections: u64, objects: usize) -> String {
    format!("heap verified: {collections} collections, {objects} objects checked")
}

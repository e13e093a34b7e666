//! The wording of the GC log, which follows Dalvik's so that tools written for Android can read it.
//!
//! Nothing else in the heap depends on this wording, and the heap prints none of it itself.

use std::fmt;

use crate::event::{Collection, Event, Reason, Scope, Space};
use crate::host::FatalError;

const KB: usize = 1 << 10;
const MB: usize = 1 << 20;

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

/// A collection displays as its log line, such as `GC_CONCURRENT freed 2048K, 75% free
/// 4096K/16384K, paused 1ms+2ms, total 9ms`.
impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let allocated = self.usage.allocated_bytes;
        let footprint = self.usage.footprint_bytes;
        let freed = if (1..KB).contains(&self.freed_bytes) {
            "<1".into()
        } else {
            (self.freed_bytes / KB).to_string()
        };
        let pauses: Vec<String> = self
            .pauses
            .iter()
            .map(|pause| format!("{}ms", pause.as_millis()))
            .collect();
        write!(
            f,
            "{} freed {freed}K, {}% free {}K/{}K, paused {}, total {}ms",
            self.reason.name(),
            100 - 100 * allocated / footprint,
            allocated / KB,
            footprint / KB,
            pauses.join("+"),
            self.total.as_millis()
        )
    }
}

impl Event<'_> {
    /// Returns the event's line in the GC log, if it has one.
    pub fn log_line(&self) -> Option<String> {
        Some(match *self {
            Event::Collected(collection) => collection.to_string(),
            Event::Waited(time) => format!("WAIT_FOR_CONCURRENT_GC blocked {}ms", time.as_millis()),
            Event::RecursiveCollection => "Attempted recursive GC".into(),
            Event::HugeAllocation { bytes } => format!("Huge allocation of {bytes} bytes"),
            Event::Grew { footprint, bytes } => {
                let megabytes = format!("{}.{:03}", footprint / MB, footprint % MB * 1000 / MB);
                format!("Grow heap (frag case) to {megabytes}MB for {bytes}-byte allocation")
            }
            Event::ClearingSoftReferences { bytes } => {
                format!("Forcing collection of SoftReferences for {bytes}-byte allocation")
            }
            Event::OutOfMemory { bytes } => format!("Out of memory on a {bytes}-byte allocation."),
            Event::CollectionEntered
            | Event::CollectionLeft
            | Event::SlowWorker { .. }
            | Event::ObjectDeleted { .. }
            | Event::ObjectMoved { .. }
            | Event::Trimmed { .. } => return None,
        })
    }
}

impl FatalError {
    /// Returns the lines to print before the process ends. There are none for a wedged worker,
    /// which the VM has already reported.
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

//! What the heap tells the VM, and the log lines made from it.

use std::fmt;
use std::time::Duration;

use crate::object::ObjRef;

/// What started a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    ForAlloc,
    Concurrent,
    Explicit,
    /// Clears all soft references.
    BeforeOom,
    ExternalAlloc,
    HprofDumpHeap,
}

impl Reason {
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

/// What a collection can free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Objects made since the last collection.
    Young,
    /// The app space.
    Partial,
    /// Both spaces.
    Full,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Zygote,
    App,
}

impl Space {
    pub fn name(self) -> &'static str {
        match self {
            Space::Zygote => "zygote",
            Space::App => "app",
        }
    }
}

/// The inflated monitors that a collection left, and those that it freed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MonitorCounts {
    pub live: usize,
    pub freed: usize,
}

/// The heap's totals at one moment. Cells that threads have claimed but not yet used count as allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub max_bytes: usize,
    pub footprint_bytes: usize,
    pub allocated_bytes: usize,
    pub allocated_objects: usize,
    pub external_bytes: usize,
    /// Allocations that ended in `OutOfMemoryError`, ever.
    pub failed_allocations: usize,
    pub failed_bytes: usize,
}

/// A finished collection. It displays as its log line.
#[derive(Clone, Debug)]
pub struct Collection {
    /// From 1.
    pub id: u64,
    pub reason: Reason,
    pub scope: Scope,
    pub concurrent: bool,
    pub freed_objects: usize,
    pub freed_bytes: usize,
    pub usage: Usage,
    /// Two if concurrent, else one. They include the time to stop and restart threads.
    pub pauses: Vec<Duration>,
    pub total: Duration,
    /// From the start of the previous collection to the start of this one; zero for the first.
    pub since_last: Duration,
    pub monitors: MonitorCounts,
}

impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage {
            allocated_bytes: allocated,
            footprint_bytes: footprint,
            ..
        } = self.usage;
        let freed = if (1..1024).contains(&self.freed_bytes) {
            "<1".into()
        } else {
            (self.freed_bytes / 1024).to_string()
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
            allocated / 1024,
            footprint / 1024,
            pauses.join("+"),
            self.total.as_millis()
        )
    }
}

/// Each event is reported on the thread that caused it.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// This thread starts to collect: where a method trace enters the GC pseudo-method.
    CollectionEntered,
    CollectionLeft,
    /// No other collection starts before the report of this one returns.
    Collected(&'a Collection),
    /// This thread had to wait for another's collection.
    Waited(Duration),
    RecursiveCollection,
    HugeAllocation {
        bytes: usize,
    },
    Grew {
        footprint: usize,
        bytes: usize,
    },
    ClearingSoftReferences {
        bytes: usize,
    },
    /// The ladder's last rung. The VM follows the log line with this thread's dump.
    OutOfMemory {
        bytes: usize,
    },
    /// The heap worker has spent over half its time limit in one call, on `object`. If it is `wedged`, past the
    /// whole limit, the VM prints a dump of all threads, which are suspended; then the heap aborts.
    SlowWorker {
        spent: Duration,
        object: ObjRef,
        finalizing: bool,
        wedged: bool,
    },
    /// Under `object_events`, before the collection's own event.
    ObjectDeleted {
        collection: u64,
        object: ObjRef,
        class_word: u32,
        size: usize,
        space: Space,
    },
    /// Under `object_events`. The moves of one compaction happen all at once.
    ObjectMoved {
        from: ObjRef,
        to: ObjRef,
        class_word: u32,
        size: usize,
    },
    Trimmed {
        released_bytes: usize,
    },
}

impl Event<'_> {
    /// The event's line in the GC log, if it has one.
    pub fn log_line(&self) -> Option<String> {
        Some(match *self {
            Event::Collected(collection) => collection.to_string(),
            Event::Waited(time) => format!("WAIT_FOR_CONCURRENT_GC blocked {}ms", time.as_millis()),
            Event::RecursiveCollection => "Attempted recursive GC".into(),
            Event::HugeAllocation { bytes } => format!("Huge allocation of {bytes} bytes"),
            Event::Grew { footprint, bytes } => {
                let (whole, thousandths) =
                    (footprint >> 20, ((footprint % (1 << 20)) * 1000) >> 20);
                format!(
                    "Grow heap (frag case) to {whole}.{thousandths:03}MB for {bytes}-byte allocation"
                )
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

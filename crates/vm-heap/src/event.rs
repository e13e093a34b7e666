//! What the heap tells the VM about its work. The VM turns these events into log lines.

use std::time::Duration;

use crate::object::{HeapAddr, ObjRef};

/// What started a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// An allocation did not fit.
    ForAlloc,
    /// The GC daemon was asked to collect before the heap fills up.
    Concurrent,
    /// The program or the user asked for a collection.
    Explicit,
    /// An allocation is about to fail. This collection clears all soft references.
    BeforeOom,
    /// Memory outside the heap has grown.
    ExternalAlloc,
    /// A heap dump is about to be written.
    HprofDumpHeap,
}

/// What a collection can free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Objects made since the last collection.
    Young,
    /// All objects but those of the zygote space.
    Partial,
    /// All objects.
    Full,
}

/// One of the two parts of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The objects that were live when boot ended. In a fork server, they are the objects that were
    /// live just before the server began to fork children.
    Zygote,
    /// The objects that were allocated later.
    App,
}

impl Space {
    /// Returns the space of `object`, if the zygote space ends at `zygote_end`.
    pub(crate) fn of(object: ObjRef, zygote_end: HeapAddr) -> Space {
        if object.bits() < zygote_end {
            Space::Zygote
        } else {
            Space::App
        }
    }
}

/// How many inflated monitors a collection kept, and how many it freed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MonitorCounts {
    pub live: usize,
    pub freed: usize,
}

/// The heap's totals at one moment. The free cells in threads' allocation buffers count as
/// allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub max_bytes: usize,
    /// The soft limit on the allocated bytes, which each collection sets anew.
    pub footprint_bytes: usize,
    pub allocated_bytes: usize,
    pub allocated_objects: usize,
    /// The memory outside the heap that counts against the maximum.
    pub external_bytes: usize,
    /// How many allocations have ever ended in `OutOfMemoryError`.
    pub failed_allocations: usize,
    pub failed_bytes: usize,
}

/// A finished collection. The GC log prints one line for each.
#[derive(Clone, Debug)]
pub struct Collection {
    /// The collection's number, counted from 1.
    pub id: u64,
    pub reason: Reason,
    pub scope: Scope,
    pub concurrent: bool,
    pub freed_objects: usize,
    pub freed_bytes: usize,
    pub usage: Usage,
    /// The length of each pause: two for a concurrent collection, and one otherwise. Each includes
    /// the time to stop and restart threads.
    pub pauses: Vec<Duration>,
    pub total: Duration,
    /// The time from the start of the previous collection to the start of this one, or zero for the
    /// first.
    pub since_last: Duration,
    pub monitors: MonitorCounts,
}

/// Something that happened in the heap. Each event is reported on the thread that caused it.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// This thread starts to collect. A method trace shows that as a call of a placeholder method,
    /// `VMDebug.startGC`.
    CollectionEntered,
    /// This thread has finished sweeping, so a method trace shows the return of the placeholder
    /// method.
    CollectionLeft,
    /// A collection has ended. No other collection starts before the report of this one returns.
    Collected(&'a Collection),
    /// This thread had to wait this long for another thread's collection.
    Waited(Duration),
    /// This thread asked for a collection from inside one, and was refused.
    RecursiveCollection,
    /// An allocation is at least as large as the heap's maximum.
    HugeAllocation { bytes: usize },
    /// The footprint was raised to make room for an allocation of `bytes`.
    Grew { footprint: usize, bytes: usize },
    /// An allocation is about to try its last resort, a full collection that clears all soft
    /// references.
    ClearingSoftReferences { bytes: usize },
    /// An allocation has failed. The VM follows the log line with a dump of this thread.
    OutOfMemory { bytes: usize },
    /// The heap worker has spent over half its time limit in one call, on `object`. It is `wedged`
    /// if it has exceeded the whole limit. In that case the VM prints a dump of all threads, which
    /// are suspended, and [`FatalError::WorkerWedged`](crate::FatalError) follows.
    SlowWorker {
        spent: Duration,
        object: ObjRef,
        finalizing: bool,
        wedged: bool,
    },
    /// An object is being swept. This is reported only if `object_events` is on, and comes before
    /// the collection's own event.
    ObjectDeleted {
        collection: u64,
        object: ObjRef,
        class_word: u32,
        size: usize,
        space: Space,
    },
    /// Compaction has moved an object. This is reported only if `object_events` is on. The moves of
    /// one compaction happen all at once, so one object's `to` may be another's `from`.
    ObjectMoved {
        from: ObjRef,
        to: ObjRef,
        class_word: u32,
        size: usize,
    },
    /// Free pages have been returned to the kernel.
    Trimmed { released_bytes: usize },
}

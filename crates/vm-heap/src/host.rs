//! The VM, as the heap sees it.

use crate::event::{Event, MonitorCounts};
use crate::mutator::Mutator;
use crate::object::{ObjRef, RootSlot};

/// Why a root keeps its object. `thread` is the VM's id of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootKind {
    /// A register of a frame; the innermost has depth 0.
    Frame {
        thread: u32,
        depth: u32,
    },
    /// The `java.lang.Thread` itself.
    ThreadObject {
        thread: u32,
    },
    /// A handle of native code, or a pending result or exception.
    Local {
        thread: u32,
    },
    /// An object whose monitor the thread holds or waits for.
    Monitor {
        thread: u32,
    },
    JniGlobal,
    /// The mirror of a loaded class.
    Class,
    InternedString,
    /// An object that waits for its finalizer, or is in it.
    Finalizing,
    /// A cleared reference that waits to be enqueued.
    ReferenceCleanup,
    VmInternal,
}

/// The heap's own threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    /// Collects concurrently, and trims. It runs no Java code and allocates nothing.
    Collector,
    /// Enqueues references and runs finalizers.
    HeapWorker,
}

/// The VM as seen from the calling thread.
///
/// A thread calls into the heap while it is running, not suspended. Any method of the heap that takes a `Host` is a
/// safepoint. The heap's own lock is never held across a call of this trait.
///
/// # Safety
/// The collector frees what it is not shown, so `suspend_all`, `visit_mutators`, `visit_roots` and
/// `sweep_weak_tables` must do all that they say.
pub unsafe trait Host {
    fn mutator(&self) -> &Mutator;

    /// Runs `wait` once, in state VMWAIT, which counts as suspended. Never called between `suspend_all` and
    /// `resume_all`.
    fn vm_wait(&self, wait: &mut dyn FnMut());

    /// Returns once every other thread is at a safepoint. Callers take turns, and count as suspended while they wait.
    fn suspend_all(&self);

    fn resume_all(&self);

    /// Visits the mutator of every thread, this one included. Threads are suspended.
    fn visit_mutators(&self, visit: &mut dyn FnMut(&Mutator));

    /// Visits every strong root, null or not, once. Threads are suspended.
    fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind));

    /// Shows `survives` each entry of the weak tables (monitors, weak globals, strings interned only by `intern`) and
    /// drops those that it rejects. Like a root visitor it may update the slot. Threads are suspended.
    fn sweep_weak_tables(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) -> MonitorCounts;

    /// Starts a thread that calls [`Heap::run_daemon`](crate::Heap::run_daemon), without waiting for it or allocating
    /// on this thread. Returns false if there can be no new thread now; the heap asks again later.
    fn start_daemon(&self, daemon: Daemon) -> bool;

    /// Whether a reference that was just cleared has anywhere to go. Threads are suspended.
    fn wants_enqueue(&self, _reference: ObjRef) -> bool {
        true
    }

    /// Enqueues a cleared reference, or runs it if it is a cleaner. Discards what is thrown. The reference may be in no
    /// root, so the host takes hold of it before its next safepoint.
    fn enqueue(&self, reference: ObjRef);

    /// On the heap worker: calls `finalize`. Discards what is thrown.
    fn finalize(&self, object: ObjRef);

    /// The name, in source form, of the class with this class word.
    fn class_name(&self, class_word: u32) -> String;

    /// The name of the field, static if `object` is a mirror and the offset is in its tail.
    fn field_name(&self, object: ObjRef, offset: usize) -> String;

    /// The name of a thread that a [`RootKind`] mentions. Threads are suspended.
    fn thread_name(&self, thread: u32) -> String;

    /// Takes note of an event, without allocating on the heap. Threads may be suspended.
    fn report(&self, event: &Event<'_>);

    /// Prints `report`, which is whole lines, and ends the process.
    fn abort(&self, report: &str) -> ! {
        eprint!("{report}");
        std::process::abort()
    }
}

//! The [`Host`] trait, through which the heap sees the VM: its threads, its roots and its log.

use crate::allocator::Mutator;
use crate::event::{Event, MonitorCounts};
use crate::object::{ObjRef, RootSlot};

/// What holds a root. In each variant, `thread` is the VM's id of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootKind {
    /// A register of a frame. The innermost frame has depth 0.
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
    /// A global reference of JNI.
    JniGlobal,
    /// The `java.lang.Class` object of a loaded class.
    Class,
    InternedString,
    /// An object whose finalizer is waiting to run, or is running.
    Finalizing,
    /// A cleared reference that waits to be enqueued.
    ReferenceCleanup,
    /// Any other object that the VM keeps for its own use.
    VmInternal,
}

/// The heap's own threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    /// The GC daemon, which collects concurrently and returns free pages to the kernel. It runs no
    /// Java code and allocates nothing.
    Collector,
    /// The heap worker, which enqueues cleared references and runs finalizers.
    HeapWorker,
}

/// A failure after which the heap cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FatalError {
    /// The verifier has found a broken invariant. The report has one or more lines, each ending in
    /// a newline.
    VerificationFailed { report: String },
    /// The heap worker has exceeded its time limit. [`Event::SlowWorker`] has already given the
    /// details.
    WorkerWedged,
    /// The live objects do not fit in the heap once their identity hashes are stored with them.
    TooFullToCompact,
}

/// Proof that the caller of a [`Host`] method is the heap. No other crate can make one.
///
/// The methods that take it are sound only when called as the heap calls them: for example, with
/// objects that are live, with events that really happened, or while the other threads are
/// suspended. Safe code that holds a `Host` cannot call them.
pub struct FromHeap(());

impl FromHeap {
    pub(crate) const TOKEN: FromHeap = FromHeap(());
}

/// The VM as seen from the calling thread.
///
/// A thread calls into the heap while it is running, not suspended. Any method of the heap that
/// takes a `Host` is a safepoint: a collection may run before it returns. The only locks that the
/// heap holds across a call that can block are the GC lock and the marker's mutex.
///
/// # Safety
/// - The collector frees every object that it cannot reach from the roots that it is given, so
///   `suspend_all`, `visit_mutators`, `visit_roots` and `sweep_weak_tables` must do everything that
///   their documentation says.
/// - Every root and every entry of a weak table must be null or a live object of this heap.
/// - The [`Mutator`] must be used with one heap only, and no other thread may allocate from it.
/// - A method that receives a [`FromHeap`] may use it only to forward that same call.
pub unsafe trait Host {
    /// Returns the calling thread's allocation state.
    fn mutator(&self) -> &Mutator;

    /// Runs `wait` once, in the thread state VMWAIT, which counts as suspended. The heap never
    /// calls this between `suspend_all` and `resume_all`.
    fn vm_wait(&self, _: FromHeap, wait: &mut dyn FnMut());

    /// Returns once every other thread is stopped at a safepoint. If several threads call it, one
    /// proceeds at a time, and the others count as suspended while they wait.
    fn suspend_all(&self);

    /// Lets the threads that `suspend_all` stopped run again.
    fn resume_all(&self);

    /// Visits the mutator of every thread, this one included. Threads are suspended.
    fn visit_mutators(&self, _: FromHeap, visit: &mut dyn FnMut(&Mutator));

    /// Visits every strong root, null or not, once. Threads are suspended.
    fn visit_roots(&self, _: FromHeap, visit: &mut dyn FnMut(&RootSlot, RootKind));

    /// Passes each entry of the weak tables to `survives`, and drops the entries that it rejects.
    /// The weak tables are the monitors, JNI's weak globals, and the strings interned only by
    /// `String.intern`. `survives` may update the slot. Threads are suspended.
    fn sweep_weak_tables(
        &self,
        _: FromHeap,
        survives: &mut dyn FnMut(&RootSlot) -> bool,
    ) -> MonitorCounts;

    /// Starts a thread that calls [`Heap::run_daemon`](crate::Heap::run_daemon), without waiting
    /// for it or allocating on this thread. Returns false if there can be no new thread now; the
    /// heap asks again later.
    fn start_daemon(&self, daemon: Daemon) -> bool;

    /// Returns whether a reference that was just cleared should be passed to `enqueue`. Threads are
    /// suspended.
    fn wants_enqueue(&self, _: FromHeap, _reference: ObjRef) -> bool {
        true
    }

    /// Enqueues a cleared reference, or runs it if it is a cleaner, and discards any exception. It
    /// is possible that no root holds the reference any more, so the host must store it in one
    /// before its next safepoint.
    fn enqueue(&self, _: FromHeap, reference: ObjRef);

    /// Calls the `finalize` method of `object`, and discards any exception. Only the heap worker
    /// calls this.
    fn finalize(&self, _: FromHeap, object: ObjRef);

    /// Returns the name, as Java source spells it, of the class with this class word.
    ///
    /// # Safety
    /// `class_word` must have come from the header of an object of this heap.
    unsafe fn class_name(&self, class_word: u32) -> String;

    /// Returns the name of the field at `offset`. If `object` is a `java.lang.Class`, that may be a
    /// static field of the class that it stands for.
    ///
    /// # Safety
    /// `object` must be a live object of this heap.
    unsafe fn field_name(&self, object: ObjRef, offset: usize) -> String;

    /// Returns the name of a thread that a [`RootKind`] mentions. Threads are suspended.
    fn thread_name(&self, thread: u32) -> String;

    /// Takes note of an event, without allocating on the heap. Threads may be suspended.
    fn report(&self, _: FromHeap, event: &Event<'_>);

    /// Reports `error` to the user and ends the process. Threads are suspended.
    fn fatal_error(&self, error: &FatalError) -> !;
}

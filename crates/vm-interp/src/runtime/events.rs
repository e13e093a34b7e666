//! The events through which diagnostic tools watch the VM.
//!
//! A tool installs an [`EventSink`]. Rare events, such as collections, always reach it. Frequent
//! events, such as calls and allocations, reach it only while their *probe*, a flag in [`Probes`],
//! is turned on.

use std::any::Any;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use crate::meta::Method;
use crate::runtime::{Env, Obj, Vm};

/// The receiver of the VM's events. Each method is called on the thread that caused the event, and
/// must neither allocate on the Java heap nor run Java code.
pub trait EventSink: Any + Sync {
    /// Reports an event of the heap, after the event's line has been written to the GC log. The
    /// documentation of each event says whether the other threads are suspended.
    ///
    /// # Safety
    /// `event` must be an event that the heap of `env`'s VM is reporting at this moment. The sink
    /// may then trust the addresses and class ids in it, and that the other threads are suspended
    /// when the event says so.
    unsafe fn heap_event(&self, env: Env, event: &vm_heap::Event<'_>);

    /// Reports that a call has begun or ended. It needs [`Probes::CALLS`].
    fn call(&self, env: Env, method: &'static Method, step: CallStep);

    /// Reports a step in locking or unlocking the object `lock`.
    fn lock(&self, lock: Obj, step: LockStep);

    /// Reports a new object, whose fields are still zero. It needs [`Probes::ALLOCATIONS`].
    fn allocated(&self, object: Obj);

    /// Reports that the calling thread has run its last Java code.
    fn thread_ending(&self, env: Env);
}

/// What has happened to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStep {
    Entered,
    /// The method has returned. This is reported even if the call began before the probe was turned
    /// on, and so had no `Entered` event.
    Returned,
    /// An exception has ended the call. There may have been no `Entered` event for it.
    Unwound,
}

/// What a thread is doing with an object's lock. `Entering` and `Exited` need [`Probes::LOCKS`],
/// whereas `Blocking` and `Unblocked` are always reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockStep {
    /// The thread is about to take the monitor, which it may hold already.
    Entering,
    /// The thread has undone one entry of the monitor.
    Exited,
    /// The thread is about to block until the monitor is free.
    Blocking,
    /// The thread has taken the monitor that it blocked on.
    Unblocked,
}

bitflags::bitflags! {
    /// The kinds of frequent event that can be turned on. The interpreter's fast paths do not test
    /// these flags: turning one on makes the affected instructions use other handlers, which report
    /// the event.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Probes: u8 {
        /// Calls and returns. While this is on, calls do not enter compiled code.
        const CALLS = 1;
        /// Entering and leaving monitors. Code that was compiled before this was turned on does not
        /// report them.
        const LOCKS = 2;
        /// Every new object.
        const ALLOCATIONS = 4;
    }
}

/// A VM's event sink, and the probes that are turned on.
#[derive(Default)]
pub(crate) struct Watch {
    sink: RwLock<Option<&'static dyn EventSink>>,
    /// The bits of the [`Probes`] that are on. They change only while the other threads are
    /// suspended.
    pub probes: AtomicU8,
}

impl Vm {
    /// Installs the event sink. It replaces any earlier sink, so that a child of the fork server
    /// can install its own.
    pub fn set_sink(&self, sink: &'static dyn EventSink) {
        *self.watch.sink.write() = Some(sink);
    }

    pub fn sink(&self) -> Option<&'static dyn EventSink> {
        *self.watch.sink.read()
    }

    #[inline]
    pub fn probes(&self) -> Probes {
        Probes::from_bits_retain(self.watch.probes.load(Relaxed))
    }

    /// Calls `tell` with the sink, if there is one.
    #[cold]
    #[inline(never)]
    pub(crate) fn notify(&self, tell: impl FnOnce(&dyn EventSink)) {
        if let Some(sink) = self.sink() {
            tell(sink);
        }
    }

    /// Calls `tell` with the sink, if there is one and `probe` is on.
    #[inline(always)]
    pub(crate) fn notify_if(&self, probe: Probes, tell: impl FnOnce(&dyn EventSink)) {
        if self.probes().contains(probe) {
            self.notify(tell);
        }
    }
}

impl Env<'_> {
    /// Turns `probes` on or off. The change also applies to methods that are already running.
    pub fn set_probes(self, probes: Probes, on: bool) {
        let vm = self.vm();
        if probes.contains(Probes::ALLOCATIONS) {
            vm.heap.set_allocation_tracking(self.thread(), on);
        }
        self.thread().suspend_all();
        let old = vm.probes();
        let new = if on { old | probes } else { old - probes };
        vm.watch.probes.store(new.bits(), Relaxed);
        for method in vm.loaded_classes().iter().flat_map(|class| class.methods()) {
            vm.engine.switch_probes(method, old ^ new, on);
        }
        self.thread().resume_all();
    }
}

//! The seam through which diagnostics watch the VM.
//!
//! What is rare always reaches the sink. What is frequent reaches it only while its [`Probes`] are on.

use std::any::Any;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use crate::meta::Method;
use crate::runtime::{Env, Obj, Vm};

/// Each method is called on the thread that caused the event. None may allocate on the heap or run Java code.
pub trait EventSink: Any + Sync {
    /// Comes after the event's line in the GC log. This thread may have suspended the others, as the event's
    /// documentation says.
    fn heap_event(&self, env: Env, event: &vm_heap::Event<'_>);

    fn call(&self, env: Env, method: &'static Method, step: CallStep);

    fn lock(&self, lock: Obj, step: LockStep);

    /// The object is new: its fields are zero.
    fn allocated(&self, object: Obj);

    /// The calling thread has run its last Java code.
    fn thread_ending(&self, env: Env);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStep {
    Entered,
    /// Also for a frame that was entered before the probes went on.
    Returned,
    /// An exception has ended the frame, which need not have been entered.
    Unwound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockStep {
    /// The thread is about to take the monitor, which it may hold already.
    Entering,
    Exited,
    /// The thread must wait for the monitor. This and the next need no probe.
    Blocking,
    Unblocked,
}

bitflags::bitflags! {
    /// Kinds of frequent event. The interpreter's fast paths test none of them: a probe swaps handlers.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Probes: u8 {
        /// While on, calls stay out of compiled code.
        const CALLS = 1;
        /// Code compiled before it went on does not report.
        const LOCKS = 2;
        const ALLOCATIONS = 4;
    }
}

#[derive(Default)]
pub(crate) struct Watch {
    sink: RwLock<Option<&'static dyn EventSink>>,
    /// Changed only with threads suspended.
    pub probes: AtomicU8,
}

impl Vm {
    /// Replaces the sink, as a forked child does.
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

    #[cold]
    #[inline(never)]
    pub(crate) fn notify(&self, tell: impl FnOnce(&dyn EventSink)) {
        self.sink().map(tell);
    }

    #[inline(always)]
    pub(crate) fn notify_if(&self, probe: Probes, tell: impl FnOnce(&dyn EventSink)) {
        if self.probes().contains(probe) {
            self.notify(tell);
        }
    }
}

impl Env<'_> {
    /// Turns `probes` on or off, in frames that are running too.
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

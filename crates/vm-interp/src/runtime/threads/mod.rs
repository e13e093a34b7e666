//! The VM's threads.
//!
//! Each Java thread is an OS thread with two stacks: the OS thread's native stack, and a Java stack
//! for interpreted frames. A [`Thread`] is the VM's record of it, and its *peer* is the
//! `java.lang.Thread` object that Java code sees.

mod current;
mod lifecycle;
mod list;
mod park;

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use vm_heap::{Mutator, ObjRef, RootSlot};

use crate::runtime::{CountedLocks, Defining, HandleScopeLink, NamedFields, Vm};
use crate::thread::{MAX_ARGUMENTS, Parker, Saved, Stack, State, Status, ThreadId};

pub use self::current::CurrentThread;
pub use self::lifecycle::{Attached, native_stack_size};
pub use self::list::ThreadList;

/// The VM's record of one thread.
///
/// Only the thread itself writes the `Cell` and `RefCell` fields. Another thread may read them only
/// between `suspend_all` and `resume_all`.
#[repr(C)]
pub struct Thread {
    /// The number of calls and backward branches left until the interpreter next polls for
    /// suspension and takes a sample for the JIT.
    pub(crate) ticks: Cell<i32>,
    status: Status,
    /// The pending exception, or null.
    pub(crate) exception: RootSlot,
    pub(crate) id: ThreadId,
    pub(crate) stack: Stack,
    /// The interpreter's position in the running method. An instruction handler saves it here when
    /// it returns to the interpreter's outer loop, which resumes from it.
    pub(crate) saved: Cell<Saved>,
    pub(crate) vm: &'static Vm,
    /// The innermost handle scope.
    pub(crate) scope: Cell<HandleScopeLink>,
    /// The thread's allocation state in the heap.
    pub(crate) mutator: Mutator,
    /// The thread's `java.lang.Thread`, or null.
    pub(crate) peer: RootSlot,
    /// The object whose monitor this thread is entering or waiting on.
    pub(crate) awaited: RootSlot,
    pub(crate) counted_locks: CountedLocks,
    pub(crate) parker: Parker,
    /// The classes that this thread is in the middle of defining, outermost first.
    pub(crate) defining: RefCell<Vec<Defining>>,
    /// Set while this thread builds an `OutOfMemoryError`.
    pub(crate) out_of_memory: Cell<bool>,
    pub(crate) named_fields: NamedFields,
    /// The kernel's id for the thread, or 0 until the thread runs.
    system_id: AtomicI32,
    /// The OS thread and its `pthread_t`, once it runs.
    host: OnceLock<(std::thread::Thread, libc::pthread_t)>,
    /// The arguments of a call that is passing into or out of compiled code. The collector does not
    /// see the references among them, so no safepoint may come between writing and reading them.
    pub(crate) arguments: [Cell<u64>; MAX_ARGUMENTS],
}

// SAFETY: a cell is used only by the thread itself, or is read while that thread is suspended. The
// suspension handshake orders those accesses.
unsafe impl Sync for Thread {}
// SAFETY: moving the record to another OS thread does not change who uses its cells: only the
// thread that the record stands for, or another thread while that one is suspended. Each raw
// pointer refers to data that lives as long as the VM, or is unlinked before the thread ends.
unsafe impl Send for Thread {}

impl Thread {
    /// The offset, within a `Thread`, of the word that compiled code tests at a safepoint. If the
    /// word is not zero, the code must call [`CurrentThread::poll`].
    pub const STATUS_OFFSET: usize = offset_of!(Thread, status);

    pub fn id(&self) -> ThreadId {
        self.id
    }

    /// Returns the kernel's id for the thread, or 0 if it has not yet run.
    pub fn system_id(&self) -> i32 {
        self.system_id.load(Ordering::Relaxed)
    }

    /// Returns the thread's `pthread_t`, or 0 if it has not yet run.
    pub fn handle(&self) -> libc::pthread_t {
        self.host.get().map_or(0, |&(_, handle)| handle)
    }

    pub fn vm(&self) -> &'static Vm {
        self.vm
    }

    pub fn state(&self) -> State {
        self.status.state()
    }

    /// Returns the thread's `java.lang.Thread`, if it has one.
    pub fn peer(&self) -> Option<ObjRef> {
        self.peer.get()
    }

    /// Returns the object whose monitor this thread is entering or waiting on.
    pub fn awaited(&self) -> Option<ObjRef> {
        self.awaited.get()
    }

    /// Sets the field of the peer that `Thread.getState` reads. Any thread may call this, but the
    /// calling thread must be runnable.
    pub(crate) fn set_java_status(&self, status: JavaStatus) {
        if let Some(peer) = self.peer.get() {
            let field = self.vm.well_known().thread_status;
            // SAFETY: the peer is a `java.lang.Thread` that the root `self.peer` keeps alive, and
            // `threadStatus` is one of its `int` fields.
            unsafe { self.vm.memory().store(peer, field.offset(), status as i32) };
        }
    }
}

/// The values of `Thread.threadStatus`, which are JVMTI's thread states.
#[derive(Clone, Copy)]
pub(crate) enum JavaStatus {
    Terminated = 0x002,
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

/// Returns the status that Java code sees for a thread in `state`. Returns `None` for the states in
/// which the thread still looks runnable to Java code.
fn java_status(state: State) -> Option<JavaStatus> {
    match state {
        State::Monitor => Some(JavaStatus::Blocked),
        State::Wait => Some(JavaStatus::Waiting),
        State::TimedWait => Some(JavaStatus::TimedWaiting),
        State::Parked => Some(JavaStatus::Parked),
        State::TimedParked => Some(JavaStatus::TimedParked),
        State::Sleeping => Some(JavaStatus::Sleeping),
        State::Runnable
        | State::Starting
        | State::Native
        | State::VmWait
        | State::Suspended
        | State::Zombie => None,
    }
}

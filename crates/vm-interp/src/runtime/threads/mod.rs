//! Threads. Each Java thread is an OS thread, with a stack of its own for interpreted frames.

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

/// The VM's side of a thread.
///
/// Its cells belong to the thread itself. Another thread reads them only between `suspend_all` and `resume_all`.
#[repr(C)]
pub struct Thread {
    /// Calls and backward branches left until the interpreter next polls and samples.
    pub(crate) ticks: Cell<i32>,
    status: Status,
    pub(crate) exception: RootSlot,
    pub(crate) id: ThreadId,
    pub(crate) stack: Stack,
    /// The interpreter's registers, while it is back in its outer loop.
    pub(crate) saved: Cell<Saved>,
    pub(crate) vm: &'static Vm,
    /// The innermost scope of handles.
    pub(crate) scope: Cell<HandleScopeLink>,
    pub(crate) mutator: Mutator,
    /// The `java.lang.Thread`.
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
    system_id: AtomicI32,
    /// The OS thread and its `pthread_t`, once it runs.
    host: OnceLock<(std::thread::Thread, libc::pthread_t)>,
    /// Those of a call that is passing into or out of compiled code, with no safepoint on the way.
    pub(crate) arguments: [Cell<u64>; MAX_ARGUMENTS],
}

// SAFETY: the cells are used by the thread itself, or read while it is suspended; the handshake orders the two.
unsafe impl Sync for Thread {}
// SAFETY: as above. What the raw pointers in it name lives as long as the VM, or is unlinked before the thread ends.
unsafe impl Send for Thread {}

impl Thread {
    /// Where compiled code finds the word that it polls: it is not zero when the thread must call [`CurrentThread::poll`].
    pub const STATUS_OFFSET: usize = offset_of!(Thread, status);

    pub fn id(&self) -> ThreadId {
        self.id
    }

    /// The kernel's id for the thread; 0 until it runs.
    pub fn system_id(&self) -> i32 {
        self.system_id.load(Ordering::Relaxed)
    }

    /// The `pthread_t`; 0 until the thread runs.
    pub fn handle(&self) -> libc::pthread_t {
        self.host.get().map_or(0, |&(_, handle)| handle)
    }

    pub fn vm(&self) -> &'static Vm {
        self.vm
    }

    pub fn state(&self) -> State {
        self.status.state()
    }

    /// The `java.lang.Thread`.
    pub fn peer(&self) -> Option<ObjRef> {
        self.peer.get()
    }

    /// The object whose monitor this thread is entering or waiting on.
    pub fn awaited(&self) -> Option<ObjRef> {
        self.awaited.get()
    }

    /// Sets the field behind `Thread.getState`. The calling thread, which need not be this one, is runnable.
    pub(crate) fn set_java_status(&self, status: JavaStatus) {
        if let Some(peer) = self.peer.get() {
            let field = self.vm.well_known().thread_status;
            // SAFETY: the peer is a rooted `java.lang.Thread`, and this is one of its int fields.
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

/// `None` for the states in which a thread still looks runnable from Java.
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

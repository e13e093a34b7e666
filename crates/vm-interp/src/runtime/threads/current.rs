//! The operations that a thread may perform only on itself.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering;

use super::java_status;
use crate::runtime::{JavaStatus, Thread};
use crate::thread::State;

/// A [`Thread`] that is known to be the calling one. It is only ever borrowed, from an `Env` or
/// an `Attached`, and the borrow cannot pass to another thread:
///
/// ```compile_fail,E0277
/// fn poll_elsewhere(env: vm_interp::api::Env) {
///     let thread = env.thread();
///     std::thread::scope(|scope| {
///         scope.spawn(|| thread.poll());
///     });
/// }
/// ```
#[repr(transparent)]
pub struct CurrentThread {
    thread: Thread,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Deref for CurrentThread {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        &self.thread
    }
}

impl CurrentThread {
    /// Wraps `thread` as a `CurrentThread`, without checking that it is the calling thread.
    ///
    /// # Safety
    /// `thread` must stand for the OS thread that makes this call.
    #[inline(always)]
    pub unsafe fn assume(thread: &Thread) -> &CurrentThread {
        // SAFETY: `CurrentThread` is a transparent wrapper of `Thread`.
        unsafe { &*std::ptr::from_ref(thread).cast() }
    }

    /// Acts as a safepoint: if another thread has asked this one to stop, the call blocks until the
    /// other thread calls `resume_all`. A collection may run meanwhile, so every object that this
    /// thread still needs must be reachable from its frames or handles.
    #[inline]
    pub fn poll(&self) {
        if self.status.stop_requested() {
            self.suspend();
        }
    }

    #[cold]
    #[inline(never)]
    fn suspend(&self) {
        self.while_blocked(State::Suspended, || ());
    }

    /// Puts the thread in `state` while the closure `wait` runs. In that state the thread counts as
    /// stopped, so garbage collections can go ahead without it. `wait` must not use a Java object
    /// meanwhile. The `Send` bound enforces that, because object handles are not `Send`.
    pub fn blocked<R>(&self, state: State, wait: impl FnOnce() -> R + Send) -> R {
        assert_ne!(state, State::Runnable);
        self.while_blocked(state, wait)
    }

    /// Does the same as [`CurrentThread::blocked`], without requiring `Send`. It is for this
    /// crate's own waits, none of which uses a Java object.
    pub(crate) fn while_blocked<R>(&self, state: State, wait: impl FnOnce() -> R) -> R {
        // SAFETY: `wait` uses no object, and the thread is runnable again before this returns.
        unsafe { self.leave_runnable(state) };
        let result = wait();
        // SAFETY: the thread is still in the state that it has just entered.
        unsafe { self.become_runnable(state) };
        result
    }

    /// Passes from the runnable state to `state`, in which collections go ahead without this
    /// thread.
    ///
    /// # Safety
    /// The thread must be runnable, and `state` must be another state. Until the thread is runnable
    /// again, it must not use an `Env`, a handle or the heap.
    pub unsafe fn leave_runnable(&self, state: State) {
        if let Some(status) = java_status(state) {
            self.set_java_status(status);
        }
        self.vm.threads.handshake.leave(&self.status, state);
    }

    /// Changes this thread's state from `state` to runnable, in which it may use the heap. If
    /// another thread has suspended all threads, this first blocks until they are resumed.
    ///
    /// # Safety
    /// `state` must be the thread's current state. This call ends that state, so no code may go on
    /// relying on the thread being stopped. For example, do not call this from the `wait` closure
    /// of `blocked`, which makes the thread runnable itself when `wait` returns.
    pub unsafe fn become_runnable(&self, state: State) {
        self.vm.threads.handshake.enter(&self.status, state);
        if java_status(state).is_some() {
            self.set_java_status(JavaStatus::Runnable);
        }
    }

    /// Stops every other thread at a safepoint, until this one calls [`CurrentThread::resume_all`].
    pub fn suspend_all(&self) {
        self.vm.threads.suspend_all(self);
    }

    /// Lets the other threads go on.
    ///
    /// # Panics
    /// Panics unless this thread is the one that suspended them.
    pub fn resume_all(&self) {
        self.vm.threads.resume_all(self);
    }

    /// Records the kernel's id for this thread. It must be called again in the child of a fork,
    /// where the id differs.
    pub(crate) fn note_system_id(&self) {
        // SAFETY: `gettid` has no preconditions.
        self.system_id
            .store(unsafe { libc::gettid() }, Ordering::Relaxed);
    }
}

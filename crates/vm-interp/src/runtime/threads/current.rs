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

    /// Acts as a safepoint: if another thread has asked this one to stop, it blocks until that
    /// thread resumes it. A collection may run meanwhile, so every object that this thread still
    /// needs must be reachable from its frames or handles.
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

    /// Runs `wait` with the thread in `state`, in which it counts as stopped, so that collections
    /// need not wait for it. `wait` must not use a Java object meanwhile. The `Send` bound enforces
    /// that, because object handles are not `Send`.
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

    /// Passes from `state` to the runnable state, once any suspension has ended.
    ///
    /// # Safety
    /// The thread must be in `state`, and the code that put it in that state must not assume that
    /// it is still in that state afterwards.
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
    /// If it was not this thread that suspended them.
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

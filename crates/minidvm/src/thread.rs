//! Attaches a *host thread*, which is a thread of the program that embeds the VM, in such a way
//! that it never delays a garbage collection.
//!
//! A collection waits until every *runnable* thread has stopped at a safepoint, and the host's own
//! code has no safepoints. A host thread is therefore runnable only during an operation such as a
//! call. At all other times it is in the state `Native`, in which collections go ahead without it.

use vm_interp::api::{self, Attached, State};

/// The calling thread, attached to a VM. It is in the state `Native`, except inside
/// [`HostThread::enter`]. Dropping it detaches the thread.
pub(crate) struct HostThread(Attached);

impl HostThread {
    pub fn new(attached: Attached) -> HostThread {
        // SAFETY: an `Attached` is runnable. This function owns it, so no `Env` borrows it, and
        // only `enter` makes a new one.
        unsafe { attached.thread().leave_runnable(State::Native) };
        HostThread(attached)
    }

    /// Makes the thread runnable while `body` runs.
    ///
    /// # Panics
    /// If the thread is inside `enter` already.
    pub fn enter<R>(&self, body: impl FnOnce(api::Env) -> R) -> R {
        assert_eq!(self.0.thread().state(), State::Native);
        // SAFETY: the assertion has checked that the thread is in the state `Native`, and this type
        // put it there.
        unsafe { self.0.thread().become_runnable(State::Native) };
        let _leave = LeaveRunnable(&self.0);
        self.0.with_env(body)
    }
}

impl Drop for HostThread {
    fn drop(&mut self) {
        // SAFETY: the thread is not inside `enter`, so it is in the state `Native`. Dropping the
        // `Attached`, which happens next, needs a runnable thread.
        unsafe { self.0.thread().become_runnable(State::Native) };
    }
}

/// Returns a thread to the state `Native` when [`HostThread::enter`] returns or unwinds.
struct LeaveRunnable<'a>(&'a Attached);

impl Drop for LeaveRunnable<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` made the thread runnable, and the scope of its `Env` has ended.
        unsafe { self.0.thread().leave_runnable(State::Native) };
    }
}

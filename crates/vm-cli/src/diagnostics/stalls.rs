//! Makes sure that the process ends once a signal or the time limit has asked for that. This module
//! detects what is holding up the exit, and applies a remedy.
//!
//! | Obstacle | Remedy |
//! | --- | --- |
//! | Nobody reads stderr | Later writes to stderr fail instead of blocking. |
//! | A thread reaches no safepoint | It is *frozen*, and the VM counts it as stopped. |
//! | Anything else | The process exits without writing the requested files. |
//!
//! A *safepoint* is a place where a thread stops if the VM has asked it to. A thread is *late*
//! while it has been asked and has not yet stopped. To *freeze* a thread is to interrupt it with a
//! signal whose handler never returns.

use std::collections::HashMap;
use std::ffi::c_int;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::gettid;
use vm_interp::api::{Thread, Vm};

/// How often the supervisor (the thread that receives signals and enforces the time limit) checks
/// for obstacles.
pub(super) const TICK: Duration = Duration::from_millis(100);
/// How long an obstacle must last before its remedy is used. A remedy loses output or abandons a
/// thread, so a brief delay should not trigger it.
const REMEDY_DELAY: Duration = Duration::from_secs(2);
/// How long the threads that write the requested files may be idle before the process exits without
/// waiting for them. It is longer than [`REMEDY_DELAY`], so that the other remedies are tried
/// first.
const IDLE_LIMIT: Duration = Duration::from_secs(5);

/// The thread that the handler [`freeze`] should stop.
static TO_FREEZE: AtomicPtr<Thread> = AtomicPtr::new(std::ptr::null_mut());

/// Tracks how long each obstacle has lasted. The supervisor calls its methods once in each
/// [`TICK`].
pub(super) struct Stalls {
    vm: &'static Vm,
    /// How long stderr has been full, that is, unable to accept a write without blocking.
    stderr_full_for: Duration,
    /// How long each thread has been late for a safepoint, by the kernel's thread id.
    late_for: HashMap<i32, Duration>,
    /// The total processor time of the threads that write the requested files, as of the last
    /// check.
    work_done: Duration,
    /// How long `work_done` has not changed.
    idle_for: Duration,
}

impl Stalls {
    pub fn new(vm: &'static Vm) -> Stalls {
        let zero = Duration::ZERO;
        Stalls {
            vm,
            stderr_full_for: zero,
            late_for: HashMap::new(),
            work_done: zero,
            idle_for: zero,
        }
    }

    /// Disconnects stderr if it has been full for too long, which releases the threads blocked on
    /// it.
    pub fn check_stderr(&mut self) {
        self.stderr_full_for = if is_stderr_full() {
            self.stderr_full_for + TICK
        } else {
            Duration::ZERO
        };
        if self.stderr_full_for < REMEDY_DELAY {
            return;
        }

        // Replace stderr with the reading end of a pipe, because a write to that fails at once.
        if io::pipe().is_ok_and(|(dead_end, _)| nix::unistd::dup2_stderr(dead_end).is_ok()) {
            self.stderr_full_for = Duration::ZERO;
            // Interrupt the writes that are already blocked. The kernel restarts each one and looks
            // up its descriptor again, so it fails too.
            for thread in self.vm.threads.snapshot() {
                interrupt(&thread, libc::SIGRTMAX() - 3, do_nothing);
            }
        }
    }

    /// Freezes each Java thread that has been late for a safepoint for too long.
    pub fn check_safepoints(&mut self) {
        let before = std::mem::take(&mut self.late_for);
        let threads = self.vm.threads.snapshot();
        // Skip the VM's internal threads, which have no `java.lang.Thread` object (peer). They may
        // be slow but do not get stuck, and other threads depend on their work.
        let late = threads
            .iter()
            .filter(|thread| thread.peer().is_some() && thread.is_late_for_safepoint());
        for thread in late.clone() {
            let id = thread.system_id();
            self.late_for
                .insert(id, before.get(&id).map_or(TICK, |&time| time + TICK));
        }
        for thread in
            late.filter(|thread| self.late_for.get(&thread.system_id()) > Some(&REMEDY_DELAY))
        {
            // Leak a clone of the `Arc`, so that the pointer stays valid whenever the handler runs.
            TO_FREEZE.store(Arc::into_raw(thread.clone()).cast_mut(), SeqCst);
            interrupt(thread, libc::SIGRTMAX() - 4, freeze);
            wait_until_frozen(thread);
        }
    }

    /// Returns false once `threads`, given by their kernel ids, have used no processor time for
    /// [`IDLE_LIMIT`].
    pub fn is_progressing(&mut self, threads: impl Iterator<Item = i32>) -> bool {
        let work_done = threads.map(vm_inspect::cpu_time_of).sum();
        self.idle_for = if work_done == self.work_done {
            self.idle_for + TICK
        } else {
            Duration::ZERO
        };
        self.work_done = work_done;
        self.idle_for < IDLE_LIMIT
    }
}

/// Ends the process without waiting for anything. It prints `reason` if that would not block.
pub(super) fn exit_at_once(status: i32, reason: &str) -> ! {
    if !is_stderr_full() {
        // Use a raw `write`, because a blocked thread may hold the lock of `io::stderr`.
        let _ = nix::unistd::write(io::stderr(), format!("minidvm: {reason}\n").as_bytes());
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Whether a write to stderr would block.
fn is_stderr_full() -> bool {
    let stderr = io::stderr();
    poll(
        &mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)],
        PollTimeout::ZERO,
    ) == Ok(0)
}

/// Makes `thread` run `handler`, by installing the handler for `signal` and sending that signal.
fn interrupt(thread: &Thread, signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: a zeroed `sigaction` is valid, both handlers of this module are safe to run in a
    // signal handler, and the kernel checks the thread's id.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, &action, std::ptr::null_mut());
        libc::syscall(libc::SYS_tgkill, libc::getpid(), thread.system_id(), signal);
    }
}

extern "C" fn do_nothing(_: c_int) {}

/// A signal handler that marks the thread in [`TO_FREEZE`] as stopped, and then sleeps for ever. It
/// does nothing on another thread, or if the thread has reached its safepoint meanwhile.
extern "C" fn freeze(_: c_int) {
    // SAFETY: the pointer is null, or comes from an `Arc` that is never dropped.
    let Some(thread) = (unsafe { TO_FREEZE.load(SeqCst).as_ref() }) else {
        return;
    };
    if thread.system_id() != gettid().as_raw() || !thread.is_late_for_safepoint() {
        return;
    }

    // SAFETY: this handler is running on `thread`, which is runnable and never resumes, and the
    // process is ending.
    unsafe { thread.abandon() };
    loop {
        std::thread::sleep(IDLE_LIMIT);
    }
}

/// Waits up to one [`TICK`] for [`freeze`] to stop `thread`. The caller must not point
/// [`TO_FREEZE`] at another thread before the handler has read it.
fn wait_until_frozen(thread: &Thread) {
    for _ in 0..TICK.as_millis() {
        if !thread.is_late_for_safepoint() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

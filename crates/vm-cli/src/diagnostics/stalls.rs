//! What can hold up the end of the process, once a signal or the time limit has asked for it, and the remedy for each.
//!
//! | Obstacle | Remedy |
//! | --- | --- |
//! | Nobody reads stderr | What is written to it is dropped from then on. |
//! | A thread reaches no safepoint | It is frozen where it is, and counts as stopped. |
//! | Anything else | The process exits without its files. |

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

/// How often the supervisor checks.
pub(super) const TICK: Duration = Duration::from_millis(100);
/// How long an obstacle must last before its remedy is used. Each remedy loses something.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the threads that end the process may do nothing. The other remedies get their turn first.
const LAST_PATIENCE: Duration = Duration::from_secs(5);

/// The thread that [`freeze`] is meant for.
static TO_FREEZE: AtomicPtr<Thread> = AtomicPtr::new(std::ptr::null_mut());

pub(super) struct Stalls {
    vm: &'static Vm,
    stderr_full_for: Duration,
    /// For how long each thread, by the kernel's id, has been late for a safepoint.
    late_for: HashMap<i32, Duration>,
    /// The processor time of the threads that end the process, and for how long it has not changed.
    work_done: Duration,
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

    pub fn check_stderr(&mut self) {
        self.stderr_full_for = if is_stderr_full() {
            self.stderr_full_for + TICK
        } else {
            Duration::ZERO
        };
        if self.stderr_full_for < PATIENCE {
            return;
        }
        // A write to the reading end of a pipe fails at once.
        if io::pipe().is_ok_and(|(dead_end, _)| nix::unistd::dup2_stderr(dead_end).is_ok()) {
            self.stderr_full_for = Duration::ZERO;
            // The kernel restarts an interrupted write, and looks its descriptor up again.
            for thread in self.vm.threads.snapshot() {
                interrupt(&thread, libc::SIGRTMAX() - 3, do_nothing);
            }
        }
    }

    pub fn check_safepoints(&mut self) {
        let before = std::mem::take(&mut self.late_for);
        let threads = self.vm.threads.snapshot();
        // The VM's own threads have no peer. They are only ever slow, and others need their work.
        let late = threads
            .iter()
            .filter(|thread| thread.peer().is_some() && thread.is_late_for_safepoint());
        for thread in late.clone() {
            let id = thread.system_id();
            self.late_for
                .insert(id, before.get(&id).map_or(TICK, |&time| time + TICK));
        }
        for thread in late.filter(|thread| self.late_for.get(&thread.system_id()) > Some(&PATIENCE))
        {
            // The reference is never dropped, so the handler can rely on it.
            TO_FREEZE.store(Arc::into_raw(thread.clone()).cast_mut(), SeqCst);
            interrupt(thread, libc::SIGRTMAX() - 4, freeze);
            wait_until_frozen(thread);
        }
    }

    /// Whether these threads, given by the kernel's ids, have lately done any work.
    pub fn is_progressing(&mut self, threads: impl Iterator<Item = i32>) -> bool {
        let work_done = threads.map(vm_inspect::cpu_time_of).sum();
        self.idle_for = if work_done == self.work_done {
            self.idle_for + TICK
        } else {
            Duration::ZERO
        };
        self.work_done = work_done;
        self.idle_for < LAST_PATIENCE
    }
}

/// Ends the process without waiting for anything, and says why if stderr has room.
pub(super) fn exit_at_once(status: i32, reason: &str) -> ! {
    if !is_stderr_full() {
        // A blocked thread may hold the lock of `io::stderr`, which a bare write does not take.
        let _ = nix::unistd::write(io::stderr(), format!("minidvm: {reason}\n").as_bytes());
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

fn is_stderr_full() -> bool {
    let stderr = io::stderr();
    poll(
        &mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)],
        PollTimeout::ZERO,
    ) == Ok(0)
}

/// Runs `handler` on the thread.
fn interrupt(thread: &Thread, signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: zero is a valid `sigaction`, and the kernel checks the thread's id.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, &action, std::ptr::null_mut());
        libc::syscall(libc::SYS_tgkill, libc::getpid(), thread.system_id(), signal);
    }
}

extern "C" fn do_nothing(_: c_int) {}

extern "C" fn freeze(_: c_int) {
    // SAFETY: it is null, or comes from an `Arc` that is never dropped.
    let Some(thread) = (unsafe { TO_FREEZE.load(SeqCst).as_ref() }) else {
        return;
    };
    if thread.system_id() != gettid().as_raw() || !thread.is_late_for_safepoint() {
        return;
    }
    // SAFETY: this handler has interrupted that very thread, which is runnable, and the process is ending.
    unsafe { thread.abandon() };
    loop {
        std::thread::sleep(LAST_PATIENCE);
    }
}

/// Gives the handler a moment to run, before [`TO_FREEZE`] names another thread.
fn wait_until_frozen(thread: &Thread) {
    for _ in 0..TICK.as_millis() {
        if !thread.is_late_for_safepoint() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

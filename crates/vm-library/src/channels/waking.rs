//! Wakes the threads that are blocked in the kernel on a channel that is being closed.
//!
//! Closing takes two steps. First the channel redirects its descriptor to a *dead socket* (one
//! whose peer has closed), so that a system call that has not yet begun returns at once. Then it
//! sends each blocked thread a signal whose only effect is to make the system call fail with
//! `EINTR`.

use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use nix::errno::Errno;
use vm_interp::api::{ClassNatives, Env, Result, natives};

use crate::os::{self, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/NativeThread" {
        "init" => install_handler,
        "supportPendingSignals0" => |_: Env| false,
        "current" => |_: Env| nix::sys::pthread::pthread_self() as i64,
        "signal" => wake,
    }
    "sun/nio/ch/FileDispatcherImpl" {
        // The dead socket is made early, so that closing still works when descriptors have run out.
        // A failure is ignored here, because file channels do not need the socket.
        "init" => |env: Env| _ = dead_socket(env),
        "preClose0" => point_at_dead_socket,
    }
};

/// Returns the signal that wakes a thread. The JDK uses the same one, so native libraries leave it
/// alone.
fn wake_signal() -> i32 {
    libc::SIGRTMAX() - 2
}

/// Implements `NativeThread.init`, which installs a handler that does nothing for the wake signal.
fn install_handler(env: Env) -> Result<()> {
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: an all-zero `sigaction` is valid, and an empty handler is async-signal-safe. The
    // action has no flags, so the kernel does not restart an interrupted call.
    let installed = unsafe {
        let action = libc::sigaction {
            sa_sigaction: do_nothing as *const () as usize,
            ..std::mem::zeroed()
        };
        libc::sigaction(wake_signal(), &action, std::ptr::null_mut())
    };
    Errno::result(installed).map(drop).or_io_exception(env)
}

/// Implements `NativeThread.signal`, which sends the wake signal to the thread with this
/// `pthread_t`.
fn wake(env: Env, thread: i64) -> Result<()> {
    // `NativeThread.signal` is public, and the C library dereferences any `pthread_t` that it is
    // given. Only the handles of this VM's threads are accepted.
    let threads = env.vm().threads.snapshot();
    let is_known = threads.iter().any(|known| known.handle() as i64 == thread);
    if thread == 0 || !is_known {
        return Err(Errno::ESRCH).or_io_exception(env);
    }

    // SAFETY: the handle belongs to a thread of this VM. The calling channel holds a lock that the
    // target thread must take before it can return from its I/O operation, so that thread has not
    // ended.
    match unsafe { libc::pthread_kill(thread as libc::pthread_t, wake_signal()) } {
        0 => Ok(()),
        error => Err(Errno::from_raw(error)).or_io_exception(env),
    }
}

/// A socket whose peer has closed. Reading it finds the end of the stream, and writing to it fails.
#[derive(Default)]
struct DeadSocket(OnceLock<OwnedFd>);

/// Returns the VM's dead socket, which is made on first use.
fn dead_socket(env: Env) -> nix::Result<&'static OwnedFd> {
    let DeadSocket(socket) = env.vm().extension();
    match socket.get() {
        Some(socket) => Ok(socket),
        None => os::socket_pair().map(|(survivor, _closed)| socket.get_or_init(|| survivor)),
    }
}

/// Implements `FileDispatcherImpl.preClose0`, which redirects a descriptor to the dead socket.
fn point_at_dead_socket(env: Env, FdObject(fd): FdObject) -> Result<()> {
    dead_socket(env)
        .and_then(|dead| os::call(env, || fd.redirect_to(dead)))
        .or_io_exception(env)
}

//! How a channel that closes gets its threads out of the kernel.
//!
//! It points the descriptor at a dead socket, so that a call that has not yet begun returns at once, and then sends
//! each thread a signal whose only effect is `EINTR`.

use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use nix::errno::Errno;
use vm_interp::{ClassNatives, Env, Result, natives};

use crate::os::{self, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/NativeThread" {
        "init" => install_handler,
        "supportPendingSignals0" => |_: Env| false,
        "current" => |_: Env| nix::sys::pthread::pthread_self() as i64,
        "signal" => wake,
    }
    "sun/nio/ch/FileDispatcherImpl" {
        // Made early, so that closing works when descriptors have run out. Files do without, so it may fail here.
        "init" => |env: Env| _ = dead_socket(env),
        "preClose0" => point_at_dead_socket,
    }
};

/// The one that the JDK uses, and that native libraries therefore leave alone.
fn wake_signal() -> i32 {
    libc::SIGRTMAX() - 2
}

fn install_handler(env: Env) -> Result<()> {
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: zeros are an action with no flag, so without `SA_RESTART`; and the handler is safe anywhere.
    let installed = unsafe {
        let action = libc::sigaction {
            sa_sigaction: do_nothing as *const () as usize,
            ..std::mem::zeroed()
        };
        libc::sigaction(wake_signal(), &action, std::ptr::null_mut())
    };
    Errno::result(installed).map(drop).or_io_exception(env)
}

fn wake(env: Env, thread: i64) -> Result<()> {
    // `NativeThread.signal` is public, and the C library follows whatever pointer it is given.
    if thread == 0
        || !env
            .vm()
            .threads
            .snapshot()
            .iter()
            .any(|known| known.handle() as i64 == thread)
    {
        return Err(Errno::ESRCH).or_io_exception(env);
    }
    // SAFETY: the library holds the lock that the thread needs before it leaves the channel, so it has not ended.
    match unsafe { libc::pthread_kill(thread as libc::pthread_t, wake_signal()) } {
        0 => Ok(()),
        error => Err(Errno::from_raw(error)).or_io_exception(env),
    }
}

/// A socket whose peer has closed: a read finds the end, and a write fails.
#[derive(Default)]
struct DeadSocket(OnceLock<OwnedFd>);

fn dead_socket(env: Env) -> nix::Result<&'static OwnedFd> {
    let DeadSocket(socket) = env.vm().extension();
    match socket.get() {
        Some(socket) => Ok(socket),
        None => os::socket_pair().map(|(survivor, _closed)| socket.get_or_init(|| survivor)),
    }
}

fn point_at_dead_socket(env: Env, FdObject(fd): FdObject) -> Result<()> {
    dead_socket(env)
        .and_then(|dead| os::call(env, || fd.redirect_to(dead)))
        .or_io_exception(env)
}

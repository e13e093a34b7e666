//! `minidvm run --zygote`: the client of the fork server.
//!
//! A child of the server runs the program. The client process represents that child to the shell:
//! it forwards the signals that it receives, and ends in the same way as the child.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, raise, signal};

use super::request::Request;
use crate::diagnostics::startup::{self, Signals};

/// Asks the server at `socket` to run this process's command line, and returns the child's exit
/// status. If a signal killed the child, the same signal kills this process.
pub fn run_remotely(socket: &Path, is_sandboxed: bool) -> Result<i32> {
    startup::defer_signals(None);
    let status = await_child(socket, is_sandboxed).with_context(|| socket.display().to_string())?;
    let Some(number) = status.signal() else {
        return Ok(status.code().unwrap_or_default());
    };

    // If this process survives the signal, it exits with 128 plus the signal's number, which is
    // what a shell reports for a process that the signal has killed.
    let _ = Signal::try_from(number).and_then(die_of);
    Ok(128 + number)
}

/// Sends the request, forwards signals from another thread, and waits for the child's wait status.
fn await_child(socket: &Path, is_sandboxed: bool) -> Result<ExitStatus> {
    let mut connection = UnixStream::connect(socket).context("no fork server answers")?;
    Request::send(&connection, is_sandboxed)?;

    let Signals { taken, deferred } = startup::block_signals();
    let mut signals = deferred
        .into_iter()
        .chain(std::iter::from_fn(move || taken.wait().ok()));
    let mut relay = connection.try_clone()?;
    let pass_on = move || signals.try_for_each(|signal| relay.write_all(&[signal as u8]));
    std::thread::Builder::new()
        .spawn(pass_on)
        .context("cannot start a thread")?;

    let mut status = [0; _];
    connection
        .read_exact(&mut status)
        .ok()
        .context("the fork server hung up; see its stderr")?;
    Ok(ExitStatus::from_raw(i32::from_ne_bytes(status)))
}

/// Kills this process with the signal `fatal`.
fn die_of(fatal: Signal) -> nix::Result<()> {
    // Do not dump core: only the child's core dump would be useful.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    if fatal != Signal::SIGKILL {
        // SAFETY: the default action runs none of our code.
        unsafe { signal(fatal, SigHandler::SigDfl) }?;
    }
    SigSet::from(fatal).thread_unblock()?;
    raise(fatal)
}

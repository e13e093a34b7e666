//! `minidvm run --zygote`: a process that stands for the program, while a child of the fork server runs it.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, raise, signal};

use super::request::Request;

/// The signals that mean something to a VM.
const PASSED_ON: [Signal; 6] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];

/// Has the server at `socket` run this process's command line, and ends as its child does.
pub fn run_remotely(socket: &Path) -> Result<i32> {
    let status = await_child(socket).with_context(|| socket.display().to_string())?;
    let Some(number) = status.signal() else { return Ok(status.code().unwrap_or_default()) };
    // If this process survives that, it says what a shell would.
    let _ = Signal::try_from(number).and_then(die_of);
    Ok(128 + number)
}

fn await_child(socket: &Path) -> Result<ExitStatus> {
    let mut connection = UnixStream::connect(socket).context("no fork server answers")?;
    Request::send(&connection)?;

    let (signals, mut relay) = (SigSet::from_iter(PASSED_ON), connection.try_clone()?);
    signals.thread_block()?;
    let pass_on = move || while signals.wait().is_ok_and(|signal| relay.write_all(&[signal as u8]).is_ok()) {};
    std::thread::Builder::new().spawn(pass_on).context("cannot start a thread")?;

    let mut status = [0; _];
    connection.read_exact(&mut status).ok().context("the fork server hung up; see its stderr")?;
    Ok(ExitStatus::from_raw(i32::from_ne_bytes(status)))
}

fn die_of(fatal: Signal) -> nix::Result<()> {
    // Any core worth reading is the child's.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    if fatal != Signal::SIGKILL {
        // SAFETY: the default action runs none of our code.
        unsafe { signal(fatal, SigHandler::SigDfl) }?;
    }
    SigSet::from(fatal).thread_unblock()?;
    raise(fatal)
}

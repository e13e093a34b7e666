//! The *watcher*: the process between the fork server and one child.
//!
//! The server forks a watcher for each client. The watcher reads the request, forks the child that
//! runs the program, forwards the client's signals to it, and reports its wait status to the
//! client. The server therefore never waits for a child, and can stop while programs are still
//! running.

use std::ffi::OsString;
use std::io::{BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork, setsid};

use super::request::Request;
use crate::messages;

/// Serves one client. This returns only in the child, with the client's command line; the child has
/// by then taken over the client's streams, working folder and environment. The watcher exits.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn serve_client(connection: UnixStream) -> Vec<OsString> {
    // SAFETY: the caller guarantees that the process has one thread.
    let outcome = unsafe { fork_and_watch(&connection) };
    match outcome.context("cannot serve a client") {
        Ok(Some(words)) => words,
        outcome => {
            let status = messages::status_of(outcome.map(|_| 0));
            // SAFETY: `_exit` has no preconditions. It skips the exit handlers, which belong to the
            // server and must not run here.
            unsafe { libc::_exit(status) }
        }
    }
}

/// Reads the request and forks the child, in which it returns the client's command line. In the
/// watcher it returns only after an error, or with `None` if the client sent no request.
///
/// # Safety
/// The process must have one thread.
unsafe fn fork_and_watch(connection: &UnixStream) -> Result<Option<Vec<OsString>>> {
    // Leave the server's session. The child can then read the client's terminal, and receives no
    // signals from the server's terminal.
    setsid()?;
    let mut reader = BufReader::new(connection);
    let Some(request) = Request::receive(&mut reader)? else {
        return Ok(None);
    };

    // SAFETY: the caller guarantees that this process has one thread.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        // SAFETY: a process that has just been forked has one thread.
        return Ok(Some(unsafe { request.adopt() }?));
    };

    // Close the watcher's copies of the client's streams. A reader of the program's output sees end
    // of file only when every copy is closed.
    drop(request);
    std::thread::scope(|scope| {
        let started =
            std::thread::Builder::new().spawn_scoped(scope, move || pass_on_signals(reader, child));
        if let Err(error) = started {
            let _ = kill(child, Signal::SIGKILL);
            return Err(error.into());
        }
        report_end(child, connection)
    })
}

/// Sends the child each signal that the client forwards. When the connection closes, the client has
/// died, and the child is killed too.
fn pass_on_signals(client: BufReader<&UnixStream>, child: Pid) {
    let signals = client
        .bytes()
        .map_while(|number| Signal::try_from(i32::from(number.ok()?)).ok());
    for signal in signals {
        let _ = kill(child, signal);
    }
    let _ = kill(child, Signal::SIGKILL);
}

/// Waits for the child to end, and sends its wait status to the client. The watcher then exits at
/// once, because the child's process id may be reused and must not be sent any more signals.
fn report_end(child: Pid, mut client: &UnixStream) -> ! {
    let mut status = 0;
    // SAFETY: `status` is a valid place for `waitpid` to write an `int`.
    let waited = unsafe { libc::waitpid(child.as_raw(), &mut status, 0) };
    if Errno::result(waited).is_ok() {
        let _ = client.write_all(&status.to_ne_bytes());
    }

    // SAFETY: `_exit` has no preconditions. It skips the exit handlers, which belong to the server.
    unsafe { libc::_exit(0) }
}

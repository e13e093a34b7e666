//! The process between the server and one child. It passes on the client's signals and reports the child's end, so
//! the server waits for nobody, and can stop while programs still run.

use std::ffi::OsString;
use std::io::{BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork, setsid};

use super::request::Request;
use crate::messages;

/// Returns only in the child, which by then stands in for the client, with the client's command line.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn keep(connection: UnixStream) -> Vec<OsString> {
    // SAFETY: by the contract.
    match unsafe { serve(&connection) }.context("cannot serve a client") {
        Ok(Some(words)) => words,
        // SAFETY: the exit handlers are the server's, and must not run here.
        outcome => unsafe { libc::_exit(messages::status_of(outcome.map(|_| 0))) },
    }
}

unsafe fn serve(connection: &UnixStream) -> Result<Option<Vec<OsString>>> {
    // Outside the server's session, a child can read the client's terminal, and gets no signal from the server's.
    setsid()?;
    let mut reader = BufReader::new(connection);
    let Some(request) = Request::receive(&mut reader)? else {
        return Ok(None);
    };
    // SAFETY: this process has one thread, and so has its child.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        return Ok(Some(unsafe { request.adopt() }?));
    };
    // Whoever reads the program's output must see its end.
    drop(request);
    std::thread::scope(|scope| {
        let started =
            std::thread::Builder::new().spawn_scoped(scope, move || pass_on_signals(reader, child));
        started.inspect_err(|_| _ = kill(child, Signal::SIGKILL))?;
        report_end(child, connection)
    })
}

/// A client that goes away, however it was killed, takes the program with it.
fn pass_on_signals(client: BufReader<&UnixStream>, child: Pid) {
    let signals = client
        .bytes()
        .map_while(|number| Signal::try_from(i32::from(number.ok()?)).ok());
    signals
        .chain([Signal::SIGKILL])
        .for_each(|signal| _ = kill(child, signal));
}

/// Ends this process at once afterwards, for the child's id is free to be reused.
fn report_end(child: Pid, mut client: &UnixStream) -> ! {
    let mut status = 0;
    // SAFETY: `status` is an int to write to, and the exit handlers are the server's.
    unsafe {
        if Errno::result(libc::waitpid(child.as_raw(), &mut status, 0)).is_ok() {
            let _ = client.write_all(&status.to_ne_bytes());
        }
        libc::_exit(0)
    }
}

//! The fork server's socket, and the loop that forks for each client.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::{Result, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::SignalFd;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{ForkResult, fork};

use crate::diagnostics::startup;
use crate::messages;

/// The Unix socket on which the fork server accepts clients.
pub struct Listener<'a> {
    path: &'a Path,
    socket: UnixListener,
    /// Becomes readable when a signal tells the server to stop.
    stop: SignalFd,
}

/// Returns the signals that stop the server. A signal that was ignored when the process started, as
/// under `nohup`, is left out.
fn stop_signals() -> SigSet {
    startup::ENDING
        .into_iter()
        .filter(|&signal| !startup::is_ignored(signal))
        .collect()
}

impl Listener<'_> {
    /// Creates a socket at `path` that only this user can connect to. A stale socket that a killed
    /// server left there is replaced.
    pub fn bind(path: &Path) -> Result<Listener<'_>> {
        if let Ok(existing) = fs::symlink_metadata(path) {
            if !existing.file_type().is_socket() {
                bail!("it exists, and is not a socket");
            }
            match UnixStream::connect(path) {
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    fs::remove_file(path)?
                }
                Err(error) => return Err(error.into()),
                Ok(_) => bail!("another server is listening there"),
            }
        }

        stop_signals().thread_block()?;
        let stop = SignalFd::new(&stop_signals())?;
        // The umask gives the socket its permissions as it is created, so there is no moment at
        // which another user could connect.
        let mask = umask(Mode::all() - (Mode::S_IRUSR | Mode::S_IWUSR));
        let socket = UnixListener::bind(path);
        umask(mask);
        Ok(Listener {
            path,
            socket: socket?,
            stop,
        })
    }

    /// Forks for each client, and returns the client's connection in the new process. In the server
    /// it returns `None` when a signal says to stop, after removing the socket.
    ///
    /// # Safety
    /// The process must have one thread.
    pub unsafe fn fork_for_clients(self) -> io::Result<Option<UnixStream>> {
        // SAFETY: only `SigIgn` and `SigDfl` are passed, and neither runs any code of ours.
        let set_child_action = |action| unsafe { signal(Signal::SIGCHLD, action) };
        // Ignoring `SIGCHLD` makes the kernel reap each forked process when it ends.
        set_child_action(SigHandler::SigIgn)?;

        while self.await_client()? {
            let forked = self.socket.accept().and_then(|(connection, _)| {
                // SAFETY: the caller guarantees that the process has one thread.
                let side = unsafe { fork() }?;
                Ok((connection, side))
            });
            match forked {
                Ok((_, ForkResult::Parent { .. })) => {}
                Ok((connection, ForkResult::Child)) => {
                    set_child_action(SigHandler::SigDfl)?;
                    // Block signals until the program is ready for them. Stop ignoring any signal
                    // that the server ignored: the program must act on every signal that the client
                    // forwards.
                    startup::hold_signals();
                    startup::forget_ignored_signals();
                    return Ok(Some(connection));
                }
                Err(error) => messages::complain(format_args!("cannot fork for a client: {error}")),
            }
        }

        match fs::remove_file(self.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    /// Waits for a client to connect. Returns false if a signal says to stop instead.
    fn await_client(&self) -> nix::Result<bool> {
        let mut waits = [self.stop.as_fd(), self.socket.as_fd()]
            .map(|source| PollFd::new(source, PollFlags::POLLIN));
        poll(&mut waits, PollTimeout::NONE)?;
        Ok(waits[0].any() == Some(false))
    }
}

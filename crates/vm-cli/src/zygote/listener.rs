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

pub struct Listener<'a> {
    path: &'a Path,
    socket: UnixListener,
    /// Readable once the server has been told to stop.
    stop: SignalFd,
}

fn stop_signals() -> SigSet {
    startup::ENDING
        .into_iter()
        .filter(|&signal| !startup::is_ignored(signal))
        .collect()
}

impl Listener<'_> {
    /// Makes a socket that only this user can reach. It takes the place of one that a killed server left behind.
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
        let mask = umask(Mode::all() - (Mode::S_IRUSR | Mode::S_IWUSR));
        let socket = UnixListener::bind(path);
        umask(mask);
        Ok(Listener {
            path,
            socket: socket?,
            stop,
        })
    }

    /// Forks for each client, and returns its connection in the new process. In the server it returns only when told to
    /// stop, with the socket removed.
    ///
    /// # Safety
    /// The process must have one thread.
    pub unsafe fn fork_for_clients(self) -> io::Result<Option<UnixStream>> {
        // SAFETY: neither action runs our code. The first has the kernel reap each process that ends.
        let set_child_action = |action| unsafe { signal(Signal::SIGCHLD, action) };
        set_child_action(SigHandler::SigIgn)?;
        while self.await_client()? {
            // SAFETY: by the contract.
            match self
                .socket
                .accept()
                .and_then(|(connection, _)| Ok((connection, unsafe { fork() }?)))
            {
                Ok((_, ForkResult::Parent { .. })) => {}
                Ok((connection, ForkResult::Child)) => {
                    set_child_action(SigHandler::SigDfl)?;
                    // The client decides which signals reach the program, and they wait until it is ready for them.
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

    /// False if the server is to stop.
    fn await_client(&self) -> nix::Result<bool> {
        let mut waits = [self.stop.as_fd(), self.socket.as_fd()]
            .map(|source| PollFd::new(source, PollFlags::POLLIN));
        poll(&mut waits, PollTimeout::NONE)?;
        Ok(waits[0].any() == Some(false))
    }
}

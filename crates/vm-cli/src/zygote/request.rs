//! The request that a client sends to the fork server. It holds the parts of the client's process
//! that a program can observe: its standard streams, working folder, command line, environment and
//! umask.
//!
//! The client first sends one byte that carries four descriptors, and then a line of JSON. Each
//! later byte is the number of a signal to forward to the child. The server's side answers with the
//! child's wait status.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{OFlag, open};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg, sockopt,
};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout, fchdir, geteuid};

use crate::sandbox;

/// The contents of the JSON line: the command line, the environment and the umask.
type Line = (Vec<OsString>, Vec<(OsString, OsString)>, libc::mode_t);

/// A request that has been received.
pub struct Request {
    /// The three standard streams and the working folder.
    descriptors: [OwnedFd; 4],
    line: Line,
}

/// Fails unless the other end of `connection` belongs to this user. Both sides check: the client
/// hands over its terminal and files, and the server runs the program with its own rights.
fn require_same_user(connection: &UnixStream) -> Result<()> {
    let user = getsockopt(connection, sockopt::PeerCredentials)?.uid();
    ensure!(
        user == geteuid().as_raw(),
        "the other end belongs to user {user}"
    );
    Ok(())
}

impl Request {
    /// Sends a request that describes this process. For a sandboxed run it includes only the
    /// variables that the sandbox keeps, so that the others never enter the child's memory.
    pub fn send(mut connection: &UnixStream, is_sandboxed: bool) -> Result<()> {
        require_same_user(connection)?;

        let folder =
            open(".", OFlag::O_PATH, Mode::empty()).context("cannot open the working folder")?;
        let descriptors = [
            libc::STDIN_FILENO,
            libc::STDOUT_FILENO,
            libc::STDERR_FILENO,
            folder.as_raw_fd(),
        ];
        let rights = [ControlMessage::ScmRights(&descriptors)];
        sendmsg::<()>(
            connection.as_raw_fd(),
            &[IoSlice::new(&[0])],
            &rights,
            MsgFlags::empty(),
            None,
        )?;

        let mut variables: Vec<_> = env::vars_os().collect();
        variables.retain(|(name, _)| {
            !is_sandboxed || sandbox::is_kept_variable(name.as_encoded_bytes())
        });
        // The umask can only be read by setting it. That is harmless, because a client creates no
        // file.
        let line: Line = (
            env::args_os().skip(1).collect(),
            variables,
            umask(Mode::all()).bits(),
        );
        Ok(connection.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?)
    }

    /// Reads a request. Returns `None` if the peer closed the connection without sending one, as a
    /// new server does when it checks whether the socket is in use.
    pub fn receive(connection: &mut BufReader<&UnixStream>) -> Result<Option<Request>> {
        require_same_user(connection.get_ref())?;

        let mut byte = [0];
        let mut space = nix::cmsg_space!([RawFd; 4]);
        let socket = connection.get_ref().as_raw_fd();
        let buffers = &mut [IoSliceMut::new(&mut byte)];
        let message = recvmsg::<()>(
            socket,
            buffers,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        )?;
        if message.bytes == 0 {
            return Ok(None);
        }

        let descriptors = match message.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmRights(descriptors)) => {
                <[RawFd; 4]>::try_from(descriptors).ok()
            }
            _ => None,
        };
        let descriptors = descriptors.context("it does not come from 'minidvm run --zygote'")?;
        // SAFETY: the kernel has just created these descriptors in this process, so nothing else
        // owns them.
        let descriptors = descriptors.map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) });

        let mut line = String::new();
        connection.read_line(&mut line)?;
        Ok(Some(Request {
            descriptors,
            line: serde_json::from_str(&line)?,
        }))
    }

    /// Gives this process the client's streams, working folder, umask and environment, and returns
    /// the client's command line.
    ///
    /// # Safety
    /// The process must have one thread.
    pub unsafe fn adopt(self) -> io::Result<Vec<OsString>> {
        let Request {
            descriptors: [stdin, stdout, stderr, folder],
            line: (words, environment, mask),
        } = self;
        dup2_stdin(stdin)
            .and(dup2_stdout(stdout))
            .and(dup2_stderr(stderr))
            .and(fchdir(folder))?;
        umask(Mode::from_bits_truncate(mask));

        // SAFETY: the caller guarantees that the process has one thread, so nothing reads the
        // environment while it changes.
        unsafe {
            libc::clearenv();
            for (name, value) in environment
                .iter()
                .filter(|(name, _)| !name.as_encoded_bytes().contains(&b'='))
            {
                env::set_var(name, value);
            }
        }
        Ok(words)
    }
}

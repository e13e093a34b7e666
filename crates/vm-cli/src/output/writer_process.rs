//! The writer process, which runs outside the sandbox and writes the declared destinations on
//! behalf of the sandboxed VM.
//!
//! A *destination* is a file or folder that an option names. The VM and the writer process talk
//! through a pair of pipes. The VM sends a request and waits for the reply, so a file is completely
//! written by the time its commit returns. A program that takes over the VM can send any request,
//! but the worst it can do is to put bytes of its choice where the user asked for output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::local::{LocalFile, WritePolicy};
use super::quota::Quota;

/// Requests a new file for the destination `number`. The reply's `number` identifies the file.
const CREATE: u32 = 0;
/// Requests that `bytes` be appended to the file `number`.
const APPEND: u32 = 1;
/// Requests that the file `number` get its final name. The reply's `bytes` are that name.
const COMMIT: u32 = 2;
/// Requests that the unfinished file `number` be dropped.
const DISCARD: u32 = 3;

/// Replies that the request succeeded.
const DONE: u32 = 0;
/// Replies that the request failed. The `bytes` are the error message.
const FAILED: u32 = 1;

/// The most bytes in one message. It limits what a forged length can make the writer process
/// allocate.
const MAX_MESSAGE: usize = 1 << 20;

/// A request or a reply. On the pipe it is three `u32`s (kind, number and length), then the bytes.
struct Message {
    kind: u32,
    number: u32,
    bytes: Vec<u8>,
}

/// One process's ends of the two pipes.
struct Channel {
    input: PipeReader,
    output: PipeWriter,
}

impl Channel {
    fn send(&mut self, kind: u32, number: u32, bytes: &[u8]) -> io::Result<()> {
        self.output.write_all(
            [kind, number, bytes.len() as u32]
                .map(u32::to_ne_bytes)
                .as_flattened(),
        )?;
        self.output.write_all(bytes)
    }

    fn receive(&mut self) -> io::Result<Message> {
        let mut header = [[0; 4]; 3];
        self.input.read_exact(header.as_flattened_mut())?;
        let [kind, number, length] = header.map(u32::from_ne_bytes);
        if length as usize > MAX_MESSAGE {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; length as usize];
        self.input.read_exact(&mut bytes)?;
        Ok(Message {
            kind,
            number,
            bytes,
        })
    }
}

/// The VM's connection to the writer process.
#[derive(Clone)]
pub(super) struct WriterProcess(Arc<Mutex<Channel>>);

impl WriterProcess {
    /// Forks the writer process. It inherits the VM's blocked signals, so it survives a signal that
    /// is sent to the whole process group, and can still write the VM's last files.
    ///
    /// # Safety
    /// No other thread may be running.
    pub unsafe fn start(policies: &[Arc<WritePolicy>]) -> io::Result<WriterProcess> {
        let (request_reader, request_writer) = io::pipe()?;
        let (reply_reader, reply_writer) = io::pipe()?;
        let ours = Channel {
            input: reply_reader,
            output: request_writer,
        };
        let theirs = Channel {
            input: request_reader,
            output: reply_writer,
        };

        // SAFETY: the caller guarantees that no other thread is running, so none can hold a
        // lock that the child needs.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(ours);
                serve(theirs, policies);
                // SAFETY: `_exit` has no preconditions. It also skips flushing the buffers that
                // were copied from the VM, which the VM flushes itself.
                unsafe { libc::_exit(0) }
            }
            _ => Ok(WriterProcess(Arc::new(Mutex::new(ours)))),
        }
    }

    /// Returns the descriptors of the two pipes, which must stay open in the sandbox.
    pub fn descriptors(&self) -> [RawFd; 2] {
        let channel = self.0.lock();
        [channel.input.as_raw_fd(), channel.output.as_raw_fd()]
    }

    /// Asks for a new file for the destination with this index.
    pub fn create(&self, destination: u32) -> io::Result<RemoteFile> {
        Ok(RemoteFile {
            writer: self.clone(),
            number: self.ask(CREATE, destination, &[])?.number,
        })
    }

    /// Sends one request, and waits for its reply.
    fn ask(&self, kind: u32, number: u32, bytes: &[u8]) -> io::Result<Message> {
        let mut channel = self.0.lock();
        channel.send(kind, number, bytes)?;
        let reply = channel.receive()?;
        if reply.kind == DONE {
            Ok(reply)
        } else {
            Err(io::Error::other(String::from_utf8_lossy(&reply.bytes)))
        }
    }
}

/// A file that the writer process has open for the VM.
pub(super) struct RemoteFile {
    writer: WriterProcess,
    number: u32,
}

impl RemoteFile {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        bytes
            .chunks(MAX_MESSAGE)
            .try_for_each(|chunk| self.writer.ask(APPEND, self.number, chunk).map(drop))
    }

    pub fn commit(self) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(self.writer.ask(COMMIT, self.number, &[])?.bytes).into())
    }
}

impl Drop for RemoteFile {
    fn drop(&mut self) {
        // This fails after a commit, when there is nothing left to discard.
        let _ = self.writer.ask(DISCARD, self.number, &[]);
    }
}

/// The main loop of the writer process. It answers requests until the VM exits, and then removes
/// the temporary files of any output that the VM left unfinished.
fn serve(mut channel: Channel, policies: &[Arc<WritePolicy>]) {
    let mut files = HashMap::new();
    let mut quota = Quota::default();
    for serial in 0.. {
        let Ok(request) = channel.receive() else {
            return;
        };
        let sent = match perform(request, serial, policies, &mut files, &mut quota) {
            Ok(bytes) => channel.send(DONE, serial, &bytes),
            Err(error) => channel.send(FAILED, serial, error.to_string().as_bytes()),
        };
        if sent.is_err() {
            return;
        }
    }
}

/// Carries out one request, and returns the bytes of the reply. A new file is identified by
/// `serial`, the sequence number of the request that created it.
fn perform(
    request: Message,
    serial: u32,
    policies: &[Arc<WritePolicy>],
    files: &mut HashMap<u32, LocalFile>,
    quota: &mut Quota,
) -> io::Result<Vec<u8>> {
    let Message {
        kind,
        number,
        bytes,
    } = request;
    let unknown = io::ErrorKind::InvalidInput;
    match kind {
        CREATE => {
            let policy = policies.get(number as usize).ok_or(unknown)?;
            if matches!(**policy, WritePolicy::ByHash { .. }) {
                quota.add_hashed_file()?;
            }
            files.insert(serial, policy.create()?);
        }
        APPEND => files
            .get_mut(&number)
            .ok_or(unknown)?
            .append_untrusted(&bytes, quota)?,
        COMMIT => {
            let path = files.remove(&number).ok_or(unknown)?.commit()?;
            return Ok(path.into_os_string().into_vec());
        }
        DISCARD => drop(files.remove(&number).ok_or(unknown)?),
        _ => return Err(unknown.into()),
    }
    Ok(Vec::new())
}

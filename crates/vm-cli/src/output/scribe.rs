//! The scribe: a process outside the sandbox that writes the declared destinations for the VM inside it.
//!
//! The VM sends a request and waits for the reply, so a file is whole on disk by the time its commit returns. Both
//! are messages of a kind, a number and some bytes. A program that takes over the VM can send any request; the worst
//! it can do is to put bytes of its choice where the user asked for output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::local::{LocalFile, Rule};
use super::quota::Quota;

/// Requests. The number is a destination's for `CREATE`, else that of a file which `CREATE` returned.
const CREATE: u32 = 0;
const APPEND: u32 = 1;
const COMMIT: u32 = 2;
const DISCARD: u32 = 3;

/// Replies. A failure's bytes are its message.
const DONE: u32 = 0;
const FAILED: u32 = 1;

/// Bounds what a forged length can make the scribe allocate.
const MAX_MESSAGE: usize = 1 << 20;

struct Message {
    kind: u32,
    number: u32,
    bytes: Vec<u8>,
}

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

/// The VM's end of the conversation.
#[derive(Clone)]
pub(super) struct Scribe(Arc<Mutex<Channel>>);

impl Scribe {
    /// The scribe inherits the VM's blocked signals, and so outlives those that reach the whole process group.
    pub fn start(rules: &[Arc<Rule>]) -> io::Result<Scribe> {
        let (requests, replies) = (io::pipe()?, io::pipe()?);
        let ours = Channel {
            input: replies.0,
            output: requests.1,
        };
        let theirs = Channel {
            input: requests.0,
            output: replies.1,
        };
        // SAFETY: the sandbox is entered before any thread starts, so the child holds no lock of another thread.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(ours);
                serve(theirs, rules);
                // SAFETY: this only ends the process, without flushing buffers that are the VM's to flush.
                unsafe { libc::_exit(0) }
            }
            _ => Ok(Scribe(Arc::new(Mutex::new(ours)))),
        }
    }

    pub fn descriptors(&self) -> [RawFd; 2] {
        let channel = self.0.lock();
        [channel.input.as_raw_fd(), channel.output.as_raw_fd()]
    }

    pub fn create(&self, destination: u32) -> io::Result<RemoteFile> {
        Ok(RemoteFile {
            scribe: self.clone(),
            number: self.ask(CREATE, destination, &[])?.number,
        })
    }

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

pub(super) struct RemoteFile {
    scribe: Scribe,
    number: u32,
}

impl RemoteFile {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        bytes
            .chunks(MAX_MESSAGE)
            .try_for_each(|chunk| self.scribe.ask(APPEND, self.number, chunk).map(drop))
    }

    pub fn commit(self) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(self.scribe.ask(COMMIT, self.number, &[])?.bytes).into())
    }
}

impl Drop for RemoteFile {
    fn drop(&mut self) {
        // This fails after a commit, when there is nothing left to discard.
        let _ = self.scribe.ask(DISCARD, self.number, &[]);
    }
}

/// Answers until the VM is gone, and then removes the files that it left unfinished.
fn serve(mut channel: Channel, rules: &[Arc<Rule>]) {
    let mut files = HashMap::new();
    let mut quota = Quota::default();
    for serial in 0.. {
        let Ok(request) = channel.receive() else {
            return;
        };
        let sent = match perform(request, serial, rules, &mut files, &mut quota) {
            Ok(bytes) => channel.send(DONE, serial, &bytes),
            Err(error) => channel.send(FAILED, serial, error.to_string().as_bytes()),
        };
        if sent.is_err() {
            return;
        }
    }
}

/// A new file is known by the `serial` number of the request that made it.
fn perform(
    request: Message,
    serial: u32,
    rules: &[Arc<Rule>],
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
            let rule = rules.get(number as usize).ok_or(unknown)?;
            if matches!(**rule, Rule::ByHash { .. }) {
                quota.add_hashed_file()?;
            }
            files.insert(serial, rule.create()?);
        }
        APPEND => files
            .get_mut(&number)
            .ok_or(unknown)?
            .append_untrusted(&bytes, quota)?,
        COMMIT => {
            return Ok(files
                .remove(&number)
                .ok_or(unknown)?
                .commit()?
                .into_os_string()
                .into_vec());
        }
        DISCARD => drop(files.remove(&number).ok_or(unknown)?),
        _ => return Err(unknown.into()),
    }
    Ok(Vec::new())
}

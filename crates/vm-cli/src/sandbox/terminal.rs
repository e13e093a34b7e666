//! Keeps a sandboxed program's escape sequences from the user's terminal.
//!
//! The VM never holds the terminal for writing. Each output that is one becomes a pipe to a *relay*, a process outside
//! the sandbox that escapes the text. Outputs to one terminal share a pipe, so their order is kept. The relay also draws
//! the progress bar, which needs escape sequences.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::OnceLock;

use indicatif::ProgressBar;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;
use nix::unistd::{ForkResult, fork};

use super::borrow;
use crate::output::escape::Escaper;
use crate::progress;

/// A request is the number of steps done and their total, for the progress bar. This one asks for a reply once all the
/// text so far has been shown.
const FLUSH: [u32; 2] = [0, 0];
/// At least what a pipe holds, so that one read empties it.
const BUFFER_SIZE: usize = 1 << 20;

static RELAYS: OnceLock<Vec<Link>> = OnceLock::new();

/// The VM's way to a relay, beside the text.
struct Link {
    requests: PipeWriter,
    replies: PipeReader,
    has_stderr: bool,
}

impl Link {
    fn send(&self, request: [u32; 2]) -> io::Result<()> {
        (&self.requests).write_all(request.map(u32::to_ne_bytes).as_flattened())
    }
}

/// Replaces the terminals among `outputs`, and returns the new descriptors that must stay open.
/// No other thread may be running.
pub(super) fn start_relays(outputs: &[RawFd]) -> io::Result<Vec<RawFd>> {
    let mut by_terminal: BTreeMap<_, Vec<RawFd>> = BTreeMap::new();
    for &output in outputs
        .iter()
        .filter(|&&output| borrow(output).is_terminal())
    {
        by_terminal
            .entry(fstat(borrow(output))?.st_rdev)
            .or_default()
            .push(output);
    }
    if by_terminal.is_empty() {
        return Ok(Vec::new());
    }
    let links = by_terminal
        .values()
        .map(|outputs| start_relay(outputs))
        .collect::<io::Result<_>>()?;
    // SAFETY: the function may run on any thread.
    unsafe { libc::atexit(flush_terminals) };
    let links = RELAYS.get_or_init(|| links).iter();
    Ok(links
        .flat_map(|link| [link.requests.as_raw_fd(), link.replies.as_raw_fd()])
        .collect())
}

/// Waits until the relays have shown all that was written, so that it stands before the shell's next prompt.
pub extern "C" fn flush_terminals() {
    for link in RELAYS.get().into_iter().flatten() {
        let _ = link
            .send(FLUSH)
            .and_then(|()| (&link.replies).read_exact(&mut [0]));
    }
}

/// Moves the progress bar, if a relay has stderr.
pub fn show_progress(done: usize, total: usize) {
    for link in RELAYS
        .get()
        .into_iter()
        .flatten()
        .filter(|link| link.has_stderr)
    {
        let _ = link.send([done as u32, total as u32]);
    }
}

fn start_relay(outputs: &[RawFd]) -> io::Result<Link> {
    let (text, text_writer) = io::pipe()?;
    let (requests, request_writer) = io::pipe()?;
    let (reply_reader, replies) = io::pipe()?;
    let terminal = File::from(borrow(outputs[0]).try_clone_to_owned()?);
    // The relay inherits the VM's blocked signals, and so outlives those that reach the whole process group.
    // SAFETY: the sandbox is entered before any thread starts, so the child holds no lock of another thread.
    if let ForkResult::Child = unsafe { fork() }? {
        drop((text_writer, request_writer, reply_reader));
        let screen = Screen {
            terminal,
            bar: None,
            is_at_line_start: true,
        };
        let mut relay = Relay {
            text,
            requests,
            replies,
            screen,
            escaper: Escaper::default(),
        };
        let _ = relay.serve();
        relay.screen.bar = None;
        // SAFETY: this only ends the process, without running the VM's exit handlers.
        unsafe { libc::_exit(0) }
    }
    for &output in outputs {
        // SAFETY: the call takes no pointer, and the number stays open for its owner.
        Errno::result(unsafe { libc::dup2(text_writer.as_raw_fd(), output) })?;
    }
    Ok(Link {
        requests: request_writer,
        replies: reply_reader,
        has_stderr: outputs.contains(&libc::STDERR_FILENO),
    })
}

struct Relay {
    text: PipeReader,
    requests: PipeReader,
    replies: PipeWriter,
    escaper: Escaper,
    screen: Screen,
}

impl Relay {
    /// Returns when the VM is gone, or the terminal.
    fn serve(&mut self) -> io::Result<()> {
        let mut buffer = vec![0; BUFFER_SIZE];
        loop {
            // The kernel looks at them in this order, so text is never missed that was written before a request.
            let mut waits = [self.requests.as_fd(), self.text.as_fd()]
                .map(|pipe| PollFd::new(pipe, PollFlags::POLLIN));
            poll(&mut waits, PollTimeout::NONE)?;
            let [has_request, has_text] = waits.map(|wait| wait.any() != Some(false));
            if has_text {
                self.pass_on_text(&mut buffer)?;
            }
            if has_request && self.answer().is_err() {
                loop {
                    self.pass_on_text(&mut buffer)?;
                }
            }
        }
    }

    /// The end of the text is an error.
    fn pass_on_text(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let count = self.text.read(buffer)?;
        if count == 0 {
            self.screen.show(&self.escaper.flush())?;
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.screen.show(&self.escaper.push(&buffer[..count]))
    }

    fn answer(&mut self) -> io::Result<()> {
        let mut request = [[0; 4]; 2];
        self.requests.read_exact(request.as_flattened_mut())?;
        match request.map(u32::from_ne_bytes) {
            FLUSH => {
                self.screen.show(&self.escaper.flush())?;
                self.replies.write_all(&[0])
            }
            [done, total] => {
                self.screen.show_progress(done, total);
                Ok(())
            }
        }
    }
}

struct Screen {
    terminal: File,
    /// Dropping it wipes it.
    bar: Option<ProgressBar>,
    is_at_line_start: bool,
}

impl Screen {
    fn show(&mut self, text: &str) -> io::Result<()> {
        self.bar = None;
        if !text.is_empty() {
            self.is_at_line_start = text.ends_with('\n');
        }
        self.terminal.write_all(text.as_bytes())
    }

    /// A bar would wipe an unfinished line, so it waits for that line's end.
    fn show_progress(&mut self, done: u32, total: u32) {
        if self.is_at_line_start {
            self.bar
                .get_or_insert_with(|| progress::bar("Calling", total as usize))
                .set_position(done.into());
        }
    }
}

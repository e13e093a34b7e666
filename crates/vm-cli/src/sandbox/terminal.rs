//! Keeps a sandboxed program from sending escape sequences to the user's terminal.
//!
//! The VM cannot write to the terminal directly. Each output that is a terminal is replaced by a
//! pipe to a *relay*: a process outside the sandbox that escapes the text and writes it to the
//! terminal. Outputs to the same terminal share one pipe, which keeps their text in order. The
//! relay also draws the progress bar, because the bar needs escape sequences.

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

/// The request that asks a relay to reply once it has shown all the text so far. Any other request
/// moves the progress bar, and holds the number of steps done and the total number of steps.
const FLUSH: [u32; 2] = [0, 0];
/// The size of a relay's buffer. It is at least the capacity of a pipe, so one read empties the
/// pipe.
const BUFFER_SIZE: usize = 1 << 20;

/// One handle for each relay that has been started.
static RELAYS: OnceLock<Vec<RelayHandle>> = OnceLock::new();

/// The VM's ends of the control pipes to one relay. The text travels through a separate pipe.
struct RelayHandle {
    requests: PipeWriter,
    replies: PipeReader,
    /// Whether stderr goes to this relay, which then draws the progress bar.
    has_stderr: bool,
}

impl RelayHandle {
    fn send(&self, request: [u32; 2]) -> io::Result<()> {
        (&self.requests).write_all(request.map(u32::to_ne_bytes).as_flattened())
    }
}

/// Replaces each terminal among `outputs` with a pipe to a relay. Returns the descriptors of the
/// control pipes, which must stay open.
///
/// # Safety
/// No other thread may be running.
pub(super) unsafe fn start_relays(outputs: &[RawFd]) -> io::Result<Vec<RawFd>> {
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

    let relays = by_terminal
        .values()
        // SAFETY: the caller guarantees that no other thread is running.
        .map(|outputs| unsafe { start_relay(outputs) })
        .collect::<io::Result<_>>()?;
    // SAFETY: `flush_terminals` uses only a static and its pipes, so it may run on any thread.
    unsafe { libc::atexit(flush_terminals) };

    let relays = RELAYS.get_or_init(|| relays).iter();
    Ok(relays
        .flat_map(|relay| [relay.requests.as_raw_fd(), relay.replies.as_raw_fd()])
        .collect())
}

/// Waits until the relays have shown everything written so far, so that the output appears before
/// the shell's next prompt.
pub extern "C" fn flush_terminals() {
    for relay in RELAYS.get().into_iter().flatten() {
        let _ = relay
            .send(FLUSH)
            .and_then(|()| (&relay.replies).read_exact(&mut [0]));
    }
}

/// Moves the progress bar, if stderr goes through a relay.
pub fn show_progress(done: usize, total: usize) {
    for relay in RELAYS
        .get()
        .into_iter()
        .flatten()
        .filter(|relay| relay.has_stderr)
    {
        let _ = relay.send([done as u32, total as u32]);
    }
}

/// Forks a relay for `outputs`, which all refer to the same terminal, and redirects them to it.
///
/// # Safety
/// No other thread may be running.
unsafe fn start_relay(outputs: &[RawFd]) -> io::Result<RelayHandle> {
    let (text, text_writer) = io::pipe()?;
    let (requests, request_writer) = io::pipe()?;
    let (reply_reader, replies) = io::pipe()?;
    let terminal = File::from(borrow(outputs[0]).try_clone_to_owned()?);

    // The relay inherits the VM's blocked signals. It therefore survives a signal that is sent to
    // the whole process group, such as Ctrl-C, and can still show the VM's last output.
    // SAFETY: the caller guarantees that no other thread is running, so none can hold a lock
    // that the child needs.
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
        // SAFETY: `dup2` takes no pointer, and it never leaves the number `output` closed. Other
        // code that holds that number, such as `io::stdout`, therefore keeps a valid descriptor.
        Errno::result(unsafe { libc::dup2(text_writer.as_raw_fd(), output) })?;
    }
    Ok(RelayHandle {
        requests: request_writer,
        replies: reply_reader,
        has_stderr: outputs.contains(&libc::STDERR_FILENO),
    })
}

/// The state of a relay process.
struct Relay {
    text: PipeReader,
    requests: PipeReader,
    replies: PipeWriter,
    escaper: Escaper,
    screen: Screen,
}

impl Relay {
    /// Copies text to the terminal and answers requests, until the VM exits or the terminal is
    /// closed.
    fn serve(&mut self) -> io::Result<()> {
        let mut buffer = vec![0; BUFFER_SIZE];
        loop {
            // `poll` checks the pipes in this order. If it finds a request, it therefore also finds
            // any text that was written before that request.
            let mut waits = [self.requests.as_fd(), self.text.as_fd()]
                .map(|pipe| PollFd::new(pipe, PollFlags::POLLIN));
            poll(&mut waits, PollTimeout::NONE)?;
            let [has_request, has_text] = waits.map(|wait| wait.any() != Some(false));
            if has_text {
                self.pass_on_text(&mut buffer)?;
            }
            if has_request && self.answer().is_err() {
                // The VM has closed the request pipe. Show the rest of the text. The loop ends when
                // `pass_on_text` returns an error at the end of the text.
                loop {
                    self.pass_on_text(&mut buffer)?;
                }
            }
        }
    }

    /// Reads some text, escapes it and shows it. Returns an error at the end of the text.
    fn pass_on_text(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let count = self.text.read(buffer)?;
        if count == 0 {
            self.screen.show(&self.escaper.flush())?;
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.screen.show(&self.escaper.push(&buffer[..count]))
    }

    /// Reads one request and carries it out.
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

/// The terminal, on which the program's text and the progress bar take turns.
struct Screen {
    terminal: File,
    /// The progress bar, while it is visible. Dropping it erases it.
    bar: Option<ProgressBar>,
    /// Whether the text shown so far ends with a complete line.
    is_at_line_start: bool,
}

impl Screen {
    /// Erases the progress bar, and writes `text`.
    fn show(&mut self, text: &str) -> io::Result<()> {
        self.bar = None;
        if !text.is_empty() {
            self.is_at_line_start = text.ends_with('\n');
        }
        self.terminal.write_all(text.as_bytes())
    }

    /// Draws the progress bar, unless the last line of text is unfinished, in which case the bar
    /// would erase that line.
    fn show_progress(&mut self, done: u32, total: u32) {
        if self.is_at_line_start {
            self.bar
                .get_or_insert_with(|| progress::bar("Calling", total as usize))
                .set_position(done.into());
        }
    }
}

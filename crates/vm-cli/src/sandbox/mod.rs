//! The sandbox, which denies a Java program the host's files, sockets and processes. The kernel
//! enforces it on every thread, so neither `Unsafe` nor native code can get round it.
//!
//! A seccomp filter allows a short list of system calls, none of which takes a path or a network
//! address. `openat` is allowed too if the class path has files that are read on demand. Landlock,
//! the kernel's file access control, then restricts it to those files.
//!
//! | Module | Guards |
//! | --- | --- |
//! | `syscalls`, `traps` | System calls, and what each inherited descriptor may be used for |
//! | `readable` | The files of the class path |
//! | `environment` | The user's variables |
//! | `limits` | Memory, the size of files, and core dumps |
//! | `terminal` | What reaches the user's terminal |

mod environment;
mod limits;
mod readable;
mod syscalls;
mod terminal;
mod traps;

use std::os::fd::{BorrowedFd, RawFd};

use anyhow::{Context, Result};
use vm_library::PathEntry;

pub use self::environment::{is_kept_variable, note_first_environment};
pub use self::limits::MemoryCap;
use self::readable::Readable;
pub use self::terminal::{flush_terminals, show_progress};
use crate::output::Outputs;

/// The descriptors that stay open in the sandbox. Each may be used in one direction only.
#[derive(Clone)]
pub struct Descriptors {
    pub inputs: Vec<RawFd>,
    pub outputs: Vec<RawFd>,
}

impl Descriptors {
    /// Returns stdin as the only input, and stdout and stderr as the outputs.
    pub fn standard() -> Descriptors {
        Descriptors {
            inputs: vec![libc::STDIN_FILENO],
            outputs: vec![libc::STDOUT_FILENO, libc::STDERR_FILENO],
        }
    }

    fn all(&self) -> Vec<RawFd> {
        [&self.inputs[..], &self.outputs].concat()
    }
}

/// Enters the sandbox, which cannot be left again.
///
/// # Safety
/// No other thread may be running, because this function forks and overwrites the environment.
pub unsafe fn enter(
    files: Outputs,
    class_path: &[&PathEntry],
    descriptors: &Descriptors,
    memory: &MemoryCap,
) -> Result<()> {
    let confine = || -> Result<()> {
        // SAFETY: the caller guarantees that no other thread is running.
        let relays = unsafe { terminal::start_relays(&descriptors.outputs) }?;
        // SAFETY: there is still no other thread, because `start_relays` starts only processes.
        let writer = unsafe { files.start_writer_process() }?;
        let zips = class_path
            .iter()
            .filter_map(|entry| entry.container().descriptor())
            .collect();
        close_all_but([descriptors.all(), relays, writer, zips].concat())?;

        // SAFETY: the caller guarantees that no other thread is running, and none was started here.
        unsafe { environment::scrub() };
        let readable = Readable::of(class_path);
        limits::impose(memory, &descriptors.outputs)?;
        readable.confine().context("Landlock")?;

        let may_open = !readable.is_empty();
        traps::install(readable.into_roots())?;
        syscalls::restrict(descriptors, may_open).context("seccomp")
    };
    confine().context("this kernel cannot enforce the sandbox; --no-sandbox runs without it")
}

/// Closes every descriptor that is not in `kept`, which must include stdin: the search for others
/// starts above the lowest number in `kept`. A descriptor inherited from the shell would otherwise
/// let the program reach a file or socket outside the sandbox.
fn close_all_but(mut kept: Vec<RawFd>) -> std::io::Result<()> {
    // Sort the list, and close all the descriptors that lie between one entry and the next. Adding
    // `RawFd::MAX` to the list also closes those above the highest kept descriptor.
    kept.push(RawFd::MAX);
    kept.sort_unstable();
    for (first, last) in kept.windows(2).map(|pair| (pair[0] + 1, pair[1] - 1)) {
        // SAFETY: nothing uses the descriptors in this range. Every input file has either been read
        // completely by now, or has its descriptor in `kept`.
        if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0 {
            return Err(std::io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Borrows one of the [`Descriptors`] in order to make a system call on it.
fn borrow(descriptor: RawFd) -> BorrowedFd<'static> {
    // SAFETY: these descriptors stay open until the process ends.
    unsafe { BorrowedFd::borrow_raw(descriptor) }
}

//! The natives that start a child process and read the environment.
//!
//! They use `posix_spawn`, which unlike `fork` does not copy the heap's page tables. Unlike
//! `std::process`, it can also give the child an empty signal mask, and it searches the parent's
//! `PATH`, as Java specifies.

use std::ffi::{CStr, CString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, pipe2};
use vm_interp::api::{Array, ClassNatives, Env, Obj, ObjArray, Result, errors, natives};

use crate::os::{self, Fd};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/lang/ProcessImpl" {
        "init" => crate::nothing,
        "forkAndExec" => start,
    }
    "java/lang/ProcessEnvironment" {
        "environ" => environment,
    }
};

/// Implements `ProcessEnvironment.environ`. Returns the variables as byte arrays, with names and
/// values alternating.
fn environment(env: Env) -> Result<ObjArray> {
    let texts: Vec<_> = std::env::vars_os()
        .flat_map(|(name, value)| [name, value])
        .collect();
    env.object_array_from(env.well_known().byte_array, texts, |env, text| {
        Ok(env.array_from(text.as_bytes())?.object())
    })
}

/// Everything that is needed to start a child process.
struct Launch {
    /// The command line, starting with the program.
    arguments: Vec<CString>,
    environment: Vec<CString>,
    folder: Option<CString>,
    /// For each standard stream, the descriptor that the child gets, or [`Fd::CLOSED`] to ask for a
    /// new pipe.
    streams: [Fd; 3],
    /// Whether the child's stderr goes to its stdout.
    merges_errors: bool,
}

/// An upper bound on the native memory that [`strings`] needs for each byte of its input. In the
/// worst case each byte is an empty string, with its own pointer and allocation.
const BYTES_TO_SPLIT_A_BYTE: usize = 128;

/// Splits a *block*, which is a sequence of zero-terminated strings.
fn strings(block: Array<u8>) -> Vec<CString> {
    let block = block.to_vec();
    let texts = block.split_inclusive(|&byte| byte == 0);
    texts
        .filter_map(|text| CStr::from_bytes_with_nul(text).ok())
        .map(CStr::to_owned)
        .collect()
}

/// Returns this process's environment as `NAME=value` strings.
fn inherited_environment() -> Vec<CString> {
    let entries =
        std::env::vars_os().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    entries
        .filter_map(|entry| CString::new(entry).ok())
        .collect()
}

/// Implements `ProcessImpl.forkAndExec`. Starts a process and returns its id. Each element of
/// `streams` is replaced by the parent's end of a new pipe, or by [`Fd::CLOSED`] if no pipe was
/// asked for.
#[allow(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
fn start(
    env: Env,
    _: Obj,
    _mechanism: i32,
    _helper: Obj,
    program: Array<u8>,
    arguments: Array<u8>,
    _argument_count: i32,
    environment: Option<Array<u8>>,
    _environment_count: i32,
    folder: Option<Array<u8>>,
    streams: Array<i32>,
    merges_errors: bool,
) -> Result<i32> {
    streams.range(0, 3)?;
    let blocks = [Some(program), Some(arguments), environment, folder]
        .into_iter()
        .flatten();
    env.check_native_memory(blocks.map(Array::len).sum::<usize>() * BYTES_TO_SPLIT_A_BYTE)?;
    let launch = Launch {
        arguments: [strings(program), strings(arguments)].concat(),
        environment: environment.map_or_else(inherited_environment, strings),
        folder: folder.and_then(|folder| strings(folder).pop()),
        streams: std::array::from_fn(|stream| Fd(streams.get(stream))),
        merges_errors,
    };
    let failed = |errno| {
        env.throw(
            errors::IO,
            format_args!("error={}, {}", errno as i32, os::describe(errno)),
        )
    };
    let (child, pipes) = os::call(env, || launch.spawn()).map_err(failed)?;
    streams.write(0, &pipes.map(|pipe| pipe.map_or(Fd::CLOSED, Fd::from).0));
    Ok(child.as_raw())
}

impl Launch {
    /// Starts the child. Returns its id, and the parent's end of each pipe that was created.
    fn spawn(&self) -> nix::Result<(Pid, [Option<OwnedFd>; 3])> {
        let mut actions = PosixSpawnFileActions::init()?;
        let mut ours = [const { None }; 3];
        // The child's ends of the pipes must stay open until it has started.
        let mut theirs = Vec::new();
        for (stream, given) in (0..).zip(self.streams) {
            let mut source = given.0;
            if given == Fd::CLOSED {
                let (read, write) = pipe2(OFlag::O_CLOEXEC)?;
                let (our_end, their_end) = if stream == libc::STDIN_FILENO {
                    (write, read)
                } else {
                    (read, write)
                };
                source = their_end.as_raw_fd();
                ours[stream as usize] = Some(our_end);
                theirs.push(their_end);
            }
            if stream == libc::STDERR_FILENO && self.merges_errors {
                source = libc::STDOUT_FILENO;
            }
            actions.add_dup2(source, stream)?;
        }
        if let Some(folder) = &self.folder {
            change_folder(&mut actions, folder)?;
        }
        close_other_descriptors(&mut actions)?;
        Ok((self.execute(&actions)?, ours))
    }

    /// Spawns the program, with `actions` applied to its descriptors.
    fn execute(&self, actions: &PosixSpawnFileActions) -> nix::Result<Pid> {
        // The VM blocks some signals and ignores SIGPIPE. The child must not inherit either.
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigmask(&SigSet::empty())?;
        attributes.set_sigdefault(&SigSet::from(Signal::SIGPIPE))?;
        attributes.set_flags(
            PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
        )?;
        let run = |arguments: &[CString]| {
            let program = arguments.first().ok_or(Errno::ENOENT)?;
            posix_spawnp(program, actions, &attributes, arguments, &self.environment)
        };
        match run(&self.arguments) {
            // The file is not an executable format. Take it for a script without a `#!` line, and
            // let the shell run it.
            Err(Errno::ENOEXEC) => {
                let shell = [c"/bin/sh", c"-c", c"exec \"$0\" \"$@\""].map(CStr::to_owned);
                run(&[&shell[..], &self.arguments].concat())
            }
            result => result,
        }
    }
}

/// Adds an action that makes `folder` the child's working folder.
fn change_folder(actions: &mut PosixSpawnFileActions, folder: &CStr) -> nix::Result<()> {
    // SAFETY: `PosixSpawnFileActions` is a transparent wrapper of `posix_spawn_file_actions_t`, and
    // the call copies the path.
    added(unsafe {
        libc::posix_spawn_file_actions_addchdir_np(
            std::ptr::from_mut(actions).cast(),
            folder.as_ptr(),
        )
    })
}

/// Adds an action that closes every descriptor but the standard streams. Those that the VM opens
/// are close-on-exec already, but inherited ones and those of native libraries may not be.
fn close_other_descriptors(actions: &mut PosixSpawnFileActions) -> nix::Result<()> {
    let first = libc::STDERR_FILENO + 1;
    // SAFETY: `PosixSpawnFileActions` is a transparent wrapper of `posix_spawn_file_actions_t`.
    added(unsafe {
        libc::posix_spawn_file_actions_addclosefrom_np(std::ptr::from_mut(actions).cast(), first)
    })
}

/// Converts the result of adding an action, which is 0 or an error number.
fn added(status: i32) -> nix::Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Errno::from_raw(status))
    }
}

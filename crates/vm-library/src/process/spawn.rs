//! Starting a program, and the environment that it inherits.
//!
//! `posix_spawn` copies none of the heap's page tables, as a fork would. Unlike `std::process`, it also lets the child
//! have a clean signal mask, and looks for the program on our own `PATH`, as Java specifies.

use std::ffi::{CStr, CString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, pipe2};
use vm_interp::{Array, ClassNatives, Env, Obj, ObjArray, Result, errors, natives};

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

/// Names and values in turn.
fn environment(env: Env) -> Result<ObjArray> {
    let texts: Vec<_> = std::env::vars_os()
        .flat_map(|(name, value)| [name, value])
        .collect();
    env.object_array_from(env.known().byte_array, texts, |env, text| {
        Ok(env.array_from(text.as_bytes())?.object())
    })
}

struct Launch {
    /// The program comes first.
    arguments: Vec<CString>,
    environment: Vec<CString>,
    folder: Option<CString>,
    /// For each standard stream, the descriptor that the child gets, or [`Fd::CLOSED`] for a new pipe.
    streams: [Fd; 3],
    merges_errors: bool,
}

/// The memory that one byte of a block may come to need: it may be an empty string, with a pointer and an allocation.
const BYTES_TO_SPLIT_A_BYTE: usize = 128;

/// The strings of a block, each of which ends with a NUL.
fn strings(block: Array<u8>) -> Vec<CString> {
    let block = block.to_vec();
    let texts = block.split_inclusive(|&byte| byte == 0);
    texts
        .filter_map(|text| CStr::from_bytes_with_nul(text).ok())
        .map(CStr::to_owned)
        .collect()
}

fn inherited_environment() -> Vec<CString> {
    let entries =
        std::env::vars_os().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    entries
        .filter_map(|entry| CString::new(entry).ok())
        .collect()
}

/// Replaces each of `streams` by our end of its pipe, or by [`Fd::CLOSED`].
#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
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
    fn spawn(&self) -> nix::Result<(Pid, [Option<OwnedFd>; 3])> {
        let mut actions = PosixSpawnFileActions::init()?;
        let (mut ours, mut theirs) = ([const { None }; 3], Vec::new());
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
            let is_merged = stream == libc::STDERR_FILENO && self.merges_errors;
            actions.add_dup2(
                if is_merged {
                    libc::STDOUT_FILENO
                } else {
                    source
                },
                stream,
            )?;
        }
        if let Some(folder) = &self.folder {
            change_folder(&mut actions, folder)?;
        }
        close_other_descriptors(&mut actions)?;
        Ok((self.execute(&actions)?, ours))
    }

    fn execute(&self, actions: &PosixSpawnFileActions) -> nix::Result<Pid> {
        // The VM blocks the signals that it waits for, and ignores SIGPIPE.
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
            // A script without a `#!` line is the shell's to run.
            Err(Errno::ENOEXEC) => run(&[
                &[c"/bin/sh", c"-c", c"exec \"$0\" \"$@\""].map(CStr::to_owned)[..],
                &self.arguments,
            ]
            .concat()),
            result => result,
        }
    }
}

fn change_folder(actions: &mut PosixSpawnFileActions, folder: &CStr) -> nix::Result<()> {
    // SAFETY: the type is a transparent wrapper of the C library's, which copies the path.
    added(unsafe {
        libc::posix_spawn_file_actions_addchdir_np(
            std::ptr::from_mut(actions).cast(),
            folder.as_ptr(),
        )
    })
}

/// Leaves the child only its standard streams. The VM's own descriptors close by themselves, but those that it
/// inherited, or that a native library opened, may not.
fn close_other_descriptors(actions: &mut PosixSpawnFileActions) -> nix::Result<()> {
    let first = libc::STDERR_FILENO + 1;
    // SAFETY: the type is a transparent wrapper of the C library's.
    added(unsafe {
        libc::posix_spawn_file_actions_addclosefrom_np(std::ptr::from_mut(actions).cast(), first)
    })
}

/// The result of adding an action, which is 0 or an error's number.
fn added(status: i32) -> nix::Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Errno::from_raw(status))
    }
}

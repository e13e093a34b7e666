//! Opening, reading, copying, linking, renaming and removing files.

use std::os::unix::ffi::OsStringExt;

use nix::errno::Errno;
use nix::fcntl::{self, AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::{Mode, SFlag, mknod};
use nix::unistd::{self, UnlinkatFlags};
use vm_interp::{Array, ClassNatives, Env, Result, natives};

use super::{call, call_for_bytes};
use crate::os::{self, Address, Fd};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        "init" => |_: Env| CAPABILITIES,
        "strerror" => describe,
        "getcwd" => working_folder,
        "open0" => open,
        "openat0" => open_at,
        "dup" => |env: Env, fd: Fd| call(env, || fd.duplicate()),
        "close0" => |env: Env, fd: Fd| _ = fd.close(env),
        "read" => read,
        "write" => write,
        "mknod0" => make_node,
        "link0" => link,
        "symlink0" => symbolic_link,
        "readlink0" => read_link,
        "realpath0" => resolve,
        "rename0" => |env: Env, from: Address, to: Address| {
            rename_at(env, Fd::WORKING_FOLDER, from, Fd::WORKING_FOLDER, to)
        },
        "renameat0" => rename_at,
        "unlink0" => |env: Env, path: Address| unlink_at(env, Fd::WORKING_FOLDER, path, 0),
        "rmdir0" => |env: Env, path: Address| unlink_at(env, Fd::WORKING_FOLDER, path, libc::AT_REMOVEDIR),
        "unlinkat0" => unlink_at,
    }
    "sun/nio/fs/UnixCopyFile" {
        "transfer" => copy,
    }
};

/// The library's bits for `openat`, `futimes`, `futimens`, `lutimes` and extended attributes. Without the one for
/// birth times, it gives the time of the last change as a file's creation time.
const CAPABILITIES: i32 = 0b11_1110;

/// How much is copied between two looks at whether the copy has been cancelled.
const COPY_STEP: usize = 128 << 10;

fn describe(env: Env, errno: i32) -> Result<Array<u8>> {
    env.array_from(os::describe(Errno::from_raw(errno)).as_bytes())
}

fn working_folder(env: Env) -> Result<Array<u8>> {
    call_for_bytes(env, || Ok(unistd::getcwd()?.into_os_string().into_vec()))
}

fn open(env: Env, path: Address, flags: i32, mode: i32) -> Result<Fd> {
    let (flags, mode) = (
        OFlag::from_bits_retain(flags),
        Mode::from_bits_retain(mode as u32),
    );
    call(env, || {
        os::path::open(path.path(), flags, mode).map(Fd::from)
    })
}

fn open_at(env: Env, folder: Fd, path: Address, flags: i32, mode: i32) -> Result<Fd> {
    let (flags, mode) = (
        OFlag::from_bits_retain(flags) | OFlag::O_CLOEXEC,
        Mode::from_bits_retain(mode as u32),
    );
    call(env, || {
        fcntl::openat(folder, path.c_str(), flags, mode).map(Fd::from)
    })
}

fn read(env: Env, fd: Fd, into: Address, length: i32) -> Result<i32> {
    call(env, || into.buffer(length).read_from(fd)).map(|count| count as i32)
}

fn write(env: Env, fd: Fd, from: Address, length: i32) -> Result<i32> {
    call(env, || from.buffer(length).write_to(fd)).map(|count| count as i32)
}

fn make_node(env: Env, path: Address, mode: i32, device: i64) -> Result<()> {
    let (kind, permissions) = (
        SFlag::from_bits_truncate(mode as u32),
        Mode::from_bits_truncate(mode as u32),
    );
    call(env, || {
        mknod(path.c_str(), kind, permissions, device as u64)
    })
}

fn link(env: Env, existing: Address, new: Address) -> Result<()> {
    call(env, || {
        unistd::linkat(
            AT_FDCWD,
            existing.c_str(),
            AT_FDCWD,
            new.c_str(),
            AtFlags::empty(),
        )
    })
}

fn symbolic_link(env: Env, target: Address, link: Address) -> Result<()> {
    call(env, || {
        unistd::symlinkat(target.c_str(), AT_FDCWD, link.c_str())
    })
}

fn read_link<'e>(env: Env<'e>, link: Address) -> Result<Array<'e, u8>> {
    call_for_bytes(env, || {
        fcntl::readlink(link.c_str()).map(OsStringExt::into_vec)
    })
}

fn resolve<'e>(env: Env<'e>, path: Address) -> Result<Array<'e, u8>> {
    call_for_bytes(env, || {
        Ok(os::path::resolve(path.path())?.into_os_string().into_vec())
    })
}

fn rename_at(env: Env, from_folder: Fd, from: Address, to_folder: Fd, to: Address) -> Result<()> {
    call(env, || {
        fcntl::renameat(from_folder, from.c_str(), to_folder, to.c_str())
    })
}

fn unlink_at(env: Env, folder: Fd, path: Address, flags: i32) -> Result<()> {
    let flag = if flags & libc::AT_REMOVEDIR == 0 {
        UnlinkatFlags::NoRemoveDir
    } else {
        UnlinkatFlags::RemoveDir
    };
    call(env, || unistd::unlinkat(folder, path.c_str(), flag))
}

/// `cancelled` is null, or else a flag that another thread may raise.
fn copy(env: Env, to: Fd, from: Fd, cancelled: Address) -> Result<()> {
    let mut buffer = vec![0; COPY_STEP];
    while !cancelled.is_raised() {
        let count = call(env, || unistd::read(from, &mut buffer))?;
        if count == 0 {
            return Ok(());
        }
        let mut rest = &buffer[..count];
        while !rest.is_empty() {
            rest = &rest[call(env, || unistd::write(to, rest))?..];
        }
    }
    Err(super::throw(env, Errno::ECANCELED))
}

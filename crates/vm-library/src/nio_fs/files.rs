//! The natives that open, read, write, copy, link, rename and remove files.

use std::os::unix::ffi::OsStringExt;

use nix::errno::Errno;
use nix::fcntl::{self, AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::{Mode, SFlag, mknod};
use nix::unistd::{self, UnlinkatFlags};
use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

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
        "rmdir0" => |env: Env, path: Address| {
            unlink_at(env, Fd::WORKING_FOLDER, path, libc::AT_REMOVEDIR)
        },
        "unlinkat0" => unlink_at,
    }
    "sun/nio/fs/UnixCopyFile" {
        "transfer" => copy,
    }
};

// The capability bits of `UnixNativeDispatcher`.
const SUPPORTS_OPENAT: i32 = 1 << 1;
const SUPPORTS_FUTIMES: i32 = 1 << 2;
const SUPPORTS_FUTIMENS: i32 = 1 << 3;
const SUPPORTS_LUTIMES: i32 = 1 << 4;
const SUPPORTS_XATTR: i32 = 1 << 5;

/// The system calls that the class library may use. Birth times are not offered, so it reports a
/// file's last modification as its creation time.
const CAPABILITIES: i32 =
    SUPPORTS_OPENAT | SUPPORTS_FUTIMES | SUPPORTS_FUTIMENS | SUPPORTS_LUTIMES | SUPPORTS_XATTR;

/// The number of bytes that [`copy`] copies between two checks for cancellation.
const COPY_STEP: usize = 128 << 10;

/// Implements `UnixNativeDispatcher.strerror`.
fn describe(env: Env, errno: i32) -> Result<Array<u8>> {
    env.array_from(os::describe(Errno::from_raw(errno)).as_bytes())
}

/// Implements `UnixNativeDispatcher.getcwd`.
fn working_folder(env: Env) -> Result<Array<u8>> {
    call_for_bytes(env, || Ok(unistd::getcwd()?.into_os_string().into_vec()))
}

/// Implements `UnixNativeDispatcher.open0`.
fn open(env: Env, path: Address, flags: i32, mode: i32) -> Result<Fd> {
    let flags = OFlag::from_bits_retain(flags);
    let mode = Mode::from_bits_retain(mode as u32);
    call(env, || {
        os::path::open(path.path(), flags, mode).map(Fd::from)
    })
}

/// Implements `UnixNativeDispatcher.openat0`.
fn open_at(env: Env, folder: Fd, path: Address, flags: i32, mode: i32) -> Result<Fd> {
    let flags = OFlag::from_bits_retain(flags) | OFlag::O_CLOEXEC;
    let mode = Mode::from_bits_retain(mode as u32);
    call(env, || {
        fcntl::openat(folder, path.c_str(), flags, mode).map(Fd::from)
    })
}

/// Implements `UnixNativeDispatcher.read`.
fn read(env: Env, fd: Fd, into: Address, length: i32) -> Result<i32> {
    call(env, || into.buffer(length).read_from(fd)).map(|count| count as i32)
}

/// Implements `UnixNativeDispatcher.write`.
fn write(env: Env, fd: Fd, from: Address, length: i32) -> Result<i32> {
    call(env, || from.buffer(length).write_to(fd)).map(|count| count as i32)
}

/// Implements `UnixNativeDispatcher.mknod0`.
fn make_node(env: Env, path: Address, mode: i32, device: i64) -> Result<()> {
    let kind = SFlag::from_bits_truncate(mode as u32);
    let permissions = Mode::from_bits_truncate(mode as u32);
    call(env, || {
        mknod(path.c_str(), kind, permissions, device as u64)
    })
}

/// Implements `UnixNativeDispatcher.link0`.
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

/// Implements `UnixNativeDispatcher.symlink0`.
fn symbolic_link(env: Env, target: Address, link: Address) -> Result<()> {
    call(env, || {
        unistd::symlinkat(target.c_str(), AT_FDCWD, link.c_str())
    })
}

/// Implements `UnixNativeDispatcher.readlink0`.
fn read_link<'e>(env: Env<'e>, link: Address) -> Result<Array<'e, u8>> {
    call_for_bytes(env, || {
        fcntl::readlink(link.c_str()).map(OsStringExt::into_vec)
    })
}

/// Implements `UnixNativeDispatcher.realpath0`.
fn resolve<'e>(env: Env<'e>, path: Address) -> Result<Array<'e, u8>> {
    call_for_bytes(env, || {
        Ok(os::path::resolve(path.path())?.into_os_string().into_vec())
    })
}

/// Implements `UnixNativeDispatcher.renameat0`. `rename0` uses it too.
fn rename_at(env: Env, from_folder: Fd, from: Address, to_folder: Fd, to: Address) -> Result<()> {
    call(env, || {
        fcntl::renameat(from_folder, from.c_str(), to_folder, to.c_str())
    })
}

/// Implements `UnixNativeDispatcher.unlinkat0`. `unlink0` and `rmdir0` use it too.
fn unlink_at(env: Env, folder: Fd, path: Address, flags: i32) -> Result<()> {
    let flag = if flags & libc::AT_REMOVEDIR == 0 {
        UnlinkatFlags::NoRemoveDir
    } else {
        UnlinkatFlags::RemoveDir
    };
    call(env, || unistd::unlinkat(folder, path.c_str(), flag))
}

/// Implements `UnixCopyFile.transfer`. Copies the rest of `from` to `to`. `cancelled` is null, or
/// the address of a flag that another thread sets to stop the copy.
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

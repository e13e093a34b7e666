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
        "open0" => unchecked!(open; env, path, flags, mode),
        "openat0" => unchecked!(open_at; env, folder, path, flags, mode),
        "dup" => |env: Env, fd: Fd| call(env, || fd.duplicate()),
        "close0" => |env: Env, fd: Fd| _ = fd.close(env),
        "read" => unchecked!(read; env, fd, into, length),
        "write" => unchecked!(write; env, fd, from, length),
        "mknod0" => unchecked!(make_node; env, path, mode, device),
        "link0" => unchecked!(link; env, existing, new),
        "symlink0" => unchecked!(symbolic_link; env, target, link),
        "readlink0" => unchecked!(read_link; env, link),
        "realpath0" => unchecked!(resolve; env, path),
        "rename0" => unchecked!(rename; env, from, to),
        "renameat0" => unchecked!(rename_at; env, from_folder, from, to_folder, to),
        "unlink0" => unchecked!(unlink; env, path),
        "rmdir0" => unchecked!(remove_folder; env, path),
        "unlinkat0" => unchecked!(unlink_at; env, folder, path, flags),
    }
    "sun/nio/fs/UnixCopyFile" {
        "transfer" => unchecked!(copy; env, to, from, cancelled),
    }
};

// The capability bits of `UnixNativeDispatcher`.
const SUPPORTS_OPENAT: i32 = 1 << 1;
const SUPPORTS_FUTIMES: i32 = 1 << 2;
const SUPPORTS_FUTIMENS: i32 = 1 << 3;
const SUPPORTS_LUTIMES: i32 = 1 << 4;
const SUPPORTS_XATTR: i32 = 1 << 5;

/// The system calls that the class library may use. Reading a file's creation time is not among
/// them, so the class library reports the time of the last modification instead.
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
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn open(env: Env, path: Address, flags: i32, mode: i32) -> Result<Fd> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    let flags = OFlag::from_bits_retain(flags);
    let mode = Mode::from_bits_retain(mode as u32);
    call(env, || os::path::open(path, flags, mode).map(Fd::from))
}

/// Implements `UnixNativeDispatcher.openat0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn open_at(env: Env, folder: Fd, path: Address, flags: i32, mode: i32) -> Result<Fd> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    let flags = OFlag::from_bits_retain(flags) | OFlag::O_CLOEXEC;
    let mode = Mode::from_bits_retain(mode as u32);
    call(env, || {
        fcntl::openat(folder, path, flags, mode).map(Fd::from)
    })
}

/// Implements `UnixNativeDispatcher.read`.
///
/// # Safety
/// `into` must point to `length` bytes.
unsafe fn read(env: Env, fd: Fd, into: Address, length: i32) -> Result<i32> {
    // SAFETY: `LinuxWatchService` and the other callers pass native memory of `length` bytes, which
    // they free only after the call.
    let into = unsafe { into.buffer(length) };
    call(env, || into.read_from(fd)).map(|count| count as i32)
}

/// Implements `UnixNativeDispatcher.write`.
///
/// # Safety
/// `from` must point to `length` bytes.
unsafe fn write(env: Env, fd: Fd, from: Address, length: i32) -> Result<i32> {
    // SAFETY: `LinuxWatchService` and the other callers pass native memory of `length` bytes, which
    // they free only after the call.
    let from = unsafe { from.buffer(length) };
    call(env, || from.write_to(fd)).map(|count| count as i32)
}

/// Implements `UnixNativeDispatcher.mknod0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn make_node(env: Env, path: Address, mode: i32, device: i64) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    let kind = SFlag::from_bits_truncate(mode as u32);
    let permissions = Mode::from_bits_truncate(mode as u32);
    call(env, || mknod(path, kind, permissions, device as u64))
}

/// Implements `UnixNativeDispatcher.link0`.
///
/// # Safety
/// `existing` and `new` must point to NUL-terminated strings.
unsafe fn link(env: Env, existing: Address, new: Address) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let existing = unsafe { existing.c_str() };
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let new = unsafe { new.c_str() };
    call(env, || {
        unistd::linkat(AT_FDCWD, existing, AT_FDCWD, new, AtFlags::empty())
    })
}

/// Implements `UnixNativeDispatcher.symlink0`.
///
/// # Safety
/// `target` and `link` must point to NUL-terminated strings.
unsafe fn symbolic_link(env: Env, target: Address, link: Address) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let target = unsafe { target.c_str() };
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let link = unsafe { link.c_str() };
    call(env, || unistd::symlinkat(target, AT_FDCWD, link))
}

/// Implements `UnixNativeDispatcher.readlink0`.
///
/// # Safety
/// `link` must point to a NUL-terminated string.
unsafe fn read_link<'e>(env: Env<'e>, link: Address) -> Result<Array<'e, u8>> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let link = unsafe { link.c_str() };
    call_for_bytes(env, || fcntl::readlink(link).map(OsStringExt::into_vec))
}

/// Implements `UnixNativeDispatcher.realpath0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn resolve<'e>(env: Env<'e>, path: Address) -> Result<Array<'e, u8>> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    call_for_bytes(env, || {
        Ok(os::path::resolve(path)?.into_os_string().into_vec())
    })
}

/// Implements `UnixNativeDispatcher.rename0`.
///
/// # Safety
/// `from` and `to` must point to NUL-terminated strings.
unsafe fn rename(env: Env, from: Address, to: Address) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps each path in a `NativeBuffer` during the call.
    unsafe { rename_at(env, Fd::WORKING_FOLDER, from, Fd::WORKING_FOLDER, to) }
}

/// Implements `UnixNativeDispatcher.renameat0`. `rename0` uses it too.
///
/// # Safety
/// `from` and `to` must point to NUL-terminated strings.
unsafe fn rename_at(
    env: Env,
    from_folder: Fd,
    from: Address,
    to_folder: Fd,
    to: Address,
) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let from = unsafe { from.c_str() };
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let to = unsafe { to.c_str() };
    call(env, || fcntl::renameat(from_folder, from, to_folder, to))
}

/// Implements `UnixNativeDispatcher.unlink0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn unlink(env: Env, path: Address) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the path in a `NativeBuffer` during the call.
    unsafe { unlink_at(env, Fd::WORKING_FOLDER, path, 0) }
}

/// Implements `UnixNativeDispatcher.rmdir0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn remove_folder(env: Env, path: Address) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the path in a `NativeBuffer` during the call.
    unsafe { unlink_at(env, Fd::WORKING_FOLDER, path, libc::AT_REMOVEDIR) }
}

/// Implements `UnixNativeDispatcher.unlinkat0`. `unlink0` and `rmdir0` use it too.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn unlink_at(env: Env, folder: Fd, path: Address, flags: i32) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    let flag = if flags & libc::AT_REMOVEDIR == 0 {
        UnlinkatFlags::NoRemoveDir
    } else {
        UnlinkatFlags::RemoveDir
    };
    call(env, || unistd::unlinkat(folder, path, flag))
}

/// Implements `UnixCopyFile.transfer`. Copies the rest of `from` to `to`. `cancelled` is null, or
/// the address of a flag that another thread sets to stop the copy.
///
/// # Safety
/// `cancelled` must be null or point to an aligned `int`.
unsafe fn copy(env: Env, to: Fd, from: Fd, cancelled: Address) -> Result<()> {
    let mut buffer = vec![0; COPY_STEP];
    // SAFETY: `sun.nio.fs.Cancellable` allocates the `int`, keeps it until its task ends, and
    // writes it with a volatile store.
    while !unsafe { cancelled.is_raised() } {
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

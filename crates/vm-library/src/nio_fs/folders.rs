//! The natives that create and list folders.
//!
//! A *listing* is the C library's `DIR`. The class library holds its address in a `long`, uses it
//! under a lock, and closes it once.

use std::ffi::CStr;

use nix::errno::Errno;
use nix::sys::stat::Mode;
use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

use super::call;
use crate::os::{self, Address, Fd};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        "mkdir0" => unchecked!(create; env, path, mode),
        "opendir0" => unchecked!(open; env, path),
        "fdopendir" => adopt,
        "readdir" => unchecked!(next_name; env, listing),
        "closedir" => unchecked!(close; env, listing),
    }
};

/// Implements `UnixNativeDispatcher.mkdir0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn create(env: Env, path: Address, mode: i32) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    call(env, || {
        nix::unistd::mkdir(path, Mode::from_bits_retain(mode as u32))
    })
}

/// Implements `UnixNativeDispatcher.opendir0`. Returns the address of a new listing.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn open(env: Env, path: Address) -> Result<i64> {
    // SAFETY: the Java caller passes a zero-terminated path.
    call(env, || os::handle(unsafe { libc::opendir(path.as_ptr()) }))
}

/// Implements `UnixNativeDispatcher.fdopendir`. Returns the address of a new listing, which takes
/// over `fd`.
fn adopt(env: Env, fd: Fd) -> Result<i64> {
    // SAFETY: the Java caller hands the descriptor over to the listing, and does not close it.
    call(env, || os::handle(unsafe { libc::fdopendir(fd.0) }))
}

/// Implements `UnixNativeDispatcher.readdir`. Returns the next entry's name, or null at the end.
///
/// # Safety
/// `listing` must be an open listing that no other thread is using.
unsafe fn next_name<'e>(env: Env<'e>, listing: Address) -> Result<Option<Array<'e, u8>>> {
    let name = call(env, || {
        // `readdir` returns null both at the end and on an error. Only `errno` tells them apart.
        Errno::clear();
        // SAFETY: the Java caller passes an open listing, and holds its lock.
        let entry = unsafe { libc::readdir(listing.as_ptr()) };
        if entry.is_null() {
            return if Errno::last_raw() == 0 {
                Ok(None)
            } else {
                Err(Errno::last())
            };
        }
        Ok(Some(
            // SAFETY: `d_name` is zero-terminated, and stays valid until the listing is next used.
            unsafe { CStr::from_ptr((&raw const (*entry).d_name).cast()) }.to_bytes(),
        ))
    })?;
    name.map(|name| env.array_from(name)).transpose()
}

/// Implements `UnixNativeDispatcher.closedir`.
///
/// # Safety
/// `listing` must be an open listing that no other thread is using. It must not be used again.
unsafe fn close(env: Env, listing: Address) -> Result<()> {
    // SAFETY: the Java caller passes an open listing, and does not use it again.
    let closed = env.blocking(|| Errno::result(unsafe { libc::closedir(listing.as_ptr()) }));
    closed.map(drop).map_err(|errno| super::throw(env, errno))
}

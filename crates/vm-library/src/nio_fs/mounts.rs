//! The natives behind `FileStore`, which read the table of mounts and the sizes of a file system.
//!
//! The class library holds the open table as the address of a C `FILE`, and closes it once.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use nix::sys::statvfs::statvfs;
use vm_interp::api::{ClassNatives, Env, Obj, Result, natives};

use super::call;
use crate::os::{self, Address};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/LinuxNativeDispatcher" {
        "init" => crate::nothing,
        "setmntent0" => unchecked!(open; env, path, mode),
        "getmntent0" => unchecked!(next_mount; env, table, into, scratch, length),
        "endmntent" => unchecked!(close; env, table),
    }
    "sun/nio/fs/UnixNativeDispatcher" {
        "getlinelen" => unchecked!(next_line_length; env, table),
        "rewind" => unchecked!(rewind; env, table),
        "statvfs0" => unchecked!(sizes; env, path, into),
    }
};

const END_OF_TABLE: i32 = -1;

/// Implements `LinuxNativeDispatcher.setmntent0`. Opens the table, and returns its address.
///
/// # Safety
/// `path` and `mode` must point to NUL-terminated strings.
unsafe fn open(env: Env, path: Address, mode: Address) -> Result<i64> {
    call(env, || {
        // SAFETY: the Java caller passes two zero-terminated strings.
        os::handle(unsafe { libc::setmntent(path.as_ptr(), mode.as_ptr()) })
    })
}

/// Implements `UnixNativeDispatcher.getlinelen`. Reads a line and returns its length, or -1 at the
/// end. The caller uses the lengths to size its buffer for [`next_mount`].
///
/// # Safety
/// `table` must be an open table.
unsafe fn next_line_length(env: Env, table: Address) -> i32 {
    env.blocking(|| {
        let mut line = std::ptr::null_mut();
        let mut capacity = 0;
        // SAFETY: the table is open, and `getline` leaves its buffer for the caller to free.
        unsafe {
            let length = libc::getline(&mut line, &mut capacity, table.as_ptr());
            libc::free(line.cast());
            length as i32
        }
    })
}

/// Implements `UnixNativeDispatcher.rewind`.
///
/// # Safety
/// `table` must be an open table.
unsafe fn rewind(_: Env, table: Address) {
    // SAFETY: the Java caller passes a table that is open.
    unsafe { libc::rewind(table.as_ptr()) }
}

/// Implements `LinuxNativeDispatcher.getmntent0`. Reads the next mount into `into`, a
/// `UnixMountEntry`. Returns 0, or [`END_OF_TABLE`].
///
/// # Safety
/// `table` must be an open table, and `scratch` must point to `length` bytes.
unsafe fn next_mount(
    env: Env,
    table: Address,
    into: Obj,
    scratch: Address,
    length: i32,
) -> Result<i32> {
    let texts = env.blocking(|| {
        let mut mount = MaybeUninit::uninit();
        // SAFETY: the table is open, and `scratch` has `length` bytes. The mount's strings are
        // stored there, and so stay valid until this native returns.
        unsafe {
            let mount =
                libc::getmntent_r(table.as_ptr(), mount.as_mut_ptr(), scratch.as_ptr(), length)
                    .as_ref()?;
            Some(
                [
                    mount.mnt_fsname,
                    mount.mnt_dir,
                    mount.mnt_type,
                    mount.mnt_opts,
                ]
                .map(|text| CStr::from_ptr(text)),
            )
        }
    });
    let Some(texts) = texts else {
        return Ok(END_OF_TABLE);
    };
    for (field, text) in ["name", "dir", "fstype", "opts"].into_iter().zip(texts) {
        into.set(field, env.array_from(text.to_bytes())?);
    }
    Ok(0)
}

/// Implements `LinuxNativeDispatcher.endmntent`.
///
/// # Safety
/// `table` must be an open table. It must not be used again.
unsafe fn close(_: Env, table: Address) {
    // SAFETY: the Java caller passes an open table, and does not use it again.
    unsafe { libc::endmntent(table.as_ptr()) };
}

/// Implements `UnixNativeDispatcher.statvfs0`. Stores a file system's sizes in `into`, a
/// `UnixFileStoreAttributes`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn sizes(env: Env, path: Address, into: Obj) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    let store = call(env, || statvfs(path))?;
    into.set("f_frsize", store.fragment_size() as i64);
    into.set("f_blocks", store.blocks() as i64);
    into.set("f_bfree", store.blocks_free() as i64);
    into.set("f_bavail", store.blocks_available() as i64);
    Ok(())
}

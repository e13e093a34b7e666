//! File stores: the table of mounts, which the library holds as the address of a `FILE`, and their sizes.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use nix::sys::statvfs::statvfs;
use vm_interp::{ClassNatives, Env, Obj, Result, natives};

use super::call;
use crate::os::{self, Address};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/LinuxNativeDispatcher" {
        "init" => crate::nothing,
        "setmntent0" => open,
        "getmntent0" => next_mount,
        "endmntent" => close,
    }
    "sun/nio/fs/UnixNativeDispatcher" {
        "getlinelen" => next_line_length,
        "rewind" => rewind,
        "statvfs0" => sizes,
    }
};

const END_OF_TABLE: i32 = -1;

fn open(env: Env, path: Address, mode: Address) -> Result<i64> {
    // SAFETY: the library vouches for the strings.
    call(env, || {
        os::handle(unsafe { libc::setmntent(path.as_ptr(), mode.as_ptr()) })
    })
}

fn next_line_length(env: Env, table: Address) -> i32 {
    env.blocking(|| {
        let (mut line, mut capacity) = (std::ptr::null_mut(), 0);
        // SAFETY: the table is open, and `getline` leaves its buffer for the caller to free.
        unsafe {
            let length = libc::getline(&mut line, &mut capacity, table.as_ptr());
            libc::free(line.cast());
            length as i32
        }
    })
}

fn rewind(_: Env, table: Address) {
    // SAFETY: the table is open.
    unsafe { libc::rewind(table.as_ptr()) }
}

/// Fills in a `UnixMountEntry`.
fn next_mount(env: Env, table: Address, into: Obj, scratch: Address, length: i32) -> Result<i32> {
    let texts = env.blocking(|| {
        let mut mount = MaybeUninit::uninit();
        // SAFETY: the table is open, and the strings of a mount lie in the scratch space, which outlasts this native.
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

fn close(_: Env, table: Address) {
    // SAFETY: the library closes a table once.
    unsafe { libc::endmntent(table.as_ptr()) };
}

/// Fills in a `UnixFileStoreAttributes`.
fn sizes(env: Env, path: Address, into: Obj) -> Result<()> {
    let store = call(env, || statvfs(path.c_str()))?;
    into.set("f_frsize", store.fragment_size() as i64);
    into.set("f_blocks", store.blocks() as i64);
    into.set("f_bfree", store.blocks_free() as i64);
    into.set("f_bavail", store.blocks_available() as i64);
    Ok(())
}

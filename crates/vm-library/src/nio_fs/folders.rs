//! Making and listing folders. The library holds a listing as the address of a `DIR`, and uses it under a lock.

use std::ffi::CStr;

use nix::errno::Errno;
use nix::sys::stat::Mode;
use vm_interp::{Array, ClassNatives, Env, Result, natives};

use super::call;
use crate::os::{self, Address, Fd};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        "mkdir0" => create,
        "opendir0" => open,
        "fdopendir" => adopt,
        "readdir" => next_name,
        "closedir" => close,
    }
};

fn create(env: Env, path: Address, mode: i32) -> Result<()> {
    call(env, || {
        nix::unistd::mkdir(path.c_str(), Mode::from_bits_retain(mode as u32))
    })
}

fn open(env: Env, path: Address) -> Result<i64> {
    // SAFETY: the library vouches for the path.
    call(env, || os::handle(unsafe { libc::opendir(path.as_ptr()) }))
}

fn adopt(env: Env, fd: Fd) -> Result<i64> {
    // SAFETY: the library gives the descriptor up.
    call(env, || os::handle(unsafe { libc::fdopendir(fd.0) }))
}

fn next_name<'e>(env: Env<'e>, listing: Address) -> Result<Option<Array<'e, u8>>> {
    let name = call(env, || {
        Errno::clear();
        // SAFETY: the listing is open.
        let entry = unsafe { libc::readdir(listing.as_ptr()) };
        if entry.is_null() {
            return if Errno::last_raw() == 0 {
                Ok(None)
            } else {
                Err(Errno::last())
            };
        }
        // SAFETY: an entry has a name, which lasts until the next call.
        Ok(Some(
            unsafe { CStr::from_ptr((&raw const (*entry).d_name).cast()) }.to_bytes(),
        ))
    })?;
    name.map(|name| env.array_from(name)).transpose()
}

fn close(env: Env, listing: Address) -> Result<()> {
    // SAFETY: the library closes a listing once.
    let closed = env.blocking(|| Errno::result(unsafe { libc::closedir(listing.as_ptr()) }));
    closed.map(drop).map_err(|errno| super::throw(env, errno))
}

//! Mapped buffers. The library owns each mapping, and passes only ranges that lie in one.

use std::ptr::with_exposed_provenance_mut;

use nix::errno::Errno;
use nix::unistd::{SysconfVar, sysconf};
use vm_interp::{ClassNatives, Env, Obj, Result, errors, natives};

use crate::os::mapped_files::{self, Region};
use crate::os::{self, Address, Fd, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/FileChannelImpl" {
        "initIDs" => granularity,
        "map0" => map,
        "unmap0" => unmap,
    }
    "java/nio/MappedMemoryUtils" {
        "isLoaded0" => is_resident,
        "load0" => |env: Env, start: Address, length: i64| advise(env, start, length, libc::MADV_WILLNEED),
        "unload0" => |env: Env, start: Address, length: i64| advise(env, start, length, libc::MADV_DONTNEED),
        "force0" => force,
    }
    "jdk/internal/misc/MappedFiles" {
        "checkDamaged" => |env: Env, start: i64, length: i64| mapped_files::check(env, start as usize, length as usize),
    }
};

fn granularity(env: Env) -> Result<i64> {
    sysconf(SysconfVar::PAGE_SIZE)
        .and_then(|size| size.ok_or(Errno::EINVAL))
        .or_io_exception(env)
}

fn map(
    env: Env,
    channel: Obj,
    mode: i32,
    position: i64,
    length: i64,
    synchronous: bool,
) -> Result<i64> {
    const READ_ONLY: i32 = 0;
    const PRIVATE: i32 = 2;
    let fd = channel.get("fd").object().map_or(Fd::CLOSED, Fd::of);
    let protection = if mode == READ_ONLY {
        libc::PROT_READ
    } else {
        libc::PROT_READ | libc::PROT_WRITE
    };
    let sharing = match mode {
        PRIVATE => libc::MAP_PRIVATE,
        _ if synchronous => libc::MAP_SHARED_VALIDATE | libc::MAP_SYNC,
        _ => libc::MAP_SHARED,
    };
    let length = length as usize;
    let page_size = granularity(env)? as usize;
    let map_file = || {
        // SAFETY: the kernel picks the address, so nothing is replaced.
        Errno::result(unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                length,
                protection,
                sharing,
                fd.0,
                position,
            )
        })
        .map(|start| Region {
            start: start.expose_provenance(),
            length,
            page_size,
            protection,
        })
    };
    let start = mapped_files::watch(env, || match os::call(env, map_file) {
        // The library answers this with a collection, which unmaps dead buffers, and tries again.
        Err(Errno::ENOMEM) => Err(env.throw(errors::OUT_OF_MEMORY, "Map failed")),
        mapped => mapped.or_io_exception(env),
    })?;
    Ok(start as i64)
}

fn unmap(env: Env, start: i64, length: i64) -> Result<i32> {
    mapped_files::forget(start as usize);
    // SAFETY: the mapping's buffer is dead, or its owner has vouched that it is unused.
    let unmap = || {
        Errno::result(unsafe {
            libc::munmap(with_exposed_provenance_mut(start as usize), length as usize)
        })
    };
    os::call(env, unmap).or_io_exception(env)
}

fn is_resident(env: Env, start: Address, length: i64, pages: i64) -> Result<bool> {
    let mut states = env.vec_with_capacity(pages as usize)?;
    states.resize(pages as usize, 0u8);
    // SAFETY: there is a byte for each page of the range.
    let ask = || {
        Errno::result(unsafe {
            libc::mincore(start.as_ptr(), length as usize, states.as_mut_ptr())
        })
    };
    os::call(env, ask).or_io_exception(env)?;
    Ok(states.iter().all(|state| state & 1 != 0))
}

fn advise(env: Env, start: Address, length: i64, advice: i32) -> Result<()> {
    // SAFETY: the range lies in a mapping of a file, which no Rust value refers to.
    let advise =
        || Errno::result(unsafe { libc::madvise(start.as_ptr(), length as usize, advice) });
    os::call(env, advise).map(drop).or_io_exception(env)
}

fn force(env: Env, _descriptor: Option<Obj>, start: Address, length: i64) -> Result<()> {
    // SAFETY: the call changes no memory.
    let force =
        || Errno::result(unsafe { libc::msync(start.as_ptr(), length as usize, libc::MS_SYNC) });
    os::call(env, force).map(drop).or_io_exception(env)
}

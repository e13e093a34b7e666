//! The natives behind `MappedByteBuffer`.
//!
//! The class library owns each mapping, and passes only ranges that lie inside one.
//! [`mapped_files`] deals with a file that shrinks while it is mapped.

use std::ptr::with_exposed_provenance_mut;

use nix::errno::Errno;
use nix::unistd::{SysconfVar, sysconf};
use vm_interp::api::{ClassNatives, Env, Obj, Result, errors, natives};

use crate::os::mapped_files::{self, Region};
use crate::os::{self, Address, Fd, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/FileChannelImpl" {
        "initIDs" => granularity,
        "map0" => map,
        "unmap0" => unchecked!(unmap; env, start, length),
    }
    "java/nio/MappedMemoryUtils" {
        "isLoaded0" => unchecked!(is_resident; env, start, length, pages),
        "load0" => unchecked!(load; env, start, length),
        "unload0" => unchecked!(unload; env, start, length),
        "force0" => force,
    }
    "jdk/internal/misc/MappedFiles" {
        "checkDamaged" => |env: Env, start: i64, length: i64| {
            mapped_files::check(env, start as usize, length as usize)
        },
    }
};

/// Implements `FileChannelImpl.initIDs`. Returns the page size, to which mappings must be aligned.
fn granularity(env: Env) -> Result<i64> {
    sysconf(SysconfVar::PAGE_SIZE)
        .and_then(|size| size.ok_or(Errno::EINVAL))
        .or_io_exception(env)
}

/// Implements `FileChannelImpl.map0`. Maps a range of the channel's file, and returns the address
/// of the mapping.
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
        // SAFETY: the kernel picks a free address, so no existing mapping is replaced.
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

    let map_or_throw = || match os::call(env, map_file) {
        // `FileChannelImpl` catches this error, runs a collection to unmap dead buffers, and tries
        // again.
        Err(Errno::ENOMEM) => Err(env.throw(errors::OUT_OF_MEMORY, "Map failed")),
        mapped => mapped.or_io_exception(env),
    };
    // SAFETY: the region is a new mapping of a file, and `unmap` calls `mapped_files::forget`
    // before it removes the mapping.
    let start = unsafe { mapped_files::watch(env, map_or_throw) }?;
    Ok(start as i64)
}

/// Implements `FileChannelImpl.unmap0`, which removes a mapping.
///
/// # Safety
/// The range must be a mapping that [`map`] made, and nothing may use it afterwards.
unsafe fn unmap(env: Env, start: i64, length: i64) -> Result<i32> {
    mapped_files::forget(start as usize);
    let unmap = || {
        // SAFETY: `FileChannelImpl.Unmapper` passes the range that `map0` returned. It runs once
        // the buffer is unreachable, or when the program declares it unused with
        // `Unsafe.invokeCleaner`.
        Errno::result(unsafe {
            libc::munmap(with_exposed_provenance_mut(start as usize), length as usize)
        })
    };
    os::call(env, unmap).or_io_exception(env)
}

/// Implements `MappedMemoryUtils.isLoaded0`. Returns whether every page of the range is in physical
/// memory.
///
/// # Safety
/// `pages` must be at least the number of pages in the range.
unsafe fn is_resident(env: Env, start: Address, length: i64, pages: i64) -> Result<bool> {
    let mut states = env.vec_with_capacity(pages as usize)?;
    states.resize(pages as usize, 0u8);
    let ask = || {
        // SAFETY: `MappedMemoryUtils.isLoaded` computes `pages` from the length, so `states` has a
        // byte for each page.
        Errno::result(unsafe {
            libc::mincore(start.as_ptr(), length as usize, states.as_mut_ptr())
        })
    };
    os::call(env, ask).or_io_exception(env)?;
    Ok(states.iter().all(|state| state & 1 != 0))
}

/// Implements `MappedMemoryUtils.load0`, which asks the kernel to read a range of pages in.
///
/// # Safety
/// The range must lie in a mapping that [`map`] made.
unsafe fn load(env: Env, start: Address, length: i64) -> Result<()> {
    // SAFETY: `MappedMemoryUtils.load` passes the range of a live `MappedByteBuffer`.
    unsafe { advise(env, start, length, libc::MADV_WILLNEED) }
}

/// Implements `MappedMemoryUtils.unload0`, which lets the kernel drop a range of pages.
///
/// # Safety
/// The range must lie in a mapping that [`map`] made.
unsafe fn unload(env: Env, start: Address, length: i64) -> Result<()> {
    // SAFETY: `MappedMemoryUtils.unload` passes the range of a live `MappedByteBuffer`.
    unsafe { advise(env, start, length, libc::MADV_DONTNEED) }
}

/// Tells the kernel how a range of pages will be used.
///
/// # Safety
/// The range must lie in a mapping that [`map`] made.
unsafe fn advise(env: Env, start: Address, length: i64, advice: i32) -> Result<()> {
    // SAFETY: the caller guarantees that the range is in a mapped file, which holds no Rust value.
    let advise =
        || Errno::result(unsafe { libc::madvise(start.as_ptr(), length as usize, advice) });
    os::call(env, advise).map(drop).or_io_exception(env)
}

/// Implements `MappedMemoryUtils.force0`, which writes the changed pages of a range to the file.
fn force(env: Env, _descriptor: Option<Obj>, start: Address, length: i64) -> Result<()> {
    // SAFETY: `msync` changes no memory, and the kernel checks the range.
    let force =
        || Errno::result(unsafe { libc::msync(start.as_ptr(), length as usize, libc::MS_SYNC) });
    os::call(env, force).map(drop).or_io_exception(env)
}

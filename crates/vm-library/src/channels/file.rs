//! The natives that handle a file channel's position, size and locks, and transfers between
//! descriptors. Reading, writing and mapping are in other modules.

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::sendfile::sendfile;
use nix::sys::stat::fstat;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{SysconfVar, fdatasync, fsync, ftruncate, sysconf};
use vm_interp::api::{ClassNatives, Env, Obj, Result, natives};

use super::{call, status};
use crate::io::close_number;
use crate::os::{self, Fd, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/FileDispatcherImpl" {
        "seek0" => seek,
        "size0" => |env: Env, FdObject(fd): FdObject| call(env, || fd.size()),
        "truncate0" => |env: Env, FdObject(fd): FdObject, size: i64| {
            call(env, || ftruncate(fd, size).map(|()| 0))
        },
        "force0" => force,
        "lock0" => lock,
        "release0" => unlock,
        "setDirect0" => bypass_cache,
        "close0" => |env: Env, FdObject(fd): FdObject| close_number(env, fd),
        "closeIntFD" => close_number,
        "dup0" => |env: Env, FdObject(from): FdObject, FdObject(to): FdObject| {
            to.redirect_to(from).or_io_exception(env)
        },
        "canTransferToFromOverlappedMap0" => |_: Env| true,
    }
    "sun/nio/ch/FileChannelImpl" {
        "transferTo0" => transfer,
        "maxDirectTransferSize0" => |_: Env| LONGEST_TRANSFER,
    }
    "sun/nio/ch/FileKey" {
        "initIDs" => crate::nothing,
        "init" => identify,
    }
    "sun/nio/ch/IOUtil" {
        "initIDs" => crate::nothing,
        "fdVal" => |_: Env, FdObject(fd): FdObject| fd,
        "setfdVal" => |_: Env, descriptor: Obj, fd: Fd| fd.store_in(descriptor),
        "configureBlocking" => set_blocking,
        "fdLimit" => |env: Env| limit(env, SysconfVar::OPEN_MAX),
        "iovMax" => |env: Env| limit(env, SysconfVar::IOV_MAX),
    }
};

/// The largest number of bytes that Linux transfers in one system call.
const LONGEST_TRANSFER: i32 = 0x7fff_f000;

/// Implements `FileDispatcherImpl.seek0`. Moves to `position` unless it is negative, and returns
/// the resulting position.
fn seek(env: Env, FdObject(fd): FdObject, position: i64) -> Result<i64> {
    call(env, || {
        if position < 0 {
            fd.position()
        } else {
            fd.seek(position)
        }
    })
}

/// Implements `FileDispatcherImpl.force0`, which flushes the file to its disk.
fn force(env: Env, FdObject(fd): FdObject, with_metadata: bool) -> Result<i32> {
    call(env, || {
        if with_metadata {
            fsync(fd)?;
        } else {
            fdatasync(fd)?;
        }
        Ok(0)
    })
}

/// Describes a range of a file for `fcntl` to lock or unlock. Java writes "to the end of the file"
/// as a size of `Long.MAX_VALUE`, and POSIX as 0.
fn region(kind: i32, position: i64, size: i64) -> libc::flock {
    let to_the_end = size == i64::MAX;
    libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: position,
        l_len: if to_the_end { 0 } else { size },
        l_pid: 0,
    }
}

/// Implements `FileDispatcherImpl.lock0`, which locks a range of the file. Returns one of the
/// status codes of `FileDispatcher`.
fn lock(
    env: Env,
    FdObject(fd): FdObject,
    waits: bool,
    position: i64,
    size: i64,
    shared: bool,
) -> Result<i32> {
    const HELD_ELSEWHERE: i32 = -1;
    const LOCKED: i32 = 0;
    const INTERRUPTED: i32 = 2;

    let kind = if shared { libc::F_RDLCK } else { libc::F_WRLCK };
    let region = region(kind, position, size);
    let command = if waits {
        FcntlArg::F_SETLKW(&region)
    } else {
        FcntlArg::F_SETLK(&region)
    };

    match env.blocking(|| fcntl(fd, command)) {
        Err(Errno::EAGAIN | Errno::EACCES) if !waits => Ok(HELD_ELSEWHERE),
        Err(Errno::EINTR) => Ok(INTERRUPTED),
        result => result.map(|_| LOCKED).or_io_exception(env),
    }
}

/// Implements `FileDispatcherImpl.release0`, which unlocks a range of the file.
fn unlock(env: Env, FdObject(fd): FdObject, position: i64, size: i64) -> Result<()> {
    let region = region(libc::F_UNLCK, position, size);
    os::call(env, || fcntl(fd, FcntlArg::F_SETLK(&region)))
        .map(drop)
        .or_io_exception(env)
}

/// Implements `FileDispatcherImpl.setDirect0`, which turns on direct I/O. Returns the alignment
/// that reads and writes then need.
fn bypass_cache(env: Env, FdObject(fd): FdObject) -> Result<i32> {
    let store = os::call(env, || {
        fd.set_flag(OFlag::O_DIRECT, true)
            .and_then(|()| fstatvfs(fd))
    });
    store
        .map(|store| store.fragment_size() as i32)
        .or_io_exception(env)
}

/// Implements `FileChannelImpl.transferTo0`, which copies between two descriptors inside the
/// kernel. If the kernel cannot do that for these descriptors, the status tells Java code to copy
/// the bytes itself.
fn transfer(
    env: Env,
    _: Obj,
    from: FdObject,
    mut position: i64,
    count: i64,
    to: FdObject,
) -> Result<i64> {
    call(env, || {
        match sendfile(to.0, from.0, Some(&mut position), count as usize) {
            Err(Errno::EINVAL) => Ok(status::UNSUPPORTED_CASE.into()),
            result => result.map(|count| count as i64),
        }
    })
}

/// Implements `FileKey.init`, which records the device and inode that identify an open file.
fn identify(env: Env, key: Obj, FdObject(fd): FdObject) -> Result<()> {
    let status = os::call(env, || fstat(fd)).or_io_exception(env)?;
    key.set("st_dev", status.st_dev as i64);
    key.set("st_ino", status.st_ino as i64);
    Ok(())
}

/// Implements `IOUtil.configureBlocking`, which switches a descriptor between blocking and
/// non-blocking mode.
fn set_blocking(env: Env, FdObject(fd): FdObject, blocks: bool) -> Result<()> {
    fd.set_flag(OFlag::O_NONBLOCK, !blocks).or_io_exception(env)
}

/// Implements `IOUtil.fdLimit` and `iovMax`. Returns a limit of the system, capped at the largest
/// `int`.
fn limit(env: Env, name: SysconfVar) -> Result<i32> {
    Ok(sysconf(name)
        .or_io_exception(env)?
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(i32::MAX))
}

//! The natives that read and change a file's status, owner, mode, times and extended attributes.

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{self, FchmodatFlags, FileStat, Mode, UtimensatFlags};
use nix::sys::time::TimeSpec;
use nix::unistd::{self, AccessFlags, Gid, Group, Uid, User};
use vm_interp::api::{Array, ClassNatives, Env, Obj, Result, natives};

use super::{call, call_for_bytes};
use crate::os::{self, Address, Fd, transferred};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        "stat0" => unchecked!(status; env, path, into),
        "lstat0" => unchecked!(link_status; env, path, into),
        "fstat" => |_: Env, fd: Fd, into: Obj| read_status(into, || stat::fstat(fd)),
        "fstatat0" => unchecked!(status_at; env, folder, path, flags, into),
        "stat1" => unchecked!(mode_or_zero; env, path),
        "access0" => unchecked!(check_access; env, path, wanted),
        "exists0" => unchecked!(exists; env, path),

        "chown0" => unchecked!(set_file_owner; env, path, user, group),
        "lchown0" => unchecked!(set_link_owner; env, path, user, group),
        "fchown" => set_owner_of_open,
        "chmod0" => unchecked!(set_mode; env, path, mode),
        "fchmod" => |env: Env, fd: Fd, mode: i32| {
            call(env, || stat::fchmod(fd, Mode::from_bits_retain(mode as u32)))
        },

        "utimes0" => unchecked!(set_file_times; env, path, read, written),
        "lutimes0" => unchecked!(set_link_times; env, path, read, written),
        "futimes" => |env: Env, fd: Fd, read: i64, written: i64| {
            set_times_of_open(env, fd, read, written, MICROS)
        },
        "futimens" => |env: Env, fd: Fd, read: i64, written: i64| {
            set_times_of_open(env, fd, read, written, NANOS)
        },

        "getpwuid" => user_name,
        "getgrgid" => group_name,
        "getpwnam0" => unchecked!(user_id; env, name),
        "getgrnam0" => unchecked!(group_id; env, name),

        "fgetxattr0" => unchecked!(get_extended; env, fd, name, value, length),
        "fsetxattr0" => unchecked!(set_extended; env, fd, name, value, length),
        "fremovexattr0" => unchecked!(remove_extended; env, fd, name),
        "flistxattr" => unchecked!(list_extended; env, fd, names, length),
    }
};

/// The number of microseconds in a second.
const MICROS: i64 = 1_000_000;
/// The number of nanoseconds in a second.
const NANOS: i64 = 1_000_000_000;

/// The result of looking up a user or a group that does not exist.
const NO_SUCH_ID: i32 = -1;

/// Implements the `stat` natives of `UnixNativeDispatcher`. Copies the result of `system_call` to
/// `into`, which is a `UnixFileAttributes`.
fn read_status(into: Obj, system_call: impl FnMut() -> nix::Result<FileStat> + Send) -> Result<()> {
    let status = call(into.env(), system_call)?;
    let ints = [
        ("st_mode", status.st_mode as i32),
        ("st_nlink", status.st_nlink as i32),
        ("st_uid", status.st_uid as i32),
        ("st_gid", status.st_gid as i32),
    ];
    let longs = [
        ("st_ino", status.st_ino as i64),
        ("st_dev", status.st_dev as i64),
        ("st_rdev", status.st_rdev as i64),
        ("st_size", status.st_size),
        ("st_atime_sec", status.st_atime),
        ("st_atime_nsec", status.st_atime_nsec),
        ("st_mtime_sec", status.st_mtime),
        ("st_mtime_nsec", status.st_mtime_nsec),
        ("st_ctime_sec", status.st_ctime),
        ("st_ctime_nsec", status.st_ctime_nsec),
    ];
    for (field, value) in ints {
        into.set(field, value);
    }
    for (field, value) in longs {
        into.set(field, value);
    }
    Ok(())
}

/// Implements `UnixNativeDispatcher.stat0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn status(_: Env, path: Address, into: Obj) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    read_status(into, || os::path::status(path))
}

/// Implements `UnixNativeDispatcher.lstat0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn link_status(_: Env, path: Address, into: Obj) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    read_status(into, || os::path::link_status(path))
}

/// Implements `UnixNativeDispatcher.fstatat0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn status_at(_: Env, folder: Fd, path: Address, flags: i32, into: Obj) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    read_status(into, || {
        stat::fstatat(folder, path, AtFlags::from_bits_retain(flags))
    })
}

/// Implements `UnixNativeDispatcher.stat1`. Returns the file's mode, or zero on any error.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn mode_or_zero(env: Env, path: Address) -> i32 {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    os::call(env, || os::path::status(path)).map_or(0, |status| status.st_mode as i32)
}

/// Implements `UnixNativeDispatcher.access0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn check_access(env: Env, path: Address, wanted: i32) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    call(env, || {
        os::path::access(path, AccessFlags::from_bits_retain(wanted))
    })
}

/// Implements `UnixNativeDispatcher.exists0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn exists(env: Env, path: Address) -> bool {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.path() };
    os::call(env, || os::path::access(path, AccessFlags::F_OK)).is_ok()
}

/// Implements `UnixNativeDispatcher.chown0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_file_owner(env: Env, path: Address, user: i32, group: i32) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the path in a `NativeBuffer` during the call.
    unsafe { set_owner(env, path, user, group, AtFlags::empty()) }
}

/// Implements `UnixNativeDispatcher.lchown0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_link_owner(env: Env, path: Address, user: i32, group: i32) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the path in a `NativeBuffer` during the call.
    unsafe { set_owner(env, path, user, group, AtFlags::AT_SYMLINK_NOFOLLOW) }
}

/// Sets the owner and the group of `path`. An id of -1 leaves the owner or the group unchanged.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_owner(env: Env, path: Address, user: i32, group: i32, flags: AtFlags) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    let user = Uid::from_raw(user as u32);
    let group = Gid::from_raw(group as u32);
    call(env, || {
        unistd::fchownat(AT_FDCWD, path, Some(user), Some(group), flags)
    })
}

/// Implements `UnixNativeDispatcher.fchown`.
fn set_owner_of_open(env: Env, fd: Fd, user: i32, group: i32) -> Result<()> {
    call(env, || {
        unistd::fchown(
            fd,
            Some(Uid::from_raw(user as u32)),
            Some(Gid::from_raw(group as u32)),
        )
    })
}

/// Implements `UnixNativeDispatcher.chmod0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_mode(env: Env, path: Address, mode: i32) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    let mode = Mode::from_bits_retain(mode as u32);
    call(env, || {
        stat::fchmodat(AT_FDCWD, path, mode, FchmodatFlags::FollowSymlink)
    })
}

/// Converts a time of `count / per_second` seconds since 1970 to a `timespec`. For example,
/// `per_second` is 1,000,000 if `count` is in microseconds.
fn time(count: i64, per_second: i64) -> TimeSpec {
    TimeSpec::new(
        count.div_euclid(per_second),
        count.rem_euclid(per_second) * (NANOS / per_second),
    )
}

/// Implements `UnixNativeDispatcher.utimes0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_file_times(env: Env, path: Address, read: i64, written: i64) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the path in a `NativeBuffer` during the call.
    unsafe { set_times(env, path, read, written, UtimensatFlags::FollowSymlink) }
}

/// Implements `UnixNativeDispatcher.lutimes0`.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_link_times(env: Env, path: Address, read: i64, written: i64) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the path in a `NativeBuffer` during the call.
    unsafe { set_times(env, path, read, written, UtimensatFlags::NoFollowSymlink) }
}

/// Sets when `path` was last read and written. The times are in microseconds.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn set_times(
    env: Env,
    path: Address,
    read: i64,
    written: i64,
    flag: UtimensatFlags,
) -> Result<()> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let path = unsafe { path.c_str() };
    call(env, || {
        stat::utimensat(
            AT_FDCWD,
            path,
            &time(read, MICROS),
            &time(written, MICROS),
            flag,
        )
    })
}

/// Implements `UnixNativeDispatcher.futimes` and `futimens`, which differ in their unit of time.
fn set_times_of_open(env: Env, fd: Fd, read: i64, written: i64, per_second: i64) -> Result<()> {
    call(env, || {
        stat::futimens(fd, &time(read, per_second), &time(written, per_second))
    })
}

/// Implements `UnixNativeDispatcher.getpwuid`.
fn user_name(env: Env, id: i32) -> Result<Array<u8>> {
    call_for_bytes(env, || {
        Ok(User::from_uid(Uid::from_raw(id as u32))?
            .ok_or(Errno::ENOENT)?
            .name)
    })
}

/// Implements `UnixNativeDispatcher.getgrgid`.
fn group_name(env: Env, id: i32) -> Result<Array<u8>> {
    call_for_bytes(env, || {
        Ok(Group::from_gid(Gid::from_raw(id as u32))?
            .ok_or(Errno::ENOENT)?
            .name)
    })
}

/// Implements `UnixNativeDispatcher.getpwnam0`.
///
/// # Safety
/// `name` must point to a NUL-terminated string.
unsafe fn user_id(env: Env, name: Address) -> Result<i32> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let name = unsafe { name.c_str() };
    let user = call(env, || User::from_name(&name.to_string_lossy()))?;
    Ok(user.map_or(NO_SUCH_ID, |user| user.uid.as_raw() as i32))
}

/// Implements `UnixNativeDispatcher.getgrnam0`.
///
/// # Safety
/// `name` must point to a NUL-terminated string.
unsafe fn group_id(env: Env, name: Address) -> Result<i32> {
    // SAFETY: `UnixNativeDispatcher` keeps the string in a `NativeBuffer` during the call.
    let name = unsafe { name.c_str() };
    let group = call(env, || Group::from_name(&name.to_string_lossy()))?;
    Ok(group.map_or(NO_SUCH_ID, |group| group.gid.as_raw() as i32))
}

/// Implements `UnixNativeDispatcher.fgetxattr0`. Returns the length of the attribute's value.
///
/// # Safety
/// `name` must point to a NUL-terminated string, and `value` to `length` bytes.
unsafe fn get_extended(
    env: Env,
    fd: Fd,
    name: Address,
    value: Address,
    length: i32,
) -> Result<i32> {
    let get = || {
        // SAFETY: the Java caller passes a zero-terminated name and a buffer of `length` bytes.
        transferred(unsafe {
            libc::fgetxattr(fd.0, name.as_ptr(), value.as_ptr(), length as usize)
        })
    };
    call(env, get).map(|length| length as i32)
}

/// Implements `UnixNativeDispatcher.fsetxattr0`.
///
/// # Safety
/// `name` must point to a NUL-terminated string, and `value` to `length` bytes.
unsafe fn set_extended(env: Env, fd: Fd, name: Address, value: Address, length: i32) -> Result<()> {
    let set = || {
        // SAFETY: the Java caller passes a zero-terminated name and a value of `length` bytes.
        Errno::result(unsafe {
            libc::fsetxattr(fd.0, name.as_ptr(), value.as_ptr(), length as usize, 0)
        })
    };
    call(env, set).map(drop)
}

/// Implements `UnixNativeDispatcher.fremovexattr0`.
///
/// # Safety
/// `name` must point to a NUL-terminated string.
unsafe fn remove_extended(env: Env, fd: Fd, name: Address) -> Result<()> {
    call(env, || {
        // SAFETY: the Java caller passes a zero-terminated name.
        Errno::result(unsafe { libc::fremovexattr(fd.0, name.as_ptr()) })
    })
    .map(drop)
}

/// Implements `UnixNativeDispatcher.flistxattr`. Returns the total length of the names.
///
/// # Safety
/// `names` must point to `length` bytes.
unsafe fn list_extended(env: Env, fd: Fd, names: Address, length: i32) -> Result<i32> {
    // SAFETY: the Java caller passes a buffer of `length` bytes.
    let list = || transferred(unsafe { libc::flistxattr(fd.0, names.as_ptr(), length as usize) });
    call(env, list).map(|length| length as i32)
}

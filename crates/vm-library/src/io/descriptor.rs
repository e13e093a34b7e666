//! The natives of `java.io.FileDescriptor`, and of the cleaner that closes a descriptor which the
//! program forgot to close.

use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::Mode;
use vm_interp::api::{ClassNatives, Env, Obj, Result, natives};

use crate::os::{self, Fd, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/io/FileDescriptor" {
        "initIDs" => raise_limit,
        // Only Windows has handles.
        "getHandle" => |_: Env| -1i64,
        "getAppend" => |_: Env, fd: Fd| {
            fd.flags().is_ok_and(|flags| flags.contains(OFlag::O_APPEND))
        },
        "sync" => sync,
        "close0" => close,
    }
    "java/io/FileCleanable" {
        "cleanupClose0" => close_number,
    }
};

/// Implements `FileDescriptor.initIDs`, which here raises the limit on open descriptors as far as
/// the system allows. Other VMs do the same, because the usual 1,024 are too few for programs that
/// rely on garbage collection to close their files.
fn raise_limit(_: Env) {
    if let Ok((_, hard_limit)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, hard_limit, hard_limit);
    }
}

/// Implements `FileDescriptor.sync`, which flushes the file to its disk.
fn sync(env: Env, FdObject(fd): FdObject) -> Result<()> {
    os::call(env, || nix::unistd::fsync(fd))
        .map_err(|_| env.throw("java/io/SyncFailedException", "sync failed"))
}

/// Implements `FileDescriptor.close0`. Closes the descriptor, or redirects it to `/dev/null` if it
/// is a standard stream.
fn close(env: Env, this: Obj) -> Result<()> {
    let fd = Fd::of(this);
    Fd::CLOSED.store_in(this);
    if !fd.is_standard() {
        return close_number(env, fd);
    }

    // The number of a standard stream must stay in use. Otherwise the next file to be opened would
    // get it, and would receive output that is meant for the stream.
    let flags = OFlag::O_RDWR | OFlag::O_CLOEXEC;
    match os::call(env, || nix::fcntl::open("/dev/null", flags, Mode::empty())) {
        Ok(nothing) => os::call(env, || fd.redirect_to(&nothing)).or_io_exception(env),
        // In the sandbox `/dev/null` cannot be opened. Java code now sees the stream as closed, but
        // the descriptor stays open until the process ends.
        Err(_) => Ok(()),
    }
}

/// Implements `FileCleanable.cleanupClose0` and the other natives that close a descriptor given by
/// number. It does nothing if the descriptor is already marked as closed.
pub fn close_number(env: Env, fd: Fd) -> Result<()> {
    if fd == Fd::CLOSED {
        Ok(())
    } else {
        fd.close(env).or_io_exception(env)
    }
}

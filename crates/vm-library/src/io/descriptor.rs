//! `java.io.FileDescriptor`, and the cleaner that closes a forgotten one.

use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::Mode;
use vm_interp::{ClassNatives, Env, Obj, Result, natives};

use crate::os::{self, Fd, FdObject, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "java/io/FileDescriptor" {
        "initIDs" => raise_limit,
        // Only Windows has handles.
        "getHandle" => |_: Env| -1i64,
        "getAppend" => |_: Env, fd: Fd| fd.flags().is_ok_and(|flags| flags.contains(OFlag::O_APPEND)),
        "sync" => sync,
        "close0" => close,
    }
    "java/io/FileCleanable" {
        "cleanupClose0" => close_number,
    }
};

/// Takes as many descriptors as the system grants, as other VMs do: the usual 1,024 are too few for programs that leave
/// the closing to the collector.
fn raise_limit(_: Env) {
    _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
}

fn sync(env: Env, FdObject(fd): FdObject) -> Result<()> {
    os::call(env, || nix::unistd::fsync(fd))
        .map_err(|_| env.throw("java/io/SyncFailedException", "sync failed"))
}

fn close(env: Env, this: Obj) -> Result<()> {
    let fd = Fd::of(this);
    Fd::CLOSED.store_in(this);
    if !fd.is_standard() {
        return close_number(env, fd);
    }
    // The number stays taken, or the next file to be opened would receive what is meant for the stream.
    match os::call(env, || {
        nix::fcntl::open("/dev/null", OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty())
    }) {
        Ok(nothing) => os::call(env, || fd.redirect_to(&nothing)).or_io_exception(env),
        // The sandbox has no `/dev/null`. The stream is closed for the program, and the process keeps it until it ends.
        Err(_) => Ok(()),
    }
}

pub fn close_number(env: Env, fd: Fd) -> Result<()> {
    if fd == Fd::CLOSED {
        Ok(())
    } else {
        fd.close(env).or_io_exception(env)
    }
}

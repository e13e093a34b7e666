//! The natives of `sun.nio.fs`, which is behind `java.nio.file`. They are system calls, one for one, and fail with a
//! `UnixException` that the library turns into the right `IOException`.

mod attributes;
mod files;
mod folders;
mod mounts;
mod watch;

use nix::errno::Errno;
use vm_interp::{Array, Env, Natives, Result, Thrown, args};

use crate::os;

pub(crate) fn register(natives: &Natives) {
    for table in [
        attributes::NATIVES,
        files::NATIVES,
        folders::NATIVES,
        mounts::NATIVES,
        watch::NATIVES,
    ] {
        natives.register(table);
    }
}

fn call<T>(env: Env, system_call: impl FnMut() -> nix::Result<T> + Send) -> Result<T> {
    os::call(env, system_call).map_err(|errno| throw(env, errno))
}

/// As [`call`], for one that yields a name or a path.
fn call_for_bytes<'e, T: Into<Vec<u8>>>(
    env: Env<'e>,
    system_call: impl FnMut() -> nix::Result<T> + Send,
) -> Result<Array<'e, u8>> {
    env.array_from(&call(env, system_call)?.into())
}

fn throw(env: Env, errno: Errno) -> Thrown {
    let class = env.boot_class("sun/nio/fs/UnixException");
    let exception = class.and_then(|class| env.construct(class, "(I)V", args![errno as i32]));
    exception.map_or_else(|thrown| thrown, |exception| env.rethrow(exception))
}

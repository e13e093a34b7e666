//! The natives of `sun.nio.fs`, the package that implements `java.nio.file`.
//!
//! Nearly every native is one system call. The class library passes a path as the address of a
//! zero-terminated string in native memory. A failure throws `UnixException`, which the class
//! library turns into the right `IOException`.

mod attributes;
mod files;
mod folders;
mod mounts;
mod watch;

use nix::errno::Errno;
use vm_interp::api::{Array, Env, Natives, Result, Thrown, args};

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

/// Makes a system call that may block, and throws `UnixException` if it fails.
fn call<T>(env: Env, system_call: impl FnMut() -> nix::Result<T> + Send) -> Result<T> {
    os::call(env, system_call).map_err(|errno| throw(env, errno))
}

/// Like [`call`], for a system call that returns a name or a path. Returns it as a `byte[]`.
fn call_for_bytes<'e, T: Into<Vec<u8>>>(
    env: Env<'e>,
    system_call: impl FnMut() -> nix::Result<T> + Send,
) -> Result<Array<'e, u8>> {
    env.array_from(&call(env, system_call)?.into())
}

/// Throws a `UnixException` that carries `errno`.
fn throw(env: Env, errno: Errno) -> Thrown {
    let class = env.boot_class("sun/nio/fs/UnixException");
    let exception = class.and_then(|class| env.construct(class, "(I)V", args![errno as i32]));
    match exception {
        Ok(exception) => env.rethrow(exception),
        Err(thrown) => thrown,
    }
}

//! The natives of `sun.nio.ch` that are not particular to sockets: reading and writing, file
//! channels, mapped buffers and selectors.
//!
//! A channel uses a signal to wake the threads that are blocked on it. The system calls here
//! therefore report `EINTR` to Java code instead of retrying.

mod file;
mod mapping;
mod selector;
mod transfer;
mod waking;

use nix::errno::Errno;
use vm_interp::api::{Env, Natives, Result};

use crate::os::OrThrow;

pub(crate) fn register(natives: &Natives) {
    for table in [
        file::NATIVES,
        mapping::NATIVES,
        selector::NATIVES,
        transfer::NATIVES,
        waking::NATIVES,
    ] {
        natives.register(table);
    }
}

/// The constants of `sun.nio.ch.IOStatus`, which a native returns in place of a byte count.
pub(crate) mod status {
    pub const END_OF_FILE: i8 = -1;
    pub const UNAVAILABLE: i8 = -2;
    pub const INTERRUPTED: i8 = -3;
    pub const UNSUPPORTED_CASE: i8 = -6;
}

/// Converts the result of a system call into a count, or into a [`status`] if the error only means
/// "try again". Any other error is thrown as an `IOException`.
pub(crate) fn count_or_status<T: From<i8>>(env: Env, result: nix::Result<T>) -> Result<T> {
    match result {
        Err(Errno::EAGAIN) => Ok(status::UNAVAILABLE.into()),
        Err(Errno::EINTR) => Ok(status::INTERRUPTED.into()),
        result => result.or_io_exception(env),
    }
}

/// Makes a system call that may block, and converts its result with [`count_or_status`].
fn call<T: From<i8>>(env: Env, system_call: impl FnOnce() -> nix::Result<T> + Send) -> Result<T> {
    count_or_status(env, env.blocking(system_call))
}

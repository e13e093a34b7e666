//! The natives of `sun.nio.ch` that are not particular to sockets: reading and writing, file channels, mappings and
//! selectors.
//!
//! A channel wakes the threads that are blocked on it with a signal, so these calls report `EINTR` and do not retry.

mod file;
mod mapping;
mod selector;
mod transfer;
mod waking;

use nix::errno::Errno;
use vm_interp::{Env, Natives, Result};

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

/// What a native returns in place of a count: the constants of `IOStatus`.
pub(crate) mod status {
    pub const END_OF_FILE: i8 = -1;
    pub const UNAVAILABLE: i8 = -2;
    pub const INTERRUPTED: i8 = -3;
    pub const UNSUPPORTED_CASE: i8 = -6;
}

/// The count, or the status for an error that only means "try again". Any other is an `IOException`.
pub(crate) fn count_or_status<T: From<i8>>(env: Env, result: nix::Result<T>) -> Result<T> {
    match result {
        Err(Errno::EAGAIN) => Ok(status::UNAVAILABLE.into()),
        Err(Errno::EINTR) => Ok(status::INTERRUPTED.into()),
        result => result.or_io_exception(env),
    }
}

/// Makes a system call that may wait, for its count or status.
fn call<T: From<i8>>(env: Env, system_call: impl FnOnce() -> nix::Result<T> + Send) -> Result<T> {
    count_or_status(env, env.blocking(system_call))
}

//! What the natives of files, sockets and processes share: system calls, their errors, descriptors and buffers.
//!
//! Every call that can wait, on a disk too, goes through [`call`] or `Env::blocking`, so that a collection never waits
//! for it. Every descriptor is close-on-exec.

mod fd;
mod home;
pub mod mapped_files;
mod memory;
pub mod path;

use std::ffi::CStr;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use vm_interp::{Env, Result, Thrown, errors};

pub use self::fd::{Fd, FdObject};
pub use self::memory::{Address, Buffer, transferred};

/// Makes a system call that may wait, and makes it again if a signal interrupts it.
pub fn call<T>(env: Env, mut system_call: impl FnMut() -> nix::Result<T> + Send) -> nix::Result<T> {
    env.blocking(move || {
        loop {
            match system_call() {
                Err(Errno::EINTR) => {}
                result => return result,
            }
        }
    })
}

/// The C library's words for an error, which programs know from the JDK. [`Errno::desc`] has other words.
pub fn describe(errno: Errno) -> String {
    let mut text = [0u8; 128];
    // SAFETY: the length is the buffer's.
    unsafe { libc::strerror_r(errno as i32, text.as_mut_ptr().cast(), text.len()) };
    CStr::from_bytes_until_nul(&text)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The number of an error from the standard library, which has none for a string with a NUL in it.
pub fn errno(error: std::io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw)
}

pub fn throw(env: Env, class: &str, errno: Errno) -> Thrown {
    env.throw(class, describe(errno))
}

/// Turns the error of a system call into an exception that describes it.
pub trait OrThrow<T>: Sized {
    fn or_throw(self, env: Env, class: &str) -> Result<T>;

    fn or_io_exception(self, env: Env) -> Result<T> {
        self.or_throw(env, errors::IO)
    }
}

impl<T> OrThrow<T> for nix::Result<T> {
    fn or_throw(self, env: Env, class: &str) -> Result<T> {
        self.map_err(|errno| throw(env, class, errno))
    }
}

/// What the C library has just opened, as a `long` for Java code to hold and to pass back as an [`Address`].
pub fn handle<T>(opened: *mut T) -> nix::Result<i64> {
    if opened.is_null() {
        Err(Errno::last())
    } else {
        Ok(opened.expose_provenance() as i64)
    }
}

pub fn socket_pair() -> nix::Result<(OwnedFd, OwnedFd)> {
    socketpair(
        AddressFamily::Unix,
        SockType::Stream,
        None,
        SockFlag::SOCK_CLOEXEC,
    )
}

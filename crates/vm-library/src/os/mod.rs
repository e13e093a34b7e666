//! Helpers for the natives of files, sockets and processes: system calls and their errors,
//! descriptors, and buffers.
//!
//! Two rules hold throughout. Every system call that can block, even on a disk, goes through
//! [`call`] or `Env::blocking`, so that a collection never waits for it. Every descriptor is opened
//! with close-on-exec.

mod fd;
mod home;
pub mod mapped_files;
mod memory;
pub mod path;

use std::ffi::CStr;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use nix::sys::stat::Mode;
use vm_interp::api::{Env, Result, Thrown, errors};

pub use self::fd::{Fd, FdObject};
pub use self::memory::{Address, Buffer, transferred};

/// The permissions of a new file before the umask applies: everybody may read and write it.
pub const NEW_FILE_MODE: Mode = Mode::from_bits_retain(0o666);

/// Makes a system call that may block, and makes it again if a signal interrupts it.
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

/// Returns the C library's message for an error. The JDK uses these messages, and those of
/// [`Errno::desc`] differ from them.
pub fn describe(errno: Errno) -> String {
    let mut text = [0u8; 128];
    // SAFETY: `strerror_r` writes at most `text.len()` bytes to `text`.
    unsafe { libc::strerror_r(errno as i32, text.as_mut_ptr().cast(), text.len()) };
    CStr::from_bytes_until_nul(&text)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Returns the `errno` of an I/O error. An error that has no `errno`, such as Rust's error for a
/// path that contains a NUL, becomes `EINVAL`.
pub fn errno(error: std::io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw)
}

/// Throws an exception of `class` whose message describes `errno`.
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

/// Converts a pointer that the C library has just returned into a `long`, which Java code holds and
/// later passes back as an [`Address`]. A null pointer gives the current `errno`.
pub fn handle<T>(opened: *mut T) -> nix::Result<i64> {
    if opened.is_null() {
        Err(Errno::last())
    } else {
        Ok(opened.expose_provenance() as i64)
    }
}

/// Returns two connected Unix stream sockets.
pub fn socket_pair() -> nix::Result<(OwnedFd, OwnedFd)> {
    socketpair(
        AddressFamily::Unix,
        SockType::Stream,
        None,
        SockFlag::SOCK_CLOEXEC,
    )
}

//! File descriptors that Java code owns.
//!
//! Java code decides when a descriptor is closed, and one thread may close it while another uses
//! it. These types therefore hold only the number. A system call on a closed number fails with
//! `EBADF`.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::fstat;
use nix::unistd::{Whence, lseek};
use vm_dex::Shorty;
use vm_interp::api::{Env, FromArgument, IntoReturn, Obj, Result};

/// The number of a file descriptor. A native takes or returns it where the Java method has an
/// `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fd(pub i32);

/// The number of a file descriptor, for a native whose Java method takes a
/// `java.io.FileDescriptor`.
#[derive(Clone, Copy)]
pub struct FdObject(pub Fd);

impl Fd {
    /// The number that a `FileDescriptor` holds when it is not open.
    pub const CLOSED: Fd = Fd(-1);
    /// The number that stands for the working folder in system calls such as `openat`.
    pub const WORKING_FOLDER: Fd = Fd(libc::AT_FDCWD);

    /// Returns the number that a `FileDescriptor` holds.
    pub fn of(descriptor: Obj) -> Fd {
        Fd(descriptor.get("fd").int())
    }

    /// Stores this number in a `FileDescriptor`.
    pub fn store_in(self, descriptor: Obj) {
        descriptor.set("fd", self.0);
    }

    /// Closes the descriptor. This can block, for example on a socket with `SO_LINGER` or on a
    /// network file system.
    pub fn close(self, env: Env) -> nix::Result<()> {
        match env.blocking(|| nix::unistd::close(self.0)) {
            // Linux releases the number even when the call is interrupted, so it must not be
            // retried.
            Err(Errno::EINTR) => Ok(()),
            result => result,
        }
    }

    /// Returns a new descriptor for the same open file.
    pub fn duplicate(self) -> nix::Result<Fd> {
        fcntl(self, FcntlArg::F_DUPFD_CLOEXEC(0)).map(Fd)
    }

    /// Atomically closes the file behind this number and makes the number refer to the file of
    /// `other`. The descriptor is marked close-on-exec unless it is a standard stream.
    pub fn redirect_to(self, other: impl AsFd) -> nix::Result<()> {
        let flags = if self.is_standard() {
            0
        } else {
            libc::O_CLOEXEC
        };
        // SAFETY: `dup3` takes no pointer. Java code owns this number, so no Rust value loses its
        // file.
        Errno::result(unsafe { libc::dup3(other.as_fd().as_raw_fd(), self.0, flags) }).map(drop)
    }

    /// Returns whether this is standard input, output or error.
    pub fn is_standard(self) -> bool {
        (libc::STDIN_FILENO..=libc::STDERR_FILENO).contains(&self.0)
    }

    pub fn flags(self) -> nix::Result<OFlag> {
        fcntl(self, FcntlArg::F_GETFL).map(OFlag::from_bits_retain)
    }

    /// Sets or clears one status flag, such as `O_NONBLOCK`.
    pub fn set_flag(self, flag: OFlag, on: bool) -> nix::Result<()> {
        let mut flags = self.flags()?;
        flags.set(flag, on);
        fcntl(self, FcntlArg::F_SETFL(flags)).map(drop)
    }

    pub fn position(self) -> nix::Result<i64> {
        lseek(self, 0, Whence::SeekCur)
    }

    pub fn seek(self, position: i64) -> nix::Result<i64> {
        lseek(self, position, Whence::SeekSet)
    }

    /// Returns the size in bytes of a file or a block device.
    pub fn size(self) -> nix::Result<i64> {
        let status = fstat(self)?;
        if status.st_mode & libc::S_IFMT != libc::S_IFBLK {
            return Ok(status.st_size);
        }

        // `fstat` gives no size for a block device, so seek to its end and back.
        let position = self.position()?;
        let end = lseek(self, 0, Whence::SeekEnd)?;
        self.seek(position).map(|_| end)
    }

    /// Returns how many bytes a pipe, a socket or a terminal has ready to be read.
    pub fn queued(self) -> nix::Result<i32> {
        let mut count = 0;
        // SAFETY: `FIONREAD` writes a single `int`, which is the type of `count`.
        Errno::result(unsafe { libc::ioctl(self.0, libc::FIONREAD, &raw mut count) }).map(|_| count)
    }
}

impl AsFd for Fd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // A `BorrowedFd` cannot hold -1. It gets -2 instead, which the kernel also rejects with
        // `EBADF`.
        let number = if *self == Fd::CLOSED { -2 } else { self.0 };
        // SAFETY: the number is not -1, and it is only passed to the kernel, which checks that it
        // is open.
        unsafe { BorrowedFd::borrow_raw(number) }
    }
}

/// Hands a new descriptor over to Java code.
impl From<OwnedFd> for Fd {
    fn from(owned: OwnedFd) -> Fd {
        Fd(owned.into_raw_fd())
    }
}

impl<'e> FromArgument<'e> for Fd {
    const SHORTY: Shorty = Shorty::Int;

    unsafe fn from_argument(_: Env<'e>, bits: u64) -> Result<Fd> {
        Ok(Fd(bits as i32))
    }
}

// SAFETY: `into_return` produces an `int`, as `SHORTY` declares, and never a reference.
unsafe impl IntoReturn for Fd {
    const SHORTY: Shorty = Shorty::Int;

    fn into_return(self, env: Env) -> Result<u64> {
        self.0.into_return(env)
    }
}

impl<'e> FromArgument<'e> for FdObject {
    const SHORTY: Shorty = Shorty::Object;

    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<FdObject> {
        // SAFETY: the caller guarantees that `bits` is a reference argument of the current native
        // call, which is all that `Obj` needs.
        unsafe { Obj::from_argument(env, bits) }.map(|descriptor| FdObject(Fd::of(descriptor)))
    }
}

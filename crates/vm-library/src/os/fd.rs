//! Descriptors that Java code owns.
//!
//! Java code decides when one closes, and may race with itself. A call on a closed number fails with `EBADF`.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::fstat;
use nix::unistd::{Whence, lseek};
use vm_interp::{Env, FromArgument, IntoReturn, Obj, Result};

/// A descriptor's number. As a parameter or a result of a native, an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fd(pub i32);

/// As a parameter of a native, a `java.io.FileDescriptor`.
#[derive(Clone, Copy)]
pub struct FdObject(pub Fd);

impl Fd {
    pub const CLOSED: Fd = Fd(-1);
    pub const WORKING_FOLDER: Fd = Fd(libc::AT_FDCWD);

    /// The number in a `FileDescriptor`.
    pub fn of(descriptor: Obj) -> Fd {
        Fd(descriptor.get("fd").int())
    }

    pub fn store_in(self, descriptor: Obj) {
        descriptor.set("fd", self.0);
    }

    /// Closing can wait: for a socket that lingers, or a file system on the network.
    pub fn close(self, env: Env) -> nix::Result<()> {
        match env.blocking(|| nix::unistd::close(self.0)) {
            // Linux has released the number all the same.
            Err(Errno::EINTR) => Ok(()),
            result => result,
        }
    }

    pub fn duplicate(self) -> nix::Result<Fd> {
        fcntl(self, FcntlArg::F_DUPFD_CLOEXEC(0)).map(Fd)
    }

    /// Closes what this number stands for and makes it stand for `other`, in one step.
    pub fn redirect_to(self, other: impl AsFd) -> nix::Result<()> {
        let flags = if self.is_standard() {
            0
        } else {
            libc::O_CLOEXEC
        };
        // SAFETY: the call takes no pointer, and the number is Java code's to replace.
        Errno::result(unsafe { libc::dup3(other.as_fd().as_raw_fd(), self.0, flags) }).map(drop)
    }

    pub fn is_standard(self) -> bool {
        (libc::STDIN_FILENO..=libc::STDERR_FILENO).contains(&self.0)
    }

    pub fn flags(self) -> nix::Result<OFlag> {
        fcntl(self, FcntlArg::F_GETFL).map(OFlag::from_bits_retain)
    }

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

    /// The length of a file or of a block device.
    pub fn size(self) -> nix::Result<i64> {
        let status = fstat(self)?;
        if status.st_mode & libc::S_IFMT != libc::S_IFBLK {
            return Ok(status.st_size);
        }
        let (position, end) = (self.position()?, lseek(self, 0, Whence::SeekEnd)?);
        self.seek(position).map(|_| end)
    }

    /// How many bytes a pipe, a socket or a terminal has ready.
    pub fn queued(self) -> nix::Result<i32> {
        let mut count = 0;
        // SAFETY: this request writes one `int`.
        Errno::result(unsafe { libc::ioctl(self.0, libc::FIONREAD, &raw mut count) }).map(|_| count)
    }
}

impl AsFd for Fd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // `BorrowedFd` has no room for -1, and the kernel refuses -2 alike.
        let number = if *self == Fd::CLOSED { -2 } else { self.0 };
        // SAFETY: it is only passed to the kernel, which checks it.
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
    const LETTER: u8 = b'I';

    unsafe fn from_argument(_: Env<'e>, bits: u64) -> Result<Fd> {
        Ok(Fd(bits as i32))
    }
}

impl IntoReturn for Fd {
    const LETTER: u8 = b'I';

    fn into_return(self, env: Env) -> Result<u64> {
        self.0.into_return(env)
    }
}

impl<'e> FromArgument<'e> for FdObject {
    const LETTER: u8 = b'L';

    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<FdObject> {
        // SAFETY: by the caller's contract.
        unsafe { Obj::from_argument(env, bits) }.map(|descriptor| FdObject(Fd::of(descriptor)))
    }
}

//! Memory that Java code lends to a native: an address outside the heap, or a part of a `byte[]`.
//!
//! The library vouches for an address, and for the length that comes with it, until the native returns. Other threads
//! may write a buffer meanwhile, so only the kernel and C code get to see it, through a raw pointer.

use std::ffi::{CStr, OsStr};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use vm_interp::{Array, Env, FromArgument, Result};

use super::{Fd, mapped_files};

/// As a parameter of a native, a `long` that the library has pointed at memory.
///
/// If that is a mapped file which has lost pages, before the call or during it, the native throws `InternalError`.
#[derive(Clone, Copy)]
pub struct Address<'e>(usize, PhantomData<&'e ()>);

impl<'e> FromArgument<'e> for Address<'e> {
    const LETTER: u8 = b'J';

    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Address<'e>> {
        Self::after_call(env, bits)?;
        Ok(Address(bits as usize, PhantomData))
    }

    /// Only the native knows how far it goes, so the whole rest of a mapping counts.
    fn after_call(env: Env<'e>, bits: u64) -> Result<()> {
        mapped_files::check(env, bits as usize, usize::MAX)
    }
}

impl<'e> Address<'e> {
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// The string that the library has put here for this call alone.
    pub fn c_str(self) -> &'e CStr {
        // SAFETY: the library vouches for it.
        unsafe { CStr::from_ptr(self.as_ptr()) }
    }

    pub fn path(self) -> &'e Path {
        Path::new(OsStr::from_bytes(self.c_str().to_bytes()))
    }

    /// Whether this is the address of an `int` that is not zero.
    pub fn is_raised(self) -> bool {
        // SAFETY: the library vouches for it, and writes it atomically.
        unsafe { self.as_ptr::<AtomicI32>().as_ref() }
            .is_some_and(|flag| flag.load(Ordering::Relaxed) != 0)
    }

    pub fn buffer(self, length: i32) -> Buffer<'e> {
        Buffer {
            start: self,
            length: length.max(0) as usize,
        }
    }
}

/// Bytes that stay where they are while the native runs, whether it is blocked or not.
#[derive(Clone, Copy)]
pub struct Buffer<'e> {
    start: Address<'e>,
    length: usize,
}

impl<'e> Buffer<'e> {
    pub fn in_array(array: Array<'e, u8>, offset: i32, length: i32) -> Result<Buffer<'e>> {
        let range = array.range(offset, length)?;
        Ok(Address(
            array.as_ptr().expose_provenance() + range.start,
            PhantomData,
        )
        .buffer(length))
    }

    pub fn as_ptr<T>(self) -> *mut T {
        self.start.as_ptr()
    }

    pub fn len(self) -> usize {
        self.length
    }

    /// What is left after the first `count` bytes.
    pub fn skip(self, count: usize) -> Buffer<'e> {
        let length = self
            .length
            .checked_sub(count)
            .expect("no more than the buffer holds");
        Buffer {
            start: Address(self.start.0 + count, PhantomData),
            length,
        }
    }

    pub fn read_from(self, fd: Fd) -> nix::Result<usize> {
        // SAFETY: the pointer and the length are the buffer's.
        transferred(unsafe { libc::read(fd.0, self.as_ptr(), self.length) })
    }

    pub fn write_to(self, fd: Fd) -> nix::Result<usize> {
        // SAFETY: the pointer and the length are the buffer's.
        transferred(unsafe { libc::write(fd.0, self.as_ptr(), self.length) })
    }
}

/// The result of a call that moves bytes.
pub fn transferred(count: isize) -> nix::Result<usize> {
    Errno::result(count).map(|count| count as usize)
}

//! Memory that Java code lends to a native: an address outside the heap, or a range of a `byte[]`.
//!
//! The class library guarantees that an address, and the length that comes with it, stay valid
//! until the native returns. It takes the address from a direct buffer or a `NativeBuffer` that it
//! keeps alive during the call, or from an earlier native.
//!
//! Other threads may write to a buffer during the call. [`Buffer`] therefore never makes a Rust
//! slice; it hands a raw pointer to the kernel or to C code.

use std::ffi::{CStr, OsStr};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use vm_dex::Shorty;
use vm_interp::api::{Array, Env, FromArgument, Result};

use super::{Fd, mapped_files};

/// The address of native memory, for a native whose Java method takes it as a `long`.
///
/// An address cannot be made from a number in safe code; it only arrives as the argument of a
/// native. The type does not record what it points to, so a native must use it as its Java method
/// specifies.
///
/// If the address lies in a mapped file that is truncated before or during the call, the native
/// throws `InternalError`.
#[derive(Clone, Copy)]
pub struct Address<'e>(usize, PhantomData<&'e ()>);

impl<'e> FromArgument<'e> for Address<'e> {
    const SHORTY: Shorty = Shorty::Long;

    unsafe fn from_argument(env: Env<'e>, bits: u64) -> Result<Address<'e>> {
        Self::after_call(env, bits)?;
        Ok(Address(bits as usize, PhantomData))
    }

    /// Throws if the address lies in a mapped file that has lost pages, as by truncation. The
    /// length of the access is not known here, so any lost page between the address and the end of
    /// the mapping counts.
    fn after_call(env: Env<'e>, bits: u64) -> Result<()> {
        mapped_files::check(env, bits as usize, usize::MAX)
    }
}

impl<'e> Address<'e> {
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// Returns the NUL-terminated string at this address.
    ///
    /// # Safety
    /// The address must point to a NUL-terminated string that stays allocated and unchanged until
    /// the native returns.
    pub unsafe fn c_str(self) -> &'e CStr {
        // SAFETY: the caller promises a NUL-terminated string that lasts as long as the native.
        unsafe { CStr::from_ptr(self.as_ptr()) }
    }

    /// Returns the NUL-terminated string at this address as a path.
    ///
    /// # Safety
    /// The address must point to a NUL-terminated string that stays allocated and unchanged until
    /// the native returns.
    pub unsafe fn path(self) -> &'e Path {
        // SAFETY: the caller promises a NUL-terminated string that lasts as long as the native.
        let text = unsafe { self.c_str() };
        Path::new(OsStr::from_bytes(text.to_bytes()))
    }

    /// Returns whether the `int` flag at this address is set. A null address means that there is no
    /// flag.
    ///
    /// # Safety
    /// The address must be null, or point to an aligned `int` that is only written atomically.
    pub unsafe fn is_raised(self) -> bool {
        // SAFETY: the caller promises that the address is null or that of an atomic `int`.
        unsafe { self.as_ptr::<AtomicI32>().as_ref() }
            .is_some_and(|flag| flag.load(Ordering::Relaxed) != 0)
    }

    /// Returns the `length` bytes at this address.
    ///
    /// # Safety
    /// The address must point to `length` bytes that stay allocated until the native returns. They
    /// must be writable if anything is to be read into the buffer.
    pub unsafe fn buffer(self, length: i32) -> Buffer<'e> {
        Buffer {
            start: self,
            length: length.max(0) as usize,
        }
    }
}

/// A range of bytes that stays at one address while the native runs, even while the thread is
/// blocked and a collection is under way.
#[derive(Clone, Copy)]
pub struct Buffer<'e> {
    start: Address<'e>,
    length: usize,
}

impl<'e> Buffer<'e> {
    /// Returns a range of a `byte[]`, or throws `ArrayIndexOutOfBoundsException`.
    pub fn in_array(array: Array<'e, u8>, offset: i32, length: i32) -> Result<Buffer<'e>> {
        let range = array.range(offset, length)?;
        let start = array.as_ptr().expose_provenance() + range.start;
        // SAFETY: `range` has checked the bounds. The address of the elements is valid while
        // the array's handle lives, which is for `'e`.
        Ok(unsafe { Address(start, PhantomData).buffer(length) })
    }

    pub fn as_ptr<T>(self) -> *mut T {
        self.start.as_ptr()
    }

    pub fn len(self) -> usize {
        self.length
    }

    /// Returns the rest of the buffer after its first `count` bytes.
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

    /// Reads from `fd` into the buffer, and returns the number of bytes that it read.
    pub fn read_from(self, fd: Fd) -> nix::Result<usize> {
        // SAFETY: the buffer's `length` bytes stay allocated while the native runs, and the kernel
        // writes no more than that.
        transferred(unsafe { libc::read(fd.0, self.as_ptr(), self.length) })
    }

    /// Writes the buffer to `fd`, and returns the number of bytes that it wrote.
    pub fn write_to(self, fd: Fd) -> nix::Result<usize> {
        // SAFETY: the buffer's `length` bytes stay allocated while the native runs, and the kernel
        // only reads them.
        transferred(unsafe { libc::write(fd.0, self.as_ptr(), self.length) })
    }
}

/// Converts the return value of a system call such as `read` into a byte count or an error.
pub fn transferred(count: isize) -> nix::Result<usize> {
    Errno::result(count).map(|count| count as usize)
}

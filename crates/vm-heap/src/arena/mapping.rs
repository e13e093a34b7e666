//! An anonymous mapping of zeroed memory, placed at a low address if that is free. It calls `mmap`
//! itself because the `memmap2` crate cannot pass a preferred address.

use std::ffi::c_int;
use std::io;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE};

/// Where the mapping should start. The heap's base then lies below 2 GiB and fits in the
/// displacement of an x86-64 instruction, so compiled code needs no register for it. The addresses
/// below this are left for the JIT's code cache.
const PREFERRED_ADDRESS: usize = 256 << 20;

/// A range of memory that is unmapped when this is dropped.
pub(crate) struct Mapping {
    start: *mut u8,
    length: usize,
}

// SAFETY: a mapping belongs to the process, so any thread may use or unmap it.
unsafe impl Send for Mapping {}
// SAFETY: a shared `Mapping` is never changed, and hands out only a raw pointer.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(length: usize) -> io::Result<Mapping> {
        let hint = PREFERRED_ADDRESS as *mut _;
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED`, a new mapping never replaces an existing one.
        match unsafe { libc::mmap(hint, length, PROT_READ | PROT_WRITE, flags, -1, 0) } {
            MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Mapping {
                start: start.cast(),
                length,
            }),
        }
    }

    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// Calls `madvise` on part of the mapping, and returns whether the kernel took the advice.
    ///
    /// # Safety
    /// The range must lie in the mapping. If the advice drops its contents, nothing may depend on
    /// them.
    pub unsafe fn advise(&self, advice: c_int, offset: usize, length: usize) -> bool {
        // SAFETY: the caller promises that the range lies in the mapping, and that its contents may
        // go if the advice drops them.
        unsafe { libc::madvise(self.start.add(offset).cast(), length, advice) == 0 }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is exactly this mapping, and every table that was borrowed from it is
        // gone.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}

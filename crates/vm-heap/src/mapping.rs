//! Zeroed memory from the kernel, at a low address if that is free. `memmap2` takes no wish for an address.

use std::ffi::c_int;
use std::io;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE};

/// From here the heap's base lies below 2 GiB, and so fits the displacement of an x86-64 instruction: compiled code
/// then needs no register for it. The code cache comes before.
const PREFERRED_ADDRESS: usize = 256 << 20;

pub(crate) struct Mapping {
    start: *mut u8,
    length: usize,
}

// SAFETY: it hands out only a raw pointer.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(length: usize) -> io::Result<Mapping> {
        let (hint, flags) = (
            PREFERRED_ADDRESS as *mut _,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
        );
        // SAFETY: without `MAP_FIXED` a new mapping replaces none.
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

    /// Returns whether the kernel took the advice.
    ///
    /// # Safety
    /// The range must lie in the mapping. If the advice drops its contents, nothing may depend on them.
    pub unsafe fn advise(&self, advice: c_int, offset: usize, length: usize) -> bool {
        // SAFETY: by the contract.
        unsafe { libc::madvise(self.start.add(offset).cast(), length, advice) == 0 }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, whose users it outlives.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}

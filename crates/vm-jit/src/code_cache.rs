//! The code cache: the memory that holds compiled machine code. Code is only ever appended, so an
//! address belongs to the same method for good.
//!
//! The cache is readable and executable, but never writable. New code is written through a second,
//! short-lived mapping of the same pages, which is writable but not executable. Other threads can
//! thus keep running the code on those pages.

use std::io;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_SHARED, MREMAP_MAYMOVE, PROT_EXEC, PROT_READ,
    PROT_WRITE,
};
use parking_lot::Mutex;

use crate::compiled::Compiled;

/// The size of the address range that is reserved, in bytes.
const CAPACITY: usize = 128 << 20;
/// The address that `mmap` is given as a hint for where to place the cache. It is low, so that a
/// code address fits in an instruction's 32-bit immediate.
const PREFERRED_ADDRESS: usize = 64 << 20;
/// The size of a line of the processor's cache, in bytes. Each piece of code starts at a multiple
/// of this size, so that no line holds code of two methods.
const LINE: usize = 64;
const PAGE_SIZE: usize = 4096;

/// The compiled code of one VM. Only the compiler's thread appends to it. Any thread may look up an
/// address, without a lock.
pub struct CodeCache {
    start: usize,
    /// The number of bytes in use, which is a multiple of [`LINE`].
    used: AtomicUsize,
    /// Held while code is appended, so that two callers can never write the same bytes.
    appending: Mutex<()>,
    /// For each [`LINE`] bytes of the cache, the compiled method that it belongs to, or null. Only
    /// the pages of this table that are written take memory.
    owners: Box<[AtomicPtr<Compiled>]>,
}

/// Turns the result of `mmap` or `mremap` into a `Result`.
fn mapped(address: *mut libc::c_void) -> io::Result<*mut u8> {
    if address == MAP_FAILED {
        Err(io::Error::last_os_error())
    } else {
        Ok(address.cast())
    }
}

impl CodeCache {
    pub fn new() -> io::Result<CodeCache> {
        let hint = PREFERRED_ADDRESS as *mut libc::c_void;
        let flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED` a new mapping replaces none.
        let start =
            mapped(unsafe { libc::mmap(hint, CAPACITY, PROT_READ | PROT_EXEC, flags, -1, 0) })?;
        // SAFETY: all zeros is a valid `AtomicPtr`, namely null.
        let owners = unsafe { Box::new_zeroed_slice(CAPACITY / LINE).assume_init() };
        Ok(CodeCache {
            start: start as usize,
            used: AtomicUsize::new(0),
            appending: Mutex::new(()),
            owners,
        })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Returns the address at which the next code will be placed.
    pub fn next_address(&self) -> usize {
        self.start + self.used.load(Ordering::Relaxed)
    }

    /// Copies `code` to [`CodeCache::next_address`], and returns that address.
    pub fn append(&self, code: &[u8]) -> io::Result<usize> {
        let _appending = self.appending.lock();
        let address = self.next_address();
        let used = (address - self.start + code.len()).next_multiple_of(LINE);
        if used > CAPACITY {
            return Err(io::Error::other("the code cache is full"));
        }

        let page = address & !(PAGE_SIZE - 1);
        let offset = address % PAGE_SIZE;
        let length = offset + code.len();
        // SAFETY: with an old size of 0, `mremap` makes a second view of shared pages and leaves
        // the first alone. Only this function uses the view. The bytes that it writes lie within
        // the capacity and beyond all existing code, and the lock keeps other writers out.
        unsafe {
            let view = mapped(libc::mremap(
                page as *mut libc::c_void,
                0,
                length,
                MREMAP_MAYMOVE,
            ))?;
            let result = match libc::mprotect(view.cast(), length, PROT_READ | PROT_WRITE) {
                0 => {
                    view.add(offset)
                        .copy_from_nonoverlapping(code.as_ptr(), code.len());
                    Ok(())
                }
                _ => Err(io::Error::last_os_error()),
            };
            libc::munmap(view.cast(), length);
            result?;
        }

        self.used.store(used, Ordering::Relaxed);
        Ok(address)
    }

    /// Records the method whose code was last appended, so that [`CodeCache::find`] can find it.
    pub fn register(&self, compiled: Compiled) -> &'static Compiled {
        let compiled = &*Box::leak(Box::new(compiled));
        for address in compiled.code.clone().step_by(LINE) {
            self.owners[(address - self.start) / LINE]
                .store(std::ptr::from_ref(compiled).cast_mut(), Ordering::Release);
        }
        compiled
    }

    /// Returns the method whose code contains the address, or `None` if the address is outside the
    /// cache or in one of the stubs of `runtime/stubs`.
    pub fn find(&self, address: usize) -> Option<&'static Compiled> {
        let owner = self.owners.get(address.wrapping_sub(self.start) / LINE)?;
        // SAFETY: the pointer is null, or `register` has made it from a leaked box, which is never
        // freed.
        unsafe { owner.load(Ordering::Acquire).as_ref() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_can_be_read_back_from_pages_that_are_not_writable() {
        let cache = CodeCache::new().unwrap();
        let pieces = [vec![1; 5000], vec![2; 10]];
        let addresses = pieces.each_ref().map(|code| cache.append(code).unwrap());
        for (address, code) in addresses.into_iter().zip(pieces) {
            // SAFETY: `append` has put this many bytes at the address, and the cache is readable.
            let stored = unsafe { std::slice::from_raw_parts(address as *const u8, code.len()) };
            assert_eq!(stored, code);
        }
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(
            maps.contains(&format!("{:x} r-xs", cache.start + CAPACITY)) && !maps.contains(" rwx"),
            "{maps}"
        );
    }
}

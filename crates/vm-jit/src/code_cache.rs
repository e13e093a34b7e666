//! The memory that holds machine code. Code is only ever added, so addresses ascend and never change hands.
//!
//! The cache is readable and executable, and never writable: new code goes in through a second, short-lived mapping of
//! the same pages, which is writable and not executable. Threads can so go on running the code beside it.

use std::io;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_SHARED, MREMAP_MAYMOVE, PROT_EXEC, PROT_READ,
    PROT_WRITE,
};

use crate::compiled::Compiled;

const CAPACITY: usize = 128 << 20;
/// If the kernel grants it, an address in the cache fits an instruction's 32-bit immediate.
const PREFERRED_ADDRESS: usize = 64 << 20;
/// Each piece of code starts on a line of the processor's cache.
const LINE: usize = 64;
const PAGE_SIZE: usize = 4096;

/// One thread at a time adds to it. Any thread may look code up, without a lock.
pub struct CodeCache {
    start: usize,
    used: AtomicUsize,
    /// For each line, the method that it belongs to. Only the pages that are written take memory.
    owners: Box<[AtomicPtr<Compiled>]>,
}

fn mapped(address: *mut libc::c_void) -> io::Result<*mut u8> {
    if address == MAP_FAILED {
        Err(io::Error::last_os_error())
    } else {
        Ok(address.cast())
    }
}

impl CodeCache {
    pub fn new() -> io::Result<CodeCache> {
        let (hint, flags) = (
            PREFERRED_ADDRESS as *mut libc::c_void,
            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE,
        );
        // SAFETY: without `MAP_FIXED` a new mapping replaces none.
        let start =
            mapped(unsafe { libc::mmap(hint, CAPACITY, PROT_READ | PROT_EXEC, flags, -1, 0) })?;
        // SAFETY: a pointer of zeros is null.
        let owners = unsafe { Box::new_zeroed_slice(CAPACITY / LINE).assume_init() };
        Ok(CodeCache {
            start: start as usize,
            used: AtomicUsize::new(0),
            owners,
        })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Where the next code will go.
    pub fn next_address(&self) -> usize {
        self.start + self.used.load(Ordering::Relaxed)
    }

    /// Copies `code` to [`CodeCache::next_address`], and returns that.
    pub fn append(&self, code: &[u8]) -> io::Result<usize> {
        let address = self.next_address();
        let used = (address - self.start + code.len()).next_multiple_of(LINE);
        if used > CAPACITY {
            return Err(io::Error::other("the code cache is full"));
        }
        let (page, offset) = (address & !(PAGE_SIZE - 1), address % PAGE_SIZE);
        let length = offset + code.len();
        // SAFETY: with an old size of 0, `mremap` makes another view of shared pages and leaves the first alone. The
        // view is this function's own, and the bytes written lie beyond all the code that exists.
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

    /// Makes the code that was last appended known to [`CodeCache::find`].
    pub fn register(&self, compiled: Compiled) -> &'static Compiled {
        let compiled = &*Box::leak(Box::new(compiled));
        for address in compiled.code.clone().step_by(LINE) {
            self.owners[(address - self.start) / LINE]
                .store(std::ptr::from_ref(compiled).cast_mut(), Ordering::Release);
        }
        compiled
    }

    /// The method whose code a return address lies in.
    pub fn find(&self, address: usize) -> Option<&'static Compiled> {
        let owner = self.owners.get(address.wrapping_sub(self.start) / LINE)?;
        // SAFETY: the pointer is null, or `register` has leaked it.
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
            // SAFETY: that many bytes were appended there.
            assert_eq!(
                unsafe { std::slice::from_raw_parts(address as *const u8, code.len()) },
                code
            );
        }
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(
            maps.contains(&format!("{:x} r-xs", cache.start + CAPACITY)) && !maps.contains(" rwx"),
            "{maps}"
        );
    }
}

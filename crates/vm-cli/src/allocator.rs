//! The system's allocator, except that running out ends in a message of ours and not in an abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

use crate::messages::USAGE_STATUS;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes to `System` as it came.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        or_exit(unsafe { System.realloc(block, layout, new_size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() { exit() } else { block }
}

/// Allocates nothing. It keeps the lock, so that of the threads that run out at once only one speaks.
#[cold]
fn exit() -> ! {
    let mut stderr = io::stderr().lock();
    let _ = stderr.write_all(b"minidvm: out of memory: the system, or `ulimit -v`, allows no more\n");
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(USAGE_STATUS) }
}

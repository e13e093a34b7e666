//! The global allocator. It uses the system's allocator, but when memory runs out it prints a clear
//! message and exits instead of aborting.
//!
//! Under the sandbox's memory cap, a program can use all the memory that is left and get an
//! `OutOfMemoryError`. The VM must keep working after that. It therefore maps a *reserve* of
//! address space that counts against the cap, and unmaps a piece of it whenever one of its own
//! allocations fails.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::messages::USAGE_STATUS;

/// The size of the reserve: enough to report an error, take a thread dump and write the requested
/// files.
const RESERVE_BYTES: usize = 12 * RESERVE_STEP;
/// How much of the reserve is released at a time. Even for a small block, `malloc` may ask the
/// kernel for a much larger region, and one step is enough for that request.
const RESERVE_STEP: usize = 2 << 20;

/// The address of the reserve, once it has been mapped.
static RESERVE_START: OnceLock<usize> = OnceLock::new();
/// The number of bytes at the start of the reserve that are still mapped.
static RESERVE_LEFT: AtomicUsize = AtomicUsize::new(0);

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call is forwarded unchanged to `System`, which meets the trait's requirements.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller guarantees that `layout` has a non-zero size.
        or_exit(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller guarantees that `layout` has a non-zero size.
        or_exit(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller guarantees that `block` came from this allocator, and so from
        // `System`, with `layout`, and that `new_size` is valid. A failed attempt leaves `block`
        // allocated.
        or_exit(|| unsafe { System.realloc(block, layout, new_size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller guarantees that `block` came from this allocator, and so from
        // `System`, with `layout`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Retries `allocate` until it succeeds, releasing some reserve after each failure. Ends the
/// process if the reserve runs out.
#[inline]
fn or_exit(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    loop {
        let block = allocate();
        if !block.is_null() {
            return block;
        }
        if !release_some_reserve() {
            exit()
        }
    }
}

/// Maps the reserve. Its pages are never touched, so it uses no physical memory.
pub fn keep_reserve() -> io::Result<()> {
    use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE};
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // SAFETY: without `MAP_FIXED` a new mapping replaces none.
    let start = unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            RESERVE_BYTES,
            PROT_READ | PROT_WRITE,
            flags,
            -1,
            0,
        )
    };
    if start == MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    if RESERVE_START.set(start.addr()).is_ok() {
        RESERVE_LEFT.store(RESERVE_BYTES, Relaxed);
    }
    Ok(())
}

/// Retries `attempt`, which may fail for lack of memory, and releases some reserve after each
/// failure. Returns the last error if the reserve runs out.
pub fn drawing_on_reserve<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        let outcome = attempt();
        if outcome.is_ok() || !release_some_reserve() {
            return outcome;
        }
    }
}

/// Unmaps one step from the end of the reserve. Returns false if no reserve is left.
#[cold]
fn release_some_reserve() -> bool {
    let Some(start) = RESERVE_START.get() else {
        return false;
    };
    let Ok(left) =
        RESERVE_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(RESERVE_STEP))
    else {
        return false;
    };

    // SAFETY: the range is part of the reserve, which nothing uses, and the atomic update above
    // gave it to this call alone.
    unsafe {
        libc::munmap(
            std::ptr::without_provenance_mut(start + left - RESERVE_STEP),
            RESERVE_STEP,
        ) == 0
    }
}

/// Reports that memory has run out, and ends the process without allocating. It keeps stderr
/// locked, so only one message appears if several threads run out at once.
#[cold]
fn exit() -> ! {
    let mut stderr = io::stderr().lock();
    let _ = stderr.write_all(match RESERVE_START.get() {
        Some(_) => b"minidvm: out of memory: the sandbox allows no more; --sandbox-memory raises its limit\n",
        None => b"minidvm: out of memory: the system, or `ulimit -v`, allows no more\n",
    });
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(USAGE_STATUS) }
}

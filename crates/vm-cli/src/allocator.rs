//! The system's allocator, except that running out ends in a message of ours and not in an abort.
//!
//! Under the sandbox's cap, a program can take all the memory that is left and get an `OutOfMemoryError`. The VM must
//! go on after that, so it keeps a reserve of address space, which it gives back bit by bit when it runs out itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::messages::USAGE_STATUS;

/// Enough to report an error, take a thread dump and write the requested files.
const RESERVE_BYTES: usize = 12 * RESERVE_STEP;
/// More than `malloc` asks of the kernel for a small block.
const RESERVE_STEP: usize = 2 << 20;

/// The address of the reserve, and how much of it is still mapped.
static RESERVE_START: OnceLock<usize> = OnceLock::new();
static RESERVE_LEFT: AtomicUsize = AtomicUsize::new(0);

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes to `System` as it came.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        or_exit(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        or_exit(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        or_exit(|| unsafe { System.realloc(block, layout, new_size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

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

/// Maps the reserve. It is never touched, so it takes no memory.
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

/// Repeats `attempt`, which may fail for lack of memory, for as long as there is some reserve to give it.
pub fn drawing_on_reserve<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        let outcome = attempt();
        if outcome.is_ok() || !release_some_reserve() {
            return outcome;
        }
    }
}

/// Returns false if none is left.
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
    // SAFETY: the range is the end of the reserve, which nothing uses, and only this call has claimed it.
    unsafe {
        libc::munmap(
            std::ptr::without_provenance_mut(start + left - RESERVE_STEP),
            RESERVE_STEP,
        ) == 0
    }
}

/// Allocates nothing. It keeps the lock, so that of the threads that run out at once only one speaks.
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

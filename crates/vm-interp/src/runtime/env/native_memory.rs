//! Memory outside the heap, in amounts that a program chooses.
//!
//! The process ends when one of Rust's allocations fails, and under a resource limit a large one can. So a native first
//! asks here whether the memory is to be had, and gets an `OutOfMemoryError` if it is not. The question goes to the
//! system's allocator, because the executable's own exits even on `try_reserve`.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::runtime::{Env, Result, errors};

/// Less than this is not tried beforehand: a process that cannot get it cannot go on anyway.
const SMALL_AMOUNT: usize = 1 << 20;

impl Env<'_> {
    /// Makes an empty vector with room for `capacity` elements.
    pub fn vec_with_capacity<T>(self, capacity: usize) -> Result<Vec<T>> {
        self.check_native_memory(capacity.saturating_mul(size_of::<T>()))?;
        Ok(Vec::with_capacity(capacity))
    }

    /// Checks that `bytes` can be allocated now. It reserves nothing, so another thread may still take them first.
    #[inline]
    pub fn check_native_memory(self, bytes: usize) -> Result<()> {
        if bytes < SMALL_AMOUNT || is_available(bytes) {
            return Ok(());
        }
        Err(self.throw(
            errors::OUT_OF_MEMORY,
            format_args!("Unable to allocate {bytes} bytes"),
        ))
    }
}

#[cold]
fn is_available(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else {
        return false;
    };
    // SAFETY: the size is not zero. Without `black_box`, the compiler would remove an allocation that nothing uses.
    let block = std::hint::black_box(unsafe { System.alloc(layout) });
    if block.is_null() {
        return false;
    }
    // SAFETY: the block has just been allocated with this layout.
    unsafe { System.dealloc(block, layout) };
    true
}

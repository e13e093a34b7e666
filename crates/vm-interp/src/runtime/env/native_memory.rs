//! Checks that memory outside the Java heap is available, before a native method allocates an
//! amount that the Java program has chosen.
//!
//! The process ends when one of Rust's allocations fails, and a large one can fail under a resource
//! limit. A native method therefore first makes a trial allocation here, which throws
//! `OutOfMemoryError` if it fails. The trial goes directly to the system's allocator, because the
//! global allocator of the `minidvm` executable exits on any failure, even in `try_reserve`.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::runtime::{Env, Result, errors};

/// Amounts below this get no trial allocation. A process that cannot get so little cannot go on
/// anyway.
const SMALL_AMOUNT: usize = 1 << 20;

impl Env<'_> {
    /// Makes an empty vector with room for `capacity` elements.
    pub fn vec_with_capacity<T>(self, capacity: usize) -> Result<Vec<T>> {
        self.check_native_memory(capacity.saturating_mul(size_of::<T>()))?;
        Ok(Vec::with_capacity(capacity))
    }

    /// Checks that `bytes` can be allocated now. It reserves nothing, so another thread may still
    /// take them first.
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

/// Allocates and frees `bytes`, and returns whether the allocation succeeded.
#[cold]
fn is_available(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else {
        return false;
    };
    // SAFETY: the size is not zero. Without `black_box`, the compiler would remove an allocation
    // that nothing uses.
    let block = std::hint::black_box(unsafe { System.alloc(layout) });
    if block.is_null() {
        return false;
    }
    // SAFETY: the block has just been allocated with this layout.
    unsafe { System.dealloc(block, layout) };
    true
}

//! Bulk access to memory that other Java threads may write at the same time.
//!
//! Java allows a program to race on the elements of an array: each read then sees some value that
//! was written, and nothing worse happens. Rust has no bulk access with that meaning. Relaxed
//! atomics come closest, but the compiler does not vectorise them and `memchr` cannot take them.
//!
//! [`RacySlice`] therefore uses plain loads and stores, and Rust's memory model gives no guarantee
//! for a Java program that does race. The type confines that risk to this file, and follows three
//! rules so that a race can make a result wrong but cannot corrupt memory:
//!
//! - Every bit pattern is a valid element, and no element is a reference.
//! - No address or bound depends on two reads of an element giving the same value.
//! - No `&mut [T]` is ever made, and a `&[u8]` lives only for one search inside this module.

use std::cell::Cell;

use vm_interp::api::{Array, Element, Result};

/// A view of primitive elements that stay at one address for `'e`, but whose values may change.
#[derive(Clone, Copy)]
pub(crate) struct RacySlice<'e, T> {
    /// The elements are cells because two views on one thread may overlap.
    cells: &'e [Cell<T>],
}

impl<'e, T: Element> RacySlice<'e, T> {
    /// Returns a view of all the elements of `array`.
    #[inline]
    pub fn of(array: Array<'e, T>) -> Self {
        // SAFETY: the array has `len` aligned elements, and its handle keeps it alive and in place
        // for `'e`.
        unsafe { Self::from_raw_parts(array.as_ptr(), array.len()) }
    }

    /// Returns a view of `count` elements from `offset`, or throws
    /// `ArrayIndexOutOfBoundsException`.
    #[inline]
    pub fn region(array: Array<'e, T>, offset: i32, count: i32) -> Result<Self> {
        let cells = &Self::of(array).cells[array.range(offset, count)?];
        Ok(Self { cells })
    }

    /// Returns a view of `length` elements at `start`.
    ///
    /// # Safety
    /// `start` must be aligned and not null. The elements must stay allocated for `'e`, and must be
    /// writable if the view is written to.
    #[inline]
    pub unsafe fn from_raw_parts(start: *mut T, length: usize) -> Self {
        // SAFETY: the caller guarantees that the range is allocated and aligned, and a `Cell<T>`
        // has the layout of a `T`.
        let cells = unsafe { std::slice::from_raw_parts(start.cast(), length) };
        Self { cells }
    }

    /// Returns the elements as cells, for a loop that reads or writes them one at a time.
    #[inline]
    pub fn cells(self) -> &'e [Cell<T>] {
        self.cells
    }
}

impl RacySlice<'_, u8> {
    /// Returns the index of the first byte that equals `wanted`.
    #[inline]
    pub fn find_byte(self, wanted: u8) -> Option<usize> {
        // SAFETY: the search writes nothing, and the slice is not used after it.
        memchr::memchr(wanted, unsafe { self.bytes() })
    }

    /// Returns the index of the last byte that equals `wanted`.
    #[inline]
    pub fn rfind_byte(self, wanted: u8) -> Option<usize> {
        // SAFETY: the search writes nothing, and the slice is not used after it.
        memchr::memrchr(wanted, unsafe { self.bytes() })
    }

    /// Returns the index at which the bytes of `wanted` first occur.
    #[inline]
    pub fn find(self, wanted: RacySlice<u8>) -> Option<usize> {
        // SAFETY: the search writes nothing, and neither slice is used after it.
        unsafe { memchr::memmem::find(self.bytes(), wanted.bytes()) }
    }

    #[inline]
    pub fn is_ascii(self) -> bool {
        // SAFETY: the test writes nothing, and the slice is not used after it.
        unsafe { self.bytes() }.is_ascii()
    }

    /// Returns the index of the first byte that differs between two views of the same length.
    #[inline]
    pub fn mismatch(self, other: RacySlice<u8>) -> Option<usize> {
        /// The number of bytes that are compared at a time. Only the first chunk that differs is
        /// then searched byte by byte.
        const STRIDE: usize = 64;

        // SAFETY: the comparison writes nothing, and the slice is not used after it.
        let left = unsafe { self.bytes() };
        // SAFETY: the comparison writes nothing, and the slice is not used after it.
        let right = unsafe { other.bytes() };

        let mut chunks = left.chunks(STRIDE).zip(right.chunks(STRIDE));
        let start = chunks.position(|(left, right)| left != right)? * STRIDE;
        (start..left.len()).find(|&index| left[index] != right[index])
    }

    /// Reverses the bytes of each group of `size` bytes, which changes the groups' byte order.
    #[inline]
    pub fn reverse_groups(self, size: usize) {
        for group in self.cells.chunks_exact(size) {
            let (low, high) = group.split_at(size / 2);
            for (low, high) in low.iter().zip(high.iter().rev()) {
                low.set(high.replace(low.get()));
            }
        }
    }

    /// Borrows the bytes for a search routine that needs a slice.
    ///
    /// # Safety
    /// This thread must not write the bytes while the slice lives. The module's header covers
    /// writes by other threads.
    #[inline]
    unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: a `Cell<u8>` has the layout of a `u8`, and the caller does not write the cells.
        unsafe { std::slice::from_raw_parts(self.cells.as_ptr().cast(), self.cells.len()) }
    }
}

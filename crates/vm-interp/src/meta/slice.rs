//! A slice with a fixed layout, which compiled code can read.

use std::ops::Deref;

/// A `&'static [T]` whose layout is fixed. Rust leaves the layout of a slice reference unspecified.
#[repr(C)]
pub(crate) struct Slice<T: 'static> {
    start: *const T,
    pub(crate) length: usize,
}

// SAFETY: a `Slice` gives the same access as a `&[T]`, which is `Sync` if `T` is `Sync`.
unsafe impl<T: Sync> Sync for Slice<T> {}
// SAFETY: a `Slice` gives the same access as a `&[T]`, which is `Send` if `T` is `Sync`.
unsafe impl<T: Sync> Send for Slice<T> {}

impl<T> Clone for Slice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<T> {}

impl<T> Slice<T> {
    pub fn new(slice: &'static [T]) -> Slice<T> {
        Slice {
            start: slice.as_ptr(),
            length: slice.len(),
        }
    }

    /// Returns the elements with the `'static` lifetime, which `Deref` would shorten.
    #[inline(always)]
    pub fn whole(self) -> &'static [T] {
        // SAFETY: `new` took the pointer and the length from one `&'static [T]`.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

impl<T> Deref for Slice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.whole()
    }
}

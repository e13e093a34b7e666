//! A slice with a fixed layout, which compiled code can read.

use std::ops::Deref;

/// A `&'static [T]` whose layout is fixed.
#[repr(C)]
pub(crate) struct Slice<T: 'static> {
    start: *const T,
    pub(crate) length: usize,
}

// SAFETY: it stands for a shared slice.
unsafe impl<T: Sync> Sync for Slice<T> {}
// SAFETY: as above.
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

    #[inline(always)]
    pub fn whole(self) -> &'static [T] {
        // SAFETY: these are the parts of such a slice.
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

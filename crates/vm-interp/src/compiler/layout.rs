//! Where compiled code finds the VM's records' fields, in bytes.

use std::mem::offset_of;
use std::ops::Deref;

pub use crate::class::offsets::*;
use crate::stack::Stack;
use crate::{Method, Thread};

/// A `u16`.
pub const THREAD_ID: usize = offset_of!(Thread, id);
pub const THREAD_PEER: usize = offset_of!(Thread, peer);
pub const THREAD_MUTATOR: usize = offset_of!(Thread, mutator);
/// A `u64` for each argument of a call that passes into or out of compiled code.
pub const THREAD_ARGUMENTS: usize = offset_of!(Thread, arguments);
/// With the stack pointer below this `usize`, code must call `Env::check_compiled_stack`.
pub const THREAD_STACK_LIMIT: usize = offset_of!(Thread, stack) + Stack::COMPILED_LIMIT;
/// A `u32`: the method's entry, or 0.
pub const METHOD_COMPILED: usize = offset_of!(Method, tiering.compiled);
/// The length of a [`Slice`], which follows its address.
pub const SLICE_LENGTH: usize = offset_of!(Slice<u8>, length);

/// A `&'static [T]` whose layout is fixed.
#[repr(C)]
pub(crate) struct Slice<T: 'static> {
    start: *const T,
    length: usize,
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

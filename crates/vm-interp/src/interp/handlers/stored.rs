//! How fields and elements move between the heap and registers.

use vm_heap::{Memory, ObjRef};

use crate::interp::machine::Word;

/// The type of a field or an element.
pub trait Stored: 'static {
    type Register: Word;

    /// # Safety
    /// The object must have a slot of this type at `offset`.
    unsafe fn load(memory: Memory, object: ObjRef, offset: usize) -> Self::Register;

    /// # Safety
    /// The object must have a field, or a primitive element, of this type at `offset`.
    unsafe fn store(memory: Memory, object: ObjRef, offset: usize, value: Self::Register);
}

macro_rules! primitives {
    ($($type:ty => $register:ty),*) => {$(
        impl Stored for $type {
            type Register = $register;

            #[inline(always)]
            unsafe fn load(memory: Memory, object: ObjRef, offset: usize) -> $register {
                // SAFETY: by the caller's contract.
                unsafe { memory.load::<$type>(object, offset) }.into()
            }

            #[inline(always)]
            unsafe fn store(memory: Memory, object: ObjRef, offset: usize, value: $register) {
                // SAFETY: by the caller's contract.
                unsafe { memory.store(object, offset, value as $type) }
            }
        }
    )*};
}

primitives!(u8 => i32, i8 => i32, u16 => i32, i16 => i32, i32 => i32, i64 => i64, f64 => f64);

impl Stored for ObjRef {
    type Register = Option<ObjRef>;

    #[inline(always)]
    unsafe fn load(memory: Memory, object: ObjRef, offset: usize) -> Option<ObjRef> {
        // SAFETY: by the caller's contract.
        unsafe { memory.load_ref(object, offset) }
    }

    #[inline(always)]
    unsafe fn store(memory: Memory, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        // SAFETY: by the caller's contract.
        unsafe { memory.store_ref(object, offset, value) }
    }
}

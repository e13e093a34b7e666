//! How fields and elements move between the heap and registers.

use vm_heap::{Memory, ObjRef};

use crate::interp::machine::RegisterValue;

/// The type that a field or an array element has in the heap.
pub trait Stored: 'static {
    /// The type that the value has in a register, where small integers are widened to `i32`.
    type Register: RegisterValue;

    /// Reads the value at `offset` bytes from the start of `object`.
    ///
    /// # Safety
    /// The object must be live, and have a field or an element of this type at `offset`.
    unsafe fn load(memory: Memory, object: ObjRef, offset: usize) -> Self::Register;

    /// Writes the value at `offset` bytes from the start of `object`.
    ///
    /// # Safety
    /// The object must be live, and have a field or a primitive element of this type at `offset`.
    unsafe fn store(memory: Memory, object: ObjRef, offset: usize, value: Self::Register);
}

macro_rules! primitives {
    ($($type:ty => $register:ty),*) => {$(
        impl Stored for $type {
            type Register = $register;

            #[inline(always)]
            unsafe fn load(memory: Memory, object: ObjRef, offset: usize) -> $register {
                // SAFETY: the caller promises that the object has a value of this type at `offset`.
                unsafe { memory.load::<$type>(object, offset) }.into()
            }

            #[inline(always)]
            unsafe fn store(memory: Memory, object: ObjRef, offset: usize, value: $register) {
                // SAFETY: the caller promises that the object has a value of this type at `offset`.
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
        // SAFETY: the caller promises that the object has a reference at `offset`.
        unsafe { memory.load_ref(object, offset) }
    }

    #[inline(always)]
    unsafe fn store(memory: Memory, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        // SAFETY: the caller promises that the object has a reference field at `offset`.
        unsafe { memory.store_ref(object, offset, value) }
    }
}

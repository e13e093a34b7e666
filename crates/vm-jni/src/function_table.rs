//! Builds the function tables of `JNIEnv` and `JavaVM`, with each entry checked by the compiler.
//!
//! The `jni-sys` crate declares both tables as `jni.h` does. A *slot* is one field of such a table.
//! It is chosen by name, so `jni-sys` decides its position. Our functions take richer types than
//! `jni.h` has, such as `Ref` for `jobject`, and [`SameAbi`] lists which type may stand for which.
//! Putting a function in a slot compiles only if every parameter and the result match in that way.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// States that `Self` is passed to and from C exactly as the `jni-sys` type `C` is.
pub trait SameAbi<C> {}

/// Implements [`SameAbi`] for each row, which names one of our types and then the `jni-sys` type
/// that it stands for.
macro_rules! same_abi {
    ($($ours:ty => $theirs:ty),* $(,)?) => {
        $(impl $crate::function_table::SameAbi<$theirs> for $ours {})*
    };
}
pub(crate) use same_abi;

same_abi! {
    () => (), c_void => c_void, u8 => u8, i8 => i8, u16 => u16, i16 => i16,
    i32 => i32, i64 => i64, f32 => f32, f64 => f64,
}

impl<T: SameAbi<C>, C> SameAbi<*const C> for *mut T {}
impl<T: SameAbi<C>, C> SameAbi<*mut C> for *mut T {}

/// A table with the layout of the `jni-sys` type `T`. Only C code reads it. Its reserved slots, and
/// those of later versions of JNI, stay null.
#[repr(transparent)]
pub struct FunctionTable<T>(MaybeUninit<T>);

// SAFETY: a table holds only nulls and the addresses of functions, which any thread may have.
unsafe impl<T> Send for FunctionTable<T> {}
// SAFETY: nothing changes a table through a shared reference.
unsafe impl<T> Sync for FunctionTable<T> {}

impl<T> FunctionTable<T> {
    /// Returns a table in which every slot is null.
    pub fn empty() -> Self {
        FunctionTable(MaybeUninit::zeroed())
    }

    /// Returns the slot at `offset`. The second argument is never called: it only gives the type
    /// of the slot. Use the `slot!` macro, which derives both from a name.
    pub fn slot<F>(&mut self, offset: usize, _field: fn(&T) -> F) -> Slot<'_, F> {
        Slot {
            address: &mut self.words()[offset / size_of::<usize>()],
            signature: PhantomData,
        }
    }

    /// Returns the contents of the slots, in order.
    pub fn words(&mut self) -> &mut [usize] {
        const { assert!(align_of::<T>() == align_of::<usize>()) };
        let length = size_of::<T>() / size_of::<usize>();
        // SAFETY: the table is aligned for `usize` and `length` words long, and `empty` has
        // initialised all of it.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), length) }
    }
}

/// Returns the [`Slot`] of `$table` that has this name in this version of JNI.
macro_rules! slot {
    ($table:ident, $version:ident.$name:ident) => {{
        let offset = $crate::function_table::offset_in(&$table, |start| {
            // SAFETY: `start` points to the table, and the field's address is taken without a read.
            unsafe { (&raw const (*start).$version.$name).addr() }
        });
        // SAFETY: the closure that reads the union's field is never called.
        $table.slot(offset, |table| unsafe { table.$version.$name })
    }};
}
pub(crate) use slot;

/// Returns the offset in `table` of the field whose address `locate` computes.
pub fn offset_in<T>(table: &FunctionTable<T>, locate: fn(*const T) -> usize) -> usize {
    let start = table.0.as_ptr();
    locate(start) - start.addr()
}

/// One slot of a table, for a function that `jni-sys` declares with type `F`.
pub struct Slot<'t, F> {
    address: &'t mut usize,
    signature: PhantomData<F>,
}

impl<F> Slot<'_, F> {
    /// Stores a function without checking its signature. This is for functions written in C.
    pub fn set_unchecked(self, function: *const ()) {
        debug_assert_eq!(*self.address, 0, "a slot is set only once");
        *self.address = function.expose_provenance();
    }
}

/// Defines `Slot::set` for functions with one particular number of parameters. The macro takes a
/// pair of names for each parameter: one for our type and one for the `jni-sys` type.
macro_rules! define_set {
    ($($ours:ident: $theirs:ident),*) => {
        impl<$($theirs,)* Returns> Slot<'_, unsafe extern "system" fn($($theirs),*) -> Returns> {
            /// Stores a function whose parameters and result match those of the slot.
            pub fn set<$($ours: SameAbi<$theirs>,)* R: SameAbi<Returns>>(
                self,
                function: unsafe extern "C" fn($($ours),*) -> R,
            ) {
                self.set_unchecked(function as *const ());
            }
        }
    };
}

define_set!(A1: C1);
define_set!(A1: C1, A2: C2);
define_set!(A1: C1, A2: C2, A3: C3);
define_set!(A1: C1, A2: C2, A3: C3, A4: C4);
define_set!(A1: C1, A2: C2, A3: C3, A4: C4, A5: C5);

impl<C1, C2> Slot<'_, unsafe extern "system" fn(C1, C2) -> !> {
    /// Like `set`, for a function that never returns.
    pub fn set_diverging<A1: SameAbi<C1>, A2: SameAbi<C2>>(
        self,
        function: unsafe extern "C" fn(A1, A2) -> !,
    ) {
        self.set_unchecked(function as *const ());
    }
}

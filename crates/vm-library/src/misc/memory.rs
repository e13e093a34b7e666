//! The natives through which `jdk.internal.misc.Unsafe` reads, writes and allocates memory.
//!
//! A *place* is an object and a byte offset in it, or null and a raw address. Nothing here checks
//! that a place is valid. The Java code that calls `Unsafe` must guarantee that, as the
//! specification of the class demands: the class library's atomics, var handles and buffers check
//! their bounds first, and a program that uses `sun.misc.Unsafe` takes on the same duty.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use vm_dex::Shorty;
use vm_heap::{ObjRef, Primitive};
use vm_interp::api::{ClassNatives, Env, Obj, natives};

use crate::racy_slice::RacySlice;

/// Builds the table of natives. Each row of input gives a primitive type, the names of its four
/// accessors, and the signatures of the plain getter and setter, which are overloaded.
macro_rules! with_accessors {
    ($(
        $type:ty: $get:literal $put:literal $get_volatile:literal $put_volatile:literal,
        $get_signature:literal $put_signature:literal;
    )*) => {
        natives! {
            "jdk/internal/misc/Unsafe" {
                $(
                    $get $get_signature => unchecked!(get::<$type>; env, this, base, offset),
                    $put $put_signature => unchecked!(put::<$type>; env, this, base, offset, value),
                    $get_volatile => unchecked!(get_volatile::<$type>; env, this, base, offset),
                    $put_volatile =>
                        unchecked!(put_volatile::<$type>; env, this, base, offset, value),
                )*
                "getBoolean" => unchecked!(get_boolean; env, this, base, offset),
                "putBoolean" => unchecked!(put_boolean; env, this, base, offset, value),
                "getBooleanVolatile" => unchecked!(get_boolean_volatile; env, this, base, offset),
                "putBooleanVolatile" =>
                    unchecked!(put_boolean_volatile; env, this, base, offset, value),
                "getReference" => unchecked!(get_reference; env, this, base, offset),
                "putReference" => unchecked!(put_reference; env, this, base, offset, value),
                "getReferenceVolatile" => unchecked!(get_reference; env, this, base, offset),
                "putReferenceVolatile" =>
                    unchecked!(put_reference_volatile; env, this, base, offset, value),
                "compareAndExchangeInt" =>
                    unchecked!(exchange_int; env, this, base, offset, expected, value),
                "compareAndExchangeLong" =>
                    unchecked!(exchange_long; env, this, base, offset, expected, value),
                "compareAndExchangeReference" =>
                    unchecked!(exchange_reference; env, this, base, offset, expected, value),
                "compareAndSetInt" => unchecked!(set_int; env, this, base, offset, expected, value),
                "compareAndSetLong" =>
                    unchecked!(set_long; env, this, base, offset, expected, value),
                "compareAndSetReference" =>
                    unchecked!(set_reference; env, this, base, offset, expected, value),
                "loadFence" => |_: Env| fence(Acquire),
                "storeFence" => |_: Env| fence(Release),
                "fullFence" => |_: Env| fence(SeqCst),
                "allocateMemory0" => allocate,
                "reallocateMemory0" => unchecked!(reallocate; env, this, block, bytes),
                "freeMemory0" => unchecked!(free; env, this, block),
                "setMemory0" => unchecked!(fill; env, this, base, offset, bytes, value),
                "copyMemory0" => unchecked!(copy; env, this, source, from, target, to, bytes),
                "copySwapMemory0" =>
                    unchecked!(copy_swapping; env, this, source, from, target, to, bytes, size),
            }
        }
    };
}

pub(super) const NATIVES: &[ClassNatives] = with_accessors! {
    i8: "getByte" "putByte" "getByteVolatile" "putByteVolatile",
        "(Ljava/lang/Object;J)B" "(Ljava/lang/Object;JB)V";
    u16: "getChar" "putChar" "getCharVolatile" "putCharVolatile",
        "(Ljava/lang/Object;J)C" "(Ljava/lang/Object;JC)V";
    i16: "getShort" "putShort" "getShortVolatile" "putShortVolatile",
        "(Ljava/lang/Object;J)S" "(Ljava/lang/Object;JS)V";
    i32: "getInt" "putInt" "getIntVolatile" "putIntVolatile",
        "(Ljava/lang/Object;J)I" "(Ljava/lang/Object;JI)V";
    i64: "getLong" "putLong" "getLongVolatile" "putLongVolatile",
        "(Ljava/lang/Object;J)J" "(Ljava/lang/Object;JJ)V";
    f32: "getFloat" "putFloat" "getFloatVolatile" "putFloatVolatile",
        "(Ljava/lang/Object;J)F" "(Ljava/lang/Object;JF)V";
    f64: "getDouble" "putDouble" "getDoubleVolatile" "putDoubleVolatile",
        "(Ljava/lang/Object;J)D" "(Ljava/lang/Object;JD)V";
};

/// Returns the address of a place.
///
/// # Safety
/// The offset must lie inside `base`, unless that is null.
#[inline(always)]
unsafe fn address(base: Option<Obj>, offset: i64) -> *mut u8 {
    match base {
        // SAFETY: the Java caller of `Unsafe` vouches that the offset lies inside `base`, unless
        // that is null.
        Some(object) => unsafe { object.env().memory().address(object.raw(), offset as usize) },
        None => with_exposed_provenance_mut(offset as usize),
    }
}

/// Implements `Unsafe.getInt` and the other plain getters, which allow an unaligned place.
///
/// # Safety
/// The place must hold a `T`.
unsafe fn get<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64) -> T {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a `T`.
    unsafe { address(base, offset).cast::<T>().read_unaligned() }
}

/// Implements `Unsafe.putInt` and the other plain setters, which allow an unaligned place.
///
/// # Safety
/// The place must hold a `T`.
unsafe fn put<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64, value: T) {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a `T`.
    unsafe { address(base, offset).cast::<T>().write_unaligned(value) }
}

/// Implements `Unsafe.getIntVolatile` and the other volatile getters.
///
/// # Safety
/// The place must hold an aligned `T`.
unsafe fn get_volatile<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64) -> T {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds an aligned `T`.
    let value = unsafe { T::load(address(base, offset)) };
    fence(Acquire);
    value
}

/// Implements `Unsafe.putIntVolatile` and the other volatile setters.
///
/// # Safety
/// The place must hold an aligned `T`.
unsafe fn put_volatile<T: Primitive>(
    _: Env,
    _unsafe: Obj,
    base: Option<Obj>,
    offset: i64,
    value: T,
) {
    fence(Release);
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds an aligned `T`.
    unsafe { value.store(address(base, offset)) };
    fence(SeqCst);
}

/// Implements `Unsafe.getBoolean`. Any byte other than zero reads as true.
///
/// # Safety
/// The place must hold a `boolean`.
unsafe fn get_boolean(env: Env, this: Obj, base: Option<Obj>, offset: i64) -> bool {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a `boolean`.
    unsafe { get::<i8>(env, this, base, offset) != 0 }
}

/// Implements `Unsafe.putBoolean`, which stores the byte 0 or 1.
///
/// # Safety
/// The place must hold a `boolean`.
unsafe fn put_boolean(env: Env, this: Obj, base: Option<Obj>, offset: i64, value: bool) {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a `boolean`.
    unsafe { put(env, this, base, offset, i8::from(value)) }
}

/// Implements `Unsafe.getBooleanVolatile`. Any byte other than zero reads as true.
///
/// # Safety
/// The place must hold a `boolean`.
unsafe fn get_boolean_volatile(env: Env, this: Obj, base: Option<Obj>, offset: i64) -> bool {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a `boolean`.
    unsafe { get_volatile::<i8>(env, this, base, offset) != 0 }
}

/// Implements `Unsafe.putBooleanVolatile`, which stores the byte 0 or 1.
///
/// # Safety
/// The place must hold a `boolean`.
unsafe fn put_boolean_volatile(env: Env, this: Obj, base: Option<Obj>, offset: i64, value: bool) {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a `boolean`.
    unsafe { put_volatile(env, this, base, offset, i8::from(value)) }
}

/// Implements `Unsafe.compareAndExchangeInt`. Stores `value` if the place holds `expected`, and
/// returns the value that it found.
///
/// # Safety
/// The place must hold an aligned `int`.
unsafe fn exchange_int(
    _: Env,
    _unsafe: Obj,
    base: Option<Obj>,
    offset: i64,
    expected: i32,
    value: i32,
) -> i32 {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds an aligned `int`.
    let place = unsafe { AtomicI32::from_ptr(address(base, offset).cast()) };
    place
        .compare_exchange(expected, value, SeqCst, SeqCst)
        .unwrap_or_else(|found| found)
}

/// Implements `Unsafe.compareAndSetInt`. Stores `value` if the place holds `expected`, and returns
/// whether it did.
///
/// # Safety
/// The place must hold an aligned `int`.
unsafe fn set_int(
    env: Env,
    this: Obj,
    base: Option<Obj>,
    offset: i64,
    expected: i32,
    value: i32,
) -> bool {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds an aligned `int`.
    unsafe { exchange_int(env, this, base, offset, expected, value) == expected }
}

/// Implements `Unsafe.compareAndExchangeLong`. Stores `value` if the place holds `expected`, and
/// returns the value that it found.
///
/// # Safety
/// The place must hold an aligned `long`.
unsafe fn exchange_long(
    _: Env,
    _unsafe: Obj,
    base: Option<Obj>,
    offset: i64,
    expected: i64,
    value: i64,
) -> i64 {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds an aligned `long`.
    let place = unsafe { AtomicI64::from_ptr(address(base, offset).cast()) };
    place
        .compare_exchange(expected, value, SeqCst, SeqCst)
        .unwrap_or_else(|found| found)
}

/// Implements `Unsafe.compareAndSetLong`. Stores `value` if the place holds `expected`, and returns
/// whether it did.
///
/// # Safety
/// The place must hold an aligned `long`.
unsafe fn set_long(
    env: Env,
    this: Obj,
    base: Option<Obj>,
    offset: i64,
    expected: i64,
    value: i64,
) -> bool {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds an aligned `long`.
    unsafe { exchange_long(env, this, base, offset, expected, value) == expected }
}

/// Implements `Unsafe.getReference` and `getReferenceVolatile`, which read a reference from an
/// object.
///
/// # Safety
/// The place must hold a reference.
unsafe fn get_reference<'e>(
    _: Env<'e>,
    _unsafe: Obj,
    base: Obj<'e>,
    offset: i64,
) -> Option<Obj<'e>> {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds a reference.
    unsafe { base.load(offset as usize, Shorty::Object) }.object()
}

/// Implements `Unsafe.putReference`, which stores a reference with the write barrier.
///
/// # Safety
/// The place must be a reference field or element that can hold `value`.
unsafe fn put_reference(_: Env, _unsafe: Obj, base: Obj, offset: i64, value: Option<Obj>) {
    // SAFETY: the Java caller of `Unsafe` vouches that the place is a reference field or element
    // that can hold `value`.
    unsafe { base.store(offset as usize, value.into()) }
}

/// Implements `Unsafe.putReferenceVolatile`, which follows the store with a full fence.
///
/// # Safety
/// The place must be a reference field or element that can hold `value`.
unsafe fn put_reference_volatile(env: Env, this: Obj, base: Obj, offset: i64, value: Option<Obj>) {
    // SAFETY: the Java caller of `Unsafe` vouches that the place is a reference field or element
    // that can hold `value`.
    unsafe { put_reference(env, this, base, offset, value) };
    fence(SeqCst);
}

/// Stores `value` if the place holds `expected`. Returns the reference that it found, as `Ok` if it
/// stored and as `Err` if not.
///
/// # Safety
/// The place must be a reference field or element that can hold `value`.
unsafe fn swap_if(
    base: Obj,
    offset: i64,
    expected: Option<Obj>,
    value: Option<Obj>,
) -> Result<Option<ObjRef>, Option<ObjRef>> {
    let memory = base.env().memory();
    let expected = expected.map(Obj::raw);
    let value = value.map(Obj::raw);
    // SAFETY: the Java caller of `Unsafe` vouches that the place is a reference field or element
    // that can hold `value`.
    unsafe { memory.compare_exchange_ref(base.raw(), offset as usize, expected, value) }
}

/// Implements `Unsafe.compareAndSetReference`. Stores `value` if the place holds `expected`, and
/// returns whether it did.
///
/// # Safety
/// The place must be a reference field or element that can hold `value`.
unsafe fn set_reference(
    _: Env,
    _unsafe: Obj,
    base: Obj,
    offset: i64,
    expected: Option<Obj>,
    value: Option<Obj>,
) -> bool {
    // SAFETY: the Java caller of `Unsafe` vouches that the place is a reference field or element
    // that can hold `value`.
    unsafe { swap_if(base, offset, expected, value) }.is_ok()
}

/// Implements `Unsafe.compareAndExchangeReference`. Stores `value` if the place holds `expected`,
/// and returns the reference that it found.
///
/// # Safety
/// The place must be a reference field or element that can hold `value`.
unsafe fn exchange_reference<'e>(
    env: Env<'e>,
    _unsafe: Obj,
    base: Obj,
    offset: i64,
    expected: Option<Obj>,
    value: Option<Obj>,
) -> Option<Obj<'e>> {
    // SAFETY: the Java caller of `Unsafe` vouches that the place is a reference field or element
    // that can hold `value`.
    let found = unsafe { swap_if(base, offset, expected, value) }.unwrap_or_else(|found| found);
    // SAFETY: the reference was just read from a live object, with no safepoint since.
    found.map(|found| unsafe { env.local(found) })
}

/// Implements `Unsafe.allocateMemory0`. Returns the address of a new block, or 0 if there is no
/// memory.
fn allocate(_: Env, _unsafe: Obj, bytes: i64) -> i64 {
    // SAFETY: `malloc` accepts any size.
    unsafe { libc::malloc(bytes as usize) }.expose_provenance() as i64
}

/// Implements `Unsafe.reallocateMemory0`. Returns the address of the resized block, or 0 if there
/// is no memory.
///
/// # Safety
/// The block must be null or a live allocation of `Unsafe`.
unsafe fn reallocate(_: Env, _unsafe: Obj, block: i64, bytes: i64) -> i64 {
    // SAFETY: the Java caller of `Unsafe` vouches that the block is null or a live allocation of
    // `Unsafe`.
    unsafe { libc::realloc(address(None, block).cast(), bytes as usize) }.expose_provenance() as i64
}

/// Implements `Unsafe.freeMemory0`, which returns a block to the C allocator.
///
/// # Safety
/// The block must be null or a live allocation of `Unsafe`.
unsafe fn free(_: Env, _unsafe: Obj, block: i64) {
    // SAFETY: the Java caller of `Unsafe` vouches that the block is null or a live allocation of
    // `Unsafe`.
    unsafe { libc::free(address(None, block).cast()) }
}

/// Implements `Unsafe.setMemory0`, which sets each byte of a range to `value`.
///
/// # Safety
/// The place must hold `bytes` bytes of primitive data.
unsafe fn fill(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64, bytes: i64, value: i8) {
    // SAFETY: the Java caller of `Unsafe` vouches that the place holds `bytes` bytes of primitive
    // data.
    unsafe { address(base, offset).write_bytes(value as u8, bytes as usize) }
}

/// Implements `Unsafe.copyMemory0`, which copies between two ranges that may overlap.
///
/// # Safety
/// Each place must hold `bytes` bytes of primitive data.
unsafe fn copy(
    _: Env,
    _unsafe: Obj,
    source: Option<Obj>,
    from: i64,
    target: Option<Obj>,
    to: i64,
    bytes: i64,
) {
    // SAFETY: the Java caller of `Unsafe` vouches that each place holds `bytes` bytes of primitive
    // data.
    unsafe { address(source, from).copy_to(address(target, to), bytes as usize) }
}

/// Implements `Unsafe.copySwapMemory0`, which copies elements of `size` bytes and reverses the byte
/// order of each.
///
/// # Safety
/// Each place must hold `bytes` bytes of primitive data.
#[allow(
    clippy::too_many_arguments,
    reason = "the Java method has these parameters"
)]
unsafe fn copy_swapping(
    env: Env,
    this: Obj,
    source: Option<Obj>,
    from: i64,
    target: Option<Obj>,
    to: i64,
    bytes: i64,
    size: i64,
) {
    // SAFETY: the Java caller of `Unsafe` vouches that each place holds `bytes` bytes of primitive
    // data.
    let copied = unsafe {
        copy(env, this, source, from, target, to, bytes);
        RacySlice::from_raw_parts(address(target, to), bytes as usize)
    };
    copied.reverse_groups(size as usize);
}

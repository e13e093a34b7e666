//! `Unsafe`'s reads and writes. A place is an object and a byte offset in it, or null and a raw address.
//!
//! Nothing is checked. That the place exists and holds the type in question is the Java caller's promise, on which
//! every `unsafe` block here rests.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use vm_heap::{ObjRef, Primitive};
use vm_interp::{ClassNatives, Env, Obj, natives};

/// The table, with the four accessors of each primitive type.
macro_rules! with_accessors {
    ($($get:literal $put:literal $get_volatile:literal $put_volatile:literal $type:ty, $read:literal $write:literal;)*) => {
        natives! {
            "jdk/internal/misc/Unsafe" {
                $(
                    $get $read => get::<$type>,
                    $put $write => put::<$type>,
                    $get_volatile => get_volatile::<$type>,
                    $put_volatile => put_volatile::<$type>,
                )*
                "getBoolean" => |env: Env, this: Obj, base: Option<Obj>, at: i64| get::<i8>(env, this, base, at) != 0,
                "putBoolean" => |env: Env, this: Obj, base: Option<Obj>, at: i64, value: bool| {
                    put(env, this, base, at, i8::from(value))
                },
                "getBooleanVolatile" => |env: Env, this: Obj, base: Option<Obj>, at: i64| {
                    get_volatile::<i8>(env, this, base, at) != 0
                },
                "putBooleanVolatile" => |env: Env, this: Obj, base: Option<Obj>, at: i64, value: bool| {
                    put_volatile(env, this, base, at, i8::from(value))
                },
                "getReference" => get_reference,
                "putReference" => put_reference,
                "getReferenceVolatile" => get_reference,
                "putReferenceVolatile" => |env: Env, this: Obj, base: Obj, at: i64, value: Option<Obj>| {
                    put_reference(env, this, base, at, value);
                    fence(SeqCst);
                },
                "compareAndExchangeInt" => exchange_int,
                "compareAndExchangeLong" => exchange_long,
                "compareAndExchangeReference" => exchange_reference,
                "compareAndSetInt" => |env: Env, this: Obj, base: Option<Obj>, at: i64, expected: i32, value: i32| {
                    exchange_int(env, this, base, at, expected, value) == expected
                },
                "compareAndSetLong" => |env: Env, this: Obj, base: Option<Obj>, at: i64, expected: i64, value: i64| {
                    exchange_long(env, this, base, at, expected, value) == expected
                },
                "compareAndSetReference" => set_reference,
                "loadFence" => |_: Env| fence(Acquire),
                "storeFence" => |_: Env| fence(Release),
                "fullFence" => |_: Env| fence(SeqCst),
                "allocateMemory0" => |env: Env, this: Obj, bytes: i64| reallocate(env, this, 0, bytes),
                "reallocateMemory0" => reallocate,
                "freeMemory0" => free,
                "setMemory0" => fill,
                "copyMemory0" => copy,
                "copySwapMemory0" => copy_swapping,
            }
        }
    };
}

pub(super) const NATIVES: &[ClassNatives] = with_accessors! {
    "getByte" "putByte" "getByteVolatile" "putByteVolatile" i8, "(Ljava/lang/Object;J)B" "(Ljava/lang/Object;JB)V";
    "getChar" "putChar" "getCharVolatile" "putCharVolatile" u16, "(Ljava/lang/Object;J)C" "(Ljava/lang/Object;JC)V";
    "getShort" "putShort" "getShortVolatile" "putShortVolatile" i16, "(Ljava/lang/Object;J)S" "(Ljava/lang/Object;JS)V";
    "getInt" "putInt" "getIntVolatile" "putIntVolatile" i32, "(Ljava/lang/Object;J)I" "(Ljava/lang/Object;JI)V";
    "getLong" "putLong" "getLongVolatile" "putLongVolatile" i64, "(Ljava/lang/Object;J)J" "(Ljava/lang/Object;JJ)V";
    "getFloat" "putFloat" "getFloatVolatile" "putFloatVolatile" f32, "(Ljava/lang/Object;J)F" "(Ljava/lang/Object;JF)V";
    "getDouble" "putDouble" "getDoubleVolatile" "putDoubleVolatile" f64, "(Ljava/lang/Object;J)D" "(Ljava/lang/Object;JD)V";
};

#[inline(always)]
fn address(base: Option<Obj>, offset: i64) -> *mut u8 {
    match base {
        // SAFETY: see the module.
        Some(object) => unsafe { object.env().memory().address(object.raw(), offset as usize) },
        None => with_exposed_provenance_mut(offset as usize),
    }
}

fn get<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64) -> T {
    // SAFETY: see the module.
    unsafe { address(base, offset).cast::<T>().read_unaligned() }
}

fn put<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64, value: T) {
    // SAFETY: see the module.
    unsafe { address(base, offset).cast::<T>().write_unaligned(value) }
}

fn get_volatile<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64) -> T {
    // SAFETY: see the module.
    let value = unsafe { T::load(address(base, offset)) };
    fence(Acquire);
    value
}

fn put_volatile<T: Primitive>(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64, value: T) {
    fence(Release);
    // SAFETY: see the module.
    unsafe { value.store(address(base, offset)) };
    fence(SeqCst);
}

fn exchange_int(
    _: Env,
    _unsafe: Obj,
    base: Option<Obj>,
    offset: i64,
    expected: i32,
    value: i32,
) -> i32 {
    // SAFETY: see the module.
    let place = unsafe { AtomicI32::from_ptr(address(base, offset).cast()) };
    place
        .compare_exchange(expected, value, SeqCst, SeqCst)
        .unwrap_or_else(|found| found)
}

fn exchange_long(
    _: Env,
    _unsafe: Obj,
    base: Option<Obj>,
    offset: i64,
    expected: i64,
    value: i64,
) -> i64 {
    // SAFETY: see the module.
    let place = unsafe { AtomicI64::from_ptr(address(base, offset).cast()) };
    place
        .compare_exchange(expected, value, SeqCst, SeqCst)
        .unwrap_or_else(|found| found)
}

fn get_reference<'e>(_: Env<'e>, _unsafe: Obj, base: Obj<'e>, offset: i64) -> Option<Obj<'e>> {
    // SAFETY: see the module.
    unsafe { base.load(offset as usize, b'L') }.object()
}

fn put_reference(_: Env, _unsafe: Obj, base: Obj, offset: i64, value: Option<Obj>) {
    // SAFETY: see the module.
    unsafe { base.store(offset as usize, value.into()) }
}

fn swap_if(
    base: Obj,
    offset: i64,
    expected: Option<Obj>,
    value: Option<Obj>,
) -> Result<Option<ObjRef>, Option<ObjRef>> {
    let (expected, value) = (expected.map(Obj::raw), value.map(Obj::raw));
    // SAFETY: see the module.
    unsafe {
        base.env()
            .memory()
            .compare_exchange_ref(base.raw(), offset as usize, expected, value)
    }
}

fn set_reference(
    _: Env,
    _unsafe: Obj,
    base: Obj,
    offset: i64,
    expected: Option<Obj>,
    value: Option<Obj>,
) -> bool {
    swap_if(base, offset, expected, value).is_ok()
}

fn exchange_reference<'e>(
    env: Env<'e>,
    _unsafe: Obj,
    base: Obj,
    offset: i64,
    expected: Option<Obj>,
    value: Option<Obj>,
) -> Option<Obj<'e>> {
    let found = swap_if(base, offset, expected, value).unwrap_or_else(|found| found);
    // SAFETY: it has just been read from a live object.
    found.map(|found| unsafe { env.local(found) })
}

/// 0 if there is no memory.
fn reallocate(_: Env, _unsafe: Obj, block: i64, bytes: i64) -> i64 {
    // SAFETY: see the module.
    unsafe { libc::realloc(address(None, block).cast(), bytes as usize) }.expose_provenance() as i64
}

fn free(_: Env, _unsafe: Obj, block: i64) {
    // SAFETY: see the module.
    unsafe { libc::free(address(None, block).cast()) }
}

fn fill(_: Env, _unsafe: Obj, base: Option<Obj>, offset: i64, bytes: i64, value: i8) {
    // SAFETY: see the module.
    unsafe { address(base, offset).write_bytes(value as u8, bytes as usize) }
}

fn copy(
    _: Env,
    _unsafe: Obj,
    source: Option<Obj>,
    from: i64,
    target: Option<Obj>,
    to: i64,
    bytes: i64,
) {
    // SAFETY: see the module.
    unsafe { address(source, from).copy_to(address(target, to), bytes as usize) }
}

/// Copies elements of `size` bytes, turning each round.
#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
fn copy_swapping(
    env: Env,
    this: Obj,
    source: Option<Obj>,
    from: i64,
    target: Option<Obj>,
    to: i64,
    bytes: i64,
    size: i64,
) {
    copy(env, this, source, from, target, to, bytes);
    // SAFETY: see the module. A race on these bytes would be one with the copy too.
    let copied = unsafe { std::slice::from_raw_parts_mut(address(target, to), bytes as usize) };
    copied
        .chunks_exact_mut(size as usize)
        .for_each(<[u8]>::reverse);
}

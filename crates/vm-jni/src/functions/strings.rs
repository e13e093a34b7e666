//! The JNI functions for strings.
//!
//! C code always gets a copy of the characters, because most strings are stored in Latin-1 and JNI
//! deals in UTF-16 and modified UTF-8.

use std::ffi::c_char;

use vm_interp::api::{Obj, Result, args};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Boolean, Out, Span, Text, count, report};

/// Returns the object that `reference` refers to. Throws unless it is a `String`.
fn string(jni: Jni, reference: Ref) -> Result<Obj> {
    jni.instance(reference, jni.well_known().string)
}

/// Implements `NewString`.
///
/// # Safety
/// `units` must be null or hold `length` UTF-16 code units.
pub unsafe extern "C" fn new(env: &JniEnv, units: Span<u16>, length: i32) -> Ref {
    env.enter(|jni| {
        // SAFETY: the caller guarantees that `units` holds `length` elements.
        let units = unsafe { units.read(jni, count(jni, length)?) }?;
        jni.new_local(jni.string_from_utf16(units)?)
    })
}

/// Implements `NewStringUTF`. Returns null if `text` is null.
pub extern "C" fn new_utf(env: &JniEnv, text: Text) -> Ref {
    env.enter(|jni| {
        jni.new_local(
            text.lenient()
                .map(|text| jni.string_from_mutf8(&text))
                .transpose()?,
        )
    })
}

/// Implements `GetStringLength`.
pub extern "C" fn length(env: &JniEnv, text: Ref) -> i32 {
    env.enter(|jni| Ok(string(jni, text)?.call("length", "()I", &[])?.int()))
}

/// Implements `GetStringUTFLength`.
pub extern "C" fn utf_length(env: &JniEnv, text: Ref) -> i32 {
    env.enter(|jni| Ok(string(jni, text)?.copyable_string()?.mutf8().len() as i32))
}

/// Returns a zero-terminated copy of `units` in native memory, which [`release`] frees.
fn lend<T: Copy>(jni: Jni, units: &[T], is_copy: Out<Boolean>) -> Result<*mut T> {
    report(is_copy, true.into());
    // SAFETY: `calloc` has no preconditions.
    let copy = unsafe { libc::calloc(units.len() + 1, size_of::<T>()) }.cast::<T>();
    if copy.is_null() {
        return Err(jni.throw_out_of_memory());
    }
    // SAFETY: `copy` is a new allocation with room for `units.len() + 1` elements.
    unsafe { copy.copy_from_nonoverlapping(units.as_ptr(), units.len()) };
    Ok(copy)
}

/// Implements `GetStringChars` and `GetStringCritical`.
pub extern "C" fn chars(env: &JniEnv, text: Ref, is_copy: Out<Boolean>) -> *mut u16 {
    env.enter(|jni| lend(jni, &string(jni, text)?.copyable_string()?.utf16(), is_copy))
}

/// Implements `GetStringUTFChars`. As on Android, it returns null for a null string.
pub extern "C" fn utf_chars(env: &JniEnv, text: Ref, is_copy: Out<Boolean>) -> *mut c_char {
    env.enter(|jni| match text {
        Ref::NULL => Ok(std::ptr::null_mut()),
        _ => lend(
            jni,
            string(jni, text)?.copyable_string()?.mutf8().as_bytes(),
            is_copy,
        ),
    })
    .cast()
}

/// Implements `ReleaseStringChars`, `ReleaseStringUTFChars` and `ReleaseStringCritical`.
///
/// # Safety
/// `copy` must be null, or a result of [`lend`] that has not been released yet.
pub unsafe extern "C" fn release<T>(_: &JniEnv, _text: Ref, copy: *mut T) {
    // SAFETY: `copy` is null, or `lend` got it from `calloc` and it has not been freed.
    unsafe { libc::free(copy.cast()) }
}

/// Returns a region of a string. `String.substring` copies only that region, and throws the
/// `StringIndexOutOfBoundsException` that JNI specifies.
fn part(jni: Jni, text: Ref, start: i32, length: i32) -> Result<Obj> {
    let bounds = args![start, start.wrapping_add(length)];
    let part = string(jni, text)?.call("substring", "(II)Ljava/lang/String;", bounds)?;
    part.object()
        .expect("a substring is never null")
        .copyable_string()
}

/// Implements `GetStringRegion`.
///
/// # Safety
/// `into` must be null or have room for `length` code units.
pub unsafe extern "C" fn region(env: &JniEnv, text: Ref, start: i32, length: i32, into: Span<u16>) {
    env.enter(|jni| {
        let units = part(jni, text, start, length)?.utf16();
        // SAFETY: there are `length` units, for which the caller guarantees room.
        unsafe { into.fill(jni, units.as_ptr(), units.len()) }
    })
}

/// Implements `GetStringUTFRegion`. It writes a terminating zero: the specification does not
/// promise one, but other VMs write it and libraries rely on that.
///
/// # Safety
/// `into` must be null or have room for the encoded region and the zero.
pub unsafe extern "C" fn utf_region(
    env: &JniEnv,
    text: Ref,
    start: i32,
    length: i32,
    into: Span<c_char>,
) {
    env.enter(|jni| {
        let mut bytes = part(jni, text, start, length)?.mutf8().into_bytes();
        if length > 0 || !into.is_null() {
            bytes.push(0);
        }
        // SAFETY: the source is the whole vector, for which the caller guarantees room.
        unsafe { into.fill(jni, bytes.as_ptr().cast(), bytes.len()) }
    })
}

//! Strings. C code always gets a copy of the characters, since most strings are kept in Latin-1.

use std::ffi::c_void;

use vm_interp::{Obj, Result, args};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Boolean, Out, Span, Text, count, report};

fn string(jni: Jni, reference: Ref) -> Result<Obj> {
    jni.instance(reference, jni.known().string)
}

pub extern "C" fn new(env: &JniEnv, units: Span<u16>, length: i32) -> Ref {
    env.enter(|jni| jni.new_local(jni.string_from_utf16(units.read(jni, count(jni, length)?)?)?))
}

pub extern "C" fn new_utf(env: &JniEnv, text: Text) -> Ref {
    env.enter(|jni| {
        jni.new_local(
            text.lenient()
                .map(|text| jni.string_from_mutf8(&text))
                .transpose()?,
        )
    })
}

pub extern "C" fn length(env: &JniEnv, text: Ref) -> i32 {
    env.enter(|jni| Ok(string(jni, text)?.call("length", "()I", &[])?.int()))
}

pub extern "C" fn utf_length(env: &JniEnv, text: Ref) -> i32 {
    env.enter(|jni| Ok(string(jni, text)?.copyable_string()?.mutf8().len() as i32))
}

/// A copy with a zero at its end, for [`release`] to free.
fn lend<T: Copy>(jni: Jni, units: &[T], is_copy: Out<Boolean>) -> Result<*mut T> {
    report(is_copy, true.into());
    // SAFETY: it only allocates.
    let copy = unsafe { libc::calloc(units.len() + 1, size_of::<T>()) }.cast::<T>();
    if copy.is_null() {
        return Err(jni.throw_out_of_memory());
    }
    // SAFETY: the copy is new, and long enough.
    unsafe { copy.copy_from_nonoverlapping(units.as_ptr(), units.len()) };
    Ok(copy)
}

pub extern "C" fn chars(env: &JniEnv, text: Ref, is_copy: Out<Boolean>) -> *mut u16 {
    env.enter(|jni| lend(jni, &string(jni, text)?.copyable_string()?.utf16(), is_copy))
}

/// As on Android, a null string gives null.
pub extern "C" fn utf_chars(env: &JniEnv, text: Ref, is_copy: Out<Boolean>) -> *mut u8 {
    env.enter(|jni| match text {
        Ref::NULL => Ok(std::ptr::null_mut()),
        _ => lend(
            jni,
            string(jni, text)?.copyable_string()?.mutf8().as_bytes(),
            is_copy,
        ),
    })
}

/// # Safety
/// `copy` must be null, or come from [`lend`] and not have been released.
pub unsafe extern "C" fn release(_: &JniEnv, _text: Ref, copy: *mut c_void) {
    // SAFETY: by the contract.
    unsafe { libc::free(copy) }
}

/// Takes time in proportion to the part, and throws `StringIndexOutOfBoundsException` as JNI wants.
fn part(jni: Jni, text: Ref, start: i32, length: i32) -> Result<Obj> {
    let bounds = args![start, start.wrapping_add(length)];
    let part = string(jni, text)?.call("substring", "(II)Ljava/lang/String;", bounds)?;
    part.object()
        .expect("a substring is never null")
        .copyable_string()
}

pub extern "C" fn region(env: &JniEnv, text: Ref, start: i32, length: i32, into: Span<u16>) {
    env.enter(|jni| into.write(jni, &part(jni, text, start, length)?.utf16()))
}

/// The specification does not promise a zero at the end, but libraries count on the one that other VMs write.
pub extern "C" fn utf_region(env: &JniEnv, text: Ref, start: i32, length: i32, into: Span<u8>) {
    env.enter(|jni| {
        let mut bytes = part(jni, text, start, length)?.mutf8().into_bytes();
        bytes.extend((length > 0 || !into.is_null()).then_some(0));
        into.write(jni, &bytes)
    })
}

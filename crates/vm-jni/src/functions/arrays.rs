//! The JNI functions for arrays.
//!
//! Objects do not move while C code runs. C code therefore gets a pointer to the elements
//! themselves, never a copy, and holding that pointer does not delay a collection.

use std::ffi::c_void;

use vm_dex::Shorty;
use vm_heap::DATA_OFFSET;
use vm_interp::api::{Array, Element, Obj, ObjArray, Result};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Boolean, Out, Span, report};

/// Implements `GetArrayLength`.
pub extern "C" fn length(env: &JniEnv, array: Ref) -> i32 {
    env.enter(|jni| {
        jni.expect(array, "an array", Obj::array_length)
            .map(|length| length as i32)
    })
}

/// Implements `New<Type>Array` for the primitive type whose shorty is `SHORTY`.
pub extern "C" fn new<const SHORTY: u8>(env: &JniEnv, length: i32) -> Ref {
    env.enter(|jni| {
        let element = jni
            .well_known()
            .primitive(Shorty::from_first_byte(SHORTY))
            .expect("the table names primitives");
        jni.new_local(jni.allocate_array(element.array_class(jni.env)?, length)?)
    })
}

/// Implements `NewObjectArray`.
pub extern "C" fn new_of_objects(env: &JniEnv, length: i32, element: Ref, initial: Ref) -> Ref {
    env.enter(|jni| {
        let element = jni.expect(element, "a class of objects", |class| {
            class.as_class().filter(|it| !it.is_primitive())
        })?;
        let array = jni.allocate_array(element.array_class(jni.env)?, length)?;
        if let (Some(array), Some(initial)) = (array.as_object_array(), jni.nullable(initial)?) {
            for index in 0..array.len() {
                array.store(index, Some(initial))?;
            }
        }
        jni.new_local(array)
    })
}

/// Returns an array of objects and an index that has been checked against its bounds.
fn object_slot(jni: Jni, array: Ref, index: i32) -> Result<(ObjArray, usize)> {
    let array = jni.expect(array, "an array of objects", Obj::as_object_array)?;
    match usize::try_from(index) {
        Ok(position) if position < array.len() => Ok((array, position)),
        _ => Err(jni.throw_array_index(array.len(), index)),
    }
}

/// Implements `GetObjectArrayElement`.
pub extern "C" fn get_object(env: &JniEnv, array: Ref, index: i32) -> Ref {
    env.enter(|jni| {
        object_slot(jni, array, index).and_then(|(array, index)| jni.new_local(array.get(index)))
    })
}

/// Implements `SetObjectArrayElement`.
pub extern "C" fn set_object(env: &JniEnv, array: Ref, index: i32, value: Ref) {
    env.enter(|jni| {
        object_slot(jni, array, index)
            .and_then(|(array, index)| array.store(index, jni.nullable(value)?))
    })
}

/// Returns the array that `array` refers to. Throws unless its elements have type `T`.
fn primitives<T: Element>(jni: Jni, array: Ref) -> Result<Array<T>> {
    let element = vm_dex::descriptor::primitive_name(T::SHORTY.as_byte()).unwrap_or_default();
    jni.expect(array, format_args!("{element}[]"), Obj::as_array)
}

/// Implements `Get<Type>ArrayElements`.
pub extern "C" fn elements<T: Element>(env: &JniEnv, array: Ref, is_copy: Out<Boolean>) -> *mut T {
    report(is_copy, false.into());
    env.enter(|jni| primitives(jni, array).map(Array::as_ptr))
}

/// Implements `GetPrimitiveArrayCritical`.
pub extern "C" fn critical(env: &JniEnv, array: Ref, is_copy: Out<Boolean>) -> *mut c_void {
    report(is_copy, false.into());
    env.enter(|jni| {
        let array = jni.expect(array, "an array of primitives", |it| {
            it.class().component()?.is_primitive().then_some(it)
        })?;
        // SAFETY: `array` is a live array, and an array's elements start at `DATA_OFFSET`.
        Ok(unsafe { jni.memory().address(array.raw(), DATA_OFFSET) }.cast())
    })
}

/// Implements `Release<Type>ArrayElements` and `ReleasePrimitiveArrayCritical`. It does nothing,
/// because there is no copy to write back or to free.
pub extern "C" fn release<T>(_: &JniEnv, _array: Ref, _elements: *mut T, _mode: i32) {}

/// Checks the bounds of a region of an array, and returns its address and its length.
fn region<T: Element>(jni: Jni, array: Ref, start: i32, length: i32) -> Result<(*mut T, usize)> {
    let array = primitives::<T>(jni, array)?;
    array
        .range(start, length)
        .map(|range| (array.as_ptr().wrapping_add(range.start), range.len()))
}

/// Implements `Get<Type>ArrayRegion`.
///
/// # Safety
/// `into` must be null or have room for `length` elements.
pub unsafe extern "C" fn get_region<T: Element>(
    env: &JniEnv,
    array: Ref,
    start: i32,
    length: i32,
    into: Span<T>,
) {
    env.enter(|jni| {
        let (from, length) = region(jni, array, start, length)?;
        // SAFETY: `region` checked the array's bounds, and the caller guarantees the room in
        // `into`.
        unsafe { into.fill(jni, from, length) }
    })
}

/// Implements `Set<Type>ArrayRegion`.
///
/// # Safety
/// `from` must be null or hold `length` elements.
pub unsafe extern "C" fn set_region<T: Element>(
    env: &JniEnv,
    array: Ref,
    start: i32,
    length: i32,
    from: Span<T>,
) {
    env.enter(|jni| {
        let (to, length) = region(jni, array, start, length)?;
        // SAFETY: `region` checked the array's bounds, and the caller guarantees the length of
        // `from`.
        unsafe { from.drain(jni, to, length) }
    })
}

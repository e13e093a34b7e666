//! Arrays. Objects do not move, so C code gets the elements themselves, and holding them delays no collection.

use std::ffi::c_void;

use vm_heap::DATA_OFFSET;
use vm_interp::{Array, Element, Obj, ObjArray, Result};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Boolean, Out, Span, report};

pub extern "C" fn length(env: &JniEnv, array: Ref) -> i32 {
    env.enter(|jni| {
        jni.expect(array, "an array", Obj::array_length)
            .map(|length| length as i32)
    })
}

pub extern "C" fn new<const LETTER: u8>(env: &JniEnv, length: i32) -> Ref {
    env.enter(|jni| {
        let element = jni
            .known()
            .primitive(LETTER)
            .expect("the table names primitives");
        jni.new_local(jni.allocate_array(element.array_class(jni.env)?, length)?)
    })
}

pub extern "C" fn new_of_objects(env: &JniEnv, length: i32, element: Ref, initial: Ref) -> Ref {
    env.enter(|jni| {
        let element = jni.expect(element, "a class of objects", |class| {
            class.as_class().filter(|it| !it.is_primitive())
        })?;
        let array = jni.allocate_array(element.array_class(jni.env)?, length)?;
        if let (Some(array), Some(initial)) = (array.as_object_array(), jni.nullable(initial)?) {
            (0..array.len()).try_for_each(|index| array.store(index, Some(initial)))?;
        }
        jni.new_local(array)
    })
}

fn object_slot(jni: Jni, array: Ref, index: i32) -> Result<(ObjArray, usize)> {
    let array = jni.expect(array, "an array of objects", Obj::as_object_array)?;
    let position = usize::try_from(index)
        .ok()
        .filter(|&position| position < array.len());
    Ok((
        array,
        position.ok_or_else(|| jni.throw_array_index(array.len(), index))?,
    ))
}

pub extern "C" fn get_object(env: &JniEnv, array: Ref, index: i32) -> Ref {
    env.enter(|jni| {
        object_slot(jni, array, index).and_then(|(array, index)| jni.new_local(array.get(index)))
    })
}

pub extern "C" fn set_object(env: &JniEnv, array: Ref, index: i32, value: Ref) {
    env.enter(|jni| {
        object_slot(jni, array, index)
            .and_then(|(array, index)| array.store(index, jni.nullable(value)?))
    })
}

fn primitives<T: Element>(jni: Jni, array: Ref) -> Result<Array<T>> {
    let element = vm_dex::descriptor::primitive_name(T::LETTER).unwrap_or_default();
    jni.expect(array, format_args!("{element}[]"), Obj::as_array)
}

pub extern "C" fn elements<T: Element>(env: &JniEnv, array: Ref, is_copy: Out<Boolean>) -> *mut T {
    report(is_copy, false.into());
    env.enter(|jni| primitives(jni, array).map(Array::as_ptr))
}

pub extern "C" fn critical(env: &JniEnv, array: Ref, is_copy: Out<Boolean>) -> *mut c_void {
    report(is_copy, false.into());
    env.enter(|jni| {
        let array = jni.expect(array, "an array of primitives", |it| {
            it.class().component()?.is_primitive().then_some(it)
        })?;
        // SAFETY: it is a live array.
        Ok(unsafe { jni.memory().address(array.raw(), DATA_OFFSET) }.cast())
    })
}

/// There is no copy to write back or to free.
pub extern "C" fn release(_: &JniEnv) {}

/// The first element of a part of an array, and the part's length.
fn region<T: Element>(jni: Jni, array: Ref, start: i32, length: i32) -> Result<(*mut T, usize)> {
    let array = primitives::<T>(jni, array)?;
    array
        .range(start, length)
        .map(|range| (array.as_ptr().wrapping_add(range.start), range.len()))
}

pub extern "C" fn get_region<T: Element>(
    env: &JniEnv,
    array: Ref,
    start: i32,
    length: i32,
    into: Span<T>,
) {
    env.enter(|jni| {
        let (from, length) = region(jni, array, start, length)?;
        // SAFETY: `region` has checked the bounds.
        unsafe { into.fill(jni, from, length) }
    })
}

pub extern "C" fn set_region<T: Element>(
    env: &JniEnv,
    array: Ref,
    start: i32,
    length: i32,
    from: Span<T>,
) {
    env.enter(|jni| {
        let (to, length) = region(jni, array, start, length)?;
        // SAFETY: `region` has checked the bounds.
        unsafe { from.drain(jni, to, length) }
    })
}

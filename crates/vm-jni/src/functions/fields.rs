//! The JNI functions for fields.
//!
//! A field's id tells whether the field is static, so the same functions serve both kinds.

use vm_dex::{Mutf8, Shorty};
use vm_interp::api::{ClassRef, Field, Obj, Result, errors};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Text, Word};

/// A `jfieldID`, which is the address of the field, or null.
pub type FieldId = Option<&'static Field>;

/// Implements `GetFieldID` and `GetStaticFieldID`. Both initialise the class.
pub extern "C" fn id<const IS_STATIC: bool>(
    env: &JniEnv,
    class: Ref,
    name: Text,
    descriptor: Text,
) -> FieldId {
    env.enter(|jni| {
        let class = jni.class(class)?;
        let name = name.get(jni)?;
        let descriptor = descriptor.get(jni)?;
        class.initialize(jni.env)?;

        let field = find(class, name, descriptor, IS_STATIC);
        let kind = if IS_STATIC { "static " } else { "" };
        let class = class.descriptor();
        let missing = format_args!(
            "no {kind}\"{descriptor}\" field \"{name}\" in class \"{class}\" or its superclasses"
        );
        field
            .map(Some)
            .ok_or_else(|| jni.throw(errors::NO_SUCH_FIELD, missing))
    })
}

/// Searches `class`, its interfaces and its superclasses for a field. Unlike in bytecode, a static
/// field does not hide an inherited instance field of the same name, nor the reverse.
fn find(class: ClassRef, name: &Mutf8, descriptor: &Mutf8, is_static: bool) -> FieldId {
    let declared = |owner: ClassRef| {
        owner
            .declared_field(name, Some(descriptor))
            .filter(|field| field.is_static() == is_static)
    };
    class.ancestry().find_map(|class| {
        let direct = class.interfaces().iter();
        let mut interfaces =
            direct.flat_map(|interface| [interface].into_iter().chain(interface.all_interfaces()));
        declared(class).or_else(|| interfaces.find_map(|interface| declared(*interface)))
    })
}

/// Returns the field, or throws `NullPointerException` if the id is null.
pub fn required(jni: Jni, field: FieldId) -> Result<&'static Field> {
    field.ok_or_else(|| jni.throw(errors::NULL_POINTER, "JNI: null in place of a field"))
}

/// Returns the object that holds the field's value, and the field. A static field is held by its
/// class's mirror (the `java.lang.Class` object).
fn locate<T: Word>(jni: Jni, target: Ref, field: FieldId) -> Result<(Obj, &'static Field)> {
    let field = required(jni, field)?;
    if T::IS_REFERENCE != (field.shorty() == Shorty::Object) {
        return Err(jni.misuse(format_args!(
            "{field} does not have the type that this function is for"
        )));
    }
    let holder = if field.is_static() {
        field.class().initialized_mirror(jni.env)
    } else {
        jni.instance(target, field.class())
    };
    Ok((holder?, field))
}

/// Implements `Get<Type>Field` and `GetStatic<Type>Field`.
pub extern "C" fn get<T: Word>(env: &JniEnv, target: Ref, field: FieldId) -> T {
    env.enter(|jni| {
        let (holder, field) = locate::<T>(jni, target, field)?;
        jni.to_word(holder.get_field(field)).map(T::from_word)
    })
}

/// Implements `Set<Type>Field` and `SetStatic<Type>Field`.
///
/// # Safety
/// If `value` is a reference, it must be null or refer to an instance of the field's type.
pub unsafe extern "C" fn set<T: Word>(env: &JniEnv, target: Ref, field: FieldId, value: T) {
    env.enter(|jni| {
        let (holder, field) = locate::<T>(jni, target, field)?;
        let value = jni.value_of(field.shorty(), value.into_word())?;
        // SAFETY: `locate` found an object with this field, and the caller vouches for the value.
        unsafe { holder.set_field_unchecked(field, value) };
        Ok(())
    })
}

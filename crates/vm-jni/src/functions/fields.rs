//! Fields. A field knows whether it is static, so one function serves both kinds.

use vm_dex::Mutf8;
use vm_interp::{Class, Field, Obj, Result, errors};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Text, Word};

/// A `jfieldID`.
pub type FieldId = Option<&'static Field>;

pub extern "C" fn id<const IS_STATIC: bool>(
    env: &JniEnv,
    class: Ref,
    name: Text,
    descriptor: Text,
) -> FieldId {
    env.enter(|jni| {
        let (class, name, descriptor) = (jni.class(class)?, name.get(jni)?, descriptor.get(jni)?);
        class.initialize(jni.env)?;
        let field = find(class, name, descriptor, IS_STATIC);
        let (kind, class) = (if IS_STATIC { "static " } else { "" }, class.descriptor());
        let missing = format_args!(
            "no {kind}\"{descriptor}\" field \"{name}\" in class \"{class}\" or its superclasses"
        );
        field
            .map(Some)
            .ok_or_else(|| jni.throw(errors::NO_SUCH_FIELD, missing))
    })
}

/// Finds a field as an instruction would, except that a field of the other kind does not hide it.
fn find(class: &'static Class, name: &Mutf8, descriptor: &Mutf8, is_static: bool) -> FieldId {
    let declared = |owner: &Class| {
        owner
            .declared_field(name, Some(descriptor))
            .filter(|field| field.is_static() == is_static)
    };
    class.ancestry().find_map(|class| {
        let direct = class.interfaces().iter();
        let mut interfaces =
            direct.flat_map(|interface| [interface].into_iter().chain(interface.all_interfaces()));
        declared(class).or_else(|| interfaces.find_map(|interface| declared(interface)))
    })
}

pub fn required(jni: Jni, field: FieldId) -> Result<&'static Field> {
    field.ok_or_else(|| jni.throw(errors::NULL_POINTER, "JNI: null in place of a field"))
}

/// The field, and the object that has it.
fn locate<T: Word>(jni: Jni, target: Ref, field: FieldId) -> Result<(Obj, &'static Field)> {
    let field = required(jni, field)?;
    if T::IS_REFERENCE != (field.letter() == b'L') {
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

pub extern "C" fn get<T: Word>(env: &JniEnv, target: Ref, field: FieldId) -> T {
    env.enter(|jni| {
        let (holder, field) = locate::<T>(jni, target, field)?;
        jni.to_word(holder.get_field(field)).map(T::from_word)
    })
}

pub extern "C" fn set<T: Word>(env: &JniEnv, target: Ref, field: FieldId, value: T) {
    env.enter(|jni| {
        let (holder, field) = locate::<T>(jni, target, field)?;
        jni.value_of(field.letter(), value.into_word())
            .map(|value| holder.set_field(field, value))
    })
}

//! The JNI functions that convert between the ids of methods and fields and their
//! `java.lang.reflect` objects.
//!
//! Such an object names its member by the declaring class and a *slot*, which is the member's index
//! among that class's methods or fields.

use std::fmt::Display;

use vm_interp::api::{ClassRef, Obj, ObjArray, Result, args};

use super::calls::{self, MethodId};
use super::fields::{self, FieldId};
use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::Boolean;

/// Returns the declaring class and the slot of `reflected`, which must be an instance of the class
/// named `kind`.
fn place(jni: Jni, reflected: Ref, kind: &str) -> Result<(ClassRef, usize)> {
    let reflected = jni.instance(reflected, jni.boot_class(kind)?)?;
    let class = reflected
        .get("clazz")
        .object()
        .and_then(Obj::as_class)
        .ok_or_else(|| jni.throw_null_pointer())?;
    Ok((class, reflected.get("slot").int() as usize))
}

/// Implements `FromReflectedMethod`.
pub extern "C" fn method_id(env: &JniEnv, method: Ref) -> MethodId {
    env.enter(|jni| {
        place(jni, method, "java/lang/reflect/Executable")
            .map(|(class, slot)| class.methods().get(slot))
    })
}

/// Implements `FromReflectedField`.
pub extern "C" fn field_id(env: &JniEnv, field: Ref) -> FieldId {
    env.enter(|jni| {
        place(jni, field, "java/lang/reflect/Field").map(|(class, slot)| class.fields().get(slot))
    })
}

/// Returns a new `java.lang.reflect.{kind}` object for `member`. `members` is all the methods or
/// all the fields of `class`, and `member` must be one of its elements.
fn reflect<T: Display>(
    jni: Jni,
    class: ClassRef,
    kind: &str,
    members: &[T],
    member: &T,
) -> Result<Ref> {
    let slot = members.element_offset(member).map(|slot| slot as i32);
    let name = format!("getDeclared{kind}s0");
    let signature = format!("(Z)[Ljava/lang/reflect/{kind};");
    let all = class
        .mirror(jni.env)?
        .call(&name, &signature, args![false])?
        .object()
        .and_then(Obj::as_object_array);
    let found = all
        .into_iter()
        .flat_map(ObjArray::iter)
        .flatten()
        .find(|one| Some(one.get("slot").int()) == slot);
    jni.new_local(
        found.ok_or_else(|| jni.misuse(format_args!("{member} is hidden from reflection")))?,
    )
}

/// Implements `ToReflectedMethod`.
pub extern "C" fn reflect_method(
    env: &JniEnv,
    _class: Ref,
    method: MethodId,
    _is_static: Boolean,
) -> Ref {
    env.enter(|jni| {
        let method = calls::required(jni, method)?;
        let kind = if method.is_constructor() {
            "Constructor"
        } else {
            "Method"
        };
        reflect(jni, method.class(), kind, method.class().methods(), method)
    })
}

/// Implements `ToReflectedField`.
pub extern "C" fn reflect_field(
    env: &JniEnv,
    _class: Ref,
    field: FieldId,
    _is_static: Boolean,
) -> Ref {
    env.enter(|jni| {
        let field = fields::required(jni, field)?;
        reflect(jni, field.class(), "Field", field.class().fields(), field)
    })
}

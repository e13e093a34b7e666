//! Between members' ids and their reflection objects, whose `slot` is the member's position in its class.

use std::fmt::Display;

use vm_interp::{Class, Obj, ObjArray, Result, args};

use super::calls::{self, MethodId};
use super::fields::{self, FieldId};
use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;

/// The declaring class and the slot of an instance of `kind`.
fn place(jni: Jni, reflected: Ref, kind: &str) -> Result<(&'static Class, usize)> {
    let reflected = jni.instance(reflected, jni.boot_class(kind)?)?;
    let class = reflected
        .get("clazz")
        .object()
        .and_then(Obj::as_class)
        .ok_or_else(|| jni.throw_null_pointer())?;
    Ok((class, reflected.get("slot").int() as usize))
}

pub extern "C" fn method_id(env: &JniEnv, method: Ref) -> MethodId {
    env.enter(|jni| {
        place(jni, method, "java/lang/reflect/Executable")
            .map(|(class, slot)| class.methods().get(slot))
    })
}

pub extern "C" fn field_id(env: &JniEnv, field: Ref) -> FieldId {
    env.enter(|jni| {
        place(jni, field, "java/lang/reflect/Field").map(|(class, slot)| class.fields().get(slot))
    })
}

/// A new `java.lang.reflect.{kind}` for `member`, which is one of `members`.
fn reflect<T: Display>(
    jni: Jni,
    class: &'static Class,
    kind: &str,
    members: &[T],
    member: &T,
) -> Result<Ref> {
    let slot = members.element_offset(member).map(|slot| slot as i32);
    let (name, signature) = (
        format!("getDeclared{kind}s0"),
        format!("(Z)[Ljava/lang/reflect/{kind};"),
    );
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

pub extern "C" fn reflect_method(env: &JniEnv, _class: Ref, method: MethodId) -> Ref {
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

pub extern "C" fn reflect_field(env: &JniEnv, _class: Ref, field: FieldId) -> Ref {
    env.enter(|jni| {
        let field = fields::required(jni, field)?;
        reflect(jni, field.class(), "Field", field.class().fields(), field)
    })
}

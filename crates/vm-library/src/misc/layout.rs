//! Tells `Unsafe` where fields and array elements lie in an object.
//!
//! A static field lies in the mirror of its class, which is the `java.lang.Class` object.

use vm_heap::DATA_OFFSET;
use vm_interp::api::{ClassNatives, ClassRef, Env, Obj, Result, errors, natives};

use crate::reflect::field_of;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/misc/Unsafe" {
        "objectFieldOffset0" => |env: Env, _: Obj, field: Obj| offset(env, field, false),
        "staticFieldOffset0" => |env: Env, _: Obj, field: Obj| offset(env, field, true),
        "objectFieldOffset1" => offset_by_name,
        "staticFieldBase0" => |_: Env, _: Obj, field: Obj| {
            field_of(field).map(|field| field.class())
        },
        "arrayBaseOffset0" => |env: Env, _: Obj, class: ClassRef| {
            array(env, class).map(|_| DATA_OFFSET as i32)
        },
        "arrayIndexScale0" => |env: Env, _: Obj, class: ClassRef| {
            array(env, class).map(|class| 1i32 << class.shape().element_shift())
        },
        "shouldBeInitialized0" => |_: Env, _: Obj, class: ClassRef| !class.is_initialized(),
        "ensureClassInitialized0" => |env: Env, _: Obj, class: ClassRef| {
            class.initialize(env)
        },
    }
};

/// Implements `Unsafe.objectFieldOffset0` and `staticFieldOffset0`. Returns the byte offset of a
/// reflected field, or throws if the field is of the other kind.
fn offset(env: Env, field: Obj, is_static: bool) -> Result<i64> {
    let field = field_of(field)?;
    if field.is_static() != is_static {
        let kind = if is_static { "a static" } else { "an instance" };
        return Err(env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("{field} is not {kind} field"),
        ));
    }
    Ok(field.offset() as i64)
}

/// Implements `Unsafe.objectFieldOffset1`. Returns the byte offset of the field that `class`
/// declares with this name.
fn offset_by_name(env: Env, _unsafe: Obj, class: ClassRef, name: Obj) -> Result<i64> {
    let name = name.copyable_string()?.mutf8();
    let missing = || {
        env.throw(
            errors::INTERNAL,
            format_args!("{class} has no field {name}"),
        )
    };
    class
        .declared_field(&name, None)
        .map(|field| field.offset() as i64)
        .ok_or_else(missing)
}

/// Returns `class` if it is an array type, and throws otherwise.
fn array(env: Env, class: ClassRef) -> Result<ClassRef> {
    if !class.is_array() {
        let message = format_args!("{class} is not an array type");
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, message));
    }
    Ok(class)
}

//! Where `Unsafe` finds fields and elements. A static field is in its class's mirror.

use vm_heap::DATA_OFFSET;
use vm_interp::{Class, ClassNatives, Env, Obj, Result, errors, natives};

use crate::reflect::field_of;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/misc/Unsafe" {
        "objectFieldOffset0" => |env: Env, _: Obj, field: Obj| offset(env, field, false),
        "staticFieldOffset0" => |env: Env, _: Obj, field: Obj| offset(env, field, true),
        "objectFieldOffset1" => offset_by_name,
        "staticFieldBase0" => |_: Env, _: Obj, field: Obj| field_of(field).map(|field| field.class()),
        "arrayBaseOffset0" => |env: Env, _: Obj, class: &'static Class| array(env, class).map(|_| DATA_OFFSET as i32),
        "arrayIndexScale0" => |env: Env, _: Obj, class: &'static Class| {
            array(env, class).map(|class| 1i32 << class.shape().element_shift())
        },
        "shouldBeInitialized0" => |_: Env, _: Obj, class: &'static Class| !class.is_initialized(),
        "ensureClassInitialized0" => |env: Env, _: Obj, class: &'static Class| class.initialize(env),
    }
};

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

fn offset_by_name(env: Env, _unsafe: Obj, class: &'static Class, name: Obj) -> Result<i64> {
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

fn array(env: Env, class: &'static Class) -> Result<&'static Class> {
    let no_array = || {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("{class} is not an array type"),
        )
    };
    class.is_array().then_some(class).ok_or_else(no_array)
}

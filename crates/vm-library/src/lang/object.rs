//! The natives of `java.lang.Object`, and the few that strings and floating-point numbers need.

use std::time::Duration;

use vm_interp::api::{ClassNatives, Env, Obj, Result, errors, natives};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Object" {
        "getClass" => |_: Env, this: Obj| this.class(),
        "hashCode" => |_: Env, this: Obj| this.identity_hash(),
        "clone" => clone,
        "notify" => |_: Env, this: Obj| this.notify(),
        "notifyAll" => |_: Env, this: Obj| this.notify_all(),
        "wait" "(J)V" => wait,
    }
    "java/lang/String" {
        "intern" => intern,
    }
    "java/lang/StringUTF16" {
        "isBigEndian" => |_: Env| cfg!(target_endian = "big"),
    }
    "java/lang/Float" {
        "floatToRawIntBits" => |_: Env, value: f32| value.to_bits() as i32,
        "intBitsToFloat" => |_: Env, bits: i32| f32::from_bits(bits as u32),
    }
    "java/lang/Double" {
        "doubleToRawLongBits" => |_: Env, value: f64| value.to_bits() as i64,
        "longBitsToDouble" => |_: Env, bits: i64| f64::from_bits(bits as u64),
    }
};

/// Implements `Object.clone`. Returns a shallow copy of an array or a `Cloneable` object, and
/// throws for any other object.
fn clone<'e>(env: Env<'e>, this: Obj<'e>) -> Result<Obj<'e>> {
    let class = this.class();
    if class.is_array()
        || class
            .all_interfaces()
            .iter()
            .any(|interface| interface.is_boot_class("java/lang/Cloneable"))
    {
        return this.shallow_copy();
    }
    Err(env.throw(
        "java/lang/CloneNotSupportedException",
        format_args!("Class {class} doesn't implement Cloneable"),
    ))
}

/// Implements `Object.wait`, which waits on the object's monitor. A timeout of 0 means no limit.
fn wait(env: Env, this: Obj, millis: i64) -> Result<()> {
    let timeout = timeout(env, millis)?;
    if timeout.is_zero() {
        this.wait(None)
    } else {
        this.wait(Some(timeout))
    }
}

/// Converts a timeout in milliseconds to a `Duration`, or throws if it is negative.
pub(super) fn timeout(env: Env, millis: i64) -> Result<Duration> {
    let negative = |_| env.throw(errors::ILLEGAL_ARGUMENT, "timeout value is negative");
    u64::try_from(millis)
        .map(Duration::from_millis)
        .map_err(negative)
}

/// Implements `String.intern`. Returns the VM's one shared string with these characters.
fn intern<'e>(_: Env<'e>, this: Obj<'e>) -> Result<Obj<'e>> {
    Ok(this.constructed_string()?.intern())
}

//! The conversions that reflection applies to a value: unboxing, and the widening of primitives.

use vm_dex::Shorty;
use vm_interp::api::{ClassRef, Obj, Value};

/// Converts `value` to the primitive type `shorty`.
/// Returns `None` if Java would need a cast for that.
pub(super) fn widen(value: Value<'_>, shorty: Shorty) -> Option<Value<'_>> {
    let integer: i64 = match (value, shorty) {
        _ if value.shorty() == shorty => return Some(value),
        (Value::Float(float), Shorty::Double) => return Some(Value::Double(float.into())),
        (Value::Byte(byte), Shorty::Short) => return Some(Value::Short(byte.into())),
        (Value::Byte(byte), _) => byte.into(),
        (Value::Short(short), _) => short.into(),
        (Value::Char(unit), _) => unit.into(),
        (Value::Int(int), _) => int.into(),
        (Value::Long(long), Shorty::Float | Shorty::Double) => long,
        _ => return None,
    };

    match shorty {
        Shorty::Int => Some(Value::Int(integer as i32)),
        Shorty::Long => Some(Value::Long(integer)),
        Shorty::Float => Some(Value::Float(integer as f32)),
        Shorty::Double => Some(Value::Double(integer as f64)),
        _ => None,
    }
}

/// Converts `object` to a value of the type `wanted`, unboxing and widening it if that type is
/// primitive. Returns `None` if the object does not fit the type.
pub(super) fn unbox<'e>(object: Option<Obj<'e>>, wanted: ClassRef) -> Option<Value<'e>> {
    if wanted.is_primitive() {
        return widen(object?.unboxed()?, wanted.shorty());
    }
    match object {
        Some(object) if !object.is_instance_of(wanted) => None,
        _ => Some(Value::Object(object)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn primitives_widen_as_in_the_language() {
        let targets = |value| {
            String::from_iter(
                "ZBCSIJFD"
                    .chars()
                    .filter(|&to| widen(value, Shorty::from_first_byte(to as u8)).is_some()),
            )
        };
        assert_eq!(targets(Value::Boolean(true)), "Z");
        assert_eq!(targets(Value::Byte(1)), "BSIJFD");
        assert_eq!(targets(Value::Char(1)), "CIJFD");
        assert_eq!(targets(Value::Short(1)), "SIJFD");
        assert_eq!(targets(Value::Long(1)), "JFD");
        assert_eq!(targets(Value::Float(1.0)), "FD");
        assert_eq!(
            widen(Value::Char(0xffff), Shorty::Int),
            Some(Value::Int(0xffff))
        );
    }
}

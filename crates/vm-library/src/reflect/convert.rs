//! The conversions that reflection applies to a value: unboxing, and the widening of primitives.

use vm_interp::{Class, Obj, Value};

/// Converts `value` to the primitive type whose shorty (its one-character descriptor, such as `I`)
/// is given. Returns `None` if Java would need a cast for that.
pub(super) fn widen(value: Value<'_>, shorty: u8) -> Option<Value<'_>> {
    let integer: i64 = match (value, shorty) {
        _ if value.letter() == shorty => return Some(value),
        (Value::Float(float), b'D') => return Some(Value::Double(float.into())),
        (Value::Byte(byte), b'S') => return Some(Value::Short(byte.into())),
        (Value::Byte(byte), _) => byte.into(),
        (Value::Short(short), _) => short.into(),
        (Value::Char(unit), _) => unit.into(),
        (Value::Int(int), _) => int.into(),
        (Value::Long(long), b'F' | b'D') => long,
        _ => return None,
    };

    match shorty {
        b'I' => Some(Value::Int(integer as i32)),
        b'J' => Some(Value::Long(integer)),
        b'F' => Some(Value::Float(integer as f32)),
        b'D' => Some(Value::Double(integer as f64)),
        _ => None,
    }
}

/// Converts `object` to a value of the type `wanted`, unboxing and widening it if that type is
/// primitive. Returns `None` if the object does not fit the type.
pub(super) fn unbox<'e>(object: Option<Obj<'e>>, wanted: &Class) -> Option<Value<'e>> {
    if wanted.is_primitive() {
        return widen(object?.unboxed()?, wanted.letter());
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
                    .filter(|&to| widen(value, to as u8).is_some()),
            )
        };
        assert_eq!(targets(Value::Boolean(true)), "Z");
        assert_eq!(targets(Value::Byte(1)), "BSIJFD");
        assert_eq!(targets(Value::Char(1)), "CIJFD");
        assert_eq!(targets(Value::Short(1)), "SIJFD");
        assert_eq!(targets(Value::Long(1)), "JFD");
        assert_eq!(targets(Value::Float(1.0)), "FD");
        assert_eq!(widen(Value::Char(0xffff), b'I'), Some(Value::Int(0xffff)));
    }
}

//! The conversions that reflection applies to a value: unboxing, and widening of primitives.

use vm_interp::{Class, Obj, Value};

/// `value` as the primitive type with this letter, if Java would convert it without a cast.
pub(super) fn widen(value: Value<'_>, letter: u8) -> Option<Value<'_>> {
    let integer: i64 = match (value, letter) {
        _ if value.letter() == letter => return Some(value),
        (Value::Float(float), b'D') => return Some(Value::Double(float.into())),
        (Value::Byte(byte), b'S') => return Some(Value::Short(byte.into())),
        (Value::Byte(byte), _) => byte.into(),
        (Value::Short(short), _) => short.into(),
        (Value::Char(unit), _) => unit.into(),
        (Value::Int(int), _) => int.into(),
        (Value::Long(long), b'F' | b'D') => long,
        _ => return None,
    };
    match letter {
        b'I' => Some(Value::Int(integer as i32)),
        b'J' => Some(Value::Long(integer)),
        b'F' => Some(Value::Float(integer as f32)),
        b'D' => Some(Value::Double(integer as f64)),
        _ => None,
    }
}

/// `object` as a value of type `wanted`, if it can be one.
pub(super) fn unbox<'e>(object: Option<Obj<'e>>, wanted: &Class) -> Option<Value<'e>> {
    if wanted.is_primitive() {
        return widen(object?.unboxed()?, wanted.letter());
    }
    object
        .is_none_or(|object| object.is_instance_of(wanted))
        .then_some(Value::Object(object))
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

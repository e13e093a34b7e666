//! A Java value outside the VM, and the ways it is printed.

use std::fmt::{self, Display, Write};

/// An argument or a result of `minidvm call`. An object of any other kind is represented by the
/// result of its `toString`.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Char(u16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// A string, kept in UTF-16 because ciphertext often has unpaired surrogates.
    String(Vec<u16>),
    Bytes(Vec<u8>),
    /// Any array but a `byte[]`, with the descriptor of its own type.
    Array(String, Vec<Value>),
}

impl Value {
    pub fn string(text: &str) -> Value {
        Value::String(text.encode_utf16().collect())
    }

    /// Makes an array of the type `descriptor`. The elements must have its component type.
    pub fn array(descriptor: &str, elements: Vec<Value>) -> Value {
        if descriptor != "[B" {
            return Value::Array(descriptor.to_owned(), elements);
        }
        let byte = |element| {
            if let Value::Byte(byte) = element {
                byte as u8
            } else {
                unreachable!("not a byte")
            }
        };
        Value::Bytes(elements.into_iter().map(byte).collect())
    }

    /// Interprets the bits of a register or array element as the primitive type that the character
    /// `shorty` stands for in a descriptor, such as `I` for `int`. Returns `None` for a type that
    /// is not primitive.
    pub fn from_bits(shorty: u8, bits: i64) -> Option<Value> {
        Some(match shorty {
            b'Z' => Value::Boolean(bits != 0),
            b'B' => Value::Byte(bits as i8),
            b'S' => Value::Short(bits as i16),
            b'C' => Value::Char(bits as u16),
            b'I' => Value::Int(bits as i32),
            b'J' => Value::Long(bits),
            b'F' => Value::Float(f32::from_bits(bits as u32)),
            b'D' => Value::Double(f64::from_bits(bits as u64)),
            _ => return None,
        })
    }

    /// Formats the value for a person: text without quotes, a `byte[]` as `hex:...`, and anything
    /// else as JSON.
    pub fn plain(&self) -> impl Display {
        let escapes_nothing = |_: char| false;
        fmt::from_fn(move |out| match self {
            Value::String(units) => write_text(out, units, escapes_nothing),
            Value::Char(unit) => write_text(out, &[*unit], escapes_nothing),
            Value::Bytes(bytes) => write!(out, "hex:{}", hex::encode(bytes)),
            _ => write!(out, "{}", self.json()),
        })
    }

    pub fn json(&self) -> impl Display {
        fmt::from_fn(|out| self.write_json(out))
    }

    fn write_json(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => out.write_str("null"),
            Value::Boolean(value) => write!(out, "{value}"),
            Value::Byte(value) => write!(out, "{value}"),
            Value::Short(value) => write!(out, "{value}"),
            Value::Int(value) => write!(out, "{value}"),
            Value::Long(value) => write!(out, "{value}"),
            Value::Float(value) if value.is_finite() => write!(out, "{value:?}"),
            Value::Double(value) if value.is_finite() => write!(out, "{value:?}"),
            Value::Float(value) => Value::Double((*value).into()).write_json(out),
            // JSON has no NaN or infinity, so they are written as strings that `call` accepts as
            // arguments.
            Value::Double(value) if value.is_nan() => out.write_str("\"NaN\""),
            Value::Double(value) => out.write_str(if *value > 0.0 {
                "\"Infinity\""
            } else {
                "\"-Infinity\""
            }),
            Value::Char(unit) => write_quoted(out, &[*unit]),
            Value::String(units) => write_quoted(out, units),
            Value::Bytes(_) => write!(out, "\"{}\"", self.plain()),
            Value::Array(_, elements) => write!(out, "{}", json_list(elements)),
        }
    }
}

/// Formats `values` as a JSON array.
pub fn json_list(values: &[Value]) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('[')?;
        for (position, value) in values.iter().enumerate() {
            out.write_str(if position > 0 { ", " } else { "" })?;
            value.write_json(out)?;
        }
        out.write_char(']')
    })
}

/// Writes `units` as a JSON string.
fn write_quoted(out: &mut fmt::Formatter<'_>, units: &[u16]) -> fmt::Result {
    out.write_char('"')?;
    write_text(out, units, |c| {
        c.is_control() || matches!(c, '"' | '\\' | '\u{2028}' | '\u{2029}')
    })?;
    out.write_char('"')
}

/// Writes UTF-16 text. Unpaired surrogates, and the characters that `escapes` selects, are written
/// as escapes that are valid in both Java and JSON.
fn write_text(
    out: &mut fmt::Formatter<'_>,
    units: &[u16],
    escapes: impl Fn(char) -> bool,
) -> fmt::Result {
    char::decode_utf16(units.iter().copied()).try_for_each(|decoded| match decoded {
        Ok(c) if !escapes(c) => out.write_char(c),
        Ok(c @ ('"' | '\\' | '\n' | '\r' | '\t')) => write!(out, "{}", c.escape_default()),
        Ok(c) => write!(out, "\\u{:04x}", u32::from(c)),
        Err(lone) => write!(out, "\\u{:04x}", lone.unpaired_surrogate()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_escapes_only_lone_surrogates_and_json_escapes_more() {
        let text = Value::String(vec![0x1b, 0xd800, 0x5c, 0xe9]);
        assert_eq!(text.plain().to_string(), "\x1b\\ud800\\é");
        assert_eq!(text.json().to_string(), r#""\u001b\ud800\\é""#);
    }

    #[test]
    fn every_number_is_valid_json() {
        let numbers = [
            Value::Float(0.1),
            Value::Double(1e21),
            Value::Float(f32::NAN),
            Value::Double(f64::NEG_INFINITY),
        ];
        assert_eq!(
            json_list(&numbers).to_string(),
            r#"[0.1, 1e21, "NaN", "-Infinity"]"#
        );
    }
}

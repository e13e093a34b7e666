//! Writes encoded values: the constants of static fields, annotations and call sites.
//!
//! `crate::value` describes the encoding. Each number is written in as few bytes as possible, after
//! a byte that holds its *tag* (its type) and its size.

use super::buffer::Buffer;
use super::definition::Definition;
use super::pool::Pool;
use super::{CallSite, Field, Text, Value};
use crate::value::tag;

/// Appends one value, starting with its tag.
pub(super) fn write_value(out: &mut Vec<u8>, pool: &Pool<'_>, value: &Value) {
    match value {
        Value::Byte(value) => write_signed(out, tag::BYTE, (*value).into()),
        Value::Short(value) => write_signed(out, tag::SHORT, (*value).into()),
        Value::Char(value) => write_unsigned(out, tag::CHAR, (*value).into()),
        Value::Int(value) => write_signed(out, tag::INT, (*value).into()),
        Value::Long(value) => write_signed(out, tag::LONG, *value),
        Value::Float(value) => write_floating(out, tag::FLOAT, &value.to_le_bytes()),
        Value::Double(value) => write_floating(out, tag::DOUBLE, &value.to_le_bytes()),
        Value::MethodType(descriptor) => {
            write_unsigned(out, tag::METHOD_TYPE, pool.proto(descriptor))
        }
        Value::MethodHandle(handle) => {
            write_unsigned(out, tag::METHOD_HANDLE, pool.handles.index(&**handle))
        }
        Value::String(text) => write_unsigned(out, tag::STRING, pool.string(text)),
        Value::Type(descriptor) => write_unsigned(out, tag::TYPE, pool.type_(descriptor)),
        Value::Field(field) => write_unsigned(out, tag::FIELD, pool.fields.index(&field.key())),
        Value::Method(method) => {
            write_unsigned(out, tag::METHOD, pool.methods.index(&method.key()))
        }
        Value::Enum(field) => write_unsigned(out, tag::ENUM, pool.fields.index(&field.key())),
        Value::Array(values) => {
            out.push(tag::ARRAY);
            write_array(out, pool, values);
        }
        Value::Annotation(descriptor, elements) => {
            out.push(tag::ANNOTATION);
            write_annotation(out, pool, descriptor, elements);
        }
        Value::Null => out.push(tag::NULL),
        Value::Boolean(value) => out.push(tag::join(tag::BOOLEAN, u8::from(*value))),
    }
}

/// Appends the number of values, and then the values.
pub(super) fn write_array(out: &mut Vec<u8>, pool: &Pool<'_>, values: &[Value]) {
    out.uleb(values.len() as u32);
    for value in values {
        write_value(out, pool, value);
    }
}

/// Appends an annotation's type and elements. The format requires the elements to be sorted by
/// name, and allows each name only once.
pub(super) fn write_annotation(
    out: &mut Vec<u8>,
    pool: &Pool<'_>,
    descriptor: &Text,
    elements: &[(Text, Value)],
) {
    let mut sorted: Vec<(u32, &Value)> = elements
        .iter()
        .map(|(name, value)| (pool.string(name), value))
        .collect();
    sorted.sort_by_key(|&(name, _)| name);
    sorted.dedup_by_key(|&mut (name, _)| name);

    out.uleb(pool.type_(descriptor));
    out.uleb(sorted.len() as u32);
    for (name, value) in sorted {
        out.uleb(name);
        write_value(out, pool, value);
    }
}

/// Returns the array that represents a call site: its bootstrap method, name, type and arguments.
pub(super) fn call_site_values(site: &CallSite) -> Vec<Value> {
    let linkage = [
        Value::MethodHandle(site.bootstrap.clone().into()),
        Value::String(site.name.clone()),
        Value::MethodType(site.descriptor.clone()),
    ];
    [&linkage[..], &site.arguments].concat()
}

/// Returns the initial values of a class's static fields, up to the last field that has one. An
/// earlier field without a value gets the default value of its type.
pub(super) fn static_values(class: &Definition<'_>) -> Vec<Value> {
    let all_fields = class.fields.iter().map(|&(_, field)| field);
    let fields: Vec<&Field> = all_fields.filter(|field| field.flags.is_static()).collect();
    let Some(last) = fields.iter().rposition(|field| field.value.is_some()) else {
        return Vec::new();
    };
    let initial_value = |field: &&Field| match &field.value {
        Some(value) => value.clone(),
        None => zero(&field.descriptor),
    };
    fields[..=last].iter().map(initial_value).collect()
}

/// Returns the default value of a type: zero, false or null.
fn zero(descriptor: &[u8]) -> Value {
    match descriptor {
        b"Z" => Value::Boolean(false),
        b"B" => Value::Byte(0),
        b"S" => Value::Short(0),
        b"C" => Value::Char(0),
        b"I" => Value::Int(0),
        b"J" => Value::Long(0),
        b"F" => Value::Float(0.0),
        b"D" => Value::Double(0.0),
        _ => Value::Null,
    }
}

/// Appends an integer without the high bytes that only repeat its sign.
fn write_signed(out: &mut Vec<u8>, tag: u8, value: i64) {
    let magnitude = if value < 0 { !value } else { value };
    let sign_bit = 1;
    let bits = i64::BITS - magnitude.leading_zeros() + sign_bit;
    write_sized(out, tag, &value.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

/// Appends a character or an index without its high zero bytes.
fn write_unsigned(out: &mut Vec<u8>, tag: u8, value: u32) {
    let bits = (u32::BITS - value.leading_zeros()).max(1);
    write_sized(out, tag, &value.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

/// Appends the little-endian `bytes` of a floating-point number, without its low zero bytes.
fn write_floating(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    let first_non_zero = bytes.iter().position(|&byte| byte != 0);
    let start = first_non_zero.unwrap_or(bytes.len() - 1);
    write_sized(out, tag, &bytes[start..]);
}

/// Appends a value's first byte, which holds its tag and size, and then its `bytes`. `bytes` must
/// not be empty.
fn write_sized(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag::join(tag, bytes.len() as u8 - 1));
    out.extend_from_slice(bytes);
}

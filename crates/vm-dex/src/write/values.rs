//! Encoded values: the constants of static fields, annotations and call sites.

use super::buffer::Buffer;
use super::pool::Pool;
use super::{CallSite, Field, Text, Value};
use crate::value::tag;

pub(super) fn write_value(out: &mut Vec<u8>, pool: &Pool<'_>, value: &Value) {
    match value {
        Value::Byte(value) => signed(out, tag::BYTE, (*value).into()),
        Value::Short(value) => signed(out, tag::SHORT, (*value).into()),
        Value::Char(value) => unsigned(out, tag::CHAR, (*value).into()),
        Value::Int(value) => signed(out, tag::INT, (*value).into()),
        Value::Long(value) => signed(out, tag::LONG, *value),
        Value::Float(value) => floating(out, tag::FLOAT, &value.to_le_bytes()),
        Value::Double(value) => floating(out, tag::DOUBLE, &value.to_le_bytes()),
        Value::MethodType(descriptor) => unsigned(out, tag::METHOD_TYPE, pool.proto(descriptor)),
        Value::MethodHandle(handle) => {
            unsigned(out, tag::METHOD_HANDLE, pool.handles.index(&**handle))
        }
        Value::String(text) => unsigned(out, tag::STRING, pool.string(text)),
        Value::Type(descriptor) => unsigned(out, tag::TYPE, pool.type_(descriptor)),
        Value::Field(field) => unsigned(out, tag::FIELD, pool.fields.index(&field.key())),
        Value::Method(method) => unsigned(out, tag::METHOD, pool.methods.index(&method.key())),
        Value::Enum(field) => unsigned(out, tag::ENUM, pool.fields.index(&field.key())),
        Value::Array(values) => {
            out.push(tag::ARRAY);
            write_array(out, pool, values);
        }
        Value::Annotation(descriptor, elements) => {
            out.push(tag::ANNOTATION);
            write_annotation(out, pool, descriptor, elements);
        }
        Value::Null => out.push(tag::NULL),
        Value::Boolean(value) => out.push(tag::BOOLEAN | u8::from(*value) << 5),
    }
}

pub(super) fn write_array(out: &mut Vec<u8>, pool: &Pool<'_>, values: &[Value]) {
    out.uleb(values.len() as u32);
    values
        .iter()
        .for_each(|value| write_value(out, pool, value));
}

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

pub(super) fn call_site_values(site: &CallSite) -> Vec<Value> {
    let linkage = [
        Value::MethodHandle(site.bootstrap.clone().into()),
        Value::String(site.name.clone()),
        Value::MethodType(site.descriptor.clone()),
    ];
    [&linkage[..], &site.arguments].concat()
}

/// The initial values of static fields, up to the last field that has one.
pub(super) fn static_values(fields: &[&Field]) -> Vec<Value> {
    let length = fields
        .iter()
        .rposition(|field| field.value.is_some())
        .map_or(0, |last| last + 1);
    fields[..length]
        .iter()
        .map(|field| {
            field
                .value
                .clone()
                .unwrap_or_else(|| zero(&field.descriptor))
        })
        .collect()
}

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

fn signed(out: &mut Vec<u8>, tag: u8, value: i64) {
    let bits = 65 - (value ^ (value >> 63)).leading_zeros();
    sized(out, tag, &value.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

fn unsigned(out: &mut Vec<u8>, tag: u8, value: u32) {
    let bits = 32 - (value | 1).leading_zeros();
    sized(out, tag, &value.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

/// A float drops its low-order zero bytes.
fn floating(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    sized(
        out,
        tag,
        &bytes[bytes
            .iter()
            .position(|&byte| byte != 0)
            .unwrap_or(bytes.len() - 1)..],
    );
}

fn sized(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag | (bytes.len() as u8 - 1) << 5);
    out.extend_from_slice(bytes);
}

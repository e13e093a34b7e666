//! Converts the annotations that a program can read at run time (JVM specification, 4.7.16).
//!
//! Annotations that are not retained at run time, and type annotations, are dropped.

use std::sync::Arc;

use vm_dex::Visibility;
use vm_dex::write::{Annotation, MemberRef, Text, Value};

use crate::classfile::{Attributes, Pool, Reader};
use crate::error::{Error, Result};

/// The greatest depth to which annotation values may be nested. It is below the dex reader's limit
/// of 64, because default values and the annotations of record components are stored inside further
/// annotations.
const MAX_DEPTH: usize = 48;

/// Returns the run-time annotations of the class, member or record component that has these
/// attributes.
pub fn visible(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Vec<Annotation>> {
    Ok(attributes
        .read("RuntimeVisibleAnnotations", |reader| {
            annotation_set(reader, pool)
        })?
        .unwrap_or_default())
}

/// Returns the run-time annotations of each of a method's parameters.
pub fn of_parameters(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Vec<Vec<Annotation>>> {
    let sets = attributes.read("RuntimeVisibleParameterAnnotations", |list| {
        list.short_list(|item| annotation_set(item, pool))
    })?;
    Ok(sets.unwrap_or_default())
}

/// Returns the default value of a method of an annotation interface, if it has one.
pub fn default_value(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Option<Value>> {
    attributes.read("AnnotationDefault", |reader| value(reader, pool, 0))
}

fn annotation_set(reader: &mut Reader<'_>, pool: &Pool<'_>) -> Result<Vec<Annotation>> {
    reader.list(|reader| {
        let descriptor = pool.field_type(reader.u16()?)?;
        Ok(Annotation {
            visibility: Visibility::Runtime,
            descriptor,
            elements: elements(reader, pool, 0)?,
        })
    })
}

/// Reads the name and value of each element of one annotation.
fn elements(reader: &mut Reader<'_>, pool: &Pool<'_>, depth: usize) -> Result<Vec<(Text, Value)>> {
    reader.list(|reader| Ok((pool.text(reader.u16()?)?, value(reader, pool, depth)?)))
}

/// Reads the value of an element (an `element_value` in the specification), which is nested inside
/// `depth` arrays or annotations. Its first byte is a primitive type's letter, or `s` for a string,
/// `e` for an enum constant, `c` for a class, `@` for an annotation or `[` for an array.
fn value(reader: &mut Reader<'_>, pool: &Pool<'_>, depth: usize) -> Result<Value> {
    if depth > MAX_DEPTH {
        return Err(Error::unsupported(format!(
            "an annotation nests more than {MAX_DEPTH} deep"
        )));
    }
    Ok(match reader.u8()? {
        shorty @ (b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D') => {
            pool.typed_constant(reader.u16()?, shorty)?
        }
        b's' => Value::String(pool.text(reader.u16()?)?),
        b'e' => {
            let class = pool.field_type(reader.u16()?)?;
            if !class.starts_with(b"L") {
                return Err(Error::format(format!(
                    "an annotation names a constant of {class}, which is no enum"
                )));
            }
            Value::Enum(Arc::new(MemberRef::new(
                class.clone(),
                pool.text(reader.u16()?)?,
                class,
            )))
        }
        b'c' => {
            let index = reader.u16()?;
            Value::Type(if pool.bytes(index)? == b"V" {
                pool.text(index)?
            } else {
                pool.field_type(index)?
            })
        }
        b'@' => Value::Annotation(
            pool.field_type(reader.u16()?)?,
            elements(reader, pool, depth + 1)?,
        ),
        b'[' => Value::Array(reader.list(|reader| value(reader, pool, depth + 1))?),
        tag => return Err(Error::format(format!("unknown tag {tag} in an annotation"))),
    })
}

//! Converts class file attributes to system annotations.
//!
//! Dex has no attributes. It stores the information that reflection needs, such as generic
//! signatures, inner classes and record components, as annotations of the package
//! `dalvik.annotation`. Those are called system annotations, and programs do not see them.

use std::sync::Arc;

use vm_dex::Visibility;
use vm_dex::write::{Annotation, MemberRef, Text, Value};

use crate::annotations;
use crate::classfile::{Attributes, ClassFile, InnerClass, Pool, Reader};
use crate::error::Result;

/// [`signature`] splits a generic signature into pieces only if it has at most this many bytes.
/// Many members can share one signature, and each gets its own copy of the pieces, so splitting a
/// long signature could take a great deal of memory.
const MAX_SPLIT_SIGNATURE: usize = 256;

/// Returns the system annotations of a class.
pub fn of_class(file: &ClassFile<'_>) -> Result<Vec<Annotation>> {
    let ClassFile {
        pool, attributes, ..
    } = file;
    let mut found = nesting(file)?;
    found.extend(signature(attributes, pool)?);
    found.extend(file.nest_host()?.map(nest_host));
    found.extend(
        class_list(attributes, pool, "NestMembers")?
            .map(|list| system("NestMembers", [("classes", list)])),
    );
    let permitted = class_list(attributes, pool, "PermittedSubclasses")?;
    found.extend(permitted.map(|list| system("PermittedSubclasses", [("value", list)])));
    found.extend(attributes.read("Record", |reader| record(reader, pool))?);
    found.extend(defaults(file)?);
    Ok(found)
}

/// Returns the system annotations of the method that has these attributes.
pub fn of_method(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Vec<Annotation>> {
    let throws =
        class_list(attributes, pool, "Exceptions")?.map(|list| system("Throws", [("value", list)]));
    let parameters = attributes.read("MethodParameters", |reader| parameters(reader, pool))?;
    Ok([signature(attributes, pool)?, throws, parameters]
        .into_iter()
        .flatten()
        .collect())
}

/// Returns the annotation that makes a class a member of the nest whose host is `host`. A nest is a
/// group of classes that may use each other's private members.
pub fn nest_host(host: Text) -> Annotation {
    system("NestHost", [("host", Value::Type(host))])
}

/// Converts the `Signature` attribute, if there is one. The text is split after each class name, so
/// that different signatures can share strings in the dex file.
pub fn signature(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Option<Annotation>> {
    attributes.read("Signature", |reader| {
        let text = pool.text(reader.u16()?)?;
        let pieces = text.split_inclusive(|byte| b";<()".contains(byte));
        let pieces = if text.len() <= MAX_SPLIT_SIGNATURE {
            pieces
                .map(|piece| Value::String(Text::from_mutf8(piece)))
                .collect()
        } else {
            vec![Value::String(text.clone())]
        };
        Ok(system("Signature", [("value", Value::Array(pieces))]))
    })
}

/// Returns an annotation of the type `dalvik.annotation.<name>`.
fn system<const N: usize>(name: &str, elements: [(&str, Value); N]) -> Annotation {
    Annotation {
        visibility: Visibility::System,
        descriptor: Text::concat(&[b"Ldalvik/annotation/", name.as_bytes(), b";"]),
        elements: elements
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect(),
    }
}

/// Reads the attribute `name`, which is a list of classes, as an array value.
fn class_list(
    attributes: &Attributes<'_>,
    pool: &Pool<'_>,
    name: &'static str,
) -> Result<Option<Value>> {
    attributes.read(name, |list| {
        list.list(|item| pool.class(item.u16()?).map(Value::Type))
            .map(Value::Array)
    })
}

/// Reads the constant pool index of a name, and returns the name, or null for index 0.
fn optional_name(reader: &mut Reader<'_>, pool: &Pool<'_>) -> Result<Value> {
    Ok(pool
        .optional(reader.u16()?, Pool::text)?
        .map_or(Value::Null, Value::String))
}

/// Turns an annotation into a value that another annotation can hold.
fn nested(annotation: Annotation) -> Value {
    Value::Annotation(annotation.descriptor, annotation.elements)
}

/// Returns the annotations that describe how the class is nested. They give the class or method
/// that encloses it, its name and flags as an inner class, and the classes that are its members.
fn nesting(file: &ClassFile<'_>) -> Result<Vec<Annotation>> {
    let ClassFile {
        pool,
        attributes,
        descriptor,
        ..
    } = file;
    let enclosing_class = |class: Text| system("EnclosingClass", [("value", Value::Type(class))]);
    let mut enclosing = attributes.read("EnclosingMethod", |reader| {
        let class = pool.class(reader.u16()?)?;
        let Some((name, descriptor)) = pool.optional(reader.u16()?, Pool::method_name_and_type)?
        else {
            return Ok(enclosing_class(class));
        };
        Ok(system(
            "EnclosingMethod",
            [(
                "value",
                Value::Method(Arc::new(MemberRef {
                    class,
                    name,
                    descriptor,
                })),
            )],
        ))
    })?;

    let mut inner_class = None;
    let mut members = Vec::new();
    for InnerClass {
        class,
        outer,
        name,
        flags,
    } in file.inner_classes()?
    {
        if class == *descriptor {
            let elements = [
                ("accessFlags", Value::Int(flags.into())),
                ("name", name.map_or(Value::Null, Value::String)),
            ];
            inner_class = Some(system("InnerClass", elements));
            enclosing = enclosing.or(outer.map(enclosing_class));
        } else if outer.as_ref() == Some(descriptor) {
            members.push(Value::Type(class));
        }
    }

    let mut found: Vec<Annotation> = enclosing.into_iter().chain(inner_class).collect();
    if !members.is_empty() {
        found.push(system("MemberClasses", [("value", Value::Array(members))]));
    }
    Ok(found)
}

/// Converts the `MethodParameters` attribute, which holds the parameters' names and flags.
fn parameters(reader: &mut Reader<'_>, pool: &Pool<'_>) -> Result<Annotation> {
    let entries = reader
        .short_list(|entry| Ok((optional_name(entry, pool)?, Value::Int(entry.u16()?.into()))))?;
    let (names, flags) = entries.into_iter().unzip();
    Ok(system(
        "MethodParameters",
        [
            ("accessFlags", Value::Array(flags)),
            ("names", Value::Array(names)),
        ],
    ))
}

/// Converts the `Record` attribute. The annotation holds parallel arrays, each with one entry for
/// each component of the record.
fn record<'a>(reader: &mut Reader<'a>, pool: &Pool<'a>) -> Result<Annotation> {
    let mut names = Vec::new();
    let mut types = Vec::new();
    let mut signatures = Vec::new();
    let mut visibilities = Vec::new();
    let mut sets = Vec::new();
    for _ in 0..reader.u16()? {
        names.push(Value::String(pool.text(reader.u16()?)?));
        types.push(Value::Type(pool.field_type(reader.u16()?)?));
        let attributes = Attributes::parse(reader, pool)?;
        signatures.push(signature(&attributes, pool)?.map_or(Value::Null, nested));
        let set = annotations::visible(&attributes, pool)?;
        visibilities.push(Value::Array(vec![
            Value::Byte(Visibility::Runtime as i8);
            set.len()
        ]));
        sets.push(Value::Array(set.into_iter().map(nested).collect()));
    }
    let elements = [
        ("componentAnnotationVisibilities", visibilities),
        ("componentAnnotations", sets),
        ("componentNames", names),
        ("componentSignatures", signatures),
        ("componentTypes", types),
    ];
    Ok(system(
        "Record",
        elements.map(|(name, values)| (name, Value::Array(values))),
    ))
}

/// Collects the default values of an annotation interface's methods. Dex stores them on the class,
/// as one instance of the annotation.
fn defaults(file: &ClassFile<'_>) -> Result<Option<Annotation>> {
    let mut elements = Vec::new();
    for method in &file.methods {
        let value = annotations::default_value(&method.attributes, &file.pool)?;
        elements.extend(value.map(|value| (method.name.clone(), value)));
    }
    if elements.is_empty() {
        return Ok(None);
    }
    let instance = Value::Annotation(file.descriptor.clone(), elements);
    Ok(Some(system("AnnotationDefault", [("value", instance)])))
}

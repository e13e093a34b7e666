//! The attributes that dex keeps as system annotations, those of `dalvik.annotation`.

use std::sync::Arc;

use vm_dex::Visibility;
use vm_dex::write::{Annotation, MemberRef, Text, Value};

use crate::annotations;
use crate::classfile::{Attributes, ClassFile, InnerClass, Pool, Reader};
use crate::error::Result;

/// Members can share a signature, and each cuts its own.
const MAX_CUT_SIGNATURE: usize = 256;

pub fn of_class(file: &ClassFile<'_>) -> Result<Vec<Annotation>> {
    let ClassFile {
        pool, attributes, ..
    } = file;
    let mut found = nesting(file)?;
    found.extend(signature(attributes, pool)?);
    found.extend(file.nest_host()?.map(nest_host));
    found.extend(
        classes(attributes, pool, "NestMembers")?
            .map(|list| system("NestMembers", [("classes", list)])),
    );
    let permitted = classes(attributes, pool, "PermittedSubclasses")?;
    found.extend(permitted.map(|list| system("PermittedSubclasses", [("value", list)])));
    found.extend(attributes.read("Record", |reader| record(reader, pool))?);
    found.extend(defaults(file)?);
    Ok(found)
}

pub fn of_method(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Vec<Annotation>> {
    let throws =
        classes(attributes, pool, "Exceptions")?.map(|list| system("Throws", [("value", list)]));
    let parameters = attributes.read("MethodParameters", |reader| parameters(reader, pool))?;
    Ok([signature(attributes, pool)?, throws, parameters]
        .into_iter()
        .flatten()
        .collect())
}

pub fn nest_host(host: Text) -> Annotation {
    system("NestHost", [("host", Value::Type(host))])
}

/// Cut after each class name, so that signatures share their strings.
pub fn signature(attributes: &Attributes<'_>, pool: &Pool<'_>) -> Result<Option<Annotation>> {
    attributes.read("Signature", |reader| {
        let text = pool.text(reader.u16()?)?;
        let pieces = text.split_inclusive(|byte| b";<()".contains(byte));
        let pieces = if text.len() <= MAX_CUT_SIGNATURE {
            pieces
                .map(|piece| Value::String(Text::from_mutf8(piece)))
                .collect()
        } else {
            vec![Value::String(text.clone())]
        };
        Ok(system("Signature", [("value", Value::Array(pieces))]))
    })
}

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

fn classes(
    attributes: &Attributes<'_>,
    pool: &Pool<'_>,
    name: &'static str,
) -> Result<Option<Value>> {
    attributes.read(name, |list| {
        list.list(|item| pool.class(item.u16()?).map(Value::Type))
            .map(Value::Array)
    })
}

fn optional_name(reader: &mut Reader<'_>, pool: &Pool<'_>) -> Result<Value> {
    Ok(pool
        .optional(reader.u16()?, Pool::text)?
        .map_or(Value::Null, Value::String))
}

fn nested(annotation: Annotation) -> Value {
    Value::Annotation(annotation.descriptor, annotation.elements)
}

/// What encloses the class, and what it encloses.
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

    let (mut inner_class, mut members) = (None, Vec::new());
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
    let members =
        (!members.is_empty()).then(|| system("MemberClasses", [("value", Value::Array(members))]));
    Ok([enclosing, inner_class, members]
        .into_iter()
        .flatten()
        .collect())
}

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

/// One array for each property of the components.
fn record<'a>(reader: &mut Reader<'a>, pool: &Pool<'a>) -> Result<Annotation> {
    let [
        mut names,
        mut types,
        mut signatures,
        mut visibilities,
        mut sets,
    ] = [const { Vec::new() }; 5];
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

/// The defaults of all of an annotation interface's methods, as one instance of it.
fn defaults(file: &ClassFile<'_>) -> Result<Option<Annotation>> {
    let mut elements = Vec::new();
    for method in &file.methods {
        let value = annotations::default_value(&method.attributes, &file.pool)?;
        elements.extend(value.map(|value| (method.name.clone(), value)));
    }
    let instance =
        (!elements.is_empty()).then(|| Value::Annotation(file.descriptor.clone(), elements));
    Ok(instance.map(|instance| system("AnnotationDefault", [("value", instance)])))
}

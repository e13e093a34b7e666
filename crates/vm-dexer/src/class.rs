//! Converts a parsed class file to a dex class: its flags, annotations, fields and methods.

use rustc_hash::FxHashSet;
use vm_dex::AccessFlags;
use vm_dex::write::{Annotation, Class, Field, Method};

use crate::budget::Budget;
use crate::classfile::{Attributes, ClassFile, Member, Pool};
use crate::desugar::Host;
use crate::error::{Error, Result};
use crate::names::{OBJECT, STRING, source_form};
use crate::{Options, annotations, attributes, decode, method};

/// The flags of a class that mean the same in dex: public, final, interface, abstract, synthetic,
/// annotation and enum. Dex has no `ACC_SUPER`.
const CLASS_FLAGS: u16 = 0x7611;
/// The flags that are defined for a field: public, private, protected, static, final, volatile,
/// transient, synthetic and enum.
const FIELD_FLAGS: u16 = 0x50df;
/// The flags that are defined for a method: public, private, protected, static, final,
/// synchronized, bridge, varargs, native, abstract, strict and synthetic.
const METHOD_FLAGS: u16 = 0x1dff;

/// The class library's annotations that change how the VM treats a method, each with the flag that
/// stands for it.
const VM_HINTS: [(&str, AccessFlags); 3] = [
    (
        "Ljdk/internal/reflect/CallerSensitive;",
        AccessFlags::CALLER_SENSITIVE,
    ),
    ("Ljdk/internal/vm/annotation/Hidden;", AccessFlags::HIDDEN),
    (
        "Ljava/lang/invoke/LambdaForm$Compiled;",
        AccessFlags::LAMBDA_FORM_COMPILED,
    ),
];

/// Converts `file`. Returns its class, followed by the classes that were generated for its lambdas
/// and dynamic constants.
pub fn convert(file: &ClassFile<'_>, options: &Options<'_>, budget: Budget) -> Result<Vec<Class>> {
    if file.superclass.is_none() && file.descriptor != OBJECT {
        return Err(Error::format("the class has no superclass"));
    }
    check_distinct(&file.fields)?;
    check_distinct(&file.methods)?;

    let mut host = Host::new(file, options, budget)?;
    let place = |member: &Member<'_>| format!("{}.{}", source_form(&file.descriptor), member.name);
    let fields = file
        .fields
        .iter()
        .map(|member| field(member, &file.pool).map_err(|error| error.at(place(member))));
    let methods = file.methods.iter().map(|member| {
        method(member, &mut host)
            .map_err(|error| error.at(format_args!("{}{}", place(member), member.descriptor)))
    });

    let mut flags = flags(file.flags & CLASS_FLAGS, &file.attributes);
    if flags.is_interface() {
        // Old compilers did not mark interfaces as abstract.
        flags |= AccessFlags::ABSTRACT;
    }
    let class = Class {
        descriptor: file.descriptor.clone(),
        flags,
        superclass: file.superclass.clone(),
        interfaces: file.interfaces.clone(),
        source_file: file
            .attributes
            .read("SourceFile", |reader| file.pool.text(reader.u16()?))?,
        annotations: [
            attributes::of_class(file)?,
            annotations::visible(&file.attributes, &file.pool)?,
        ]
        .concat(),
        fields: fields.collect::<Result<_>>()?,
        methods: methods.collect::<Result<_>>()?,
    };
    Ok([class].into_iter().chain(host.into_generated()).collect())
}

/// Fails if two members have the same name and descriptor.
fn check_distinct(members: &[Member<'_>]) -> Result<()> {
    let mut seen = FxHashSet::default();
    for Member {
        name, descriptor, ..
    } in members
    {
        if !seen.insert((name, descriptor)) {
            return Err(Error::format(format!(
                "{name} {descriptor} is defined twice"
            )));
        }
    }
    Ok(())
}

/// Converts access flags. Old class files mark a synthetic item with an attribute, which becomes a
/// flag here.
fn flags(bits: u16, attributes: &Attributes<'_>) -> AccessFlags {
    let synthetic = if attributes.has("Synthetic") {
        AccessFlags::SYNTHETIC
    } else {
        AccessFlags::empty()
    };
    AccessFlags::from_bits_retain(bits.into()) | synthetic
}

fn field(member: &Member<'_>, pool: &Pool<'_>) -> Result<Field> {
    let Member {
        name,
        descriptor,
        attributes,
        ..
    } = member;
    let flags = flags(member.flags & FIELD_FLAGS, attributes);
    let mut value = None;
    if flags.is_static() {
        // Only a primitive or a string can have a constant value. `typed_constant` takes the first
        // character of the type's descriptor, and always fails if that is `[`. For a field of any
        // other type, pass `[` so that a constant value is reported as an error.
        let shorty = if descriptor.len() == 1 || descriptor == STRING {
            descriptor[0]
        } else {
            b'['
        };
        value = attributes.read("ConstantValue", |reader| {
            pool.typed_constant(reader.u16()?, shorty)
        })?;
    }
    let mut annotations = annotations::visible(attributes, pool)?;
    annotations.extend(attributes::signature(attributes, pool)?);
    Ok(Field {
        name: name.clone(),
        descriptor: descriptor.clone(),
        flags,
        value,
        annotations,
    })
}

fn method<'a>(member: &Member<'a>, host: &mut Host<'a>) -> Result<Method> {
    let Member {
        name,
        descriptor,
        attributes,
        ..
    } = member;
    let file = host.file;
    let mut method = Method {
        name: name.clone(),
        descriptor: descriptor.clone(),
        flags: method_flags(member),
        code: None,
        annotations: annotations::visible(attributes, &file.pool)?,
        parameter_annotations: annotations::of_parameters(attributes, &file.pool)?,
    };
    if host.options.vm_hints {
        method.flags |= take_hints(&mut method.annotations);
    }
    method
        .annotations
        .extend(attributes::of_method(attributes, &file.pool)?);

    let mut body = attributes.read("Code", |reader| decode::decode(reader, host))?;
    if host.options.without_assertions
        && let Some(body) = &mut body
    {
        body.disable_assertions();
    }

    let needs_code = !method
        .flags
        .intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE);
    match body {
        Some(body) if needs_code => {
            let code = method::compile(&file.descriptor, &method, body, &mut host.budget)?;
            method.code = Some(code);
        }
        Some(_) => return Err(Error::format("an abstract or native method has code")),
        None if needs_code => return Err(Error::format("the method has no code")),
        None => {}
    }
    Ok(method)
}

/// Returns the dex flags of a method.
fn method_flags(member: &Member<'_>) -> AccessFlags {
    let mut flags = flags(member.flags & METHOD_FLAGS, &member.attributes);
    if member.name == "<clinit>" {
        return AccessFlags::STATIC | AccessFlags::CONSTRUCTOR;
    }
    // In class files of some versions the JVM ignores `BRIDGE` on a constructor and `STRICT` on an
    // abstract method. Android refuses both.
    if member.name == "<init>" {
        flags = (flags - AccessFlags::BRIDGE) | AccessFlags::CONSTRUCTOR;
    }
    if flags.contains(AccessFlags::ABSTRACT) {
        flags -= AccessFlags::STRICT;
    }

    // In dex, `SYNCHRONIZED` asks the VM to take the lock, and is only for native methods. Any
    // other synchronized method takes the lock in its own code, and has a different flag for
    // reflection to read.
    if flags.contains(AccessFlags::SYNCHRONIZED) && !flags.contains(AccessFlags::NATIVE) {
        flags ^= AccessFlags::SYNCHRONIZED | AccessFlags::DECLARED_SYNCHRONIZED;
    }
    flags
}

/// Returns the flags for those of `annotations` that are in [`VM_HINTS`], and removes all
/// annotations of the package `jdk.internal.vm.annotation`, which are hints for the JDK's own VM
/// and not for programs.
fn take_hints(annotations: &mut Vec<Annotation>) -> AccessFlags {
    let present = VM_HINTS
        .iter()
        .filter(|(hint, _)| annotations.iter().any(|other| other.descriptor == *hint));
    let flags = present.map(|&(_, flag)| flag).collect();
    annotations.retain(|annotation| {
        !annotation
            .descriptor
            .starts_with(b"Ljdk/internal/vm/annotation/")
    });
    flags
}

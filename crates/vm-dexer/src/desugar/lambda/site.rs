//! Parses the bootstrap arguments of a `LambdaMetafactory` call site.

use vm_dex::MethodHandleKind;
use vm_dex::write::{CallSite, MethodHandle, Signature, Text, Value};

use crate::desugar::Invoke;

/// The flag of `altMetafactory` that makes the lambda serializable.
const SERIALIZABLE: i32 = 1;
/// The flag that says that a count and a list of extra interfaces follow.
const MARKERS: i32 = 2;
/// The flag that says that a count and a list of extra method descriptors follow.
const BRIDGES: i32 = 4;

/// The description of a lambda, parsed from its call site.
pub struct Lambda<'s> {
    /// The name of the interface's method.
    pub name: &'s Text,
    /// The type of the call site. Its parameters are the captured values, and its result is the
    /// interface.
    pub factory: Signature<'s>,
    /// The erased descriptor of the interface's method, followed by those of its bridge methods.
    pub descriptors: Vec<&'s Text>,
    /// The descriptor of the interface's method with its type variables filled in.
    pub instantiated: &'s Text,
    /// The lambda's *body*, which is the method that the lambda calls.
    pub body: &'s MethodHandle,
    /// The bytecode instruction that would call the body.
    pub invoke: Invoke,
    /// The type of the body as a function: a receiver is its first parameter, and a constructor
    /// returns the new object.
    pub body_signature: Signature<'s>,
    pub interfaces: Vec<Text>,
    pub is_serializable: bool,
}

impl<'s> Lambda<'s> {
    /// Parses a site of `metafactory`, or of `altMetafactory` if `has_flags`. Returns `None` if the
    /// site does not have the form that compilers give it.
    pub fn parse(site: &'s CallSite, has_flags: bool, host: &Text) -> Option<Lambda<'s>> {
        let [
            Value::MethodType(erased),
            Value::MethodHandle(body),
            Value::MethodType(instantiated),
            rest @ ..,
        ] = &site.arguments[..]
        else {
            return None;
        };
        let factory =
            Signature::parse(&site.descriptor).filter(|factory| factory.result[0] == b'L')?;
        let mut interfaces = vec![Text::from_mutf8(factory.result)];
        let mut descriptors = vec![erased];

        // Read the extra arguments of `altMetafactory`.
        let mut rest = rest.iter();
        let flags = if has_flags { next_int(&mut rest)? } else { 0 };
        if flags & MARKERS != 0 {
            for _ in 0..next_int(&mut rest)? {
                let Value::Type(marker) = rest.next()? else {
                    return None;
                };
                add_new(&mut interfaces, marker.clone());
            }
        }
        if flags & BRIDGES != 0 {
            for _ in 0..next_int(&mut rest)? {
                let Value::MethodType(bridge) = rest.next()? else {
                    return None;
                };
                add_new(&mut descriptors, bridge);
            }
        }
        let is_serializable = flags & SERIALIZABLE != 0;
        if is_serializable {
            add_new(&mut interfaces, "Ljava/io/Serializable;".into());
        }

        let mut body_signature = Signature::parse(&body.member.descriptor)?;
        let invoke = match body.kind {
            MethodHandleKind::InvokeStatic => Invoke::Static,
            MethodHandleKind::InvokeInstance => Invoke::Virtual,
            MethodHandleKind::InvokeInterface => Invoke::Interface,
            MethodHandleKind::InvokeConstructor => Invoke::Special,
            // `host` is the class that contains the lambda. Only that class may make a `super`
            // call, so a generated class could not. A site whose body is in a superclass is
            // therefore left for `LambdaMetafactory` to handle at run time.
            MethodHandleKind::InvokeDirect if body.member.class == *host => Invoke::Special,
            _ => return None,
        };
        match body.kind {
            MethodHandleKind::InvokeStatic => {}
            MethodHandleKind::InvokeConstructor => body_signature.result = &body.member.class,
            _ => body_signature.parameters.insert(0, &body.member.class),
        }

        // The captured values and the method's arguments together must fill the body's parameters,
        // and the body must return a value if the method does.
        let fits = |descriptor: &&Text| {
            Signature::parse(descriptor).is_some_and(|method| {
                factory.parameters.len() + method.parameters.len()
                    == body_signature.parameters.len()
                    && (method.result == b"V" || body_signature.result != b"V")
            })
        };
        if !descriptors.iter().chain([&instantiated]).all(fits) {
            return None;
        }
        Some(Lambda {
            name: &site.name,
            factory,
            descriptors,
            instantiated,
            body,
            invoke,
            body_signature,
            interfaces,
            is_serializable,
        })
    }
}

/// Takes the next bootstrap argument, which must be an int.
fn next_int(arguments: &mut std::slice::Iter<'_, Value>) -> Option<i32> {
    match arguments.next()? {
        Value::Int(value) => Some(*value),
        _ => None,
    }
}

/// Appends `item` unless the list already contains it.
fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

//! Calling Java. The 93 functions of the table are in `abi.c`, and all come here with an array of arguments.

use smallvec::SmallVec;
use vm_interp::{Method, Result, Selector, Value, errors};

use super::{Function, objects};
use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Span, Text};

// SAFETY: `abi.c` defines them, with three forms for each of ten result types, and nothing writes them.
unsafe extern "C" {
    #[link_name = "minidvm_jni_new_object"]
    pub safe static NEW_OBJECT: [Function; 3];
    #[link_name = "minidvm_jni_virtual_calls"]
    pub safe static VIRTUAL: [Function; 30];
    #[link_name = "minidvm_jni_nonvirtual_calls"]
    pub safe static NONVIRTUAL: [Function; 30];
    #[link_name = "minidvm_jni_static_calls"]
    pub safe static STATIC: [Function; 30];
}

/// A `jmethodID`.
pub type MethodId = Option<&'static Method>;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[allow(dead_code, reason = "abi.c makes them")]
enum Kind {
    Virtual,
    Nonvirtual,
    Static,
    New,
}

pub extern "C" fn method_id<const IS_STATIC: bool>(
    env: &JniEnv,
    class: Ref,
    name: Text,
    signature: Text,
) -> MethodId {
    env.enter(|jni| {
        let (class, name, signature) = (jni.class(class)?, name.get(jni)?, signature.get(jni)?);
        class.initialize(jni.env)?;
        let is_inherited_constructor =
            |method: &Method| method.is_constructor() && method.class() != class;
        let method = class.resolve_method(Selector::Text(name, signature));
        let method = method
            .filter(|method| method.is_static() == IS_STATIC && !is_inherited_constructor(method));
        let kind = if IS_STATIC { "static" } else { "non-static" };
        let missing = format_args!(
            "no {kind} method \"{}.{name}{signature}\"",
            class.descriptor()
        );
        method
            .map(Some)
            .ok_or_else(|| jni.throw(errors::NO_SUCH_METHOD, missing))
    })
}

pub fn required(jni: Jni, method: MethodId) -> Result<&'static Method> {
    method.ok_or_else(|| jni.throw(errors::NULL_POINTER, "JNI: null in place of a method"))
}

fn parameter_letters(method: &Method) -> &'static [u8] {
    method.shorty().get(1..).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn minidvm_jni_parameters(method: MethodId, count: &mut usize) -> *const u8 {
    let letters = method.map(parameter_letters).unwrap_or_default();
    *count = letters.len();
    letters.as_ptr()
}

/// `target` is the receiver, or the class. A caller that has no use for an object gets no reference to delete.
#[unsafe(no_mangle)]
extern "C" fn minidvm_jni_call_in(
    env: &JniEnv,
    kind: Kind,
    target: Ref,
    method: MethodId,
    arguments: Span<u64>,
    wants_object: bool,
) -> u64 {
    env.enter(
        |jni| match call(jni, kind, target, required(jni, method)?, arguments)? {
            result if wants_object == matches!(result, Value::Object(_)) => jni.to_word(result),
            _ => Ok(0),
        },
    )
}

fn call<'e>(
    jni: Jni<'e>,
    kind: Kind,
    target: Ref,
    method: &'static Method,
    words: Span<u64>,
) -> Result<Value<'e>> {
    if method.is_static() != (kind == Kind::Static)
        || (kind == Kind::New && !method.is_constructor())
    {
        return Err(jni.misuse(format_args!(
            "{method} is not the kind of method that this function calls"
        )));
    }
    let letters = parameter_letters(method);
    if letters.len() > usize::from(u8::MAX) {
        return Err(jni.throw(
            errors::LINKAGE,
            format_args!("{method} has too many parameters"),
        ));
    }
    let receiver = match kind {
        Kind::Static => None,
        Kind::New => Some(objects::instantiate(jni, jni.class(target)?)?),
        Kind::Virtual | Kind::Nonvirtual => Some(jni.object(target)?),
    };
    if let Some(receiver) = receiver.filter(|receiver| !receiver.is_instance_of(method.class())) {
        return Err(jni.misuse(format_args!(
            "{method} cannot be called on {}",
            receiver.class()
        )));
    }
    let given = letters
        .iter()
        .zip(words.read(jni, letters.len())?)
        .map(|(&letter, &word)| jni.value_of(letter, word));
    let arguments: SmallVec<[Value; 8]> = receiver
        .map(|receiver| Ok(receiver.into()))
        .into_iter()
        .chain(given)
        .collect::<Result<_>>()?;
    let method = match receiver {
        Some(receiver) if kind == Kind::Virtual => receiver.class().select(jni.env, method)?,
        _ => method,
    };
    jni.invoke(method, &arguments).map(|result| {
        if kind == Kind::New {
            receiver.into()
        } else {
            result
        }
    })
}

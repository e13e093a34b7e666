//! The JNI functions that call Java methods.
//!
//! The 93 variants of `Call<Type>Method` and `NewObject` are defined in `abi.c`, because most of
//! them are variadic. Each collects its arguments in an array and calls [`minidvm_jni_call_in`].

use smallvec::SmallVec;
use vm_dex::Shorty;
use vm_interp::api::{Method, Result, Selector, Value, errors};

use super::objects;
use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Span, Text};

/// A `jmethodID`, which is the address of the method, or null.
pub type MethodId = Option<&'static Method>;

/// How a method is called. The variants match `enum kind` in `abi.c`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[allow(dead_code, reason = "only abi.c constructs the variants")]
enum CallKind {
    Virtual,
    Nonvirtual,
    Static,
    New,
}

/// Implements `GetMethodID` and `GetStaticMethodID`. Both initialise the class.
pub extern "C" fn method_id<const IS_STATIC: bool>(
    env: &JniEnv,
    class: Ref,
    name: Text,
    signature: Text,
) -> MethodId {
    env.enter(|jni| {
        let class = jni.class(class)?;
        let name = name.get(jni)?;
        let signature = signature.get(jni)?;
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

/// Returns the method, or throws `NullPointerException` if the id is null.
pub fn required(jni: Jni, method: MethodId) -> Result<&'static Method> {
    method.ok_or_else(|| jni.throw(errors::NULL_POINTER, "JNI: null in place of a method"))
}

/// Returns the shorty (the one-letter type code) of each parameter of `method`, without the
/// receiver.
fn parameter_shorties(method: &Method) -> &'static [u8] {
    method.shorty().get(1..).unwrap_or_default()
}

/// Gives `abi.c` the shorties of a method's parameters, so that it can read a `va_list`.
#[unsafe(no_mangle)]
extern "C" fn minidvm_jni_parameters(method: MethodId, count: &mut usize) -> *const u8 {
    let shorties = method.map(parameter_shorties).unwrap_or_default();
    *count = shorties.len();
    shorties.as_ptr()
}

/// Calls a Java method for `abi.c`, and returns the bits of the result.
///
/// `target` is the receiver, or the class for a static method or a constructor. `wants_object` says
/// whether the C code expects a reference as the result. If that does not agree with the method's
/// result type, this returns zero. Without this rule, `CallVoidMethod` on a method that returns an
/// object would create a local reference that the C code never sees and cannot delete.
///
/// # Safety
/// `arguments` must hold a value of the right type for each parameter of `method`.
#[unsafe(no_mangle)]
unsafe extern "C" fn minidvm_jni_call_in(
    env: &JniEnv,
    kind: CallKind,
    target: Ref,
    method: MethodId,
    arguments: Span<u64>,
    wants_object: bool,
) -> u64 {
    env.enter(|jni| {
        let method = required(jni, method)?;
        // SAFETY: the caller passes a value of the right type for each parameter.
        let result = unsafe { call(jni, kind, target, method, arguments) }?;
        if wants_object == matches!(result, Value::Object(_)) {
            jni.to_word(result)
        } else {
            Ok(0)
        }
    })
}

/// Checks that `method` suits `kind` and `target`, converts the arguments, and invokes it.
///
/// # Safety
/// `words` must hold a value of the right type for each parameter of `method`.
unsafe fn call<'e>(
    jni: Jni<'e>,
    kind: CallKind,
    target: Ref,
    method: &'static Method,
    words: Span<u64>,
) -> Result<Value<'e>> {
    if method.is_static() != (kind == CallKind::Static)
        || (kind == CallKind::New && !method.is_constructor())
    {
        return Err(jni.misuse(format_args!(
            "{method} is not the kind of method that this function calls"
        )));
    }
    let shorties = parameter_shorties(method);
    if shorties.len() > usize::from(u8::MAX) {
        return Err(jni.throw(
            errors::LINKAGE,
            format_args!("{method} has too many parameters"),
        ));
    }

    let receiver = match kind {
        CallKind::Static => None,
        CallKind::New => Some(objects::instantiate(jni, jni.class(target)?)?),
        CallKind::Virtual | CallKind::Nonvirtual => Some(jni.object(target)?),
    };
    if let Some(receiver) = receiver.filter(|receiver| !receiver.is_instance_of(method.class())) {
        return Err(jni.misuse(format_args!(
            "{method} cannot be called on {}",
            receiver.class()
        )));
    }

    // SAFETY: the caller passes one word for each parameter.
    let words = unsafe { words.read(jni, shorties.len()) }?;
    let mut arguments: SmallVec<[Value; 8]> = SmallVec::new();
    arguments.extend(receiver.map(Value::from));
    for (&shorty, &word) in shorties.iter().zip(words) {
        arguments.push(jni.value_of(Shorty::from_first_byte(shorty), word)?);
    }

    let method = match receiver {
        Some(receiver) if kind == CallKind::Virtual => receiver.class().select(jni.env, method)?,
        _ => method,
    };
    let result = jni.invoke(method, &arguments)?;
    if kind == CallKind::New {
        Ok(receiver.into())
    } else {
        Ok(result)
    }
}

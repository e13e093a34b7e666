//! The JNI functions that find and define classes, and that register their native methods.

use vm_dex::{Mutf8, Mutf8Buf};
use vm_interp::api::{Loader, Result, Selector, Value, args, errors};

use crate::binding::{Bindings, Code};
use crate::function_table::same_abi;
use crate::jni_env::{Jni, JniEnv};
use crate::outgoing;
use crate::references::Ref;
use crate::types::{Boolean, Span, Status, Text, count};

const CLASS_LOADER: &str = "java/lang/ClassLoader";

/// Returns the bytes of `text`, with each `from` replaced by `to`.
fn replace(text: &Mutf8, from: u8, to: u8) -> Vec<u8> {
    text.as_bytes()
        .iter()
        .map(|&byte| if byte == from { to } else { byte })
        .collect()
}

/// Implements `FindClass`. As on Android, it does not initialise the class, and it accepts dots in
/// place of slashes.
pub extern "C" fn find(env: &JniEnv, name: Text) -> Ref {
    env.enter(|jni| {
        let name = replace(name.get(jni)?, b'.', b'/');
        let descriptor = if name.starts_with(b"[") {
            name
        } else {
            [b"L", &name[..], b";"].concat()
        };
        let loader = match env.context().loader {
            Some(loader) => loader,
            None => system_loader(jni)?,
        };
        jni.new_local(
            loader
                .resolve(jni.env, Mutf8::new(&descriptor))?
                .mirror(jni.env)?,
        )
    })
}

fn system_loader(jni: Jni) -> Result<&'static Loader> {
    let loader = jni.call_static(
        CLASS_LOADER,
        "getSystemClassLoader",
        "()Ljava/lang/ClassLoader;",
        &[],
    )?;
    Ok(Loader::of(jni.env, loader.object()))
}

/// Implements `DefineClass`, by calling the class library's `ClassLoader.defineClass1`.
///
/// # Safety
/// `bytes` must be null or hold `length` bytes.
pub unsafe extern "C" fn define(
    env: &JniEnv,
    name: Text,
    loader: Ref,
    bytes: Span<i8>,
    length: i32,
) -> Ref {
    env.enter(|jni| {
        let name = match name.nullable() {
            Some(name) => {
                let dotted = Mutf8Buf::from(replace(name, b'/', b'.'));
                Some(jni.string_from_mutf8(&dotted)?)
            }
            None => None,
        };
        let loader = match loader {
            Ref::NULL => None,
            _ => Some(jni.instance(loader, jni.boot_class(CLASS_LOADER)?)?),
        };
        // SAFETY: the caller guarantees that `bytes` holds `length` bytes.
        let bytes = jni.array_from(unsafe { bytes.read(jni, count(jni, length)?) }?)?;

        let arguments = args![loader, name, bytes, 0, length, Value::NULL, Value::NULL];
        let signature = "(Ljava/lang/ClassLoader;Ljava/lang/String;[BII\
                         Ljava/security/ProtectionDomain;Ljava/lang/String;)Ljava/lang/Class;";
        let class = jni.call_static(CLASS_LOADER, "defineClass1", signature, arguments)?;
        jni.new_local(class.object())
    })
}

/// Implements `GetSuperclass`. Returns the superclass's mirror (its `java.lang.Class` object), or
/// null for `Object` and for an interface.
pub extern "C" fn superclass(env: &JniEnv, class: Ref) -> Ref {
    env.enter(|jni| {
        let class = jni.class(class)?;
        match class.superclass() {
            Some(superclass) if !class.is_interface() => jni.new_local(superclass.mirror(jni.env)?),
            _ => Ok(Ref::NULL),
        }
    })
}

/// Implements `IsAssignableFrom`.
pub extern "C" fn is_assignable(env: &JniEnv, from: Ref, to: Ref) -> Boolean {
    env.enter(|jni| Ok(jni.class(from)?.is_subtype_of(jni.class(to)?).into()))
}

/// Implements `GetModule`.
pub extern "C" fn module(env: &JniEnv, class: Ref) -> Ref {
    env.enter(|jni| {
        let mirror = jni.class(class)?.mirror(jni.env)?;
        jni.new_local(
            mirror
                .call("getModule", "()Ljava/lang/Module;", &[])?
                .object(),
        )
    })
}

same_abi! { Registration<'_> => jni_sys::JNINativeMethod }

/// A `JNINativeMethod`: one method's name and signature, and the C function to bind it to.
#[repr(C)]
pub struct Registration<'c> {
    name: Text<'c>,
    signature: Text<'c>,
    code: Option<Code>,
}

/// Implements `RegisterNatives`. It stops at the first entry that names no native method.
///
/// # Safety
/// `methods` must be null or hold `length` entries, and each entry's function must have the
/// signature that JNI prescribes for its method.
pub unsafe extern "C" fn register_natives(
    env: &JniEnv,
    class: Ref,
    methods: Span<Registration>,
    length: i32,
) -> Status {
    env.enter(|jni| {
        let class = jni.class(class)?;
        // SAFETY: the caller guarantees that `methods` holds `length` entries.
        let methods = unsafe { methods.read(jni, count(jni, length)?) }?;
        for Registration {
            name,
            signature,
            code,
        } in methods
        {
            let name = name.get(jni)?;
            let signature = signature.get(jni)?.as_bytes();
            // Old Android libraries put `!` before a signature to ask for a faster call.
            let signature = Mutf8::new(signature.strip_prefix(b"!").unwrap_or(signature));
            let method = class
                .ancestry()
                .find_map(|class| class.declared_method(Selector::Text(name, signature)));
            let missing = format_args!(
                "no native method \"{}.{name}{signature}\"",
                class.descriptor()
            );
            let method = method
                .filter(|method| method.is_native())
                .ok_or_else(|| jni.throw(errors::NO_SUCH_METHOD, missing))?;
            let code = code.ok_or_else(|| {
                jni.misuse(format_args!("null in place of the function for {method}"))
            })?;

            // SAFETY: the caller guarantees that the function has the method's signature.
            unsafe { Bindings::of(jni.vm()).register(method, code) };
            // A native method of the class library normally runs Rust code, so it must be
            // redirected to `outgoing::call`, which calls the C function. The program's own native
            // methods are left alone. They either use `outgoing::call` already, or have been
            // replaced by the user's `--stub` option, which takes precedence.
            if method.class().is_boot() {
                method.bind_native(outgoing::call);
            }
        }
        Ok(Status::OK)
    })
}

/// Implements `UnregisterNatives`.
pub extern "C" fn unregister_natives(env: &JniEnv, class: Ref) -> Status {
    env.enter(|jni| {
        Bindings::of(jni.vm()).forget(jni.class(class)?);
        Ok(Status::OK)
    })
}

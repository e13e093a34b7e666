//! Finding and defining classes, and registering their native methods.

use vm_dex::{Mutf8, Mutf8Buf};
use vm_interp::{Loader, Result, Selector, Value, args, errors};

use crate::binding::Code;
use crate::jni_env::{Jni, JniEnv};
use crate::outgoing;
use crate::references::Ref;
use crate::types::{Boolean, Span, Status, Text, count};

const CLASS_LOADER: &str = "java/lang/ClassLoader";

fn replace(text: &Mutf8, from: u8, to: u8) -> Vec<u8> {
    text.as_bytes()
        .iter()
        .map(|&byte| if byte == from { to } else { byte })
        .collect()
}

/// As on Android, this does not initialise the class, and forgives dots in its name.
pub extern "C" fn find(env: &JniEnv, name: Text) -> Ref {
    env.enter(|jni| {
        let name = replace(name.get(jni)?, b'.', b'/');
        let descriptor = if name.starts_with(b"[") {
            name
        } else {
            [b"L", &name[..], b";"].concat()
        };
        let loader = env
            .context
            .get()
            .loader
            .map_or_else(|| system_loader(jni), Ok)?;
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

pub extern "C" fn define(
    env: &JniEnv,
    name: Text,
    loader: Ref,
    bytes: Span<u8>,
    length: i32,
) -> Ref {
    env.enter(|jni| {
        let name = name.nullable().map(|name| jni.string_from_mutf8(&Mutf8Buf::from(replace(name, b'/', b'.'))));
        let loader = (loader != Ref::NULL).then(|| jni.instance(loader, jni.boot_class(CLASS_LOADER)?));
        let bytes = jni.array_from(bytes.read(jni, count(jni, length)?)?)?;
        let arguments = args![loader.transpose()?, name.transpose()?, bytes, 0, length, Value::NULL, Value::NULL];
        let signature = "(Ljava/lang/ClassLoader;Ljava/lang/String;[BIILjava/security/ProtectionDomain;\
                         Ljava/lang/String;)Ljava/lang/Class;";
        jni.new_local(jni.call_static(CLASS_LOADER, "defineClass1", signature, arguments)?.object())
    })
}

pub extern "C" fn superclass(env: &JniEnv, class: Ref) -> Ref {
    env.enter(|jni| {
        let class = jni.class(class)?;
        let superclass = class.superclass().filter(|_| !class.is_interface());
        jni.new_local(
            superclass
                .map(|superclass| superclass.mirror(jni.env))
                .transpose()?,
        )
    })
}

pub extern "C" fn is_assignable(env: &JniEnv, from: Ref, to: Ref) -> Boolean {
    env.enter(|jni| Ok(jni.class(from)?.is_subtype_of(jni.class(to)?).into()))
}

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

/// A `JNINativeMethod`.
#[repr(C)]
pub struct Registration<'c> {
    name: Text<'c>,
    signature: Text<'c>,
    code: Option<Code>,
}

pub extern "C" fn register_natives(
    env: &JniEnv,
    class: Ref,
    methods: Span<Registration>,
    length: i32,
) -> Status {
    env.enter(|jni| {
        let class = jni.class(class)?;
        for Registration {
            name,
            signature,
            code,
        } in methods.read(jni, count(jni, length)?)?
        {
            let (name, signature) = (name.get(jni)?, signature.get(jni)?.as_bytes());
            // Old Android libraries ask for a faster call with this mark.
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
            env.shared.bindings.register(method, code);
            // A program's methods come to that entry by themselves, unless a stub has taken their place.
            if method.class().is_boot() {
                method.bind_native(outgoing::call);
            }
        }
        Ok(Status::OK)
    })
}

pub extern "C" fn unregister_natives(env: &JniEnv, class: Ref) -> Status {
    env.enter(|jni| {
        env.shared.bindings.forget(jni.class(class)?);
        Ok(Status::OK)
    })
}

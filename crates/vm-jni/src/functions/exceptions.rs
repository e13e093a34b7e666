//! The pending exception.

use vm_interp::{Obj, Result, Selector, args};

use crate::jni_env::{Jni, JniEnv, fatal};
use crate::references::Ref;
use crate::types::{Boolean, Status, Text};

/// Throws what `make` gives, in place of any pending exception.
fn replace_pending(env: &JniEnv, make: impl for<'e> FnOnce(Jni<'e>) -> Result<Obj<'e>>) -> Status {
    env.enter_as_is(|jni| {
        jni.take_exception();
        _ = jni.rethrow(make(jni)?);
        Ok(Status::OK)
    })
}

pub extern "C" fn throw(env: &JniEnv, throwable: Ref) -> Status {
    replace_pending(env, |jni| jni.instance(throwable, jni.known().throwable))
}

pub extern "C" fn throw_new(env: &JniEnv, class: Ref, message: Text) -> Status {
    replace_pending(env, |jni| {
        let class = jni.class(class)?;
        if !class.is_subtype_of(jni.known().throwable) {
            return Err(jni.misuse(format_args!("{class} is no Throwable")));
        }
        let message = message
            .lenient()
            .map(|message| jni.string_from_mutf8(&message))
            .transpose()?;
        let declares = |signature| {
            class
                .declared_direct_method(Selector::text("<init>", signature))
                .is_some()
        };
        match message {
            None if declares("()V") => jni.construct(class, "()V", &[]),
            _ => jni.construct(class, "(Ljava/lang/String;)V", args![message]),
        }
    })
}

pub extern "C" fn occurred(env: &JniEnv) -> Ref {
    env.enter_as_is(|jni| jni.new_local(jni.exception()))
}

pub extern "C" fn check(env: &JniEnv) -> Boolean {
    env.enter_as_is(|jni| Ok(jni.exception().is_some().into()))
}

pub extern "C" fn clear(env: &JniEnv) {
    env.enter_as_is(|jni| Ok(jni.take_exception().is_some()));
}

/// Prints the exception and clears it, along with whatever the printing throws.
pub extern "C" fn describe(env: &JniEnv) {
    env.enter_as_is(|jni| {
        jni.take_exception().map_or(Ok(()), |pending| {
            pending.call("printStackTrace", "()V", &[]).map(drop)
        })
    });
    clear(env);
}

pub extern "C" fn fatal_error(_: &JniEnv, message: Text) -> ! {
    fatal(format_args!(
        "fatal error in a native library: {}",
        message.lenient().unwrap_or_default().to_str()
    ))
}

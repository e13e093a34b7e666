//! The JNI functions that throw, inspect and clear the thread's pending exception.

use vm_interp::api::{Obj, Result, Selector, args};

use crate::jni_env::{Jni, JniEnv};
use crate::references::Ref;
use crate::types::{Boolean, Status, Text};

/// Discards any pending exception, and throws the object that `make` returns.
fn replace_pending(env: &JniEnv, make: impl for<'e> FnOnce(Jni<'e>) -> Result<Obj<'e>>) -> Status {
    env.enter_as_is(|jni| {
        jni.take_exception();
        _ = jni.rethrow(make(jni)?);
        Ok(Status::OK)
    })
}

/// Implements `Throw`.
pub extern "C" fn throw(env: &JniEnv, throwable: Ref) -> Status {
    replace_pending(env, |jni| {
        jni.instance(throwable, jni.well_known().throwable)
    })
}

/// Implements `ThrowNew`. A null message selects the constructor without parameters, if the class
/// declares one.
pub extern "C" fn throw_new(env: &JniEnv, class: Ref, message: Text) -> Status {
    replace_pending(env, |jni| {
        let class = jni.class(class)?;
        if !class.is_subtype_of(jni.well_known().throwable) {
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

/// Implements `ExceptionOccurred`.
pub extern "C" fn occurred(env: &JniEnv) -> Ref {
    env.enter_as_is(|jni| jni.new_local(jni.exception()))
}

/// Implements `ExceptionCheck`.
pub extern "C" fn check(env: &JniEnv) -> Boolean {
    env.enter_as_is(|jni| Ok(jni.exception().is_some().into()))
}

/// Implements `ExceptionClear`.
pub extern "C" fn clear(env: &JniEnv) {
    env.enter_as_is(|jni| Ok(jni.take_exception().is_some()));
}

/// Implements `ExceptionDescribe`. Prints the pending exception and clears it. An exception that
/// the printing throws is cleared too.
pub extern "C" fn describe(env: &JniEnv) {
    env.enter_as_is(|jni| {
        jni.take_exception().map_or(Ok(()), |pending| {
            pending.call("printStackTrace", "()V", &[]).map(drop)
        })
    });
    clear(env);
}

/// Implements `FatalError`, which ends the process.
pub extern "C" fn fatal_error(env: &JniEnv, message: Text) -> ! {
    env.vm.fatal(format_args!(
        "fatal error in a native library: {}",
        message.lenient().unwrap_or_default().to_str()
    ))
}

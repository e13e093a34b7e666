//! Who is calling: the questions that the library asks of the current stack.

use std::ops::ControlFlow::{Break, Continue};

use vm_dex::AccessFlags;
use vm_interp::{Class, ClassNatives, Env, Frame, Method, Obj, ObjArray, Result, natives};

use crate::{nothing, null};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "jdk/internal/reflect/Reflection" {
        "getCallerClass" => caller_class,
    }
    "java/lang/SecurityManager" {
        "getClassContext" => class_context,
    }
    "jdk/internal/misc/VM" {
        "latestUserDefinedLoader0" => latest_user_loader,
    }
    // There is never a security manager, so every stack is as privileged as the library.
    "java/security/AccessController" {
        "getStackAccessControlContext" => null,
        "getInheritedAccessControlContext" => null,
        "getProtectionDomain" => null,
        "ensureMaterializedForStackWalk" => nothing,
    }
};

/// Whether the method only passes on a call that was made through reflection or a method handle.
fn is_relay(method: &Method) -> bool {
    let class = method.class();
    class.is_boot()
        && (method.flags().contains(AccessFlags::LAMBDA_FORM_COMPILED)
            || class.is_boot_class("java/lang/reflect/Method") && method.name() == "invoke"
            || class.superclass().is_some_and(|parent| {
                parent.is_boot_class("jdk/internal/reflect/MethodAccessorImpl")
            }))
}

/// Whether the library itself wants the class that is being defined, rather than a program that calls the library.
/// JNI's `DefineClass` and `Unsafe.defineClass` count as the library's wish, since both are unsafe by design.
pub(super) fn is_definition_trusted(env: Env) -> bool {
    const FORWARDERS: [&[u8]; 3] = [
        b"Ljava/lang/ClassLoader;",
        b"Ljava/lang/System$",
        b"Ljava/lang/invoke/MethodHandles$Lookup",
    ];
    let requester = env.walk_frames(|&Frame { method, .. }| {
        let class = method.class();
        let forwards = class.is_boot()
            && FORWARDERS
                .iter()
                .any(|name| class.descriptor().as_bytes().starts_with(name));
        if forwards {
            Continue(())
        } else {
            Break(method)
        }
    });
    requester.is_none_or(|method| {
        if method.class().is_boot() {
            !is_relay(method)
        } else {
            method.is_native()
        }
    })
}

/// The first frame is this native's, and the second is that of the method that wants to know its caller.
fn caller_class(env: Env) -> Option<&'static Class> {
    let mut depth = 0;
    env.walk_frames(|frame| {
        depth += 1;
        if depth > 2 && !is_relay(frame.method) {
            Break(frame.method.class())
        } else {
            Continue(())
        }
    })
}

fn class_context(env: Env<'_>) -> Result<ObjArray<'_>> {
    let mut classes = Vec::new();
    env.walk_frames(|&Frame { method, .. }| {
        classes.extend((!method.is_native() && !is_relay(method)).then(|| method.class()));
        Continue::<()>(())
    });
    env.mirrors(&classes)
}

fn latest_user_loader(env: Env<'_>) -> Option<Obj<'_>> {
    env.walk_frames(|frame| {
        frame
            .method
            .class()
            .loader()
            .object(env)
            .map_or(Continue(()), Break)
    })
}

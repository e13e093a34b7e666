//! The natives with which the class library finds out who is calling it. Each walks the current
//! thread's stack.

use std::ops::ControlFlow::{Break, Continue};

use vm_dex::AccessFlags;
use vm_interp::api::{ClassNatives, ClassRef, Env, Frame, Method, Obj, ObjArray, Result, natives};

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
    // There is never a security manager, so all code is as privileged as the class library.
    "java/security/AccessController" {
        "getStackAccessControlContext" => null,
        "getInheritedAccessControlContext" => null,
        "getProtectionDomain" => null,
        "ensureMaterializedForStackWalk" => nothing,
    }
};

/// Returns whether the method only passes on a call that was made through reflection or a method
/// handle. Such a method does not count as a caller.
fn is_relay(method: &Method) -> bool {
    let class = method.class();
    if !class.is_boot() {
        return false;
    }

    let is_accessor =
        |parent: ClassRef| parent.is_boot_class("jdk/internal/reflect/MethodAccessorImpl");
    method.flags().contains(AccessFlags::LAMBDA_FORM_COMPILED)
        || (class.is_boot_class("java/lang/reflect/Method") && method.name() == "invoke")
        || class.superclass().is_some_and(is_accessor)
}

/// Returns whether the current request to define a class comes from the class library's own code.
/// It returns false if the class library is only acting for a program.
///
/// JNI's `DefineClass` and `Unsafe.defineClass` are trusted too, because both are unsafe by design.
pub(super) fn is_definition_trusted(env: Env) -> bool {
    /// The prefixes of the descriptors of the classes that only pass a request on. Their frames are
    /// skipped.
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

/// Implements `Reflection.getCallerClass`. If method A calls method B and B calls this native, it
/// returns the class of A.
fn caller_class(env: Env) -> Option<ClassRef> {
    /// The frames to skip: this native, and the method that wants to know its caller.
    const OWN_FRAMES: usize = 2;

    let mut depth = 0;
    env.walk_frames(|frame| {
        depth += 1;
        if depth > OWN_FRAMES && !is_relay(frame.method) {
            Break(frame.method.class())
        } else {
            Continue(())
        }
    })
}

/// Implements `SecurityManager.getClassContext`. Returns the class of each frame, innermost first,
/// leaving out natives and the frames of reflection and method handles.
fn class_context(env: Env<'_>) -> Result<ObjArray<'_>> {
    let mut classes = Vec::new();
    env.walk_frames(|&Frame { method, .. }| {
        if !method.is_native() && !is_relay(method) {
            classes.push(method.class());
        }
        Continue::<()>(())
    });
    env.mirrors(&classes)
}

/// Implements `VM.latestUserDefinedLoader0`. Returns the loader of the innermost frame that is not
/// in the class library. Deserialisation resolves classes with it.
fn latest_user_loader(env: Env<'_>) -> Option<Obj<'_>> {
    env.walk_frames(|frame| match frame.method.class().loader().object(env) {
        Some(loader) => Break(loader),
        None => Continue(()),
    })
}

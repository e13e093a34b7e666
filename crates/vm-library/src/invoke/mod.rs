//! The natives of `java.lang.invoke`.
//!
//! The class library implements method handles itself, by generating class files that the VM
//! converts to dex. It needs two things from the VM. [`member_name`] finds the method or field that
//! a handle names. The interpreter connects each `invoke-polymorphic` and `invoke-custom`
//! instruction to its target when the instruction first runs.

mod member_name;

use std::convert::Infallible;
use std::sync::atomic::{Ordering, fence};

use vm_interp::api::{ClassNatives, Env, Method, Natives, Obj, RawNative, Result, errors, natives};

pub use self::member_name::{describe_method, method_of};

/// Builds the table of natives, and binds each listed signature-polymorphic method (one that
/// accepts arguments of any types) to [`called_reflectively`].
macro_rules! natives_with_polymorphic {
    ($($class:literal: $($method:literal)*;)* { $($others:tt)* }) => {
        natives! { $($class { $($method => called_reflectively),* })* $($others)* }
    };
}

const NATIVES: &[ClassNatives] = natives_with_polymorphic! {
    "java/lang/invoke/MethodHandle":
        "invoke" "invokeExact" "invokeBasic"
        "linkToStatic" "linkToSpecial" "linkToVirtual" "linkToInterface" "linkToNative";
    "java/lang/invoke/VarHandle":
        "get" "getOpaque" "getAcquire" "getVolatile" "set" "setOpaque" "setRelease" "setVolatile"
        "compareAndSet" "compareAndExchange" "compareAndExchangeAcquire" "compareAndExchangeRelease"
        "weakCompareAndSet" "weakCompareAndSetPlain" "weakCompareAndSetAcquire"
        "weakCompareAndSetRelease"
        "getAndSet" "getAndSetAcquire" "getAndSetRelease"
        "getAndAdd" "getAndAddAcquire" "getAndAddRelease"
        "getAndBitwiseOr" "getAndBitwiseOrAcquire" "getAndBitwiseOrRelease"
        "getAndBitwiseAnd" "getAndBitwiseAndAcquire" "getAndBitwiseAndRelease"
        "getAndBitwiseXor" "getAndBitwiseXorAcquire" "getAndBitwiseXorRelease";
    {
        "java/lang/invoke/MethodHandleNatives" {
            "registerNatives" => crate::nothing,
            "init" => member_name::init,
            "expand" => member_name::expand,
            "resolve" => member_name::resolve,
            "objectFieldOffset" => member_name::field_offset,
            "staticFieldOffset" => member_name::field_offset,
            "staticFieldBase" => member_name::declaring_class,
            "setCallSiteTargetNormal" => set_call_site_target,
            "setCallSiteTargetVolatile" => set_call_site_target,
        }
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
    natives.add_binder(&refuse_foreign_subclass);
}

/// The classes that a program must not extend.
///
/// The class library trusts the results of these classes' methods. For example, it invokes the
/// handle that `CallSite.getTarget` returns without checking that the handle accepts the arguments,
/// so an override could make it treat an integer as a reference. On a JVM no program can override
/// these methods, because the classes' constructors are package-private. That is not enough here,
/// because dex code can create an object without calling a constructor.
const CLOSED_CLASSES: [&str; 3] = [
    "java/lang/invoke/CallSite",
    "java/lang/invoke/MethodHandle",
    "java/lang/invoke/VarHandle",
];

/// Throws if `method` is an instance method of a program's class that extends one of the
/// [`CLOSED_CLASSES`]. Otherwise returns `None`. This function is registered as a *binder*: a
/// callback that the VM calls before each method first runs, to ask whether it has a Rust
/// implementation of that method. Throwing here therefore keeps an override from ever running.
///
/// A subclass that overrides nothing is harmless. No constructor has set the inherited fields of
/// its objects, so the class library throws `NullPointerException` when it uses them.
fn refuse_foreign_subclass(env: Env, method: &'static Method) -> Result<Option<RawNative>> {
    let class = method.class();
    if class.is_boot() || method.is_static() {
        return Ok(None);
    }

    let ancestor = class.library_ancestor();
    if CLOSED_CLASSES
        .iter()
        .any(|closed| ancestor.is_boot_class(closed))
    {
        let message = format_args!(
            "Class {class} cannot extend {ancestor}, which only the class library may"
        );
        return Err(env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
    }
    Ok(None)
}

/// Implements a signature-polymorphic method, such as `MethodHandle.invoke`, for a caller that uses
/// reflection or an ordinary invoke instruction. It always throws. `invoke-polymorphic` never
/// arrives here, because the interpreter makes that instruction call code that the class library
/// generates.
fn called_reflectively(env: Env) -> Result<Infallible> {
    Err(env.throw(
        errors::UNSUPPORTED_OPERATION,
        "a signature-polymorphic method needs invoke-polymorphic",
    ))
}

/// Implements `MethodHandleNatives.setCallSiteTargetNormal` and `setCallSiteTargetVolatile`. Both
/// store the new target and make it visible to other threads.
fn set_call_site_target(_: Env, site: Obj, target: Obj) {
    site.set("target", target);
    fence(Ordering::SeqCst);
}

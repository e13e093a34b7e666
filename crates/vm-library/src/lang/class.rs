//! The natives of `java.lang.Class` that need neither its annotations nor its members. The module
//! `reflect` has the others.

use vm_dex::{Shorty, descriptor};
use vm_interp::api::{
    ClassNatives, ClassRef, Env, Loader, Obj, ObjArray, Result, Selector, errors, natives,
};

use crate::class_path::descriptor_for;
use crate::nothing;
use crate::program::program;

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Class" {
        "registerNatives" => nothing,
        "forName0" => for_name,
        "getPrimitiveClass" => primitive_class,
        "initClassName" => init_name,
        "isInstance" => |_: Env, class: ClassRef, object: Option<Obj>| {
            object.is_some_and(|object| object.is_instance_of(class))
        },
        "isAssignableFrom" => |_: Env, class: ClassRef, other: ClassRef| {
            other.is_subtype_of(class)
        },
        "isInterface" => |_: Env, class: ClassRef| class.is_interface(),
        "isArray" => |_: Env, class: ClassRef| class.is_array(),
        "isPrimitive" => |_: Env, class: ClassRef| class.is_primitive(),
        "isHidden" => |_: Env, class: ClassRef| class.is_hidden(),
        "getSuperclass" => superclass,
        "getInterfaces0" => interfaces,
        "desiredAssertionStatus0" => |env: Env, class: ClassRef| {
            !class.is_boot() && assertions_enabled(env)
        },
    }
    "java/io/ObjectStreamClass" {
        "initNative" => nothing,
        "hasStaticInitializer" => |_: Env, class: ClassRef| {
            class.declared_direct_method(Selector::text("<clinit>", "()V")).is_some()
        },
    }
};

/// Returns whether the command line has enabled the program's `assert` statements.
pub(super) fn assertions_enabled(env: Env) -> bool {
    program(env.vm()).is_some_and(|program| program.assertions)
}

/// Implements `Class.forName0`. Loads the class with this binary name through `loader`, and
/// initialises it if asked to.
fn for_name(env: Env, name: Obj, initialize: bool, loader: Option<Obj>) -> Result<ClassRef> {
    let name = name.copyable_string()?;
    let descriptor = descriptor_for(&name.mutf8())
        .ok_or_else(|| env.throw(errors::CLASS_NOT_FOUND, name.text()))?;
    let class = Loader::of(env, loader).load(env, &descriptor)?;
    if initialize {
        class.initialize(env)?;
    }
    Ok(class)
}

/// Implements `Class.getPrimitiveClass`. Returns the class of the primitive type with a name such
/// as `int`.
fn primitive_class(env: Env, name: String) -> Option<ClassRef> {
    let letter = (b'A'..=b'Z').find(|&letter| descriptor::primitive_name(letter) == Some(&name))?;
    env.well_known().primitive(Shorty::from_byte(letter)?)
}

/// Implements `Class.initClassName`. Returns the interned name of the class, and caches it in the
/// class's mirror (its `java.lang.Class` object).
fn init_name<'e>(env: Env<'e>, class: ClassRef) -> Result<Obj<'e>> {
    let name = env.string(&class.name())?.intern();
    class.mirror(env)?.set("name", name);
    Ok(name)
}

/// Implements `Class.getSuperclass`. It returns null for an interface, although dex gives an
/// interface the superclass `Object`.
fn superclass(_: Env, class: ClassRef) -> Option<ClassRef> {
    if class.is_interface() {
        None
    } else {
        class.superclass()
    }
}

/// Implements `Class.getInterfaces0`. Returns the interfaces that the class names in its own
/// declaration.
fn interfaces<'e>(env: Env<'e>, class: ClassRef) -> Result<ObjArray<'e>> {
    env.mirrors(class.interfaces())
}

//! What a `Class` knows without its annotations and its members.

use vm_dex::descriptor;
use vm_interp::{
    Class, ClassNatives, Env, Loader, Obj, ObjArray, Result, Selector, errors, natives,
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
        "isInstance" => |_: Env, class: &'static Class, object: Option<Obj>| {
            object.is_some_and(|object| object.is_instance_of(class))
        },
        "isAssignableFrom" => |_: Env, class: &'static Class, other: &'static Class| other.is_subtype_of(class),
        "isInterface" => |_: Env, class: &'static Class| class.is_interface(),
        "isArray" => |_: Env, class: &'static Class| class.is_array(),
        "isPrimitive" => |_: Env, class: &'static Class| class.is_primitive(),
        "isHidden" => |_: Env, class: &'static Class| class.is_hidden(),
        "getSuperclass" => |_: Env, class: &'static Class| class.superclass().filter(|_| !class.is_interface()),
        "getInterfaces0" => interfaces,
        "desiredAssertionStatus0" => |env: Env, class: &'static Class| !class.is_boot() && assertions_enabled(env),
    }
    "java/io/ObjectStreamClass" {
        "initNative" => nothing,
        "hasStaticInitializer" => |_: Env, class: &'static Class| {
            class.declared_direct_method(Selector::text("<clinit>", "()V")).is_some()
        },
    }
};

pub(super) fn assertions_enabled(env: Env) -> bool {
    program(env.vm()).is_some_and(|program| program.assertions)
}

fn for_name(env: Env, name: Obj, initialize: bool, loader: Option<Obj>) -> Result<&'static Class> {
    let name = name.copyable_string()?;
    let descriptor = descriptor_for(&name.mutf8())
        .ok_or_else(|| env.throw(errors::CLASS_NOT_FOUND, name.text()))?;
    let class = Loader::of(env, loader).load(env, &descriptor)?;
    if initialize {
        class.initialize(env)?;
    }
    Ok(class)
}

fn primitive_class(env: Env, name: String) -> Option<&'static Class> {
    let letter = (b'A'..=b'Z').find(|&letter| descriptor::primitive_name(letter) == Some(&name))?;
    env.known().primitive(letter)
}

fn init_name<'e>(env: Env<'e>, class: &'static Class) -> Result<Obj<'e>> {
    let name = env.string(&class.name())?.intern();
    class.mirror(env)?.set("name", name);
    Ok(name)
}

fn interfaces<'e>(env: Env<'e>, class: &'static Class) -> Result<ObjArray<'e>> {
    env.mirrors(class.interfaces())
}

//! The natives of `java.lang.reflect`, and the conversions between the VM's members and their
//! reflection objects.
//!
//! A `Field`, `Method` or `Constructor` object identifies its member by two fields. `clazz` is the
//! mirror (the `java.lang.Class` object) of the declaring class, and `slot` is the member's index
//! among the fields or methods of that class.

mod annotations;
mod array;
mod call;
mod convert;
mod hidden;

use vm_dex::AccessFlags;
use vm_interp::api::{
    ClassNatives, ClassRef, Env, Field, Method, Natives, Obj, ObjArray, Result, errors, natives,
};

pub(crate) use self::hidden::is_hidden;

const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Class" {
        "getDeclaredFields0" => declared_fields,
        "getDeclaredMethods0" => declared_methods,
        "getDeclaredConstructors0" => declared_constructors,
    }
    "jdk/internal/reflect/Reflection" {
        "getClassAccessFlags" => |_: Env, class: ClassRef| {
            (class.flags().bits() & CLASS_FLAGS) as i32
        },
    }
};

/// The access flags that a class file can give a class. Reflection shows no others.
const CLASS_FLAGS: u32 = 0x7611;
/// The access flags that a class file can give a field.
const FIELD_FLAGS: u32 = 0x50df;
/// The access flags that a class file can give a method.
const METHOD_FLAGS: u32 = 0x1dff;

const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
    annotations::register(natives);
    natives.register(array::NATIVES);
    natives.register(call::NATIVES);
}

/// Returns the method that a `Method` or `Constructor` object stands for.
pub fn method_of(executable: Obj) -> Result<&'static Method> {
    member_of(executable, &[METHOD, CONSTRUCTOR], ClassRef::methods)
}

/// Returns the field that a `Field` object stands for.
pub fn field_of(field: Obj) -> Result<&'static Field> {
    member_of(field, &[FIELD], ClassRef::fields)
}

/// Returns the member that a reflection object stands for. Throws if the object's class is not one
/// of `kinds`, or if its slot is not an index into the `members` of its class.
fn member_of<T>(
    object: Obj,
    kinds: &[&str],
    members: fn(ClassRef) -> &'static [T],
) -> Result<&'static T> {
    if kinds.iter().any(|kind| object.class().is_boot_class(kind))
        && let Some(class) = object.get("clazz").object().and_then(Obj::as_class)
        && let Some(member) = members(class).get(object.get("slot").int() as usize)
    {
        return Ok(member);
    }
    let env = object.env();
    Err(env.throw(errors::ILLEGAL_ARGUMENT, "not a member of any class"))
}

/// Returns the flags that `Method.getModifiers` reports. Dex marks a `synchronized` method with a
/// flag of its own, which is translated here.
pub(crate) fn method_modifiers(method: &Method) -> i32 {
    let mut flags = method.flags();
    if flags.contains(AccessFlags::DECLARED_SYNCHRONIZED) {
        flags |= AccessFlags::SYNCHRONIZED;
    }
    (flags.bits() & METHOD_FLAGS) as i32
}

/// Returns whether the field is final and cannot be written even after `setAccessible`.
pub(crate) fn is_trusted_final(field: &Field) -> bool {
    let class = field.class();
    let is_record = || {
        class
            .superclass()
            .is_some_and(|parent| parent.is_boot_class("java/lang/Record"))
    };
    field.is_final() && (field.is_static() || class.is_hidden() || is_record())
}

/// Creates a `Field` object for `field`.
pub fn reflect_field<'e>(env: Env<'e>, field: &'static Field) -> Result<Obj<'e>> {
    let slot = field.class().fields().element_offset(field);
    let object = new_member(env, FIELD, field.class(), slot)?;
    object.set("name", env.literal(field.name())?);
    object.set("type", field.resolve_type(env)?.mirror(env)?);
    object.set("modifiers", (field.flags().bits() & FIELD_FLAGS) as i32);
    object.set("trustedFinal", is_trusted_final(field));
    annotations::describe_field(object, field)?;
    Ok(object)
}

/// Creates a `Method` or `Constructor` object for `method`.
pub fn reflect_method<'e>(env: Env<'e>, method: &'static Method) -> Result<Obj<'e>> {
    let kind = if method.is_constructor() {
        CONSTRUCTOR
    } else {
        METHOD
    };
    let slot = method.class().methods().element_offset(method);
    let object = new_member(env, kind, method.class(), slot)?;

    object.set(
        "parameterTypes",
        env.mirrors(&method.parameter_types(env)?)?,
    );
    object.set("modifiers", method_modifiers(method));
    if kind == METHOD {
        object.set("name", env.literal(method.name())?);
        object.set("returnType", method.return_type(env)?.mirror(env)?);
    }
    annotations::describe_executable(object, method)?;
    Ok(object)
}

/// Allocates a reflection object of the class `kind`, and sets the two fields that identify its
/// member.
fn new_member<'e>(
    env: Env<'e>,
    kind: &str,
    owner: ClassRef,
    slot: Option<usize>,
) -> Result<Obj<'e>> {
    let object = env.allocate(env.boot_class(kind)?)?;
    object.set("clazz", owner.mirror(env)?);
    object.set("slot", slot.expect("a class lists its members") as i32);
    Ok(object)
}

/// Implements `Class.getDeclaredFields0`. Returns the fields in the same order as ART, Android's
/// runtime: the instance fields and then the static fields, each sorted by name.
fn declared_fields<'e>(env: Env<'e>, class: ClassRef, public_only: bool) -> Result<ObjArray<'e>> {
    let fields = class
        .instance_fields()
        .iter()
        .chain(class.static_fields())
        .filter(|field| !is_hidden(field));
    let fields = Vec::from_iter(
        fields.filter(|field| !public_only || field.flags().contains(AccessFlags::PUBLIC)),
    );
    env.object_array_from(env.boot_class(FIELD)?, fields, reflect_field)
}

/// Implements `Class.getDeclaredMethods0`. Returns the methods that the class declares, without its
/// constructors and its static initialiser.
fn declared_methods<'e>(env: Env<'e>, class: ClassRef, public_only: bool) -> Result<ObjArray<'e>> {
    let methods = executables(class, public_only).filter(|method| method.name().first() != b'<');
    env.object_array_from(
        env.boot_class(METHOD)?,
        Vec::from_iter(methods),
        reflect_method,
    )
}

/// Implements `Class.getDeclaredConstructors0`. Returns the constructors that the class declares.
fn declared_constructors<'e>(
    env: Env<'e>,
    class: ClassRef,
    public_only: bool,
) -> Result<ObjArray<'e>> {
    // A class that has not been verified yet may have a static method named `<init>`.
    let constructors = executables(class, public_only)
        .filter(|method| method.is_constructor() && !method.is_static());
    env.object_array_from(
        env.boot_class(CONSTRUCTOR)?,
        Vec::from_iter(constructors),
        reflect_method,
    )
}

/// Returns the methods and constructors that the class declares, or only the public ones.
fn executables(class: ClassRef, public_only: bool) -> impl Iterator<Item = &'static Method> {
    class
        .methods()
        .iter()
        .filter(move |method| !public_only || method.flags().contains(AccessFlags::PUBLIC))
}

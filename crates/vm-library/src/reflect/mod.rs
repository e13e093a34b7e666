//! `java.lang.reflect`. The `slot` of a `Field`, `Method` or `Constructor` is its position among its class's members.

mod annotations;
mod array;
mod call;
mod convert;
mod hidden;

use vm_dex::AccessFlags;
use vm_interp::{
    Class, ClassNatives, Env, Field, Method, Natives, Obj, ObjArray, Result, errors, natives,
};

pub(crate) use self::hidden::is_hidden;

const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Class" {
        "getDeclaredFields0" => declared_fields,
        "getDeclaredMethods0" => declared_methods,
        "getDeclaredConstructors0" => declared_constructors,
    }
    "jdk/internal/reflect/Reflection" {
        "getClassAccessFlags" => |_: Env, class: &'static Class| (class.flags().bits() & CLASS_FLAGS) as i32,
    }
};

/// The flags that a class file can give each kind of thing.
const CLASS_FLAGS: u32 = 0x7611;
const FIELD_FLAGS: u32 = 0x50df;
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

/// The method behind a `Method` or a `Constructor`.
pub fn method_of(executable: Obj) -> Result<&'static Method> {
    member_of(executable, &[METHOD, CONSTRUCTOR], Class::methods)
}

/// The field behind a `Field`.
pub fn field_of(field: Obj) -> Result<&'static Field> {
    member_of(field, &[FIELD], Class::fields)
}

fn member_of<T>(
    object: Obj,
    kinds: &[&str],
    members: fn(&Class) -> &'static [T],
) -> Result<&'static T> {
    let is_member = kinds.iter().any(|kind| object.class().is_boot_class(kind));
    let class = if is_member {
        object.get("clazz").object().and_then(Obj::as_class)
    } else {
        None
    };
    let member = class.and_then(|class| members(class).get(object.get("slot").int() as usize));
    member.ok_or_else(|| {
        object
            .env()
            .throw(errors::ILLEGAL_ARGUMENT, "not a member of any class")
    })
}

/// As `Method.getModifiers` has them.
pub(crate) fn method_modifiers(method: &Method) -> i32 {
    let mut flags = method.flags();
    if flags.contains(AccessFlags::DECLARED_SYNCHRONIZED) {
        flags |= AccessFlags::SYNCHRONIZED;
    }
    (flags.bits() & METHOD_FLAGS) as i32
}

/// Whether the field is final even for reflection that has been made accessible.
pub(crate) fn is_trusted_final(field: &Field) -> bool {
    let class = field.class();
    let is_record = || {
        class
            .superclass()
            .is_some_and(|parent| parent.is_boot_class("java/lang/Record"))
    };
    field.is_final() && (field.is_static() || class.is_hidden() || is_record())
}

/// A new `Field`.
pub fn reflect_field<'e>(env: Env<'e>, field: &'static Field) -> Result<Obj<'e>> {
    let object = new_member(
        env,
        FIELD,
        field.class(),
        field.class().fields().element_offset(field),
    )?;
    object.set("name", env.literal(field.name())?);
    object.set("type", field.resolve_type(env)?.mirror(env)?);
    object.set("modifiers", (field.flags().bits() & FIELD_FLAGS) as i32);
    object.set("trustedFinal", is_trusted_final(field));
    annotations::describe_field(object, field)?;
    Ok(object)
}

/// A new `Method` or `Constructor`.
pub fn reflect_method<'e>(env: Env<'e>, method: &'static Method) -> Result<Obj<'e>> {
    let kind = if method.is_constructor() {
        CONSTRUCTOR
    } else {
        METHOD
    };
    let object = new_member(
        env,
        kind,
        method.class(),
        method.class().methods().element_offset(method),
    )?;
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

fn new_member<'e>(
    env: Env<'e>,
    kind: &str,
    owner: &'static Class,
    slot: Option<usize>,
) -> Result<Obj<'e>> {
    let object = env.allocate(env.boot_class(kind)?)?;
    object.set("clazz", owner.mirror(env)?);
    object.set("slot", slot.expect("a class lists its members") as i32);
    Ok(object)
}

/// In ART's order: the instance fields and then the static ones, each by name.
fn declared_fields<'e>(
    env: Env<'e>,
    class: &'static Class,
    public_only: bool,
) -> Result<ObjArray<'e>> {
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

fn declared_methods<'e>(
    env: Env<'e>,
    class: &'static Class,
    public_only: bool,
) -> Result<ObjArray<'e>> {
    let methods = executables(class, public_only).filter(|method| method.name().first() != b'<');
    env.object_array_from(
        env.boot_class(METHOD)?,
        Vec::from_iter(methods),
        reflect_method,
    )
}

fn declared_constructors<'e>(
    env: Env<'e>,
    class: &'static Class,
    public_only: bool,
) -> Result<ObjArray<'e>> {
    // A class that is not verified yet may have a static method of that name.
    let constructors = executables(class, public_only)
        .filter(|method| method.is_constructor() && !method.is_static());
    env.object_array_from(
        env.boot_class(CONSTRUCTOR)?,
        Vec::from_iter(constructors),
        reflect_method,
    )
}

fn executables(class: &'static Class, public_only: bool) -> impl Iterator<Item = &'static Method> {
    class
        .methods()
        .iter()
        .filter(move |method| !public_only || method.flags().contains(AccessFlags::PUBLIC))
}

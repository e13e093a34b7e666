//! Resolves `java.lang.invoke.MemberName`, the object with which the class library refers to a
//! method or a field.
//!
//! Resolution sets three fields: `flags`, the declaring class `clazz`, and `vmTarget`, which holds
//! the id of a method or the offset of a field. The class library checks access afterwards.

use vm_dex::{AccessFlags, Mutf8, Mutf8Buf};
use vm_interp::api::{ClassRef, Env, Field, Method, Obj, ReferenceKind, Result, Selector, errors};

use crate::reflect;

// The bits of `MemberName.flags` above the member's modifiers, as `MethodHandleNatives` defines
// them.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
/// The position and mask of the reference kind in `flags`. The kind says how the member is
/// accessed, such as `InvokeStatic` or `GetField`.
const KIND_SHIFT: u32 = 24;
const KIND_MASK: i32 = 0xf;

/// Implements `MethodHandleNatives.init`, which makes `member` refer to the same member as a
/// `Field`, `Method` or `Constructor`.
pub fn init(_: Env, member: Obj, reflected: Obj) -> Result<()> {
    if reflected.class().is_boot_class("java/lang/reflect/Field") {
        return set_field(member, reflect::field_of(reflected)?, false);
    }
    match reflect::method_of(reflected)? {
        // The class library notices that `member` is still unresolved, and instead makes an
        // *invoker*: a handle that calls whichever handle it receives as its first argument.
        method if is_polymorphic(method) => Ok(()),
        method => describe_method(member, method),
    }
}

/// Makes `member` refer to `method`. Its name and type are left for [`expand`] to fill in on
/// demand.
pub fn describe_method(member: Obj, method: &'static Method) -> Result<()> {
    set_method(
        member,
        method.class(),
        method,
        kind_of_call(method.class(), method),
    )
}

/// Returns the method that a resolved `member` refers to.
pub fn method_of(member: Obj) -> Result<&'static Method> {
    let env = member.env();
    let id = member.get("vmTarget").int() as u32;
    let declared = declaring_class(env, member)?
        .methods()
        .iter()
        .find(|method| method.id().bits() == id);
    declared.ok_or_else(|| env.throw(errors::INTERNAL, "this MemberName stands for no method"))
}

/// Implements `MethodHandleNatives.expand`, which fills in the name and type of a resolved method.
pub fn expand(env: Env, member: Obj) -> Result<()> {
    let method = method_of(member)?;
    member.set("name", env.literal(method.name())?);
    member.set("type", env.string(&method.signature())?);
    Ok(())
}

/// Implements `MethodHandleNatives.objectFieldOffset` and `staticFieldOffset`. Returns the byte
/// offset of a resolved field.
pub fn field_offset(_: Env, member: Obj) -> i64 {
    member.get("vmTarget").int().into()
}

/// Implements `MethodHandleNatives.staticFieldBase`. Returns the member's class, whose mirror (its
/// `java.lang.Class` object) holds the static fields.
pub fn declaring_class(_: Env, member: Obj) -> Result<ClassRef> {
    class_in(member, "clazz")
}

/// Implements `MethodHandleNatives.resolve`. Finds the method or field that `member` names, and
/// records it in `member`. If there is none, a `speculative` call returns null and any other call
/// throws.
pub fn resolve<'e>(
    env: Env<'e>,
    member: Obj<'e>,
    _caller: Option<Obj>,
    _lookup_mode: i32,
    speculative: bool,
) -> Result<Option<Obj<'e>>> {
    let kind = ReferenceKind::from_number(member.get("flags").int() >> KIND_SHIFT & KIND_MASK);
    let (Some(kind), Some(name), Some(ty)) = (
        kind,
        member.get("name").object(),
        member.get("type").object(),
    ) else {
        return Err(env.throw(
            errors::ILLEGAL_ARGUMENT,
            "this MemberName has nothing to resolve",
        ));
    };

    let class = declaring_class(env, member)?;
    let name = name.copyable_string()?.mutf8();
    let descriptor = descriptor_of(ty)?;
    let missing = |error, separator| {
        if speculative {
            return Ok(None);
        }
        let message = format_args!("{class}.{}{separator}{}", &*name, &*descriptor);
        Err(env.throw(error, message))
    };

    if kind.is_field() {
        let Some(field) = class
            .resolve_field(&name, Some(&descriptor))
            .filter(|field| is_findable(field))
        else {
            return missing(errors::NO_SUCH_FIELD, ":");
        };
        let is_write = matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic);
        set_field(member, field, is_write)?;
    } else {
        let Some(method) = find_method(class, &name, &descriptor) else {
            return missing(errors::NO_SUCH_METHOD, "");
        };
        set_method(member, class, method, check_kind(env, class, method, kind)?)?;
    }
    Ok(Some(member))
}

/// Returns whether a method handle may be made for the field.
///
/// Fields that are hidden from reflection are refused. Only the fields in which a
/// `BoundMethodHandle` stores its bound arguments are exempt, because the class library itself
/// reads them through handles.
fn is_findable(field: &Field) -> bool {
    let class = field.class().descriptor().as_bytes();
    !reflect::is_hidden(field) || class.starts_with(b"Ljava/lang/invoke/BoundMethodHandle$Species_")
}

/// Returns the descriptor of a `Class` or a `MethodType`.
fn descriptor_of(ty: Obj) -> Result<Mutf8Buf> {
    if let Some(class) = ty.as_class() {
        return Ok(class.descriptor().to_owned());
    }
    ty.check_cast(ty.env().boot_class("java/lang/invoke/MethodType")?)?;
    let parameters = ty.get("ptypes").object().and_then(Obj::as_object_array);
    let parameters = parameters
        .iter()
        .flat_map(|array| array.iter())
        .flatten()
        .filter_map(Obj::as_class);

    let mut descriptor = b"(".to_vec();
    for parameter in parameters {
        descriptor.extend(parameter.descriptor().as_bytes());
    }
    descriptor.push(b')');
    descriptor.extend(class_in(ty, "rtype")?.descriptor().as_bytes());
    Ok(descriptor.into())
}

/// Returns the class that a field of `object` refers to, or throws if the field is null.
fn class_in(object: Obj, field: &'static str) -> Result<ClassRef> {
    object
        .get(field)
        .object()
        .and_then(Obj::as_class)
        .ok_or_else(|| object.env().throw_null_pointer())
}

/// Finds a constructor that `class` declares, or a method that it declares or inherits. A
/// signature-polymorphic method matches any descriptor, and a static initialiser is never found.
fn find_method(class: ClassRef, name: &Mutf8, descriptor: &Mutf8) -> Option<&'static Method> {
    let selector = Selector::Text(name, descriptor);
    if name == "<init>" {
        return class.declared_direct_method(selector);
    }
    if name != "<clinit>"
        && let Some(method) = class.resolve_method(selector)
    {
        return Some(method);
    }

    let mut declared = class.methods().iter();
    declared.find(|method| is_polymorphic(method) && method.name() == name)
}

/// Returns whether the method is signature-polymorphic, which means that it accepts arguments of
/// any types.
fn is_polymorphic(method: &Method) -> bool {
    let class = method.class();
    method
        .flags()
        .contains(AccessFlags::NATIVE | AccessFlags::VARARGS)
        && (class.is_boot_class("java/lang/invoke/MethodHandle")
            || class.is_boot_class("java/lang/invoke/VarHandle"))
}

/// Returns the cheapest kind of call that reaches `method` when it is looked up in `class`.
fn kind_of_call(class: ClassRef, method: &Method) -> ReferenceKind {
    if method.is_static() {
        ReferenceKind::InvokeStatic
    } else if !method.is_overridable() {
        ReferenceKind::InvokeSpecial
    } else if class.is_interface() && method.class().is_interface() {
        ReferenceKind::InvokeInterface
    } else {
        ReferenceKind::InvokeVirtual
    }
}

/// Checks that the `wanted` kind of call suits the method, and returns the kind to use, which may
/// be a cheaper one.
fn check_kind(
    env: Env,
    class: ClassRef,
    method: &Method,
    wanted: ReferenceKind,
) -> Result<ReferenceKind> {
    let incompatible = |problem| {
        Err(env.throw(
            errors::INCOMPATIBLE_CLASS_CHANGE,
            format_args!("{method} {problem}"),
        ))
    };
    match wanted {
        ReferenceKind::InvokeStatic if !method.is_static() => incompatible("is not static"),
        ReferenceKind::InvokeStatic => Ok(wanted),
        _ if method.is_static() => incompatible("is static"),
        ReferenceKind::InvokeVirtual if class.is_interface() => {
            incompatible("is named through an interface")
        }
        ReferenceKind::InvokeInterface if !class.is_interface() => {
            incompatible("is named through a class")
        }
        ReferenceKind::InvokeSpecial if method.is_abstract() => {
            Err(env.throw(errors::ABSTRACT_METHOD, method))
        }
        ReferenceKind::InvokeSpecial => Ok(wanted),
        _ => Ok(kind_of_call(class, method)),
    }
}

/// Records in `member` that it resolved to `method`, which was looked up in the class `named`.
fn set_method(
    member: Obj,
    named: ClassRef,
    method: &'static Method,
    kind: ReferenceKind,
) -> Result<()> {
    let sort = if method.is_constructor() {
        IS_CONSTRUCTOR
    } else {
        IS_METHOD
    };
    let sensitive = if method.flags().contains(AccessFlags::CALLER_SENSITIVE) {
        CALLER_SENSITIVE
    } else {
        0
    };

    // The class library requires `clazz` to be a class, not an interface, for a virtual call. If an
    // interface declares the method, the class in which it was looked up is used instead.
    let class = if kind == ReferenceKind::InvokeVirtual && method.class().is_interface() {
        named
    } else {
        method.class()
    };
    // A signature-polymorphic method has no code of its own, so it gets a placeholder as its
    // target.
    let target = if is_polymorphic(method) {
        member
            .class()
            .method(member.env(), "polymorphicTarget", "()V")?
    } else {
        method
    };

    let flags = reflect::method_modifiers(method) | sort | sensitive;
    set(member, class, flags, kind, target.id().bits())
}

/// Records in `member` that it resolved to a read or a write of `field`.
fn set_field(member: Obj, field: &Field, is_write: bool) -> Result<()> {
    let kind = match (field.is_static(), is_write) {
        (false, false) => ReferenceKind::GetField,
        (false, true) => ReferenceKind::PutField,
        (true, false) => ReferenceKind::GetStatic,
        (true, true) => ReferenceKind::PutStatic,
    };
    let trusted = if reflect::is_trusted_final(field) {
        TRUSTED_FINAL
    } else {
        0
    };

    let flags = i32::from(field.flags().bits() as u16) | IS_FIELD | trusted;
    set(member, field.class(), flags, kind, field.offset() as u32)
}

/// Stores the result of resolution in the fields of `member`.
fn set(member: Obj, class: ClassRef, flags: i32, kind: ReferenceKind, target: u32) -> Result<()> {
    member.set("clazz", class.mirror(member.env())?);
    member.set("flags", flags | (kind as i32) << KIND_SHIFT);
    member.set("vmTarget", target as i32);
    Ok(())
}

//! `MemberName`, the library's reference to a method or a field.
//!
//! Resolving one sets its `flags`, its declaring class and its `vmTarget`. The library checks access afterwards.

use vm_dex::{AccessFlags, Mutf8, Mutf8Buf};
use vm_interp::{Class, Env, Field, Method, Obj, ReferenceKind, Result, Selector, errors};

use crate::reflect;

// The bits of `flags`, above the member's modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const KIND_SHIFT: u32 = 24;

/// Makes `member` stand for a `Field`, a `Method` or a `Constructor`.
pub fn init(_: Env, member: Obj, reflected: Obj) -> Result<()> {
    if reflected.class().is_boot_class("java/lang/reflect/Field") {
        return set_field(member, reflect::field_of(reflected)?, false);
    }
    match reflect::method_of(reflected)? {
        // The library sees that nothing was set, and makes an invoker.
        method if is_polymorphic(method) => Ok(()),
        method => describe_method(member, method),
    }
}

/// Makes `member` stand for `method`. It gets its name and type when they are asked for.
pub fn describe_method(member: Obj, method: &'static Method) -> Result<()> {
    set_method(
        member,
        method.class(),
        method,
        kind_of_call(method.class(), method),
    )
}

/// The method that a resolved `member` stands for.
pub fn method_of(member: Obj) -> Result<&'static Method> {
    let (env, word) = (member.env(), member.get("vmTarget").int() as u32);
    let declared = declaring_class(env, member)?
        .methods()
        .iter()
        .find(|method| method.word() == word);
    declared.ok_or_else(|| env.throw(errors::INTERNAL, "this MemberName stands for no method"))
}

pub fn expand(env: Env, member: Obj) -> Result<()> {
    let method = method_of(member)?;
    member.set("name", env.literal(method.name())?);
    member.set("type", env.string(&method.signature())?);
    Ok(())
}

pub fn field_offset(_: Env, member: Obj) -> i64 {
    member.get("vmTarget").int().into()
}

pub fn declaring_class(_: Env, member: Obj) -> Result<&'static Class> {
    class_in(member, "clazz")
}

/// Finds what `member` names. If there is no such thing, a `speculative` call returns null and the others throw.
pub fn resolve<'e>(
    env: Env<'e>,
    member: Obj<'e>,
    _caller: Option<Obj>,
    _lookup_mode: i32,
    speculative: bool,
) -> Result<Option<Obj<'e>>> {
    let kind = ReferenceKind::from_number(member.get("flags").int() >> KIND_SHIFT & 0xf);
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
    let missing = |error, separator| match speculative {
        true => Ok(None),
        false => Err(env.throw(
            error,
            format_args!("{class}.{}{separator}{}", &*name, &*descriptor),
        )),
    };

    if kind.is_field() {
        let Some(field) = class
            .resolve_field(&name, Some(&descriptor))
            .filter(|field| is_findable(field))
        else {
            return missing(errors::NO_SUCH_FIELD, ":");
        };
        set_field(
            member,
            field,
            matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic),
        )?;
    } else {
        let Some(method) = find_method(class, &name, &descriptor) else {
            return missing(errors::NO_SUCH_METHOD, "");
        };
        set_method(member, class, method, check_kind(env, class, method, kind)?)?;
    }
    Ok(Some(member))
}

/// Whether a handle may be made for the field. The library reads a handle's bound arguments through handles.
fn is_findable(field: &Field) -> bool {
    let class = field.class().descriptor().as_bytes();
    !reflect::is_hidden(field) || class.starts_with(b"Ljava/lang/invoke/BoundMethodHandle$Species_")
}

/// The descriptor of a `Class` or a `MethodType`.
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
    parameters.for_each(|parameter| descriptor.extend(parameter.descriptor().as_bytes()));
    descriptor.push(b')');
    descriptor.extend(class_in(ty, "rtype")?.descriptor().as_bytes());
    Ok(descriptor.into())
}

fn class_in(object: Obj, field: &'static str) -> Result<&'static Class> {
    object
        .get(field)
        .object()
        .and_then(Obj::as_class)
        .ok_or_else(|| object.env().throw_null_pointer())
}

fn find_method(class: &'static Class, name: &Mutf8, descriptor: &Mutf8) -> Option<&'static Method> {
    let selector = Selector::Text(name, descriptor);
    if name == "<init>" {
        return class.declared_direct_method(selector);
    }
    let polymorphic = || {
        class
            .methods()
            .iter()
            .find(|method| is_polymorphic(method) && method.name() == name)
    };
    class
        .resolve_method(selector)
        .filter(|_| name != "<clinit>")
        .or_else(polymorphic)
}

/// Whether it takes arguments of any types.
fn is_polymorphic(method: &Method) -> bool {
    method
        .flags()
        .contains(AccessFlags::NATIVE | AccessFlags::VARARGS)
        && [
            "java/lang/invoke/MethodHandle",
            "java/lang/invoke/VarHandle",
        ]
        .iter()
        .any(|name| method.class().is_boot_class(name))
}

/// The cheapest kind of call that reaches `method` when it is named through `class`.
fn kind_of_call(class: &Class, method: &Method) -> ReferenceKind {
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

/// The kind of call to make, if the `wanted` one suits the method.
fn check_kind(
    env: Env,
    class: &Class,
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

fn set_method(
    member: Obj,
    named: &'static Class,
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
    // The library takes it that a virtual call is of a class's method, even if an interface declares it.
    let class = if kind == ReferenceKind::InvokeVirtual && method.class().is_interface() {
        named
    } else {
        method.class()
    };
    let target = if is_polymorphic(method) {
        member
            .class()
            .method(member.env(), "polymorphicTarget", "()V")?
    } else {
        method
    };
    set(
        member,
        class,
        reflect::method_modifiers(method) | sort | sensitive,
        kind,
        target.word(),
    )
}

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
    set(
        member,
        field.class(),
        i32::from(field.flags().bits() as u16) | IS_FIELD | trusted,
        kind,
        field.offset() as u32,
    )
}

fn set(
    member: Obj,
    class: &'static Class,
    flags: i32,
    kind: ReferenceKind,
    target: u32,
) -> Result<()> {
    member.set("clazz", class.mirror(member.env())?);
    member.set("flags", flags | (kind as i32) << KIND_SHIFT);
    member.set("vmTarget", target as i32);
    Ok(())
}

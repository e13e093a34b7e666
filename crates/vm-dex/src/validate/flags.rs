//! The rules for access flags. A flag in the low 16 bits is ignored on an item for which it has no
//! meaning, such as `NATIVE` on a field.
//!
//! - Flags fit in 16 bits, except for a method's `CONSTRUCTOR` and `DECLARED_SYNCHRONIZED`.
//! - A member is at most one of public, protected and private.
//! - A class's field is not both volatile and final.
//! - Only a constructor (`<init>`) or a static initialiser (`<clinit>`) may have the flag
//!   `CONSTRUCTOR`. Neither is required to have it.
//! - `<init>`, `<clinit>`, static methods and private methods are the direct methods, and all
//!   others are virtual.
//! - A method has code exactly if it is neither abstract nor native.
//! - An abstract method is not private, static, final, native, strict or synchronized.
//! - An `<init>` that has code is not static, final, synchronized or a bridge.
//!
//! From version 037 of the format on:
//!
//! - `<clinit>` is static and `<init>` is not, and both have code.
//! - An interface's field is public, static and final, and is not volatile, transient or an enum
//!   constant.
//! - An interface's method is public, private or static. If it has no code it is public and
//!   abstract.

use crate::{AccessFlags as Flags, EncodedMethod, Result};

/// The 16 bits of flags that dex shares with class files.
const JAVA_FLAGS: Flags = Flags::from_bits_retain(0xffff);
const VISIBILITY: Flags = Flags::PUBLIC.union(Flags::PROTECTED).union(Flags::PRIVATE);

/// What the rules need to know about the class that declares a member.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub is_interface: bool,
    /// Whether the class is in a file of version 037 or later.
    pub is_strict: bool,
}

/// The kind of a method, as its name tells: `<init>` is a constructor, and `<clinit>` is a static
/// initialiser.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MethodKind {
    Ordinary,
    Constructor,
    StaticInitializer,
}

pub(super) fn check_class(flags: Flags) -> Result<()> {
    check_known(flags, JAVA_FLAGS)
}

pub(super) fn check_field(flags: Flags, owner: Owner) -> Result<()> {
    check_known(flags, JAVA_FLAGS)?;
    check_visibility(flags)?;
    if !owner.is_interface {
        require!(
            !flags.contains(Flags::VOLATILE | Flags::FINAL),
            "a field cannot be both volatile and final"
        );
    } else if owner.is_strict {
        let is_constant = flags.contains(Flags::PUBLIC | Flags::STATIC | Flags::FINAL);
        require!(
            is_constant,
            "an interface's field must be public, static and final"
        );
        let has_more = flags.intersects(Flags::VOLATILE | Flags::TRANSIENT | Flags::ENUM);
        require!(
            !has_more,
            "an interface's field cannot be volatile, transient or an enum constant"
        );
    }
    Ok(())
}

/// Checks a method's flags. `is_direct` says whether its class lists it among the direct methods.
pub(super) fn check_method(
    method: &EncodedMethod,
    kind: MethodKind,
    is_direct: bool,
    owner: Owner,
) -> Result<()> {
    let flags = method.access;
    let has_code = method.code_offset != 0;
    check_known(
        flags,
        JAVA_FLAGS | Flags::CONSTRUCTOR | Flags::DECLARED_SYNCHRONIZED,
    )?;
    check_visibility(flags)?;

    if kind != MethodKind::Ordinary || flags.intersects(Flags::STATIC | Flags::PRIVATE) {
        require!(
            is_direct,
            "it is static, private or a constructor, but is among the virtual methods"
        );
    } else {
        require!(
            !is_direct,
            "it is among the direct methods, but is not static, private or a constructor"
        );
    }
    if kind == MethodKind::Ordinary {
        require!(
            !flags.contains(Flags::CONSTRUCTOR),
            "only <init> and <clinit> can be flagged as constructors"
        );
    } else {
        check_initializer(flags, kind, has_code, owner)?;
    }
    check_body(flags, has_code)?;
    if owner.is_interface && owner.is_strict {
        check_interface_method(flags, has_code)?;
    }
    Ok(())
}

/// Checks that no flag outside `known` is set.
fn check_known(flags: Flags, known: Flags) -> Result<()> {
    require!(
        known.contains(flags),
        "unknown access flags {:#x}",
        flags.bits() & !known.bits()
    );
    Ok(())
}

fn check_visibility(flags: Flags) -> Result<()> {
    require!(
        (flags & VISIBILITY).bits().count_ones() <= 1,
        "it is more than one of public, protected and private"
    );
    Ok(())
}

/// Checks the flags of a constructor or a static initialiser.
fn check_initializer(flags: Flags, kind: MethodKind, has_code: bool, owner: Owner) -> Result<()> {
    if owner.is_strict {
        let should_be_static = kind == MethodKind::StaticInitializer;
        require!(
            flags.is_static() == should_be_static,
            "<clinit> must be static, and <init> must not"
        );
        require!(
            has_code,
            "a constructor or static initialiser must have code"
        );
    }
    if kind == MethodKind::Constructor && has_code {
        let forbidden = Flags::STATIC | Flags::FINAL | Flags::SYNCHRONIZED | Flags::BRIDGE;
        require!(
            !flags.intersects(forbidden),
            "a constructor cannot be static, final, synchronized or a bridge"
        );
    }
    Ok(())
}

/// Checks that the flags agree with whether the method has code.
fn check_body(flags: Flags, has_code: bool) -> Result<()> {
    if flags.intersects(Flags::ABSTRACT | Flags::NATIVE) {
        require!(!has_code, "it is abstract or native, but has code");
    } else {
        require!(
            has_code,
            "it has no code, but is neither abstract nor native"
        );
    }
    if flags.contains(Flags::ABSTRACT) {
        let forbidden = Flags::PRIVATE
            | Flags::STATIC
            | Flags::FINAL
            | Flags::NATIVE
            | Flags::STRICT
            | Flags::SYNCHRONIZED;
        require!(
            !flags.intersects(forbidden),
            "an abstract method cannot be private, static, final, native, strict or synchronized"
        );
    }
    Ok(())
}

fn check_interface_method(flags: Flags, has_code: bool) -> Result<()> {
    if has_code {
        let is_allowed = flags.intersects(Flags::PUBLIC | Flags::PRIVATE | Flags::STATIC);
        require!(
            is_allowed,
            "an interface's method must be public, private or static"
        );
    } else {
        let is_allowed = flags.contains(Flags::PUBLIC | Flags::ABSTRACT);
        require!(
            is_allowed,
            "an interface's method without code must be public and abstract"
        );
    }
    Ok(())
}

//! What an instruction of a method refers to, with the checks and the errors of linking.

use std::fmt::Display;

use vm_dex::{FieldIdx, InvokeKind, MethodIdx, TypeIdx};

use crate::meta::{ClassRef, Field, Method, Selector};
use crate::runtime::{Env, Result, Thrown, errors, kind_name};

/// The end of ART's messages about a missing member.
fn declared_in(env: Env, class: ClassRef, member: &str) -> String {
    let advice = env.vm().embedder.missing_member_advice(class, member);
    let origin = || {
        Some(format!(
            " (declaration of '{class}' appears in {})",
            class.unit()?.file().origin
        ))
    };
    advice.or_else(origin).unwrap_or_default()
}

impl Method {
    /// A class that this method may use.
    pub(crate) fn resolve_class(&self, env: Env, index: TypeIdx) -> Result<ClassRef> {
        let class = self.unit().resolve_for_instruction(env, index)?;
        self.class().check_access_to(env, class).map(|()| class)
    }

    pub fn resolve_field(
        &self,
        env: Env,
        index: FieldIdx,
        is_static: bool,
        is_write: bool,
    ) -> Result<&'static Field> {
        let (dex, id) = (self.dex(), self.dex().field_id(index));
        let owner = self.resolve_class(env, id.class)?;
        let kind = |is_static| if is_static { "static" } else { "instance" };
        let Some(field) = owner.resolve_field_id(self.unit(), id) else {
            let (kind, name, ty, class) = (
                kind(is_static),
                dex.string(id.name),
                dex.descriptor(id.ty),
                owner.descriptor(),
            );
            let message =
                format!("No {kind} field {name} of type {ty} in class {class} or its superclasses");
            return Err(env.throw(
                errors::NO_SUCH_FIELD,
                message + &declared_in(env, owner, &format!("{name}:{ty}")),
            ));
        };
        if !self
            .class()
            .can_access_member(env, field.class(), field.flags())
        {
            return Err(self.throw_inaccessible(env, "Field", field));
        }
        if field.is_static() != is_static {
            let (expected, found) = (kind(is_static), kind(!is_static));
            let message = format_args!(
                "Expected '{field}' to be a {expected} field rather than a {found} field"
            );
            return Err(env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
        }
        if is_write && field.is_final() && field.class() != self.class() && !self.class().is_boot()
        {
            let message =
                format_args!("Final field '{field}' cannot be written to by method '{self}'");
            return Err(env.throw(errors::ILLEGAL_ACCESS, message));
        }
        self.constrain_access(env, field)?;
        Ok(field)
    }

    /// The method that a call names; for `invoke-super`, the one that it runs.
    pub(crate) fn resolve_callee(
        &self,
        env: Env,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Result<&'static Method> {
        let id = self.dex().method_id(index);
        let owner = self.resolve_class(env, id.class)?;
        if owner.is_interface() && kind == InvokeKind::Virtual
            || !owner.is_interface() && kind == InvokeKind::Interface
        {
            let (found, expected) = if owner.is_interface() {
                ("interface", "class")
            } else {
                ("class", "interface")
            };
            let message = format_args!("Found {found} {owner}, but {expected} was expected");
            return Err(env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
        }
        let callee = self.find_callee(env, owner, index, kind)?;
        let found = match callee {
            _ if callee.is_static() => InvokeKind::Static,
            _ if !callee.is_virtual() => InvokeKind::Direct,
            _ if callee.class().is_interface() => InvokeKind::Interface,
            _ => InvokeKind::Virtual,
        };
        let suits = match (kind, found) {
            // Class files may call their own class's methods without selection.
            (InvokeKind::Direct, InvokeKind::Virtual | InvokeKind::Interface) => {
                callee.class() == self.class()
            }
            (InvokeKind::Static | InvokeKind::Direct, _) | (_, InvokeKind::Static) => kind == found,
            // Class files call a nestmate's private method this way.
            (_, InvokeKind::Direct) => callee.is_private() && !callee.is_constructor(),
            _ => true,
        };
        if !suits {
            let (kind, found) = (kind_name(kind), kind_name(found));
            let message = format_args!(
                "The method '{callee}' was expected to be of type {kind} but instead was found to be of type {found}"
            );
            return Err(env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
        }
        let callee = if kind == InvokeKind::Super {
            self.select_super(env, owner, callee, index)?
        } else {
            callee
        };
        self.constrain_signature(env, callee)?;
        Ok(callee)
    }

    /// As on ART, a method that this class may not call does not hide an interface's.
    fn find_callee(
        &self,
        env: Env,
        owner: ClassRef,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Result<&'static Method> {
        let id = self.dex().method_id(index);
        let selector = Selector::Id(self.unit(), id.name, id.proto);
        match owner.resolve_method(selector) {
            Some(callee)
                if self
                    .class()
                    .can_access_member(env, callee.class(), callee.flags()) =>
            {
                Ok(callee)
            }
            Some(callee) => {
                let inherited = owner
                    .interface_method(selector)
                    .filter(|it| !(it.is_abstract() && callee.is_private()));
                inherited.ok_or_else(|| self.throw_inaccessible(env, "Method", callee))
            }
            None => Err(
                match owner
                    .superclass()
                    .and_then(|object| object.declared_virtual_method(selector))
                {
                    Some(protected) => {
                        let message = format_args!(
                            "The method '{protected}' is no member of the interface {owner}"
                        );
                        env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message)
                    }
                    None => self.throw_no_such_method(env, owner, index, kind),
                },
            ),
        }
    }

    fn select_super(
        &self,
        env: Env,
        owner: ClassRef,
        named: &'static Method,
        index: MethodIdx,
    ) -> Result<&'static Method> {
        if !self.class().is_subtype_of(owner) {
            if !owner.is_interface() {
                return Err(self.throw_no_such_method(env, owner, index, InvokeKind::Super));
            }
            let message = format_args!(
                "Class '{}' does not implement interface '{owner}' in call to '{named}'",
                self.class()
            );
            return Err(env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
        }
        if owner.is_interface() || named.is_private() {
            return owner.select(env, named);
        }
        let superclass = self.class().superclass().unwrap_or(owner);
        let inherited = match superclass.is_subtype_of(named.class()) {
            true => Some(named),
            false => superclass
                .resolve_method(named.selector())
                .filter(|method| method.is_virtual()),
        };
        superclass.select(
            env,
            inherited.ok_or_else(|| {
                self.throw_no_such_method(env, superclass, index, InvokeKind::Super)
            })?,
        )
    }

    fn throw_no_such_method(
        &self,
        env: Env,
        owner: ClassRef,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Thrown {
        let (dex, id) = (self.dex(), self.dex().method_id(index));
        let (kind, name, signature) = (
            kind_name(kind),
            dex.string(id.name),
            dex.signature(id.proto),
        );
        let message = format!(
            "No {kind} method {name}{signature} in class {} or its super classes",
            owner.descriptor()
        );
        env.throw(
            errors::NO_SUCH_METHOD,
            message + &declared_in(env, owner, &format!("{name}{signature}")),
        )
    }

    fn throw_inaccessible(&self, env: Env, what: &str, member: &dyn Display) -> Thrown {
        env.throw(
            errors::ILLEGAL_ACCESS,
            format_args!(
                "{what} '{member}' is inaccessible to class '{}'",
                self.class()
            ),
        )
    }
}

impl Field {
    pub fn resolve_type(&self, env: Env) -> Result<ClassRef> {
        self.unit().resolve_type(env, self.type_idx())
    }
}

impl Method {
    pub fn return_type(&self, env: Env) -> Result<ClassRef> {
        self.unit()
            .resolve_type(env, self.dex().proto(self.proto()).return_type)
    }

    pub fn parameter_types(&self, env: Env) -> Result<Vec<ClassRef>> {
        self.unit()
            .resolve_types(env, self.dex().proto(self.proto()).parameters)
    }
}

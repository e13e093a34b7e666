//! Resolves the class, field or method that an instruction names (JVM specification, section
//! 5.4.3).
//!
//! Resolution loads the named class, looks the member up with `meta::lookup`, and then checks that
//! the member is accessible, that it is of the kind that the instruction expects, and that the
//! loader constraints hold. Those checks depend only on the instruction and its method, so the
//! interpreter need not repeat them each time that the instruction runs. Failures carry ART's
//! messages.
//!
//! For example, `invoke-static Child.f()V` loads `Child` and may find `f` in its superclass. If
//! that `f` is an instance method, the result is an `IncompatibleClassChangeError`.

use std::fmt::Display;

use vm_dex::{FieldIdx, InvokeKind, MethodIdx, TypeIdx};

use crate::meta::{ClassRef, Field, Method, Selector};
use crate::runtime::{Env, Result, Thrown, errors, kind_name};

/// Returns the text that ends a message about a missing member. If the program that embeds the VM
/// offers advice, the text is that advice. Otherwise, as on ART, the text names the file that
/// defines `class`.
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
    /// Resolves a type that this method names, and checks that the method may use it.
    pub(crate) fn resolve_class(&self, env: Env, index: TypeIdx) -> Result<ClassRef> {
        let class = self.unit().resolve_for_instruction(env, index)?;
        self.class().check_access_to(env, class).map(|()| class)
    }

    /// Resolves a field that this method names. `is_static` and `is_write` describe the instruction
    /// that accesses the field.
    pub fn resolve_field(
        &self,
        env: Env,
        index: FieldIdx,
        is_static: bool,
        is_write: bool,
    ) -> Result<&'static Field> {
        let dex = self.dex();
        let id = dex.field_id(index);
        let owner = self.resolve_class(env, id.class)?;
        let kind = |is_static| if is_static { "static" } else { "instance" };
        let Some(field) = owner.resolve_field_id(self.unit(), id) else {
            let kind = kind(is_static);
            let name = dex.string(id.name);
            let ty = dex.descriptor(id.ty);
            let class = owner.descriptor();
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
            let expected = kind(is_static);
            let found = kind(!is_static);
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

    /// Resolves a method that this method calls. For a virtual or interface call, the receiver's
    /// class must still select the method to run. For `invoke-super`, the result is the method to
    /// run.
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
        let found = callee.natural_invoke_kind();
        // Check that this kind of `invoke` instruction may call this kind of method.
        let suits = match (kind, found) {
            // A class file may call a virtual method of its own class with `invokespecial`, which
            // becomes `invoke-direct`.
            (InvokeKind::Direct, InvokeKind::Virtual | InvokeKind::Interface) => {
                callee.class() == self.class()
            }
            (InvokeKind::Static | InvokeKind::Direct, _) | (_, InvokeKind::Static) => kind == found,
            // Since Java 11, class files call private methods with virtual and interface calls.
            (_, InvokeKind::Direct) => callee.is_private() && !callee.is_constructor(),
            _ => true,
        };
        if !suits {
            let kind = kind_name(kind);
            let found = kind_name(found);
            let message = format_args!(
                "The method '{callee}' was expected to be of type {kind} but instead was \
                 found to be of type {found}"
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

    /// Looks up the method `index` in `owner`, and checks that this method may call it.
    fn find_callee(
        &self,
        env: Env,
        owner: ClassRef,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Result<&'static Method> {
        let id = self.dex().method_id(index);
        let selector = Selector::Id(self.unit(), id.name, id.proto);
        let Some(callee) = owner.resolve_method(selector) else {
            // If the superclass declares the method although resolution did not find it, then
            // `owner` is an interface and the method is a protected method of `Object`, such as
            // `clone`. Interfaces do not inherit such methods, and this case has its own error
            // message.
            if let Some(object) = owner.superclass()
                && let Some(protected) = object.declared_virtual_method(selector)
            {
                let message =
                    format_args!("The method '{protected}' is no member of the interface {owner}");
                return Err(env.throw(errors::INCOMPATIBLE_CLASS_CHANGE, message));
            }
            return Err(self.throw_no_such_method(env, owner, index, kind));
        };
        if self
            .class()
            .can_access_member(env, callee.class(), callee.flags())
        {
            return Ok(callee);
        }

        // The method that was found is inaccessible. As on ART, the call then resolves to a
        // matching method of a superinterface, if there is one, unless the inaccessible method is
        // private and the interface's method is abstract.
        match owner.interface_method(selector) {
            Some(inherited) if !(inherited.is_abstract() && callee.is_private()) => Ok(inherited),
            _ => Err(self.throw_inaccessible(env, "Method", callee)),
        }
    }

    /// Returns the kind of `invoke` instruction that normally calls this method.
    fn natural_invoke_kind(&self) -> InvokeKind {
        if self.is_static() {
            InvokeKind::Static
        } else if !self.is_virtual() {
            InvokeKind::Direct
        } else if self.class().is_interface() {
            InvokeKind::Interface
        } else {
            InvokeKind::Virtual
        }
    }

    /// Returns the method that an `invoke-super` in this method runs. The instruction names the
    /// class or interface `owner`, and has been resolved to the method `named`.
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
        let inherited = if superclass.is_subtype_of(named.class()) {
            Some(named)
        } else {
            // The instruction resolved to a method that the superclass does not have, such as one
            // that the calling class declares itself. The call goes to the superclass's method of
            // the same name and signature.
            superclass
                .resolve_method(named.selector())
                .filter(|method| method.is_virtual())
        };
        match inherited {
            Some(method) => superclass.select(env, method),
            None => Err(self.throw_no_such_method(env, superclass, index, InvokeKind::Super)),
        }
    }

    fn throw_no_such_method(
        &self,
        env: Env,
        owner: ClassRef,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Thrown {
        let dex = self.dex();
        let id = dex.method_id(index);
        let kind = kind_name(kind);
        let name = dex.string(id.name);
        let signature = dex.signature(id.proto);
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
    /// Returns the field's type, and loads it if necessary.
    pub fn resolve_type(&self, env: Env) -> Result<ClassRef> {
        self.unit().resolve_type(env, self.type_idx())
    }
}

impl Method {
    /// Returns the method's return type, and loads it if necessary.
    pub fn return_type(&self, env: Env) -> Result<ClassRef> {
        self.unit()
            .resolve_type(env, self.dex().proto(self.proto()).return_type)
    }

    /// Returns the method's parameter types, without the receiver, and loads them if necessary.
    pub fn parameter_types(&self, env: Env) -> Result<Vec<ClassRef>> {
        self.unit()
            .resolve_types(env, self.dex().proto(self.proto()).parameters)
    }
}

//! Imposes loader constraints when code refers to a member or overrides a method, and throws a
//! `LinkageError` when a constraint is violated.
//!
//! A loader constraint requires two loaders to resolve a name to the same class. The module
//! `meta::constraints` explains why that is needed, and keeps the table.

use vm_dex::{Mutf8, descriptor};

use crate::meta::{ClassRef, Crossing, Field, Method, is_reserved, signature_types};
use crate::runtime::{Env, Result, Thrown, errors};

impl Method {
    /// Imposes a constraint for each type in the signature of `other`: the loaders of `self` and
    /// `other` must resolve that type to the same class. `self` either calls or overrides `other`.
    pub(super) fn constrain_signature(&self, env: Env, other: &Method) -> Result<()> {
        let Some(crossing) = Crossing::between(self.unit(), other.unit()) else {
            return Ok(());
        };
        match signature_types(other)
            .find(|ty| !crossing.constrain(&env.vm().classes.constraints, ty))
        {
            Some(ty) => Err(throw_disagreement(
                env,
                ty,
                self.class(),
                other.class(),
                other,
            )),
            None => Ok(()),
        }
    }

    /// Requires the loaders of this method and of `field` to resolve the field's type to the same
    /// class.
    pub(super) fn constrain_access(&self, env: Env, field: &Field) -> Result<()> {
        let Some(crossing) = Crossing::between(self.unit(), field.unit()) else {
            return Ok(());
        };
        let ty = field.descriptor();
        if crossing.constrain(&env.vm().classes.constraints, ty) {
            Ok(())
        } else {
            Err(throw_disagreement(
                env,
                ty,
                self.class(),
                field.class(),
                field,
            ))
        }
    }
}

impl ClassRef {
    /// Imposes the constraints for each method that this class overrides or implements. This is a
    /// step of initialising the class, so it is done before the class has an instance on which such
    /// a method could be called.
    pub(super) fn constrain_overrides(self, env: Env) -> Result<()> {
        if self.is_boot() || self.is_interface() {
            return Ok(());
        }
        let inherited = self.superclass().map_or(&[][..], ClassRef::vtable);
        for (&declared, &selected) in inherited.iter().zip(self.vtable()) {
            if selected != declared {
                selected.constrain_signature(env, declared)?;
            }
        }
        for &interface in self.all_interfaces() {
            if self.agrees_with_all_implementations(interface) {
                continue;
            }
            for declared in interface.virtual_methods() {
                // Every loader agrees with the class library on primitive types and on `java.*`.
                let is_plain = |ty: &Mutf8| ty.first() != b'L' || is_reserved(ty);
                if interface.is_boot()
                    && signature_types(declared)
                        .map(descriptor::element)
                        .all(is_plain)
                {
                    continue;
                }
                if let Some(selected) = self.selection(declared) {
                    selected.constrain_signature(env, declared)?;
                }
            }
        }
        Ok(())
    }
}

/// Throws a `LinkageError` which says that `user` and `owner` resolve `ty` to different classes.
/// `owner` declares `member`, whose type or signature mentions `ty`.
fn throw_disagreement(
    env: Env,
    ty: &Mutf8,
    user: ClassRef,
    owner: ClassRef,
    member: &dyn std::fmt::Display,
) -> Thrown {
    let name = descriptor::source_form(descriptor::element(ty));
    let message = format_args!(
        "loader constraint violation: {user} and {owner} mean different classes by {name} \
         in '{member}'"
    );
    env.throw(errors::LINKAGE, message)
}

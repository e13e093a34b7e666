//! Imposes loader constraints as code is linked, and throws when one is violated. The table, and
//! the reason for it, are in `meta::constraints`.

use vm_dex::{Mutf8, descriptor};

use crate::meta::{ClassRef, Crossing, Field, Method, is_reserved, signature_types};
use crate::runtime::{Env, Result, Thrown, errors};

impl Method {
    /// Imposes the constraints of this method calling `other`, or running in its place.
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

    /// Imposes the constraint of an access to `field` from this method.
    pub(super) fn constrain_access(&self, env: Env, field: &Field) -> Result<()> {
        match Crossing::between(self.unit(), field.unit()) {
            Some(crossing)
                if !crossing.constrain(&env.vm().classes.constraints, field.descriptor()) =>
            {
                Err(throw_disagreement(
                    env,
                    field.descriptor(),
                    self.class(),
                    field.class(),
                    field,
                ))
            }
            _ => Ok(()),
        }
    }
}

impl ClassRef {
    /// Imposes the constraints of each method that this class overrides or implements. It runs before the class is
    /// initialised, and so before there is an instance to call such a method on.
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

fn throw_disagreement(
    env: Env,
    ty: &Mutf8,
    user: ClassRef,
    owner: ClassRef,
    member: &dyn std::fmt::Display,
) -> Thrown {
    let name = descriptor::source_form(descriptor::element(ty));
    let message = format_args!(
        "loader constraint violation: {user} and {owner} mean different classes by {name} in '{member}'"
    );
    env.throw(errors::LINKAGE, message)
}

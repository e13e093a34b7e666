//! Who may use a class or a member, by the JVM specification, section 5.4.4. The library may use everything.

use vm_dex::{AccessFlags, EncodedValue};

use crate::meta::ClassRef;
use crate::runtime::{Env, Result, errors};

impl ClassRef {
    pub(crate) fn check_access_to(self, env: Env, target: ClassRef) -> Result<()> {
        if target.is_visible_from(self.loader, self.descriptor) {
            return Ok(());
        }
        Err(env.throw(
            errors::ILLEGAL_ACCESS,
            format_args!("Illegal class access: '{self}' attempting to access '{target}'"),
        ))
    }

    /// Whether this class may use a member with these flags that `owner` declares.
    pub(crate) fn can_access_member(self, env: Env, owner: ClassRef, flags: AccessFlags) -> bool {
        if flags.contains(AccessFlags::PUBLIC) || self == owner || self.is_boot() {
            true
        } else if flags.contains(AccessFlags::PRIVATE) {
            self.shares_class_file_with(owner)
                || self.shares_package_with(owner) && self.nest_host(env) == owner.nest_host(env)
        } else {
            self.shares_package_with(owner)
                || flags.contains(AccessFlags::PROTECTED) && self.is_subtype_of(owner)
        }
    }

    /// Whether both come from one class file: they are a class and its lambdas. Those are nestmates even if the nest's
    /// host belongs to another loader.
    fn shares_class_file_with(self, other: ClassRef) -> bool {
        self.unit()
            .zip(other.unit())
            .is_some_and(|(own, other)| std::ptr::eq(own, other) && own.file().self_contained)
    }

    /// The class that its `NestHost` annotation names, if that loads and is in its package; else the class itself.
    pub fn nest_host(self, env: Env) -> ClassRef {
        if let Some(host) = self.nest_host.get() {
            return *host;
        }
        let claimed = self.definition().and_then(|(unit, def)| {
            let dex = unit.dex();
            let annotations = dex.class_annotations(&def).ok()?;
            let annotation = annotations
                .iter()
                .find(|found| dex.descriptor(found.ty) == "Ldalvik/annotation/NestHost;")?;
            let &EncodedValue::Type(index) = annotation.element(dex, "host")? else {
                return None;
            };
            unit.resolve_type(env, index)
                .map_err(|_| env.take_exception())
                .ok()
        });
        // The lambdas of a hidden class name that class, which may have joined another nest.
        let host = claimed.map(|host| host.nest_host.get().copied().unwrap_or(host));
        *self.nest_host.get_or_init(|| {
            host.filter(|host| host.shares_package_with(self))
                .unwrap_or(self)
        })
    }

    /// Puts a hidden class, just defined, in the nest of `host`.
    pub fn join_nest(self, host: ClassRef) {
        self.nest_host.get_or_init(|| host);
    }
}

impl ClassRef {
    pub(crate) fn check_instantiable(self, env: Env) -> Result<()> {
        if self
            .flags
            .intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE)
        {
            return Err(env.throw(errors::INSTANTIATION, self));
        }
        if self.shape.kind() == vm_heap::ShapeKind::Mirror {
            return Err(env.throw(
                errors::ILLEGAL_ACCESS,
                format_args!("Class {self} is inaccessible"),
            ));
        }
        Ok(())
    }
}

//! Who may use a class or a member, by the JVM specification, section 5.4.4. The library may use everything.

use vm_dex::{AccessFlags, EncodedValue, Mutf8};

use crate::meta::ClassRef;
use crate::runtime::{Env, Result, errors};

/// What the converter from class files puts between the name of a class and the number of a lambda.
const LAMBDA_MARKER: &[u8] = b"$$Lambda$";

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
        } else if self.shares_package_with(owner) {
            true
        } else if flags.contains(AccessFlags::PROTECTED) {
            self.is_subtype_of(owner)
                || self
                    .lambda_host(env)
                    .is_some_and(|host| host.is_subtype_of(owner))
        } else {
            false
        }
    }

    /// Returns `Host` if this is a class `Host$$Lambda$N` that the converter made for a lambda.
    ///
    /// On a JVM, a method reference is resolved with the rights of the class that contains it. The
    /// lambda's class therefore may use the protected members that its host inherits. The host must
    /// come from the same dex file and loader, which keeps other code from borrowing its rights.
    #[cold]
    fn lambda_host(self, env: Env) -> Option<ClassRef> {
        if !self.flags.contains(AccessFlags::SYNTHETIC) {
            return None;
        }
        let name = self.descriptor.as_bytes();
        let marker = name
            .windows(LAMBDA_MARKER.len())
            .rposition(|window| window == LAMBDA_MARKER)?;
        let host_descriptor = [&name[..marker], b";"].concat();

        let unit = self.unit()?;
        let definition = unit.dex().find_class(Mutf8::new(&host_descriptor))?;
        let host_type = unit.dex().class_def(definition).class;
        let Ok(host) = unit.resolve_type(env, host_type) else {
            env.take_exception();
            return None;
        };
        if std::ptr::eq(host.unit()?, unit) && host.shares_package_with(self) {
            Some(host)
        } else {
            None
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

//! Access control (JVM specification, section 5.4.4): which classes and members a class may use.
//!
//! | A member that is | May be used by |
//! | --- | --- |
//! | public | every class |
//! | protected | its own package, and the subclasses of its class |
//! | package-private | its own package |
//! | private | its own nest |
//!
//! A package here is a package name together with a loader, so a class cannot gain access by taking
//! the package name of another loader's classes. A *nest* is a top-level class, called its host,
//! with the classes nested in it. For example, `Outer$Inner` may read a private field of `Outer`,
//! because both have the nest host `Outer`.
//!
//! The rules depend only on the two classes and the member's flags, so they are checked when an
//! instruction is resolved and not each time that it runs.
//!
//! There are two differences from a JVM. The class library may use everything. And the VM does not
//! check that a nest's host lists a class as a member, because the host's list cannot include the
//! classes that are generated for lambdas. A class may therefore join any nest in its own package.

use vm_dex::{AccessFlags, EncodedValue, Mutf8};

use crate::meta::ClassRef;
use crate::runtime::{Env, Result, errors};

/// The separator in a name such as `Main$$Lambda$0`. The converter, which turns class files into
/// dex, generates a class with such a name for each lambda.
const LAMBDA_MARKER: &[u8] = b"$$Lambda$";

impl ClassRef {
    /// Throws an `IllegalAccessError` unless this class may use the class `target`.
    pub(crate) fn check_access_to(self, env: Env, target: ClassRef) -> Result<()> {
        if target.is_visible_from(self.loader, self.descriptor) {
            return Ok(());
        }
        Err(env.throw(
            errors::ILLEGAL_ACCESS,
            format_args!("Illegal class access: '{self}' attempting to access '{target}'"),
        ))
    }

    /// Returns whether this class may use a member that `owner` declares with these flags.
    pub(crate) fn can_access_member(self, env: Env, owner: ClassRef, flags: AccessFlags) -> bool {
        if flags.contains(AccessFlags::PUBLIC) || self == owner || self.is_boot() {
            true
        } else if flags.contains(AccessFlags::PRIVATE) {
            self.shares_class_file_with(owner)
                || (self.shares_package_with(owner) && self.nest_host(env) == owner.nest_host(env))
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
    /// On a JVM, a method reference such as `this::clone` is resolved with the access rights of the
    /// class that contains it, here `Host`. The generated class must therefore be able to use the
    /// protected members that `Host` inherits. `Host` must come from the same dex file and loader,
    /// so that other code cannot gain its rights just by taking such a name.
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

    /// Returns whether both classes were converted from one class file, in which case each is
    /// either that file's class or a class generated for one of its lambdas. They count as one nest
    /// even if the nest's host belongs to another loader.
    fn shares_class_file_with(self, other: ClassRef) -> bool {
        self.unit()
            .zip(other.unit())
            .is_some_and(|(own, other)| std::ptr::eq(own, other) && own.file().self_contained)
    }

    /// Returns the host of this class's nest. That is the class that the `NestHost` annotation
    /// names, if it can be loaded and is in the same package. Otherwise it is this class itself.
    pub fn nest_host(self, env: Env) -> ClassRef {
        if let Some(host) = self.nest_host.get() {
            return *host;
        }
        // If a hidden class contains a lambda, the lambda's generated class names the hidden class
        // as its nest host. The hidden class may itself have joined another nest, whose host is
        // then the answer.
        let claimed = self.claimed_nest_host(env);
        let host = claimed.map(|host| host.nest_host.get().copied().unwrap_or(host));
        *self.nest_host.get_or_init(|| match host {
            Some(host) if host.shares_package_with(self) => host,
            _ => self,
        })
    }

    /// Loads the class that this class's `NestHost` annotation names. Returns `None` if there is no
    /// such annotation or the class cannot be loaded.
    fn claimed_nest_host(self, env: Env) -> Option<ClassRef> {
        let (unit, def) = self.definition()?;
        let dex = unit.dex();
        let annotations = dex.class_annotations(&def).ok()?;
        let annotation = annotations
            .iter()
            .find(|found| dex.descriptor(found.ty) == "Ldalvik/annotation/NestHost;")?;
        let &EncodedValue::Type(index) = annotation.element(dex, "host")? else {
            return None;
        };
        let Ok(host) = unit.resolve_type(env, index) else {
            env.take_exception();
            return None;
        };
        Some(host)
    }

    /// Makes this class a member of the nest whose host is `host`. Call it right after defining a
    /// hidden class, because it has no effect once the class's nest host has been determined.
    pub fn join_nest(self, host: ClassRef) {
        self.nest_host.get_or_init(|| host);
    }

    /// Throws unless `new-instance` may make an instance of this class. The class must be concrete,
    /// and must not be `java.lang.Class`, whose instances only the VM can make.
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

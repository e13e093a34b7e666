//! Access control: which classes may use a class or a member, according to section 5.4.4 of the JVM
//! specification. Packages are compared by name alone, because a class path has no class loaders.

use vm_dex::{AccessFlags, EncodedValue, Mutf8, Mutf8Buf, descriptor};

use super::{LinkChecker, LinkResult};
use crate::hierarchy::Hierarchy;

/// Returns whether a method with these flags can be overridden and is called through a virtual
/// table.
pub(super) fn is_virtual(method: AccessFlags) -> bool {
    !method.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE | AccessFlags::CONSTRUCTOR)
}

/// Returns whether two class descriptors name classes of the same package.
pub(super) fn share_package(a: &Mutf8, b: &Mutf8) -> bool {
    fn package(class: &Mutf8) -> &[u8] {
        let name = class.as_bytes();
        &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
    }
    package(a) == package(b)
}

impl<'p> LinkChecker<'p> {
    /// Checks that the class `user` may refer to `ty`. An array type is accessible if its element
    /// type is. A class that is not on the class path passes, because its flags are unknown.
    pub(super) fn check_class_access(&self, user: &Mutf8, ty: &Mutf8) -> LinkResult {
        let class = descriptor::element(ty);
        let flags = self.path.flags(class);
        let may_be_public = flags.is_none_or(|flags| flags.contains(AccessFlags::PUBLIC));
        if may_be_public || share_package(user, class) {
            return Ok(());
        }
        Err(format!(
            "the class {} is inaccessible to {}",
            descriptor::source_form(class),
            descriptor::source_form(user)
        ))
    }

    /// Returns whether the class `user` may use a member that `owner` declares with these flags.
    pub(super) fn can_access_member(
        &self,
        user: &Mutf8,
        owner: &Mutf8,
        flags: AccessFlags,
    ) -> bool {
        if flags.contains(AccessFlags::PUBLIC) || user == owner {
            return true;
        }
        if flags.contains(AccessFlags::PRIVATE) {
            // A *nest* is a top-level class, its *host*, together with the classes nested in it.
            // The classes of one nest may use each other's private members.
            let host_of = |class| self.nest_host(class).unwrap_or(class);
            return share_package(user, owner) && host_of(user) == host_of(owner);
        }
        if share_package(user, owner) {
            return true;
        }

        // A protected member is also accessible to subclasses. If a missing class leaves it unknown
        // whether `user` is one, access is allowed.
        let mut hierarchy = self.path;
        let host = self.lambda_host(user);
        let user = host.as_deref().unwrap_or(user);
        flags.contains(AccessFlags::PROTECTED) && hierarchy.is_subclass(user, owner) != Some(false)
    }

    /// Returns the *host* of a lambda's class, which is the class whose code contains the lambda.
    /// minidvm's converter from class files to dex names a lambda's class `Host$$Lambda$N`. For any
    /// other class, the result is `None`. The VM lets a lambda's class use the protected members
    /// that its host inherits.
    fn lambda_host(&self, class: &Mutf8) -> Option<Mutf8Buf> {
        if !self.path.flags(class)?.contains(AccessFlags::SYNTHETIC) {
            return None;
        }
        let name = class.to_str();
        let (host, _) = name.rsplit_once("$$Lambda$")?;
        Some(Mutf8Buf::from(format!("{host};").as_str()))
    }

    /// Returns the class that the `NestHost` annotation of `class` names. Only code that was
    /// converted from class files has this annotation.
    fn nest_host(&self, class: &Mutf8) -> Option<&'p Mutf8> {
        let (dex, def) = self.path.find(class)?;
        let annotations = dex.class_annotations(&def).ok()?;
        let annotation = annotations
            .iter()
            .find(|found| dex.descriptor(found.ty) == "Ldalvik/annotation/NestHost;")?;
        let &EncodedValue::Type(host) = annotation.element(dex, "host")? else {
            return None;
        };
        Some(dex.descriptor(host))
    }
}

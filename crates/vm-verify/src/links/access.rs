//! Who may use a class or a member, by the JVM specification, section 5.4.4. Packages are compared by name.

use vm_dex::{AccessFlags, EncodedValue, Mutf8, descriptor};

use super::{LinkChecker, Verdict};
use crate::Hierarchy;

pub(super) fn is_virtual(method: AccessFlags) -> bool {
    !method.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE | AccessFlags::CONSTRUCTOR)
}

pub(super) fn share_package(a: &Mutf8, b: &Mutf8) -> bool {
    fn package(class: &Mutf8) -> &[u8] {
        let name = class.as_bytes();
        &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
    }
    package(a) == package(b)
}

impl<'p> LinkChecker<'p> {
    /// Checks that `user` may name `ty`, which may be an array type.
    pub(super) fn check_class_access(&self, user: &Mutf8, ty: &Mutf8) -> Verdict {
        let class = descriptor::element(ty);
        if self
            .path
            .flags(class)
            .is_none_or(|flags| flags.contains(AccessFlags::PUBLIC))
            || share_package(user, class)
        {
            return Ok(());
        }
        Err(format!(
            "the class {} is inaccessible to {}",
            descriptor::source_form(class),
            descriptor::source_form(user)
        ))
    }

    /// Whether `user` may use a member with these flags that `owner` declares.
    pub(super) fn can_access_member(
        &self,
        user: &Mutf8,
        owner: &Mutf8,
        flags: AccessFlags,
    ) -> bool {
        if flags.contains(AccessFlags::PUBLIC) || user == owner {
            true
        } else if flags.contains(AccessFlags::PRIVATE) {
            share_package(user, owner)
                && self.nest_host(user).unwrap_or(user) == self.nest_host(owner).unwrap_or(owner)
        } else {
            share_package(user, owner)
                || flags.contains(AccessFlags::PROTECTED) && { self.path }.is_subclass(user, owner)
                    != Some(false)
        }
    }

    /// The class that the `NestHost` annotation names, which only code converted from class files has.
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

//! Packages, and the rules of access that need no class to be loaded.

use vm_dex::{AccessFlags, Mutf8, descriptor};

use crate::meta::{ClassRef, Loader};

fn package_of(descriptor: &Mutf8) -> &[u8] {
    let name = descriptor::element(descriptor).as_bytes();
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

impl ClassRef {
    pub(super) fn is_in_package_of(self, loader: &Loader, descriptor: &Mutf8) -> bool {
        std::ptr::eq(self.loader, loader) && package_of(self.descriptor) == package_of(descriptor)
    }

    /// Whether both have the same package and the same loader.
    pub(crate) fn shares_package_with(self, other: ClassRef) -> bool {
        self.is_in_package_of(other.loader, other.descriptor)
    }

    pub(crate) fn is_visible_from(self, loader: &Loader, descriptor: &Mutf8) -> bool {
        self.flags.contains(AccessFlags::PUBLIC)
            || loader.is_boot()
            || self.is_in_package_of(loader, descriptor)
    }
}

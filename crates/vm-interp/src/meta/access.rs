//! Run-time packages, and the access rules that can be checked without loading a class.
//!
//! A run-time package is a package name together with a defining loader (JVM specification, section
//! 5.3). The rules for members are in `runtime::class::access`.

use vm_dex::{AccessFlags, Mutf8, descriptor};

use crate::meta::{ClassRef, Loader};

/// Returns the part of a descriptor before its last `/`, such as `Ljava/lang`. An array type is in
/// the package of its element type.
fn package_of(descriptor: &Mutf8) -> &[u8] {
    let name = descriptor::element(descriptor).as_bytes();
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

impl ClassRef {
    /// Returns whether this class is in the same run-time package as another class. The other class
    /// is given by its defining `loader` and its `descriptor`, and need not exist yet.
    pub(super) fn is_in_package_of(self, loader: &Loader, descriptor: &Mutf8) -> bool {
        std::ptr::eq(self.loader, loader) && package_of(self.descriptor) == package_of(descriptor)
    }

    /// Returns whether both classes have the same package name and the same loader.
    pub(crate) fn shares_package_with(self, other: ClassRef) -> bool {
        self.is_in_package_of(other.loader, other.descriptor)
    }

    /// Returns whether another class, given by its defining `loader` and its `descriptor`, may use
    /// this class. The class library may use every class.
    pub(crate) fn is_visible_from(self, loader: &Loader, descriptor: &Mutf8) -> bool {
        self.flags.contains(AccessFlags::PUBLIC)
            || loader.is_boot()
            || self.is_in_package_of(loader, descriptor)
    }
}

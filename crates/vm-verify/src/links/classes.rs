//! Predicts whether a class can be loaded, by making the checks that the VM makes on its
//! superclass, its interfaces and the methods that it overrides.

use vm_dex::descriptor::source_form;
use vm_dex::{AccessFlags, ClassDef, Dex, MemberIdx, MethodIdx, Mutf8};

use super::access::{is_virtual, share_package};
use super::{LinkChecker, LinkResult};
use crate::class_path::Lookup;
use crate::descriptors::OBJECT;

impl LinkChecker<'_> {
    /// Checks that `class` can be loaded, and returns the reason if it cannot. `file` is the
    /// position in the class path of the file that defines it.
    pub fn check_class(&self, file: usize, class: &ClassDef<'_>) -> Result<(), String> {
        let dex = &self.path.files()[file];
        let name = dex.descriptor(class.class);
        let Some(superclass) = class.superclass.map(|ty| dex.descriptor(ty)) else {
            return if name == OBJECT {
                Ok(())
            } else {
                Err("the class has no superclass".into())
            };
        };

        if self.path.supertypes(name).names.contains(&name) {
            return Err("the class is among its own supertypes".into());
        }
        if class.access.is_interface() && superclass != OBJECT {
            return Err(format!(
                "the superclass of an interface must be Object, not {}",
                source_form(superclass)
            ));
        }
        self.check_superclass(name, superclass)?;

        for interface in class.interfaces.iter().map(|ty| dex.descriptor(ty)) {
            let flags = self.path.flags(interface);
            if flags.is_some_and(|flags| !flags.is_interface()) {
                return Err(format!(
                    "the class implements {}, which is no interface",
                    source_form(interface)
                ));
            }
            self.check_class_access(name, interface)?;
        }

        if !class.access.is_interface() {
            for method in dex.class_data(class).unwrap_or_default().virtual_methods {
                self.check_override(dex, name, method.method)?;
            }
        }
        Ok(())
    }

    /// Checks that `class` may extend `superclass`. A superclass that is not on the class path
    /// passes, because its flags are unknown.
    fn check_superclass(&self, class: &Mutf8, superclass: &Mutf8) -> LinkResult {
        let flags = self.path.flags(superclass).unwrap_or(AccessFlags::PUBLIC);
        if flags.is_interface() {
            return Err(format!(
                "the superclass {} is an interface",
                source_form(superclass)
            ));
        }
        if flags.contains(AccessFlags::FINAL) {
            return Err(format!(
                "the superclass {} is final",
                source_form(superclass)
            ));
        }
        self.check_class_access(class, superclass)
    }

    /// Checks that a virtual method of `class` does not override a final method.
    fn check_override(&self, dex: &Dex<'_>, class: &Mutf8, method: MethodIdx) -> LinkResult {
        for ancestor in self.path.ancestry(class).skip(1) {
            let lookup = self.path.declared(ancestor, dex, MemberIdx::Method(method));
            let Lookup::Found { flags, .. } = lookup else {
                continue;
            };
            // A package-private method can be overridden only from within its package.
            let is_inherited = flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                || share_package(class, ancestor);
            if is_inherited && is_virtual(flags) && flags.contains(AccessFlags::FINAL) {
                let method = dex.pretty_method(method);
                return Err(format!(
                    "{method} overrides a final method of {}",
                    source_form(ancestor)
                ));
            }
        }
        Ok(())
    }
}

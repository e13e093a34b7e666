//! Builds a class's virtual method table (vtable).
//!
//! The table starts as a copy of the superclass's. A method that overrides an inherited one
//! replaces it, and every other virtual method is appended. A method therefore has the same index
//! in the table of every subclass, and a virtual call needs only that index.
//!
//! For example, if `A` has the table `[A.f, A.g]`, and its subclass `B` declares `g` and `h`, then
//! `B` has `[A.f, B.g, B.h]`. If `A.g` is package-private and `B` is in another package, `B.g` does
//! not override it, and `B` has `[A.f, A.g, B.g, B.h]`.
//!
//! The table holds only methods that classes declare. The `select` module finds the default methods
//! of interfaces.

use vm_dex::{AccessFlags, Mutf8};

use super::lookup::position_of;
use crate::meta::{ClassRef, DexUnit, LinkError, Method};

/// The parts of a class that are needed to build its vtable. They are passed separately because the
/// vtable is built before the class's record exists.
pub(super) struct Subclass<'a> {
    pub unit: &'static DexUnit,
    pub descriptor: &'static Mutf8,
    pub superclass: Option<ClassRef>,
    pub virtual_methods: &'a mut [Method],
}

/// An entry of the new table.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    /// A method of a superclass.
    Inherited(&'static Method),
    /// The method at this position in [`Subclass::virtual_methods`].
    Own(usize),
}

/// Lays out the table, and sets the `vtable_index` of each virtual method that the subclass
/// declares.
pub(super) fn lay_out(class: Subclass) -> Result<Vec<Entry>, LinkError> {
    let inherited = class.superclass.map_or(&[][..], ClassRef::vtable);
    let mut entries = Vec::with_capacity(inherited.len() + class.virtual_methods.len());

    for (index, &method) in inherited.iter().enumerate() {
        let Some(position) = class.find_override(method) else {
            entries.push(Entry::Inherited(method));
            continue;
        };
        let overrider = &mut class.virtual_methods[position];
        if method.flags().contains(AccessFlags::FINAL) {
            return Err(LinkError::OverridesFinal {
                overrider: class.unit.dex().pretty_method(overrider.index()),
                owner: method.class(),
            });
        }
        // One method can override several entries, such as package-private and public methods with
        // the same name. Its own index is that of the first such entry.
        overrider.vtable_index.get_or_insert(index as u16);
        entries.push(Entry::Own(position));
    }

    for (position, method) in class.virtual_methods.iter_mut().enumerate() {
        if method.vtable_index.is_none() {
            let index = u16::try_from(entries.len()).map_err(|_| LinkError::TooManyMethods)?;
            method.vtable_index = Some(index);
            entries.push(Entry::Own(position));
        }
    }
    Ok(entries)
}

impl Subclass<'_> {
    /// Returns the position of this class's method that overrides `inherited`, if there is one.
    fn find_override(&self, inherited: &Method) -> Option<usize> {
        let position = position_of(self.unit, self.virtual_methods, inherited.selector())?;
        let is_visible = inherited
            .flags()
            .intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
            || inherited
                .class()
                .is_in_package_of(self.unit.loader(), self.descriptor);
        is_visible.then_some(position)
    }
}

//! A class's table of virtual methods. It has only what classes declare: `select` finds an interface's default.

use vm_dex::{AccessFlags, Mutf8};

use super::lookup::position_of;
use crate::meta::{ClassRef, DexUnit, LinkError, Method};

/// A class that is being built, and so cannot be asked.
pub(super) struct Subclass<'a> {
    pub unit: &'static DexUnit,
    pub descriptor: &'static Mutf8,
    pub superclass: Option<ClassRef>,
    pub virtual_methods: &'a mut [Method],
}

/// An entry: a method of a superclass, or the position of one of the subclass's own.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Inherited(&'static Method),
    Own(usize),
}

/// Lays out the table, and gives each of the subclass's methods its index.
pub(super) fn lay_out(class: Subclass) -> Result<Vec<Entry>, LinkError> {
    let inherited = class.superclass.map_or(&[][..], ClassRef::vtable);
    let mut entries = Vec::with_capacity(inherited.len() + class.virtual_methods.len());
    for (index, &method) in inherited.iter().enumerate() {
        let is_visible = || {
            method
                .flags()
                .intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                || method
                    .class()
                    .is_in_package_of(class.unit.loader(), class.descriptor)
        };
        let own = position_of(class.unit, class.virtual_methods, method.selector())
            .filter(|_| is_visible());
        if let Some(own) = own {
            let overrider = &mut class.virtual_methods[own];
            if method.flags().contains(AccessFlags::FINAL) {
                let overrider = class.unit.dex().pretty_method(overrider.index());
                return Err(LinkError::OverridesFinal {
                    overrider,
                    owner: method.class(),
                });
            }
            overrider.vtable_index.get_or_insert(index as u16);
        }
        entries.push(own.map_or(Entry::Inherited(method), Entry::Own));
    }
    for (own, method) in class
        .virtual_methods
        .iter_mut()
        .enumerate()
        .filter(|(_, own)| own.vtable_index.is_none())
    {
        let too_many = |_| LinkError::TooManyMethods;
        method.vtable_index = Some(u16::try_from(entries.len()).map_err(too_many)?);
        entries.push(Entry::Own(own));
    }
    Ok(entries)
}

//! The rules for class definitions.
//!
//! - No class is defined twice, and a class's flags fit in 16 bits.
//! - The superclass and the interfaces are not arrays or primitive types, and no interface is
//!   listed twice.
//! - From version 037 of the format on, a class is not its own supertype, and any supertype that
//!   the same file defines comes before it.
//! - Every pointer is 0 or leads to an item of the right kind.
//! - The members in a class's annotation directory belong to that class.
//!
//! Android does not check the index of the source file's name.

use super::annotations::owner_of_directory;
use super::ids::Types;
use super::layout::Items;
use super::{STRICT_VERSION, check_rows, fault, flags};
use crate::section::Section;
use crate::{ClassDef, ClassDefIdx, Dex, Result, TypeIdx};

/// The class definition of each type, or `None` for a type that the file does not define.
pub(super) struct Classes(Vec<Option<ClassDefIdx>>);

impl Classes {
    pub fn definition(&self, ty: TypeIdx) -> Option<ClassDefIdx> {
        self.0.get(ty.index()).copied().flatten()
    }
}

/// Checks the class definitions, except for their pointers to class data. The module `class_data`
/// checks those afterwards, since it needs the table that this function returns. The last three
/// parameters hold the offsets at which the file's type lists, annotation directories and encoded
/// arrays start.
pub(super) fn check(
    dex: &Dex<'_>,
    types: &Types,
    type_lists: &Items,
    directories: &Items,
    arrays: &Items,
) -> Result<Classes> {
    let mut classes = Classes(vec![None; dex.type_count() as usize]);
    check_each(dex, |index, def| {
        let earlier = classes.0[def.class.index()].replace(index);
        require!(earlier.is_none(), "the class is defined twice");
        Ok(())
    })?;

    // For each type, this holds the last class that listed the type among its interfaces. If an
    // interface's entry already names the class being checked, that class lists it twice.
    let mut listed_by = vec![None; dex.type_count() as usize];
    check_each(dex, |index, def| {
        flags::check_class(def.access)?;
        type_lists.check_optional(dex.interfaces_offset(index))?;
        check_supertypes(dex, types, &classes, index, def)?;
        for interface in def.interfaces.iter() {
            let is_new = listed_by[interface.index()].replace(index) != Some(index);
            require!(
                is_new,
                "it lists the interface {} twice",
                dex.descriptor(interface)
            );
        }
        arrays.check_optional(def.static_values_offset)?;
        check_directory(dex, def, directories)
    })?;
    Ok(classes)
}

/// Calls `check` with each class definition, and names the class in its error.
pub(super) fn check_each(
    dex: &Dex<'_>,
    mut check: impl FnMut(ClassDefIdx, &ClassDef<'_>) -> Result<()>,
) -> Result<()> {
    check_rows(Section::ClassDefs, dex.class_count(), |index| {
        let def = dex.class_def(ClassDefIdx(index));
        check(ClassDefIdx(index), &def)
            .map_err(|cause| fault(format_args!("{}: {cause}", dex.descriptor(def.class))))
    })
}

/// Checks that a class's supertypes are classes, and, from version 037 on, that the file does not
/// define any of them after the class.
fn check_supertypes(
    dex: &Dex<'_>,
    types: &Types,
    classes: &Classes,
    index: ClassDefIdx,
    def: &ClassDef<'_>,
) -> Result<()> {
    for supertype in def.superclass.into_iter().chain(def.interfaces.iter()) {
        require!(
            types.first_byte(supertype)? == b'L',
            "its supertype {} is no class",
            dex.descriptor(supertype)
        );
        if dex.version() >= STRICT_VERSION {
            require!(supertype != def.class, "it is its own supertype");
            let comes_first = classes
                .definition(supertype)
                .is_none_or(|definition| definition < index);
            require!(
                comes_first,
                "it is defined before its supertype {}",
                dex.descriptor(supertype)
            );
        }
    }
    Ok(())
}

/// Checks that a class points to an annotation directory for its own members, or to none.
fn check_directory(dex: &Dex<'_>, def: &ClassDef<'_>, directories: &Items) -> Result<()> {
    if def.annotations_offset == 0 {
        return Ok(());
    }
    directories.check(def.annotations_offset)?;
    let owner = owner_of_directory(dex, def.annotations_offset)?.unwrap_or(def.class);
    require!(
        owner == def.class,
        "its annotations are for the members of {}",
        dex.descriptor(owner)
    );
    Ok(())
}

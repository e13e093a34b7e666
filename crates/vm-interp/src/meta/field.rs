//! The record of a field: its declaring class, its type, and where its value is stored.

use std::fmt;

use vm_dex::{Access, AccessFlags, Dex, FieldIdx, Mutf8, Shorty, TypeIdx, descriptor};

use super::class::Owner;
use crate::meta::{ClassRef, DexUnit};

/// A static or instance field of a loaded class. The record lies in the metadata arena.
pub struct Field {
    pub(super) owner: Owner,
    /// The field's index in the dex file of its class.
    pub(super) index: FieldIdx,
    pub(super) flags: AccessFlags,
    /// The offset in bytes of the field's value from the start of the object that holds it. It is 0
    /// until the class's fields have been laid out.
    pub(super) offset: u32,
    pub(super) shorty: Shorty,
}

impl Field {
    /// Returns the class that declares the field.
    #[inline]
    pub fn class(&self) -> ClassRef {
        self.owner.get()
    }

    pub fn unit(&self) -> &'static DexUnit {
        self.class()
            .unit()
            .expect("a class with members has a definition")
    }

    pub fn dex(&self) -> &'static Dex<'static> {
        self.unit().dex()
    }

    pub fn index(&self) -> FieldIdx {
        self.index
    }

    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    pub fn name(&self) -> &'static Mutf8 {
        self.dex().string(self.dex().field_id(self.index).name)
    }

    pub(crate) fn type_idx(&self) -> TypeIdx {
        self.dex().field_id(self.index).ty
    }

    pub fn descriptor(&self) -> &'static Mutf8 {
        self.dex().descriptor(self.type_idx())
    }

    /// Returns the field's type in its short form, in which all reference types are alike.
    #[inline]
    pub fn shorty(&self) -> Shorty {
        self.shorty
    }

    /// Returns the variant of the get and put instructions that suits this field's type.
    pub fn access(&self) -> Access {
        self.shorty.access().expect("no field is void")
    }

    /// Returns the offset in bytes of the field's value from the start of the object that holds it.
    /// For a static field, that object is the `java.lang.Class` of the declaring class.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset as usize
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.is_static()
    }

    pub fn is_final(&self) -> bool {
        self.flags.contains(AccessFlags::FINAL)
    }

    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.flags.contains(AccessFlags::VOLATILE)
    }
}

/// Formats the field as in `int Main.count`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}.{}",
            descriptor::source_form(self.descriptor()),
            self.class(),
            self.name()
        )
    }
}

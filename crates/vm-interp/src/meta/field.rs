//! Fields.

use std::fmt;

use vm_dex::{Access, AccessFlags, Dex, FieldIdx, Mutf8, Shorty, TypeIdx, descriptor};

use super::class::Owner;
use crate::meta::{ClassRef, DexUnit};

pub struct Field {
    pub(super) owner: Owner,
    pub(super) index: FieldIdx,
    pub(super) flags: AccessFlags,
    pub(super) offset: u32,
    pub(super) shorty: Shorty,
}

impl Field {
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

    /// The type in its short form.
    #[inline]
    pub fn shorty(&self) -> Shorty {
        self.shorty
    }

    pub fn access(&self) -> Access {
        self.shorty.access().expect("no field is void")
    }

    /// In an instance, or for a static field in the mirror of its class.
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

/// `int Main.count`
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

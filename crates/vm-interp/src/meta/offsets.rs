//! Where compiled code finds the fields of a class.

use std::mem::offset_of;

use crate::meta::Class;

pub use super::select::implementation_place;
pub use super::subtype::ID_HASH;

pub const CLASS_ID: usize = offset_of!(Class, supertypes.id);
/// A `u32`: the type's index in the displays of its subtypes.
pub const CLASS_SLOT: usize = offset_of!(Class, supertypes.slot);
pub const CLASS_DISPLAY: usize = offset_of!(Class, supertypes.display);
/// A slice: the hash table of its secondary supertypes.
pub const CLASS_SECONDARIES: usize = offset_of!(Class, supertypes.secondaries);
/// The address of an array's element type.
pub const CLASS_COMPONENT: usize = offset_of!(Class, component);
/// A slice of the addresses of methods.
pub const CLASS_VTABLE: usize = offset_of!(Class, vtable);
/// The address of its cache of interface methods.
pub const CLASS_IMPLEMENTATIONS: usize = offset_of!(Class, implementations);
pub const CLASS_MIRROR: usize = offset_of!(Class, mirror);

const _: () = assert!(
    CLASS_MIRROR < vm_heap::NULL_RECORD_SIZE,
    "code reads these in the record that null names"
);

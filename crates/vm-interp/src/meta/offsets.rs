//! The offsets at which compiled code finds the fields of a class's record. Each is in bytes from
//! the start of the record. The modules `meta::subtype` and `meta::select` explain the tables.

use std::mem::offset_of;

use crate::meta::Class;

pub use super::select::{IMPLEMENTATION_SHIFT, implementation_places};
pub use super::subtype::{HASH_SHIFT, ID_HASH, first_probe};

/// The offset of the class's own id.
pub const CLASS_ID: usize = offset_of!(Class, supertypes.id);
/// The offset of a `u32`: the index at which the displays of this type's subtypes hold its id.
pub const CLASS_SLOT: usize = offset_of!(Class, supertypes.slot);
/// The offset of the display, which is the array of the ids of the superclasses by depth.
pub const CLASS_DISPLAY: usize = offset_of!(Class, supertypes.display);
/// The offset of a slice: the hash table of the supertypes that are not in the display.
pub const CLASS_SECONDARIES: usize = offset_of!(Class, supertypes.secondaries);
/// The offset of a pointer to the record of an array's component type. It is null in other types.
pub const CLASS_COMPONENT: usize = offset_of!(Class, component);
/// The offset of the vtable, which is a slice of pointers to methods.
pub const CLASS_VTABLE: usize = offset_of!(Class, vtable);
/// The offset of a pointer to the cache of the methods selected for interface calls.
pub const CLASS_IMPLEMENTATIONS: usize = offset_of!(Class, implementations);
/// The offset of the reference to the `java.lang.Class` object, which is 0 until that is made.
pub const CLASS_MIRROR: usize = offset_of!(Class, mirror);

// Compiled code may read the class id of a null reference, which gives 0, and then read these
// fields from a "record" at offset 0 of the metadata arena. The first `NULL_RECORD_SIZE` bytes of
// the arena are kept zero for that purpose, and the fields must lie within them.
const _: () = assert!(
    CLASS_MIRROR < vm_heap::NULL_RECORD_SIZE,
    "code reads these in the record that null names"
);

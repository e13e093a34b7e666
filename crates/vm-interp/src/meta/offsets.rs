//! The offsets at which compiled code finds the fields of a class's record. Each is in bytes from
//! the start of the record. The modules `meta::subtype` and `meta::select` explain the tables.

use std::mem::offset_of;

use crate::meta::Class;

pub use super::select::{IMPLEMENTATION_SHIFT, implementation_places};
pub use super::subtype::{HASH_SHIFT, ID_HASH, first_probe};

/// The offset of the class's own id.
pub const CLASS_ID: usize = offset_of!(Class, supertypes.id);
/// The offset of the class's *slot*, a `u32` index into a display (see `CLASS_DISPLAY`). Each
/// subclass has this class's id at that index of its own display, so a subtype test is one
/// comparison.
pub const CLASS_SLOT: usize = offset_of!(Class, supertypes.slot);
/// The offset of the class's *display*: an array of class ids that lists `Object` at index 0, then
/// each further superclass in turn, and then the class itself.
pub const CLASS_DISPLAY: usize = offset_of!(Class, supertypes.display);
/// The offset of a slice: the hash table of the supertypes that are not in the display.
pub const CLASS_SECONDARIES: usize = offset_of!(Class, supertypes.secondaries);
/// The offset of a pointer to the record of an array's component type. The pointer is null if the
/// class is not an array type.
pub const CLASS_COMPONENT: usize = offset_of!(Class, component);
/// The offset of the vtable, which is a slice of pointers to methods.
pub const CLASS_VTABLE: usize = offset_of!(Class, vtable);
/// The offset of a pointer to the cache of the methods selected for interface calls.
pub const CLASS_IMPLEMENTATIONS: usize = offset_of!(Class, implementations);
/// The offset of the reference to the `java.lang.Class` object. The reference is 0 until that
/// object has been made.
pub const CLASS_MIRROR: usize = offset_of!(Class, mirror);

// Compiled code may read the class id of a null reference, which gives 0, and then read these
// fields from a "record" at offset 0 of the metadata arena. The first `NULL_RECORD_SIZE` bytes of
// the arena are kept zero for that purpose, and the fields must lie within them.
const _: () = assert!(
    CLASS_MIRROR < vm_heap::NULL_RECORD_SIZE,
    "code reads these in the record that null names"
);

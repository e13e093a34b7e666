//! How compiled code tests whether one class is a subtype of another. The VM's own version of this
//! test is `ClassRef::quick_subtype`.
//!
//! The VM's record of each class lists the IDs of the class's supertypes in two places. The
//! *display* is an array of fixed length that is indexed by depth in the class hierarchy. For
//! example, the display of `Integer` starts with the IDs of `Object`, `Number` and `Integer`.
//! Interfaces, and classes that lie too deep for the display, are *secondary* types. A class keeps
//! those supertypes in a hash table, its *secondaries*. The `CLASS_...` constants below are the
//! offsets of fields in the record.
//!
//! To test whether a class is a subtype of the type `wanted`:
//!
//! 1. Read the field `CLASS_SLOT` of `wanted`. It holds an index into a display, such as 1 for
//!    `Number`. Read the class's display (`CLASS_DISPLAY`) at that index. If the entry is the ID of
//!    `wanted`, the answer is yes. If not, the answer is no, unless `wanted` is a secondary type. A
//!    secondary type never matches here, because its index selects an entry that is always empty,
//!    so go on to step 2. (`ClassRef::display_offset` returns `None` exactly for the secondary
//!    types.)
//! 2. Search the class's secondaries (`CLASS_SECONDARIES`), a table whose length is a power of two.
//!    Start at [`first_probe`], and step forward modulo the length. Finding the ID of `wanted`
//!    means yes. Finding 0 ends the search, and the table always contains a 0.
//! 3. The answer is now no, unless both types are arrays. Only the runtime can decide that case.
//!
//! Reading the class ID of a null reference gives 0, and the record for that ID is all zeros. The
//! first step therefore finds no match for null, and needs no null check before it.

pub use crate::meta::offsets::{HASH_SHIFT, ID_HASH, first_probe};

/// Shifting an index left by this many bits gives the entry's offset in bytes, both in a display
/// and in a table of secondaries.
pub const ENTRY_SHIFT: u32 = size_of::<crate::meta::ClassId>().ilog2();

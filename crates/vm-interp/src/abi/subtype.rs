//! How compiled code tests whether one class is a subtype of another. The VM's own version of this
//! test is `ClassRef::quick_subtype`.
//!
//! Each class has a *display*, an array with the ID of its superclass at each depth. Its other
//! supertypes (interfaces, and classes that are too deep for the display) are its *secondaries*,
//! whose IDs it keeps in a hash table. To test a class against the type `wanted`:
//!
//! 1. Read the entry of the class's display (`CLASS_DISPLAY`) whose index is the `CLASS_SLOT` of
//!    `wanted`. If it is the ID of `wanted`, the answer is yes. Otherwise, if `wanted` is a class
//!    that displays have room for (`ClassRef::display_offset` returns `Some`), the answer is no.
//! 2. Search the class's secondaries (`CLASS_SECONDARIES`), a table whose length is a power of two.
//!    Start at [`first_probe`], and step forward modulo the length. Finding the ID of `wanted`
//!    means yes. Finding 0 ends the search, and the table always contains a 0.
//! 3. The answer is now no, unless both types are arrays. Only the runtime can decide that case.
//!
//! Null has class ID 0, and the class record for that ID is all zeros. Null thus fails step 1
//! without a check of its own.

pub use crate::meta::offsets::{HASH_SHIFT, ID_HASH, first_probe};

/// The base 2 logarithm of the size in bytes of an entry of a display or a table of secondaries.
pub const ENTRY_SHIFT: u32 = size_of::<crate::meta::ClassId>().ilog2();

//! How compiled code finds a class's implementation of an interface method. The VM's own version of
//! this lookup is `ClassRef::cached_implementation`.
//!
//! Each class points to a cache (`CLASS_IMPLEMENTATIONS`), which is an array of 64-bit entries. An
//! entry has the ID of an interface method in its low half, and the ID of the implementation in its
//! high half. The entry for an interface method can be at either of two indices, which
//! [`implementation_places`] gives. Each entry must be read by a single load, because other threads
//! may replace it. If neither entry has the method, the code calls the runtime, which selects the
//! implementation and caches it.

pub use crate::meta::offsets::{IMPLEMENTATION_SHIFT, implementation_places};

/// The size of an entry in bytes.
pub const ENTRY_BYTES: usize = size_of::<u64>();

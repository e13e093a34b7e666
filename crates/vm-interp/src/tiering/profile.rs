//! What the interpreter records about a call site for the compiler.

use smallvec::SmallVec;

use crate::meta::ClassRef;

/// After this many changes of receiver, a call site gives up its inline cache. Until then, each one is profiled.
pub(crate) const MAX_MISSES: u32 = 32;

/// The classes that a call site has been seen with, once it has missed its inline cache.
#[derive(Clone, Default)]
pub struct Receivers {
    /// Each class, with the number of times that the site switched to it.
    pub classes: SmallVec<[(ClassRef, u32); 4]>,
    pub misses: u32,
}

impl Receivers {
    /// Whether the site has stopped recording.
    pub fn is_megamorphic(&self) -> bool {
        self.misses >= MAX_MISSES
    }
}

//! The receiver profile that the interpreter keeps for a virtual or interface call, and from which
//! the compiler guesses the callee.
//!
//! Such a call has an *inline cache*, which holds the class of its last receiver and the method
//! that ran. A receiver of another class *misses* the cache. Only the first receiver and the misses
//! are recorded, so a call that hits its cache pays nothing for the profile.

use smallvec::{SmallVec, smallvec};

use crate::meta::ClassRef;

/// The number of misses after which a call gives up its inline cache and stops recording. Each miss
/// resolves the call again, which is slow. This many misses are enough to rank the few classes that
/// the compiler tests for.
const MAX_MISSES: u32 = 32;

/// The classes of the receivers that one call has had.
#[derive(Clone, Default)]
pub struct Receivers {
    /// Each class, with the number of times that it was put in the inline cache. Most calls only
    /// ever see one class.
    pub classes: SmallVec<[(ClassRef, u32); 1]>,
    misses: u32,
}

impl Receivers {
    /// Returns the profile of a call whose first receiver is of this class.
    pub(crate) fn starting_with(class: ClassRef) -> Receivers {
        Receivers {
            classes: smallvec![(class, 1)],
            misses: 0,
        }
    }

    /// Records that a receiver of this class has missed the inline cache.
    pub(crate) fn record_miss(&mut self, class: ClassRef) {
        match self.classes.iter_mut().find(|(seen, _)| *seen == class) {
            Some((_, count)) => *count += 1,
            None => self.classes.push((class, 1)),
        }
        self.misses += 1;
    }

    /// Returns whether the call has stopped recording, so that `classes` may be incomplete.
    pub fn is_megamorphic(&self) -> bool {
        self.misses >= MAX_MISSES
    }
}

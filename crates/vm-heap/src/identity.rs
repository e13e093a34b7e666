//! Identity hashes. A hash comes from the object's address; compaction appends it to each hashed object that it moves.

use std::sync::atomic::Ordering::Relaxed;

use crate::heap::Heap;
use crate::object::{HASH_STATE_MASK, ObjRef};
use crate::size_class::heap_size;

/// In the lock word: the hash has been asked for.
const HASHED: u32 = 0b01 << 30;
/// The hash follows the object's last word.
pub(crate) const HASH_STORED: u32 = 0b10 << 30;

/// Spreads an address over 31 bits, low ones included, without giving two addresses the same hash.
fn hash_of_address(object: ObjRef) -> i32 {
    let mixed = (object.bits() >> 3).wrapping_mul(0x9E37_79B9) & i32::MAX as u32;
    (mixed ^ mixed >> 15) as i32
}

impl Heap {
    /// Never negative.
    ///
    /// # Safety
    /// `object` must be live.
    #[inline]
    pub unsafe fn identity_hash(&self, object: ObjRef) -> i32 {
        // SAFETY: `object` is live, and its state says whether it has the extra word.
        unsafe {
            let lock_word = self.memory().lock_word(object);
            let state = lock_word.load(Relaxed);
            if state & HASH_STORED != 0 {
                return self.memory().load(object, self.hash_offset(object));
            }
            if state & HASHED == 0 {
                lock_word.fetch_or(HASHED, Relaxed);
            }
        }
        hash_of_address(object)
    }

    /// The hash of a live object, if it has been asked for.
    pub(crate) unsafe fn existing_hash(&self, object: ObjRef) -> Option<i32> {
        // SAFETY: `object` is live.
        unsafe {
            (self.memory().lock_word(object).load(Relaxed) & HASH_STATE_MASK != 0)
                .then(|| self.identity_hash(object))
        }
    }

    /// Where a live object keeps its hash once it has moved.
    pub(crate) unsafe fn hash_offset(&self, object: ObjRef) -> usize {
        // SAFETY: `object` is live.
        unsafe { self.memory().object_size(object) }.next_multiple_of(4)
    }

    /// What an object takes of the heap: its cell, or its pages.
    ///
    /// # Safety
    /// `object` must be live.
    pub unsafe fn size_of(&self, object: ObjRef) -> usize {
        // SAFETY: `object` is live.
        unsafe {
            let has_hash = self.memory().lock_word(object).load(Relaxed) & HASH_STORED != 0;
            heap_size(self.hash_offset(object) + if has_hash { 4 } else { 0 })
        }
    }
}

//! Identity hashes.
//!
//! An object's hash is computed from its address, so it normally takes no space. Two bits of the
//! lock word record whether the hash has been asked for. If compaction moves such an object, it
//! stores the old hash just behind the object's fields.
//!
//! The accesses are relaxed, because racing threads compute the same hash and only compaction,
//! which runs with threads stopped, acts on the bits.

use std::sync::atomic::Ordering::Relaxed;

use super::memory::Memory;
use super::size_class::heap_size;
use super::{ALIGNMENT, HASH_STATE_MASK, ObjRef};

/// The bytes of a stored hash.
pub(crate) const HASH_SIZE: usize = size_of::<i32>();
/// The bit of the lock word that says that the hash has been asked for.
const HASHED: u32 = 0b01 << 30;
/// The bit of the lock word that says that the hash is stored behind the object.
const HASH_STORED: u32 = 0b10 << 30;
/// The multiplier of Fibonacci hashing: 2^32 divided by the golden ratio.
const GOLDEN_RATIO: u32 = 0x9E37_79B9;

/// Scrambles an address into a 31-bit hash in which even the low bits vary. Both steps are
/// reversible, so no two addresses get the same hash.
fn hash_of_address(object: ObjRef) -> i32 {
    let mixed = (object.bits() / ALIGNMENT).wrapping_mul(GOLDEN_RATIO) & i32::MAX as u32;
    (mixed ^ mixed >> 15) as i32
}

impl Memory {
    /// Returns the identity hash of `object`, and records that it has been asked for.
    ///
    /// # Safety
    /// `object` must be live.
    #[inline]
    pub(crate) unsafe fn identity_hash(self, object: ObjRef) -> i32 {
        // SAFETY: `object` is live, and its lock word says whether a hash is stored behind it.
        unsafe {
            let lock_word = self.lock_word(object);
            let state = lock_word.load(Relaxed);
            if state & HASH_STORED != 0 {
                return self
                    .address(object, self.hash_offset(object))
                    .cast::<i32>()
                    .read();
            }
            if state & HASHED == 0 {
                lock_word.fetch_or(HASHED, Relaxed);
            }
        }
        hash_of_address(object)
    }

    /// Returns the identity hash of `object` if it has been asked for.
    ///
    /// # Safety
    /// `object` must be live.
    pub(crate) unsafe fn existing_hash(self, object: ObjRef) -> Option<i32> {
        // SAFETY: the caller promises that `object` is live.
        unsafe {
            if self.lock_word(object).load(Relaxed) & HASH_STATE_MASK == 0 {
                return None;
            }
            Some(self.identity_hash(object))
        }
    }

    /// Stores `hash` behind an object that has just moved.
    ///
    /// # Safety
    /// `object` must be live, its cell must have room for the hash, and no other thread may run.
    pub(crate) unsafe fn store_hash(self, object: ObjRef, hash: i32) {
        // SAFETY: the caller promises room for the hash, and `hash_offset` is aligned for it.
        unsafe {
            self.address(object, self.hash_offset(object))
                .cast::<i32>()
                .write(hash);
            self.lock_word(object).fetch_or(HASH_STORED, Relaxed);
        }
    }

    /// Returns the offset at which `object` keeps its hash once it has moved.
    ///
    /// # Safety
    /// `object` must be live.
    pub(crate) unsafe fn hash_offset(self, object: ObjRef) -> usize {
        // SAFETY: the caller promises that `object` is live.
        unsafe { self.object_size(object) }.next_multiple_of(HASH_SIZE)
    }

    /// Returns the bytes of heap that `object` and any stored hash occupy: a cell, or whole pages.
    ///
    /// # Safety
    /// `object` must be live.
    pub(crate) unsafe fn occupied_size(self, object: ObjRef) -> usize {
        // SAFETY: the caller promises that `object` is live.
        unsafe {
            let has_hash = self.lock_word(object).load(Relaxed) & HASH_STORED != 0;
            heap_size(self.hash_offset(object) + if has_hash { HASH_SIZE } else { 0 })
        }
    }
}

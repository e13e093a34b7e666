//! References, and the places of an object's fixed parts.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The class word, at offset 0, is followed by the lock word.
pub const LOCK_OFFSET: usize = 4;
/// Where an instance's fields start.
pub const HEADER_SIZE: usize = 8;
/// Where an array keeps its length.
pub const LENGTH_OFFSET: usize = 8;
/// Where an array's elements start, whatever their type.
pub const DATA_OFFSET: usize = 16;
/// The bits of the lock word that hold the identity-hash state. The VM must preserve them.
pub const HASH_STATE_MASK: u32 = 0b11 << 30;
/// Objects start on multiples of this, and a bitmap has one bit for each.
pub(crate) const ALIGNMENT: u32 = 8;

/// A non-null reference: an object's byte offset from the heap's base.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ObjRef(NonZeroU32);

impl ObjRef {
    /// `None` is null.
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Option<ObjRef> {
        match NonZeroU32::new(bits) {
            Some(bits) => Some(ObjRef(bits)),
            None => None,
        }
    }

    /// The object at an offset that the heap handed out.
    #[inline(always)]
    pub(crate) fn at(offset: u32) -> ObjRef {
        ObjRef::from_bits(offset).expect("the heap's first page is never allocated")
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0.get()
    }

    /// What a register or a field holds for `reference`.
    #[inline(always)]
    pub const fn to_bits(reference: Option<ObjRef>) -> u32 {
        match reference {
            Some(object) => object.bits(),
            None => 0,
        }
    }
}

impl fmt::Display for ObjRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.bits())
    }
}

impl fmt::Debug for ObjRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A reference held outside the heap. Compaction updates it in place.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct RootSlot(AtomicU32);

impl RootSlot {
    #[inline(always)]
    pub const fn new(value: Option<ObjRef>) -> RootSlot {
        RootSlot(AtomicU32::new(ObjRef::to_bits(value)))
    }

    /// Views a register or a spill slot as a root.
    ///
    /// # Safety
    /// `slot` must be aligned and stay valid for `'a`, with no unsynchronised plain access meanwhile.
    #[inline(always)]
    pub unsafe fn from_ptr<'a>(slot: *mut u32) -> &'a RootSlot {
        // SAFETY: `RootSlot` has the layout of a `u32`; the caller vouches for the rest.
        unsafe { &*slot.cast() }
    }

    #[inline(always)]
    pub fn get(&self) -> Option<ObjRef> {
        ObjRef::from_bits(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, value: Option<ObjRef>) {
        self.0.store(ObjRef::to_bits(value), Relaxed);
    }

    /// For publishing a root with a stronger ordering, or by compare-and-swap.
    #[inline(always)]
    pub fn as_atomic(&self) -> &AtomicU32 {
        &self.0
    }
}

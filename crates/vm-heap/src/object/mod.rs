//! Objects: how they are named, laid out and accessed.
//!
//! Every object starts with a header of two 32-bit words. The *class word* locates the VM's record
//! of the object's class, which begins with a [`Shape`](shape::Shape). The *lock word* belongs to
//! the VM's monitors, except for two bits of identity-hash state.
//!
//! ```text
//! instance:  [class word][lock word][fields ...]
//! array:     [class word][lock word][length][padding][elements ...]
//! ```

pub(crate) mod identity;
pub(crate) mod memory;
pub(crate) mod shape;
pub(crate) mod size_class;

use std::fmt;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// An address in the heap, as a byte offset from the heap's base. Unlike an [`ObjRef`], it need not
/// be the start of an object.
pub(crate) type HeapAddr = u32;

/// The bytes in a reference.
pub(crate) const REF_SIZE: usize = 4;
/// Where an object keeps its class word.
pub(crate) const CLASS_OFFSET: usize = 0;
/// Where an object keeps its lock word.
pub const LOCK_OFFSET: usize = 4;
/// Where an instance's fields start.
pub const HEADER_SIZE: usize = 8;
/// Where an array keeps its length.
pub const LENGTH_OFFSET: usize = 8;
/// Where an array's elements start, whatever their type.
pub const DATA_OFFSET: usize = 16;
/// The bits of the lock word that hold the identity-hash state. The VM must preserve them.
pub const HASH_STATE_MASK: u32 = 0b11 << 30;
/// Objects start at multiples of this many bytes. A bitmap has one bit for each such address.
pub const ALIGNMENT: u32 = 8;

/// A non-null reference: an object's byte offset from the heap's base.
///
/// It is only a number, and does not prove that an object is there. Every function that reads
/// through one is therefore `unsafe`, or checks it first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ObjRef(NonZeroU32);

impl ObjRef {
    /// Converts the contents of a register or a field to a reference. Returns `None` for null.
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Option<ObjRef> {
        match NonZeroU32::new(bits) {
            Some(bits) => Some(ObjRef(bits)),
            None => None,
        }
    }

    /// Returns the reference to the object at an address that the allocator handed out.
    #[inline(always)]
    pub(crate) fn at(address: HeapAddr) -> ObjRef {
        debug_assert!(address.is_multiple_of(ALIGNMENT));
        ObjRef::from_bits(address).expect("the heap's first page is never allocated")
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0.get()
    }

    /// Returns what a register or a field holds for `reference`, which is 0 for null.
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
    /// `slot` must be aligned and stay valid for `'a`, with no unsynchronised plain access
    /// meanwhile.
    #[inline(always)]
    pub unsafe fn from_ptr<'a>(slot: *mut u32) -> &'a RootSlot {
        // SAFETY: `RootSlot` has the layout of a `u32`, and the caller promises that the slot is
        // aligned and valid for `'a`.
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

    /// Returns the underlying word, so that a caller can store to it with a stronger ordering or by
    /// compare-and-swap.
    #[inline(always)]
    pub fn as_atomic(&self) -> &AtomicU32 {
        &self.0
    }
}

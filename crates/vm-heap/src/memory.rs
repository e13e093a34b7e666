//! Raw access to objects, and the one door for reference stores.
//!
//! One reservation holds `[metadata arena][card table][heap]`, so the heap's base addresses all three.
//!
//! The barrier's rule: a store of a non-null reference is followed, with no safepoint in between, by dirtying the card
//! of the object's header for a field, or the card of the element for an array.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use crate::object::{DATA_OFFSET, HEADER_SIZE, LENGTH_OFFSET, LOCK_OFFSET, ObjRef};
use crate::shape::{MIRROR_REF_COUNT, MIRROR_TAIL_SIZE, MIRROR_VM_WORD, Shape, ShapeKind};

/// A card covers `1 << CARD_SHIFT` bytes of heap.
pub const CARD_SHIFT: u32 = 7;
/// What the barrier writes to a card.
pub const CARD_DIRTY: u8 = 0x70;
/// One byte for each card that a 32-bit reference can name.
pub(crate) const CARD_TABLE_SIZE: usize = 1 << (32 - CARD_SHIFT);
pub(crate) const METADATA_SIZE: usize = 256 << 20;
/// The card table's displacement from the heap's base.
pub const CARDS: i32 = -(CARD_TABLE_SIZE as i32);
/// The metadata arena's displacement from the heap's base.
pub const METADATA: i32 = CARDS - METADATA_SIZE as i32;

/// So many bytes at the start of the arena stay zero, as does the heap's first page. Compiled code may therefore read
/// the class word of null, and that "class".
pub const NULL_RECORD_SIZE: usize = 256;

/// A value that a field or an element can hold, other than a reference.
pub trait Primitive: Copy {
    /// # Safety
    /// `address` must be valid and aligned for `Self`.
    unsafe fn load(address: *mut u8) -> Self;
    /// # Safety
    /// `address` must be valid and aligned for `Self`.
    unsafe fn store(self, address: *mut u8);
}

macro_rules! primitives {
    ($($atomic:ty, $bits:ty: $($type:ty),+;)+) => {$($(
        impl Primitive for $type {
            #[inline(always)]
            unsafe fn load(address: *mut u8) -> Self {
                // SAFETY: by the trait's contract; the atomic has this type's size.
                Self::from_ne_bytes(unsafe { <$atomic>::from_ptr(address.cast()) }.load(Relaxed).to_ne_bytes())
            }

            #[inline(always)]
            unsafe fn store(self, address: *mut u8) {
                // SAFETY: as for `load`.
                unsafe { <$atomic>::from_ptr(address.cast()).store(<$bits>::from_ne_bytes(self.to_ne_bytes()), Relaxed) }
            }
        }
    )+)+};
}

primitives! {
    AtomicU8, u8: u8, i8;
    AtomicU16, u16: u16, i16;
    AtomicU32, u32: u32, i32, f32;
    AtomicU64, u64: u64, i64, f64;
}

/// The heap's base. It is valid for as long as its [`Heap`](crate::Heap) lives.
///
/// The unsafe methods share one contract: each `ObjRef` is a live object of this heap, and each offset or index names
/// an aligned slot of the stated type inside it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Memory(*mut u8);

// SAFETY: the heap is shared between threads by design, and every access through `Memory` is atomic or raw.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

#[allow(
    clippy::missing_safety_doc,
    reason = "the type states the contract once"
)]
impl Memory {
    pub(crate) fn new(base: *mut u8) -> Memory {
        Memory(base)
    }

    #[inline(always)]
    pub fn base(self) -> *mut u8 {
        self.0
    }

    #[inline(always)]
    pub unsafe fn address(self, object: ObjRef, offset: usize) -> *mut u8 {
        // SAFETY: the slot lies inside the reservation.
        unsafe { self.0.add(object.bits() as usize).add(offset) }
    }

    #[inline(always)]
    pub unsafe fn load<T: Primitive>(self, object: ObjRef, offset: usize) -> T {
        // SAFETY: the slot holds a `T`.
        unsafe { T::load(self.address(object, offset)) }
    }

    #[inline(always)]
    pub unsafe fn store<T: Primitive>(self, object: ObjRef, offset: usize, value: T) {
        // SAFETY: the slot holds a `T`.
        unsafe { value.store(self.address(object, offset)) }
    }

    #[inline(always)]
    pub(crate) unsafe fn word<'a>(self, object: ObjRef, offset: usize) -> &'a AtomicU32 {
        // SAFETY: the slot is an aligned word.
        unsafe { AtomicU32::from_ptr(self.address(object, offset).cast()) }
    }

    #[inline(always)]
    pub unsafe fn load_ref(self, object: ObjRef, offset: usize) -> Option<ObjRef> {
        // SAFETY: the slot holds a reference.
        ObjRef::from_bits(unsafe { self.load(object, offset) })
    }

    /// Dirties the card that covers heap offset `at`.
    #[inline(always)]
    fn dirty(self, at: usize) {
        let card = self
            .0
            .wrapping_offset(CARDS as isize)
            .wrapping_add(at >> CARD_SHIFT);
        // SAFETY: `at` lies in an object, so below 4 GiB, and the table covers all of that.
        unsafe { AtomicU8::from_ptr(card) }.store(CARD_DIRTY, Release);
    }

    /// Stores to a reference field, static or not.
    #[inline(always)]
    pub unsafe fn store_ref(self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        // SAFETY: the slot holds a reference. Release: whoever finds `value` here also finds its header.
        unsafe { self.word(object, offset) }.store(ObjRef::to_bits(value), Release);
        // The marker may be past `object` already; a dirty card brings it back. Testing for null would cost more.
        self.dirty(object.bits() as usize);
    }

    /// Stores to an element of a reference array.
    #[inline(always)]
    pub unsafe fn store_element(self, array: ObjRef, index: usize, value: Option<ObjRef>) {
        let offset = DATA_OFFSET + 4 * index;
        // SAFETY: the index is in bounds.
        unsafe { self.word(array, offset) }.store(ObjRef::to_bits(value), Release);
        self.dirty(array.bits() as usize + offset);
    }

    /// The barrier for a slot that may be a field or an element.
    #[inline(always)]
    unsafe fn dirty_slot(self, object: ObjRef, offset: usize) {
        // SAFETY: `object` is live.
        let is_element = unsafe { self.shape(object) }.kind() == ShapeKind::ReferenceArray;
        self.dirty(object.bits() as usize + if is_element { offset } else { 0 });
    }

    /// Stores a reference at a byte offset, in a field or an element.
    #[inline(always)]
    pub unsafe fn store_ref_at(self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        // SAFETY: the slot holds a reference.
        unsafe {
            self.word(object, offset)
                .store(ObjRef::to_bits(value), Release);
            self.dirty_slot(object, offset);
        }
    }

    /// Sequentially consistent, on a field or an element. Either way the result holds the value found.
    #[inline(always)]
    pub unsafe fn compare_exchange_ref(
        self,
        object: ObjRef,
        offset: usize,
        expected: Option<ObjRef>,
        value: Option<ObjRef>,
    ) -> Result<Option<ObjRef>, Option<ObjRef>> {
        // SAFETY: the slot holds a reference.
        unsafe {
            let slot = self.word(object, offset);
            slot.compare_exchange(
                ObjRef::to_bits(expected),
                ObjRef::to_bits(value),
                SeqCst,
                SeqCst,
            )
            .map_err(ObjRef::from_bits)?;
            self.dirty_slot(object, offset);
        }
        Ok(expected)
    }

    /// Sequentially consistent, on a field or an element.
    #[inline(always)]
    pub unsafe fn swap_ref(
        self,
        object: ObjRef,
        offset: usize,
        value: Option<ObjRef>,
    ) -> Option<ObjRef> {
        // SAFETY: the slot holds a reference.
        unsafe {
            let old = self
                .word(object, offset)
                .swap(ObjRef::to_bits(value), SeqCst);
            self.dirty_slot(object, offset);
            ObjRef::from_bits(old)
        }
    }

    /// Copies `count` elements between reference arrays, which may be the same one.
    #[inline]
    pub unsafe fn copy_elements(
        self,
        source: ObjRef,
        from: usize,
        target: ObjRef,
        to: usize,
        count: usize,
    ) {
        if count == 0 {
            return;
        }
        let offset = DATA_OFFSET + 4 * to;
        // SAFETY: both ranges are in bounds.
        unsafe {
            copy_words(
                self.address(source, DATA_OFFSET + 4 * from),
                self.address(target, offset),
                count,
            )
        };
        let start = target.bits() as usize + offset;
        for card in start >> CARD_SHIFT..=(start + 4 * count - 1) >> CARD_SHIFT {
            self.dirty(card << CARD_SHIFT);
        }
    }

    /// Copies all but the header of `source` to `target`, a new object of the same class and length.
    pub unsafe fn copy_object(self, source: ObjRef, target: ObjRef) {
        // SAFETY: the two objects have the same size, and every object's cell ends on a whole word.
        unsafe {
            if self.shape(source).kind() == ShapeKind::ReferenceArray {
                return self.copy_elements(
                    source,
                    0,
                    target,
                    0,
                    self.array_length(source) as usize,
                );
            }
            let words = (self.object_size(source) - HEADER_SIZE).div_ceil(4);
            copy_words(
                self.address(source, HEADER_SIZE),
                self.address(target, HEADER_SIZE),
                words,
            );
        }
        self.dirty(target.bits() as usize);
    }

    /// The class word: the arena offset of a record that begins with the object's [`Shape`].
    #[inline(always)]
    pub unsafe fn shape_word(self, object: ObjRef) -> u32 {
        // SAFETY: every object has a header.
        unsafe { self.load(object, 0) }
    }

    #[inline(always)]
    pub unsafe fn shape<'a>(self, object: ObjRef) -> &'a Shape {
        // SAFETY: a live object's class word names a shape, which never changes or moves.
        unsafe { &*self.metadata(self.shape_word(object)).cast() }
    }

    #[inline(always)]
    pub unsafe fn lock_word<'a>(self, object: ObjRef) -> &'a AtomicU32 {
        // SAFETY: every object has a header.
        unsafe { self.word(object, LOCK_OFFSET) }
    }

    #[inline(always)]
    pub unsafe fn array_length(self, array: ObjRef) -> u32 {
        // SAFETY: `array` is an array.
        unsafe { self.load(array, LENGTH_OFFSET) }
    }

    /// The word that was given to [`Heap::allocate_mirror`](crate::Heap::allocate_mirror).
    #[inline(always)]
    pub unsafe fn mirror_word(self, mirror: ObjRef) -> u32 {
        // SAFETY: a mirror has a tail.
        unsafe { self.load(mirror, self.shape(mirror).size() as usize + MIRROR_VM_WORD) }
    }

    /// The bytes that the object needs, header included, before rounding up to a cell.
    pub unsafe fn object_size(self, object: ObjRef) -> usize {
        // SAFETY: the shape says which of these words the object has.
        unsafe {
            let shape = self.shape(object);
            match shape.kind() {
                ShapeKind::Instance | ShapeKind::Reference => shape.size() as usize,
                ShapeKind::Mirror => self.load::<u32>(object, shape.size() as usize) as usize,
                ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray => {
                    shape.array_size(self.array_length(object))
                }
            }
        }
    }

    /// The offsets of a mirror's static references.
    pub(crate) unsafe fn static_refs(self, mirror: ObjRef) -> impl Iterator<Item = usize> {
        // SAFETY: a mirror has a tail.
        let tail = unsafe { self.shape(mirror) }.size() as usize;
        // SAFETY: as above.
        let count = unsafe { self.load::<u32>(mirror, tail + MIRROR_REF_COUNT) } as usize;
        (0..count).map(move |index| tail + MIRROR_TAIL_SIZE + 4 * index)
    }

    /// Calls `visit` with the offset and value of each non-null reference in `object`, a referent included.
    pub unsafe fn for_each_reference(self, object: ObjRef, mut visit: impl FnMut(usize, ObjRef)) {
        // SAFETY: the shape names only slots that hold references.
        unsafe {
            let mut slot = |offset| {
                self.load_ref(object, offset)
                    .into_iter()
                    .for_each(|target| visit(offset, target))
            };
            let shape = self.shape(object);
            shape.for_each_ref_field(&mut slot);
            match shape.kind() {
                ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
                ShapeKind::Reference => shape
                    .referent()
                    .into_iter()
                    .for_each(|(_, offset)| slot(offset)),
                ShapeKind::Mirror => self.static_refs(object).for_each(slot),
                ShapeKind::ReferenceArray => (DATA_OFFSET..self.object_size(object))
                    .step_by(4)
                    .for_each(slot),
            }
        }
    }

    /// Starts to fetch the line at heap offset `at`.
    #[inline(always)]
    pub(crate) fn prefetch(self, at: u32) {
        let _line = self.0.wrapping_add(at as usize);
        // SAFETY: a prefetch accesses nothing, and every x86-64 processor has it.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line.cast(), std::arch::x86_64::_MM_HINT_T0)
        };
    }

    /// Zeroes a range of the heap that holds no object and belongs to the caller.
    #[inline]
    pub(crate) unsafe fn zero(self, range: Range<u32>) {
        // SAFETY: nobody else reads or writes the range.
        unsafe { self.0.add(range.start as usize).write_bytes(0, range.len()) }
    }

    #[inline(always)]
    pub fn metadata(self, word: u32) -> *const u8 {
        self.0
            .wrapping_offset(METADATA as isize)
            .wrapping_add(word as usize)
    }

    #[inline(always)]
    pub fn metadata_word(self, record: *const u8) -> u32 {
        (record.addr() - self.metadata(0).addr()) as u32
    }
}

/// Moves words, none of which a racing reader may see torn, as it might with `memmove`.
///
/// # Safety
/// Both ranges must be valid and aligned to 4 bytes.
#[inline]
unsafe fn copy_words(source: *mut u8, target: *mut u8, count: usize) {
    /// Volatile, so that the loop is not turned back into a `memmove`; a vector move keeps aligned words whole.
    #[derive(Clone, Copy)]
    #[repr(C, packed(4))]
    struct Pair(u64);

    let (source, target) = (source.cast::<u32>(), target.cast::<u32>());
    // SAFETY: every index used below is within `count`.
    let pair = |at: usize| unsafe {
        target
            .add(at)
            .cast::<Pair>()
            .write_volatile(source.add(at).cast::<Pair>().read_volatile())
    };
    // SAFETY: as above.
    let last = || unsafe {
        target
            .add(count - 1)
            .write_volatile(source.add(count - 1).read_volatile())
    };
    fence(Release);
    if target <= source {
        (0..count / 2).for_each(|index| pair(2 * index));
        if count % 2 == 1 {
            last();
        }
    } else {
        if count % 2 == 1 {
            last();
        }
        (0..count / 2).rev().for_each(|index| pair(2 * index));
    }
}

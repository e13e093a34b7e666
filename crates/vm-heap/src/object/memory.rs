//! Raw access to objects, including the write barrier that every reference store goes through.
//!
//! The metadata area and the card table lie at fixed distances below the heap, so all three can be
//! reached from the heap's base address: `[metadata][card table][heap]`.
//!
//! A *card* is a byte of the card table that stands for 128 bytes of heap. A dirty card tells the
//! collector to scan those bytes again. The barrier's rule is that a store of a non-null reference
//! is followed, with no safepoint in between, by dirtying a card. For a field it is the card of the
//! object's header. For an array it is the card of the element, so that one store never makes the
//! collector rescan a whole array.
//!
//! Both steps are release stores. A thread that finds the reference thereby also finds the header
//! of its target, and a collector that finds the dirty card also finds the reference.
//!
//! Every `unsafe` method of [`Memory`] requires that each object passed to it is a live object of
//! this heap. Its `# Safety` section names what else it requires.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use super::shape::{MIRROR_REF_COUNT, MIRROR_TAIL_SIZE, MIRROR_VM_WORD, Shape, ShapeKind};
use super::{
    ALIGNMENT, CLASS_OFFSET, DATA_OFFSET, HEADER_SIZE, HeapAddr, LENGTH_OFFSET, LOCK_OFFSET,
    ObjRef, REF_SIZE,
};

/// A card covers `1 << CARD_SHIFT` bytes of heap.
pub const CARD_SHIFT: u32 = 7;
/// What the barrier writes to a card.
pub const CARD_DIRTY: u8 = 0x70;
/// The size of the card table, which has a byte for each card that a 32-bit reference can name.
pub(crate) const CARD_TABLE_SIZE: usize = 1 << (32 - CARD_SHIFT);
/// The size of the metadata area, where the VM keeps its records of classes and monitors.
pub(crate) const METADATA_SIZE: usize = 256 << 20;
/// The card table's displacement from the heap's base.
pub const CARDS: i32 = -(CARD_TABLE_SIZE as i32);
/// The metadata area's displacement from the heap's base.
pub const METADATA: i32 = CARDS - METADATA_SIZE as i32;

/// This many bytes at the start of the metadata area stay zero, as does the heap's first page.
/// Compiled code may therefore read the class word of a null reference, which gives 0, and then the
/// class record at offset 0, without a fault.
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

/// Implements [`Primitive`] through relaxed atomic accesses, because Java threads may race on a
/// field. Each row names an atomic type, its integer, and the types of that size.
macro_rules! primitives {
    ($($atomic:ty, $bits:ty: $($type:ty),+;)+) => {$($(
        impl Primitive for $type {
            #[inline(always)]
            unsafe fn load(address: *mut u8) -> Self {
                // SAFETY: the caller promises a valid, aligned address, and the atomic has this
                // type's size.
                let atomic = unsafe { <$atomic>::from_ptr(address.cast()) };
                Self::from_ne_bytes(atomic.load(Relaxed).to_ne_bytes())
            }

            #[inline(always)]
            unsafe fn store(self, address: *mut u8) {
                // SAFETY: the caller promises a valid, aligned address, and the atomic has this
                // type's size.
                let atomic = unsafe { <$atomic>::from_ptr(address.cast()) };
                atomic.store(<$bits>::from_ne_bytes(self.to_ne_bytes()), Relaxed);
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

/// The heap's base address, through which objects are read and written.
///
/// An object counts as live only while its [`Heap`](crate::Heap) exists.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Memory(*mut u8);

// SAFETY: the heap is shared between threads by design, and every access through `Memory` is atomic
// or raw.
unsafe impl Send for Memory {}
// SAFETY: `Memory` is only an address, and has no state that a shared reference could change.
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

    /// Returns the address of the byte at `offset` in `object`.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must lie inside it or at its end.
    #[inline(always)]
    pub unsafe fn address(self, object: ObjRef, offset: usize) -> *mut u8 {
        // SAFETY: a live object lies inside the heap's mapping.
        unsafe { self.0.add(object.bits() as usize).add(offset) }
    }

    /// Returns the address of a `T` in `object`. A debug build checks its alignment and bounds.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must name a slot inside it.
    #[inline(always)]
    unsafe fn slot<T>(self, object: ObjRef, offset: usize) -> *mut u8 {
        // SAFETY: the caller promises a slot of a live object.
        unsafe {
            debug_assert!(
                self.has_slot(object, offset, size_of::<T>()),
                "{object} has no aligned slot of {} bytes at offset {offset}",
                size_of::<T>()
            );
            self.address(object, offset)
        }
    }

    /// Returns whether `size` bytes at `offset` are aligned and lie inside `object` or its padding.
    ///
    /// # Safety
    /// `object` must be live. It may still lack the header or the length that its allocator writes.
    #[inline]
    unsafe fn has_slot(self, object: ObjRef, offset: usize, size: usize) -> bool {
        if !object.bits().is_multiple_of(ALIGNMENT) || !offset.is_multiple_of(size) {
            return false;
        }
        if offset + size <= HEADER_SIZE {
            return true;
        }
        // SAFETY: an object has its class word before anything beyond its header is accessed.
        let object_size = unsafe { self.object_size(object) };
        offset + size <= object_size.next_multiple_of(ALIGNMENT as usize)
    }

    /// Reads a primitive field or element.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must name an aligned `T` inside it.
    #[inline(always)]
    pub unsafe fn load<T: Primitive>(self, object: ObjRef, offset: usize) -> T {
        // SAFETY: the caller promises an aligned `T` inside a live object.
        unsafe { T::load(self.slot::<T>(object, offset)) }
    }

    /// Writes a primitive field or element. It has no barrier.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must name an aligned `T` inside it.
    #[inline(always)]
    pub unsafe fn store<T: Primitive>(self, object: ObjRef, offset: usize, value: T) {
        // SAFETY: the caller promises an aligned `T` inside a live object.
        unsafe { value.store(self.slot::<T>(object, offset)) }
    }

    /// Returns a 32-bit slot as an atomic integer.
    ///
    /// # Safety
    /// `object` must be live for `'a`, and `offset` must name an aligned word inside it.
    #[inline(always)]
    unsafe fn word<'a>(self, object: ObjRef, offset: usize) -> &'a AtomicU32 {
        // SAFETY: the caller promises an aligned word inside a live object.
        unsafe { AtomicU32::from_ptr(self.slot::<u32>(object, offset).cast()) }
    }

    /// Reads a reference field or element.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must name one of its reference slots.
    #[inline(always)]
    pub unsafe fn load_ref(self, object: ObjRef, offset: usize) -> Option<ObjRef> {
        // SAFETY: a reference slot is an aligned `u32`.
        ObjRef::from_bits(unsafe { self.load(object, offset) })
    }

    /// Dirties the card that covers the heap address `at`.
    ///
    /// # Safety
    /// `at` must lie inside a live object.
    #[inline(always)]
    unsafe fn dirty(self, at: usize) {
        debug_assert!(at >> CARD_SHIFT < CARD_TABLE_SIZE);
        let card = self
            .0
            .wrapping_offset(CARDS as isize)
            .wrapping_add(at >> CARD_SHIFT);
        // SAFETY: every object lies below 4 GiB, and the card table covers all of that.
        unsafe { AtomicU8::from_ptr(card) }.store(CARD_DIRTY, Release);
    }

    /// Stores to a reference field, static or not, with the write barrier.
    ///
    /// # Safety
    /// `object` and `value` must be live, and `offset` must name a reference field of `object`.
    #[inline(always)]
    pub unsafe fn store_ref(self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        // SAFETY: the caller promises a reference field of a live object.
        unsafe {
            self.word(object, offset)
                .store(ObjRef::to_bits(value), Release);
            // The marker may have scanned `object` already, and the dirty card makes it do so
            // again. Null needs no barrier, but testing for it would cost more than the store.
            self.dirty(object.bits() as usize);
        }
    }

    /// Stores to an element of a reference array, with the write barrier.
    ///
    /// # Safety
    /// `array` must be a live reference array, `index` must be in bounds, and `value` must be live.
    #[inline(always)]
    pub unsafe fn store_element(self, array: ObjRef, index: usize, value: Option<ObjRef>) {
        let offset = DATA_OFFSET + REF_SIZE * index;
        // SAFETY: the caller promises that the index is in bounds.
        unsafe {
            self.word(array, offset)
                .store(ObjRef::to_bits(value), Release);
            self.dirty(array.bits() as usize + offset);
        }
    }

    /// Runs the write barrier for a slot that may be a field or an element.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must lie inside it.
    #[inline(always)]
    unsafe fn dirty_slot(self, object: ObjRef, offset: usize) {
        // SAFETY: the caller promises a slot of a live object.
        unsafe {
            let is_element = self.shape(object).kind() == ShapeKind::ReferenceArray;
            self.dirty(object.bits() as usize + if is_element { offset } else { 0 });
        }
    }

    /// Stores a reference at a byte offset, in a field or an element, with the write barrier.
    ///
    /// # Safety
    /// `object` and `value` must be live, and `offset` must name a reference slot of `object`.
    #[inline(always)]
    pub unsafe fn store_ref_at(self, object: ObjRef, offset: usize, value: Option<ObjRef>) {
        // SAFETY: the caller promises a reference slot of a live object.
        unsafe {
            self.word(object, offset)
                .store(ObjRef::to_bits(value), Release);
            self.dirty_slot(object, offset);
        }
    }

    /// Stores `value` in a field or an element, provided that the slot now holds `expected`. The
    /// operation is sequentially consistent. Whether it succeeds or fails, the result holds the
    /// value found.
    ///
    /// # Safety
    /// `object` and `value` must be live, and `offset` must name a reference slot of `object`.
    #[inline(always)]
    pub unsafe fn compare_exchange_ref(
        self,
        object: ObjRef,
        offset: usize,
        expected: Option<ObjRef>,
        value: Option<ObjRef>,
    ) -> Result<Option<ObjRef>, Option<ObjRef>> {
        let old = ObjRef::to_bits(expected);
        let new = ObjRef::to_bits(value);
        // SAFETY: the caller promises a reference slot of a live object.
        unsafe {
            let slot = self.word(object, offset);
            slot.compare_exchange(old, new, SeqCst, SeqCst)
                .map_err(ObjRef::from_bits)?;
            self.dirty_slot(object, offset);
        }
        Ok(expected)
    }

    /// Stores `value` in a field or an element, and returns the old value. The operation is
    /// sequentially consistent.
    ///
    /// # Safety
    /// `object` and `value` must be live, and `offset` must name a reference slot of `object`.
    #[inline(always)]
    pub unsafe fn swap_ref(
        self,
        object: ObjRef,
        offset: usize,
        value: Option<ObjRef>,
    ) -> Option<ObjRef> {
        // SAFETY: the caller promises a reference slot of a live object.
        unsafe {
            let old = self
                .word(object, offset)
                .swap(ObjRef::to_bits(value), SeqCst);
            self.dirty_slot(object, offset);
            ObjRef::from_bits(old)
        }
    }

    /// Copies `count` elements from index `from` of `source` to index `to` of `target`, with the
    /// write barrier. The two arrays may be the same.
    ///
    /// # Safety
    /// Both must be live reference arrays, and both ranges must be in bounds.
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
        let source_offset = DATA_OFFSET + REF_SIZE * from;
        let target_offset = DATA_OFFSET + REF_SIZE * to;
        let first_byte = target.bits() as usize + target_offset;
        let last_byte = first_byte + REF_SIZE * count - 1;

        // SAFETY: the caller promises that both ranges lie inside live arrays.
        unsafe {
            debug_assert!(from + count <= self.array_length(source) as usize);
            debug_assert!(to + count <= self.array_length(target) as usize);
            copy_words(
                self.address(source, source_offset),
                self.address(target, target_offset),
                count,
            );
            for card in first_byte >> CARD_SHIFT..=last_byte >> CARD_SHIFT {
                self.dirty(card << CARD_SHIFT);
            }
        }
    }

    /// Copies all of `source` but its header to `target`, with the write barrier.
    ///
    /// # Safety
    /// Both must be live, and must have the same class and the same length.
    pub unsafe fn copy_object(self, source: ObjRef, target: ObjRef) {
        // SAFETY: the two objects have the same size, and every object's cell ends on a whole word.
        unsafe {
            if self.shape(source).kind() == ShapeKind::ReferenceArray {
                let length = self.array_length(source) as usize;
                return self.copy_elements(source, 0, target, 0, length);
            }
            let words = (self.object_size(source) - HEADER_SIZE).div_ceil(size_of::<u32>());
            copy_words(
                self.address(source, HEADER_SIZE),
                self.address(target, HEADER_SIZE),
                words,
            );
            self.dirty(target.bits() as usize);
        }
    }

    /// Returns the class word of `object`: the offset, in the metadata area, of a record that
    /// begins with the object's [`Shape`].
    ///
    /// # Safety
    /// `object` must be live.
    #[inline(always)]
    pub unsafe fn shape_word(self, object: ObjRef) -> u32 {
        // SAFETY: every object has a header.
        unsafe { u32::load(self.address(object, CLASS_OFFSET)) }
    }

    /// Returns the layout of `object`.
    ///
    /// # Safety
    /// `object` must be live, and the heap must outlive `'a`.
    #[inline(always)]
    pub unsafe fn shape<'a>(self, object: ObjRef) -> &'a Shape {
        // SAFETY: a live object's class word names a shape, which never changes or moves.
        unsafe { &*self.metadata(self.shape_word(object)).cast() }
    }

    /// Returns the lock word of `object`.
    ///
    /// # Safety
    /// `object` must be live for `'a`.
    #[inline(always)]
    pub unsafe fn lock_word<'a>(self, object: ObjRef) -> &'a AtomicU32 {
        // SAFETY: every object has a header.
        unsafe { self.word(object, LOCK_OFFSET) }
    }

    /// Returns the number of elements in `array`.
    ///
    /// # Safety
    /// `array` must be a live array.
    #[inline(always)]
    pub unsafe fn array_length(self, array: ObjRef) -> u32 {
        // SAFETY: every array has a length field.
        unsafe { u32::load(self.address(array, LENGTH_OFFSET)) }
    }

    /// Returns the `vm_word` that was given to
    /// [`Heap::allocate_mirror`](crate::Heap::allocate_mirror).
    ///
    /// # Safety
    /// `mirror` must be a live mirror, that is, a `java.lang.Class` object.
    #[inline(always)]
    pub unsafe fn mirror_word(self, mirror: ObjRef) -> u32 {
        // SAFETY: every mirror has a tail, which starts at the size of its shape.
        unsafe { self.load(mirror, self.shape(mirror).size() as usize + MIRROR_VM_WORD) }
    }

    /// Returns the bytes that `object` needs, including its header, before rounding up to a cell.
    ///
    /// # Safety
    /// `object` must be live.
    pub unsafe fn object_size(self, object: ObjRef) -> usize {
        // SAFETY: the object's shape says whether it has a tail or a length.
        unsafe {
            let shape = self.shape(object);
            let fixed_size = shape.size() as usize;
            match shape.kind() {
                ShapeKind::Instance | ShapeKind::Reference => fixed_size,
                ShapeKind::Mirror => u32::load(self.address(object, fixed_size)) as usize,
                ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray => {
                    shape.array_size(self.array_length(object))
                }
            }
        }
    }

    /// Returns the offsets of a mirror's static reference fields.
    ///
    /// # Safety
    /// `mirror` must be a live mirror.
    pub(crate) unsafe fn static_refs(self, mirror: ObjRef) -> impl Iterator<Item = usize> {
        // SAFETY: the caller promises that `mirror` is live.
        let tail = unsafe { self.shape(mirror) }.size() as usize;
        // SAFETY: every mirror has a tail, which holds this count.
        let count = unsafe { self.load::<u32>(mirror, tail + MIRROR_REF_COUNT) } as usize;
        (0..count).map(move |index| tail + MIRROR_TAIL_SIZE + REF_SIZE * index)
    }

    /// Calls `visit` with the offset and value of each non-null reference in `object`, including
    /// the referent of a `Reference`.
    ///
    /// # Safety
    /// `object` must be live.
    pub unsafe fn for_each_reference(self, object: ObjRef, mut visit: impl FnMut(usize, ObjRef)) {
        // SAFETY: `object` is live, and its shape names only slots that hold references.
        unsafe {
            let mut visit_slot = |offset| {
                if let Some(target) = self.load_ref(object, offset) {
                    visit(offset, target);
                }
            };
            let shape = self.shape(object);
            shape.for_each_ref_field(&mut visit_slot);
            match shape.kind() {
                ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
                ShapeKind::Reference => {
                    if let Some((_, offset)) = shape.referent() {
                        visit_slot(offset);
                    }
                }
                ShapeKind::Mirror => self.static_refs(object).for_each(visit_slot),
                ShapeKind::ReferenceArray => {
                    let elements = DATA_OFFSET..self.object_size(object);
                    elements.step_by(REF_SIZE).for_each(visit_slot);
                }
            }
        }
    }

    /// Asks the processor to start fetching the cache line at `at`.
    #[inline(always)]
    pub(crate) fn prefetch(self, at: HeapAddr) {
        let _line = self.0.wrapping_add(at as usize);
        // SAFETY: a prefetch accesses nothing, and every x86-64 processor has the instruction.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line.cast(), std::arch::x86_64::_MM_HINT_T0)
        };
    }

    /// Zeroes a range of the heap.
    ///
    /// # Safety
    /// The range must lie in the heap and hold no object, and no other thread may be using it.
    #[inline]
    pub(crate) unsafe fn zero(self, range: Range<HeapAddr>) {
        // SAFETY: the caller promises that no other thread reads or writes the range.
        unsafe { self.0.add(range.start as usize).write_bytes(0, range.len()) }
    }

    /// Returns the address of the record at offset `word` of the metadata area.
    #[inline(always)]
    pub fn metadata(self, word: u32) -> *const u8 {
        self.0
            .wrapping_offset(METADATA as isize)
            .wrapping_add(word as usize)
    }

    /// Returns the offset of `record` in the metadata area. This is the inverse of
    /// [`metadata`](Self::metadata).
    #[inline(always)]
    pub fn metadata_word(self, record: *const u8) -> u32 {
        (record.addr() - self.metadata(0).addr()) as u32
    }
}

/// Copies `count` 32-bit words between ranges that may overlap. Unlike `memmove`, it never lets a
/// racing reader see part of a word, which could be half a reference.
///
/// # Safety
/// Both ranges must be valid and aligned to 4 bytes.
#[inline]
unsafe fn copy_words(source: *mut u8, target: *mut u8, count: usize) {
    /// Two words that are moved together. The accesses are volatile, so that the compiler does not
    /// turn the loop back into a `memmove`. A wide move keeps each aligned word whole.
    #[derive(Clone, Copy)]
    #[repr(C, packed(4))]
    struct Pair(u64);

    let source = source.cast::<u32>();
    let target = target.cast::<u32>();
    // SAFETY: every index used below is within `count`.
    let copy_pair = |at: usize| unsafe {
        target
            .add(at)
            .cast::<Pair>()
            .write_volatile(source.add(at).cast::<Pair>().read_volatile())
    };
    // SAFETY: this is called only if `count` is odd, so `count - 1` is a valid index.
    let copy_last = || unsafe {
        target
            .add(count - 1)
            .write_volatile(source.add(count - 1).read_volatile())
    };

    // An ordinary reference store has release ordering. This fence gives the same ordering to all
    // the stores below.
    fence(Release);
    if target <= source {
        for index in 0..count / 2 {
            copy_pair(2 * index);
        }
        if count % 2 == 1 {
            copy_last();
        }
    } else {
        if count % 2 == 1 {
            copy_last();
        }
        for index in (0..count / 2).rev() {
            copy_pair(2 * index);
        }
    }
}

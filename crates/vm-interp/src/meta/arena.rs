//! The metadata arena, which holds the VM's records of classes, methods and the like.
//!
//! A record never moves and is never freed. A reference to it is therefore `'static`, and its
//! 32-bit offset from the start of the arena can serve as its id.

use std::alloc::Layout;
use std::ptr::NonNull;

use vm_heap::{Heap, Memory};

use crate::meta::{Class, ClassId};

/// The number of bytes that are kept in reserve at the end of the arena; a small arena reserves
/// less. Once only the reserve is left, a program can define no more classes. The reserve is enough
/// for the largest class and for the records that the VM needs while the program handles an
/// `OutOfMemoryError`.
const MAX_HEADROOM: usize = 16 << 20;

/// The owner of an arena, which decides what happens when it is full.
pub(crate) trait ArenaOwner: Sync {
    /// Ends the VM, because an indispensable record does not fit in the arena.
    fn arena_exhausted(&self) -> !;
}

/// A handle for the metadata arena, which is a region of the heap's address space.
#[derive(Clone, Copy)]
pub(crate) struct Metadata {
    heap: &'static Heap,
    owner: &'static dyn ArenaOwner,
}

impl Metadata {
    pub fn new(heap: &'static Heap, owner: &'static dyn ArenaOwner) -> Metadata {
        Metadata { heap, owner }
    }

    pub fn memory(self) -> Memory {
        self.heap.memory()
    }

    /// Allocates zeroed memory for `count` values. It ends the VM if the arena is full.
    pub fn reserve<T>(self, count: usize) -> NonNull<T> {
        let room = Layout::array::<T>(count)
            .ok()
            .and_then(|layout| self.heap.allocate_metadata(layout));
        room.map(NonNull::cast)
            .unwrap_or_else(|| self.owner.arena_exhausted())
    }

    /// Returns whether enough of the arena is free after `record` to define another class. If it is
    /// not, the definition fails with an error that the program can catch.
    pub fn has_room_after<T>(self, record: NonNull<T>) -> bool {
        let limit = self.heap.metadata_limit();
        // The arena is small when the VM runs in the sandbox, so keep at most a quarter of it free.
        let headroom = MAX_HEADROOM.min(limit / 4);
        self.offset_of(record.as_ptr()) as usize + headroom < limit
    }

    /// Moves a value into the arena.
    pub fn store<T: Sync>(self, value: T) -> &'static T {
        &self.store_all([value].into_iter())[0]
    }

    /// Moves a sequence of values into the arena.
    pub fn store_all<T: Sync>(self, values: impl ExactSizeIterator<Item = T>) -> &'static mut [T] {
        let capacity = values.len();
        if capacity == 0 {
            return &mut [];
        }
        let room = self.reserve::<T>(capacity);
        // An iterator may misreport its length, so the values are counted as they are written.
        let mut count = 0;
        for value in values.take(capacity) {
            // SAFETY: `room` is unshared and has space for `capacity` values, and
            // `count < capacity`.
            unsafe { room.add(count).write(value) };
            count += 1;
        }
        // SAFETY: the loop has initialised `count` values, and the arena is never freed.
        unsafe { std::slice::from_raw_parts_mut(room.as_ptr(), count) }
    }

    /// Allocates `count` 32-bit words that are all zero. Their pages use no memory until they are
    /// written.
    pub fn zeroed_words(self, count: usize) -> &'static [std::sync::atomic::AtomicU32] {
        // SAFETY: `reserve` returns zeroed memory for at least `count` words that is never freed,
        // and zero is a valid `AtomicU32`.
        unsafe { std::slice::from_raw_parts(self.reserve(count.max(1)).as_ptr(), count) }
    }

    /// Returns the id of the class whose record is, or will be, at `place`.
    pub(super) fn class_id(self, place: NonNull<Class>) -> ClassId {
        ClassId::from_bits(self.offset_of(place.as_ptr()))
    }

    /// Returns the offset of a record in the arena.
    pub fn offset_of<T>(self, record: *const T) -> u32 {
        self.heap.memory().metadata_word(record.cast())
    }
}

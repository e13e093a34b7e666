//! Records that never move and are never freed, each named by a 32-bit offset.

use std::alloc::Layout;
use std::ptr::NonNull;

use vm_heap::{Heap, Memory};

use crate::meta::{Class, ClassId};

/// The most room that is kept free at the end of the arena. It is enough for the largest class and
/// for the records that the VM needs while the program handles an `OutOfMemoryError`.
const MAX_HEADROOM: usize = 16 << 20;

/// The owner of an arena, which decides what happens when it is full.
pub(crate) trait ArenaOwner: Sync {
    /// Ends the VM, because a record that it cannot do without does not fit.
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

    /// Zeroed room for `count` values.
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
        // The sandbox's arena is small, and most of it must remain usable.
        let headroom = MAX_HEADROOM.min(limit / 4);
        self.offset_of(record.as_ptr()) as usize + headroom < limit
    }

    pub fn store<T: Sync>(self, value: T) -> &'static T {
        &self.store_all([value].into_iter())[0]
    }

    pub fn store_all<T: Sync>(self, values: impl ExactSizeIterator<Item = T>) -> &'static mut [T] {
        let (capacity, mut count) = (values.len(), 0);
        if capacity == 0 {
            return &mut [];
        }
        let room = self.reserve::<T>(capacity);
        for value in values.take(capacity) {
            // SAFETY: the room is new, and holds `capacity` values.
            unsafe { room.add(count).write(value) };
            count += 1;
        }
        // SAFETY: that many were just written, and the arena lives as long as the heap.
        unsafe { std::slice::from_raw_parts_mut(room.as_ptr(), count) }
    }

    /// Words that are all zero, and cost no memory until they are written.
    pub fn zeroed_words(self, count: usize) -> &'static [std::sync::atomic::AtomicU32] {
        // SAFETY: the room is new and zeroed, and zero is an `AtomicU32`.
        unsafe { std::slice::from_raw_parts(self.reserve(count.max(1)).as_ptr(), count) }
    }

    /// Returns the id that the class in this place has, or will have.
    pub(super) fn class_id(self, place: NonNull<Class>) -> ClassId {
        ClassId::from_bits(self.offset_of(place.as_ptr()))
    }

    /// Returns the offset of a record in the arena.
    pub fn offset_of<T>(self, record: *const T) -> u32 {
        self.heap.memory().metadata_word(record.cast())
    }
}

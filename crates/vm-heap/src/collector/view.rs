//! A view of the whole heap while threads are stopped, for heap dumps and censuses.

use super::Session;
use crate::event::Space;
use crate::host::RootKind;
use crate::object::memory::Memory;
use crate::object::{HeapAddr, ObjRef};

/// Read access to every object and root. Nothing moves, dies or changes while a view exists. The
/// methods that read an object panic if their argument is not a live object.
pub struct HeapView<'a> {
    session: &'a Session<'a>,
    memory: Memory,
    zygote_end: HeapAddr,
}

impl<'a> HeapView<'a> {
    /// # Safety
    /// The session must have stopped the world, and must keep it stopped while the view exists.
    pub(crate) unsafe fn new(session: &'a Session<'a>) -> HeapView<'a> {
        HeapView {
            session,
            memory: session.arena.memory(),
            zygote_end: session.allocator.zygote_end(),
        }
    }

    /// Visits every object in address order, so the zygote space comes first.
    pub fn for_each_object(&self, visit: impl FnMut(ObjRef)) {
        let end = self.session.allocator.frontier();
        self.session.arena.live().for_each(0..end, visit);
    }

    /// Visits the non-null roots of the VM and of the heap worker.
    pub fn for_each_root(&self, mut visit: impl FnMut(ObjRef, RootKind)) {
        self.session.visit_roots(&mut |slot, kind| {
            if let Some(root) = slot.get() {
                visit(root, kind);
            }
        });
    }

    /// Calls `visit` with the offset and value of each non-null reference in `object`, including
    /// the referent of a `Reference`.
    pub fn for_each_reference(&self, object: ObjRef, visit: impl FnMut(usize, ObjRef)) {
        // SAFETY: `checked` returns only live objects.
        unsafe { self.memory.for_each_reference(self.checked(object), visit) }
    }

    /// Returns the header word that identifies the class of `object`.
    pub fn class_word(&self, object: ObjRef) -> u32 {
        // SAFETY: `checked` returns only live objects.
        unsafe { self.memory.shape_word(self.checked(object)) }
    }

    /// Returns the bytes of heap that `object` occupies, including its header.
    pub fn size(&self, object: ObjRef) -> usize {
        // SAFETY: `checked` returns only live objects.
        unsafe { self.memory.occupied_size(self.checked(object)) }
    }

    pub fn space(&self, object: ObjRef) -> Space {
        Space::of(object, self.zygote_end)
    }

    /// Returns whether `object` is a reference to a live object.
    pub(super) fn contains(&self, object: ObjRef) -> bool {
        self.session.arena.is_object(object.bits())
    }

    /// Returns `object`, or panics if it is not a live object.
    pub(super) fn checked(&self, object: ObjRef) -> ObjRef {
        assert!(self.contains(object), "{object} is not an object");
        object
    }
}

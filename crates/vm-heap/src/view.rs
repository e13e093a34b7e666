//! A look at the whole heap with threads stopped, for heap dumps and censuses.

use crate::collect::Plan;
use crate::event::{Reason, Scope, Space};
use crate::heap::Heap;
use crate::host::{Host, RootKind};
use crate::object::ObjRef;

/// Nothing moves, dies or changes while a view exists. Its methods panic if given anything but an object.
pub struct HeapView<'a> {
    heap: &'a Heap,
    host: &'a dyn Host,
    zygote_end: u32,
}

impl Heap {
    /// Stops all threads and calls `look`, which must not allocate. Given a `reason`, it first runs a full collection
    /// in the same pause, so that the view holds only survivors. `None` if called from inside a collection.
    pub fn inspect<T>(
        &self,
        host: &dyn Host,
        reason: Option<Reason>,
        look: impl FnOnce(&HeapView<'_>) -> T,
    ) -> Option<T> {
        let turn = self.take_turn(host)?;
        let view = HeapView {
            heap: self,
            host,
            zygote_end: self.state.lock().spaces.zygote_end(),
        };
        let mut seen = None;
        if let Some(reason) = reason {
            let plan = Plan {
                concurrent: false,
                ..self.plan(reason, Scope::Full)
            };
            self.run_collection(host, &turn, plan, || seen = Some(look(&view)));
        } else {
            self.stop_the_world(host);
            seen = Some(look(&view));
            host.resume_all();
        }
        seen
    }
}

impl HeapView<'_> {
    /// In address order, so the zygote space comes first.
    pub fn for_each_object(&self, visit: impl FnMut(ObjRef)) {
        self.heap
            .region
            .live()
            .for_each(0..self.heap.frontier(), visit);
    }

    /// The VM's roots and the heap worker's.
    pub fn for_each_root(&self, mut visit: impl FnMut(ObjRef, RootKind)) {
        self.heap.visit_roots(self.host, &mut |slot, kind| {
            slot.get().into_iter().for_each(|root| visit(root, kind))
        });
    }

    /// Calls `visit` with the offset and value of each non-null reference in `object`, a referent included.
    pub fn for_each_reference(&self, object: ObjRef, visit: impl FnMut(usize, ObjRef)) {
        // SAFETY: it was just checked to be live.
        unsafe {
            self.heap
                .memory()
                .for_each_reference(self.checked(object), visit)
        }
    }

    pub fn class_word(&self, object: ObjRef) -> u32 {
        // SAFETY: it was just checked to be live.
        unsafe { self.heap.memory().shape_word(self.checked(object)) }
    }

    /// What `object` takes of the heap, header included.
    pub fn size(&self, object: ObjRef) -> usize {
        // SAFETY: it was just checked to be live.
        unsafe { self.heap.size_of(self.checked(object)) }
    }

    pub fn space(&self, object: ObjRef) -> Space {
        if object.bits() < self.zygote_end {
            Space::Zygote
        } else {
            Space::App
        }
    }

    fn checked(&self, object: ObjRef) -> ObjRef {
        assert!(
            self.heap.is_valid(object.bits()),
            "{object} is not an object"
        );
        object
    }
}

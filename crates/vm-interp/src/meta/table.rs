//! The list of all the classes of a VM, and the step that adds a new class to it.

use std::ptr::NonNull;
use std::sync::OnceLock;

use parking_lot::Mutex;
use vm_heap::RootSlot;

use crate::meta::{Class, ClassRef, Constraints, Loader, Metadata, MethodEntry};

/// The state that all the classes of a VM share.
pub(crate) struct Classes {
    pub boot_loader: &'static Loader,
    pub constraints: Constraints,
    /// The entry point that a method has until it is first called.
    pub(super) first_entry: MethodEntry,
    /// The index of `finalize` in every vtable.
    pub(super) finalize_slot: OnceLock<usize>,
    all: Mutex<Vec<ClassRef>>,
}

impl Classes {
    pub fn new(first_entry: MethodEntry) -> Classes {
        Classes {
            boot_loader: Box::leak(Box::new(Loader::new(None))),
            constraints: Constraints::default(),
            first_entry,
            finalize_slot: OnceLock::new(),
            all: Mutex::default(),
        }
    }

    /// Returns every class that has been loaded so far, in the order of loading.
    pub fn snapshot(&self) -> Vec<ClassRef> {
        self.all.lock().clone()
    }

    /// Visits the slot that holds each class's mirror, which is its `java.lang.Class` object.
    pub fn visit_mirrors(&self, mut visit: impl FnMut(&RootSlot)) {
        for class in self.all.lock().iter() {
            visit(&class.mirror);
        }
    }
}

/// The two things that are needed to make a class: the arena for its records, and the list of
/// classes.
#[derive(Clone, Copy)]
pub(crate) struct ClassSpace {
    pub metadata: Metadata,
    pub classes: &'static Classes,
}

impl ClassSpace {
    /// Writes the record of a class to `place`, and adds the class to the list.
    ///
    /// # Safety
    /// `place` must be reserved in the arena and unused. The class's id must be the offset of
    /// `place`, and the `owner` field of each of its members must point to `place`.
    pub(super) unsafe fn publish_class(self, place: NonNull<Class>, class: Class) -> ClassRef {
        // SAFETY: the caller has reserved the place for this class, and the arena never frees it.
        let class = unsafe {
            place.write(class);
            ClassRef(place.as_ref())
        };
        self.classes.all.lock().push(class);
        class
    }
}

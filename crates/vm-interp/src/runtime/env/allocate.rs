//! Allocation of Java objects from Rust. The interpreter also comes here when its own fast path
//! cannot allocate.

use vm_heap::{AllocError, ObjRef, ShapeKind};

use crate::meta::ClassRef;
use crate::runtime::{Env, Obj, Probes, Result, errors};

impl<'e> Env<'e> {
    /// Initialises `class`, and allocates an instance whose fields are zero. No constructor runs.
    pub fn allocate(self, class: ClassRef) -> Result<Obj<'e>> {
        class.check_instantiable(self)?;
        class.initialize(self)?;
        self.allocate_uninitialized(class)
    }

    /// Allocates an instance whose fields are zero, without initialising `class`. The caller must
    /// know that the class can be instantiated.
    pub fn allocate_uninitialized(self, class: ClassRef) -> Result<Obj<'e>> {
        assert!(matches!(
            class.shape().kind(),
            ShapeKind::Instance | ShapeKind::Reference
        ));
        // SAFETY: the assertion has checked that the class describes ordinary instances.
        self.adopt(unsafe {
            self.vm()
                .heap
                .allocate_instance(self.thread(), class.id().bits())
        })
    }

    /// Allocates an array whose elements are zero. `class` is the class of the array, not of its
    /// elements.
    pub fn allocate_array(self, class: ClassRef, length: i32) -> Result<Obj<'e>> {
        assert!(class.is_array());
        let length =
            u32::try_from(length).map_err(|_| self.throw(errors::NEGATIVE_ARRAY_SIZE, length))?;
        // SAFETY: the assertion has checked that the class is an array class.
        self.adopt(unsafe {
            self.vm()
                .heap
                .allocate_array(self.thread(), class.id().bits(), length)
        })
    }

    /// Turns the result of an allocation into a handle, or into an exception. No safepoint may come
    /// between the allocation and this call, because a collection there would find no reference to
    /// the new object and would free it.
    pub(crate) fn adopt(
        self,
        allocated: std::result::Result<ObjRef, AllocError>,
    ) -> Result<Obj<'e>> {
        let object = allocated.map_err(|error| self.throw_allocation_failure(error))?;
        // SAFETY: there has been no safepoint since the allocation.
        let object = unsafe { self.local(object) };
        self.vm()
            .notify_if(Probes::ALLOCATIONS, |sink| sink.allocated(object));
        Ok(object)
    }
}

impl<'e> Obj<'e> {
    /// Returns a new object with the same fields or elements, as `Object.clone` does. It is for the
    /// caller to check that the class is `Cloneable`.
    pub fn shallow_copy(self) -> Result<Obj<'e>> {
        let env = self.env();
        let copy = match self.array_length() {
            Some(length) => env.allocate_array(self.class(), length as i32)?,
            None => env.allocate_uninitialized(self.class())?,
        };
        // SAFETY: the copy is new, with the same class and length.
        unsafe { env.memory().copy_object(self.raw(), copy.raw()) };
        Ok(copy)
    }
}

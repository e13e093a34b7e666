//! Making objects from Rust, and the slow path of the interpreter's allocation.

use vm_heap::{AllocError, ObjRef, ShapeKind};

use crate::meta::ClassRef;
use crate::runtime::{Env, Obj, Probes, Result, errors};

impl<'e> Env<'e> {
    /// A zeroed instance, of a class that this initialises. No constructor runs.
    pub fn allocate(self, class: ClassRef) -> Result<Obj<'e>> {
        class.check_instantiable(self)?;
        class.initialize(self)?;
        self.allocate_uninitialized(class)
    }

    /// As [`Env::allocate`], for a class that is known to be instantiable and is left as it is.
    pub fn allocate_uninitialized(self, class: ClassRef) -> Result<Obj<'e>> {
        assert!(matches!(
            class.shape().kind(),
            ShapeKind::Instance | ShapeKind::Reference
        ));
        // SAFETY: that is the shape of an instance.
        self.adopt(unsafe {
            self.vm()
                .heap
                .allocate_instance(self.thread(), class.id().bits())
        })
    }

    /// A zeroed array. `class` is the array's own.
    pub fn allocate_array(self, class: ClassRef, length: i32) -> Result<Obj<'e>> {
        assert!(class.is_array());
        let length =
            u32::try_from(length).map_err(|_| self.throw(errors::NEGATIVE_ARRAY_SIZE, length))?;
        // SAFETY: that is the shape of an array.
        self.adopt(unsafe {
            self.vm()
                .heap
                .allocate_array(self.thread(), class.id().bits(), length)
        })
    }

    /// A handle for what the heap has just returned.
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
    /// A copy of the fields or elements, as `Object.clone` makes. The caller has checked for `Cloneable`.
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

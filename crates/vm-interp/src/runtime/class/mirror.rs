//! Mirrors. A class's *mirror* is its `java.lang.Class` object, which also holds the class's static
//! fields. It is made when it is first needed.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use vm_heap::{ObjRef, ShapeKind};

use crate::meta::{ClassId, ClassRef};
use crate::runtime::{Env, Obj, Result};

impl ClassRef {
    /// Returns the mirror, if it has been made. An initialised class with static fields always has
    /// one.
    #[inline]
    pub fn existing_mirror(self) -> Option<ObjRef> {
        ObjRef::from_bits(self.mirror.as_atomic().load(Acquire))
    }

    /// Returns the mirror, and makes it on first use.
    #[inline]
    pub fn mirror<'e>(self, env: Env<'e>) -> Result<Obj<'e>> {
        match self.existing_mirror() {
            // SAFETY: the class's record holds its mirror as a root for the life of the VM.
            Some(mirror) => Ok(unsafe { env.borrow(mirror) }),
            None => self.make_mirror(env),
        }
    }

    /// Initialises the class, so that its static fields have their values, and returns the mirror.
    pub fn initialized_mirror<'e>(self, env: Env<'e>) -> Result<Obj<'e>> {
        self.initialize(env)?;
        self.mirror(env)
    }

    /// Allocates the mirror. If several threads do so at once, all get the one that was stored
    /// first.
    fn make_mirror<'e>(self, env: Env<'e>) -> Result<Obj<'e>> {
        let known = env.well_known();
        let statics = self.members.statics;
        let component = self
            .component
            .map(|component| component.mirror(env))
            .transpose()?;
        // SAFETY: `java.lang.Class` has the shape of a mirror, and `statics` holds the number of
        // references and the size that were computed when this class's static fields were laid out.
        let mirror = env.adopt(unsafe {
            env.vm().heap.allocate_mirror(
                env.thread(),
                known.class.id().bits(),
                statics.references,
                statics.mirror_size,
                self.id().bits(),
            )
        })?;
        // SAFETY: these fields of a `Class` hold a `ClassLoader` and another `Class`.
        unsafe {
            mirror.set_field_unchecked(known.class_loader, self.loader.object(env));
            mirror.set_field_unchecked(known.component_type, component);
        }
        let _ = self
            .mirror
            .as_atomic()
            .compare_exchange(0, mirror.raw().bits(), AcqRel, Acquire);
        self.mirror(env)
    }
}

impl Obj<'_> {
    /// Returns the class whose mirror this object is, or `None` if it is not a `java.lang.Class`.
    #[inline]
    pub fn as_class(self) -> Option<ClassRef> {
        if self.class().shape.kind() != ShapeKind::Mirror {
            return None;
        }
        let memory = self.env().memory();
        // SAFETY: the handle keeps the object alive, the object is a mirror, and `make_mirror`
        // stores the id of a class in every mirror.
        Some(unsafe {
            ClassRef::from_id(memory, ClassId::from_bits(memory.mirror_word(self.raw())))
        })
    }
}

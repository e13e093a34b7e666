//! A class's `java.lang.Class`, which also holds its static fields. It is made on first need.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use vm_heap::{ObjRef, ShapeKind};

use crate::meta::{ClassId, ClassRef};
use crate::runtime::{Env, Obj, Result};

impl ClassRef {
    /// The mirror, if it has been made. An initialised class that has static fields has one.
    #[inline]
    pub fn existing_mirror(self) -> Option<ObjRef> {
        ObjRef::from_bits(self.mirror.as_atomic().load(Acquire))
    }

    #[inline]
    pub fn mirror<'e>(self, env: Env<'e>) -> Result<Obj<'e>> {
        match self.existing_mirror() {
            // SAFETY: a mirror is a root for ever.
            Some(mirror) => Ok(unsafe { env.borrow(mirror) }),
            None => self.make_mirror(env),
        }
    }

    /// The mirror, once the static fields in it have their values.
    pub fn initialized_mirror<'e>(self, env: Env<'e>) -> Result<Obj<'e>> {
        self.initialize(env)?;
        self.mirror(env)
    }

    fn make_mirror<'e>(self, env: Env<'e>) -> Result<Obj<'e>> {
        let (known, statics) = (env.well_known(), self.members.statics);
        let component = self
            .component
            .map(|component| component.mirror(env))
            .transpose()?;
        // SAFETY: `Class` has the shape of a mirror, and the layout of the statics gave both numbers.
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
    /// The class that this object mirrors, if it is a `java.lang.Class`.
    #[inline]
    pub fn as_class(self) -> Option<ClassRef> {
        let memory = self.env().memory();
        // SAFETY: it is a live mirror, and `make_mirror` gave it its class's id.
        (self.class().shape.kind() == ShapeKind::Mirror).then(|| unsafe {
            ClassRef::from_id(memory, ClassId::from_bits(memory.mirror_word(self.raw())))
        })
    }
}

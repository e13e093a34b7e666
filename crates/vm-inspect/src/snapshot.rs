//! A view of the heap and the threads while all other threads are suspended. Heap dumps and the
//! report read objects only through this module.

use std::ops::{ControlFlow, Deref};

use vm_dex::Shorty;
use vm_heap::{DATA_OFFSET, HeapView, ObjRef, Reason};
use vm_interp::api::{ClassRef, Env, Field, Obj, Thread};

use crate::site::Site;

/// Access to the stopped heap. Its methods create no handles, so visiting every object takes no
/// extra memory. They panic if they are given an address that is not an object.
pub struct Snapshot<'a> {
    view: &'a HeapView<'a>,
    env: Env<'a>,
}

impl<'a> Deref for Snapshot<'a> {
    type Target = HeapView<'a>;

    fn deref(&self) -> &HeapView<'a> {
        self.view
    }
}

impl<'a> Snapshot<'a> {
    /// Suspends the other threads while `look` runs. If `reason` is given, a collection runs first,
    /// and `look` sees only the survivors.
    pub fn take<T>(env: Env, reason: Option<Reason>, look: impl FnOnce(&Snapshot) -> T) -> T {
        let seen = env
            .vm()
            .heap
            .inspect(env.thread(), reason, |view| look(&Snapshot { view, env }));
        seen.expect("no snapshot is asked for from inside a collection")
    }

    pub fn env(&self) -> Env<'a> {
        self.env
    }

    pub fn object(&self, object: ObjRef) -> Obj<'a> {
        assert!(
            self.env.vm().heap.is_valid(object.bits()),
            "{object} is not an object"
        );
        // SAFETY: the assertion shows that it is an object, and no object is freed or moved while
        // the heap view exists.
        unsafe { self.env.borrow(object) }
    }

    /// Returns the class whose mirror is `object`. A mirror is the `java.lang.Class` object, which
    /// holds the class's static fields. Returns `None` for any other object, and for a primitive
    /// type's mirror.
    pub fn mirrored(&self, object: ObjRef) -> Option<ClassRef> {
        self.object(object)
            .as_class()
            .filter(|class| !class.is_primitive() && class.existing_mirror() == Some(object))
    }

    /// Returns the bytes of a field, in the machine's byte order. For a static field, `object` is
    /// the class's mirror.
    pub fn field_bytes(&self, object: ObjRef, field: &Field) -> &[u8] {
        self.bytes(self.object(object), field.offset(), width(field.shorty()))
    }

    /// Returns the bytes of an array's elements, in the machine's byte order.
    pub fn elements(&self, array: ObjRef) -> &[u8] {
        let array = self.object(array);
        self.bytes(
            array,
            DATA_OFFSET,
            array.array_length().unwrap_or(0) << array.class().shape().element_shift(),
        )
    }

    fn bytes(&self, object: Obj, offset: usize, length: usize) -> &[u8] {
        let object = object.raw();
        assert!(offset + length <= self.size(object));
        // SAFETY: the assertion shows that the range lies inside a live object. Only native code
        // that is filling an array can be writing to it, and any mixture of old and new bytes is
        // acceptable.
        unsafe { std::slice::from_raw_parts(self.env.memory().address(object, offset), length) }
    }

    /// Returns all of a thread's frames, innermost first. Frames that stack traces hide are
    /// included, so that the `depth` of a `RootKind::Frame` is an index into the result.
    pub fn stack_of(&self, thread: &Thread) -> Vec<Site> {
        let mut stack = Vec::new();
        // SAFETY: while a snapshot exists, every thread but the calling one is suspended.
        unsafe {
            thread.walk_frames(|frame| {
                stack.push(Site::of(frame));
                ControlFlow::<()>::Continue(())
            })
        };
        stack
    }
}

/// Returns the size in bytes of a field or an element whose type is given by `shorty`, dex's
/// one-letter code for a type.
pub fn width(shorty: Shorty) -> usize {
    match shorty {
        Shorty::Boolean | Shorty::Byte => 1,
        Shorty::Char | Shorty::Short => 2,
        Shorty::Long | Shorty::Double => 8,
        _ => 4,
    }
}

//! The heap and the threads, standing still. All reading of raw objects is here.

use std::ops::{ControlFlow, Deref};

use vm_heap::{DATA_OFFSET, HeapView, ObjRef, Reason};
use vm_interp::{Class, Env, Field, Obj, Thread};

use crate::site::Site;

/// Its methods take no handles, so looking at every object needs no memory. They panic on what is no object.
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
    /// Suspends the other threads for `look`. Given a reason, it first collects, and only the survivors are seen.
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
        // SAFETY: it is live, and nothing dies while there is a view.
        unsafe { self.env.borrow(object) }
    }

    /// The class whose static fields `object` holds, if it is such a mirror.
    pub fn mirrored(&self, object: ObjRef) -> Option<&'static Class> {
        self.object(object)
            .as_class()
            .filter(|class| !class.is_primitive() && class.existing_mirror() == Some(object))
    }

    /// The bytes of a field, in the machine's order. A static field is in its class's mirror.
    pub fn field_bytes(&self, object: ObjRef, field: &Field) -> &[u8] {
        self.bytes(object, field.offset(), width(field.letter()))
    }

    /// The bytes of all elements, in the machine's order.
    pub fn elements(&self, array: ObjRef) -> &[u8] {
        let array = self.object(array);
        self.bytes(
            array.raw(),
            DATA_OFFSET,
            array.array_length().unwrap_or(0) << array.class().shape().element_shift(),
        )
    }

    fn bytes(&self, object: ObjRef, offset: usize, length: usize) -> &[u8] {
        assert!(offset + length <= self.size(object));
        // SAFETY: the range lies in a live object. Only a native call that fills an array can be writing it, and any
        // mixture of old and new bytes will do.
        unsafe { std::slice::from_raw_parts(self.env.memory().address(object, offset), length) }
    }

    /// Every frame, innermost first, so that a root's depth is an index.
    pub fn stack_of(&self, thread: &Thread) -> Vec<Site> {
        let mut stack = Vec::new();
        // SAFETY: every other thread is suspended.
        unsafe {
            thread.walk_frames(|frame| {
                stack.push(Site::of(frame));
                ControlFlow::<()>::Continue(())
            })
        };
        stack
    }
}

/// The size of a value whose type has this letter in a shorty.
pub fn width(letter: u8) -> usize {
    match letter {
        b'Z' | b'B' => 1,
        b'C' | b'S' => 2,
        b'J' | b'D' => 8,
        _ => 4,
    }
}

//! How Rust code reaches Java objects: an [`Env`] for the calling thread, and handles that keep objects alive.
//!
//! A handle lives as long as the scope that it was made in, which the compiler checks. Objects do not move while any
//! scope holds one, so a handle is the reference itself.

mod allocate;
mod array;
mod call;
mod named_fields;
mod native_memory;
mod object;
mod string;
mod type_check;
mod value;

use std::cell::UnsafeCell;

use smallvec::SmallVec;
use vm_heap::{Memory, ObjRef, RootSlot};

use crate::runtime::{CurrentThread, Vm};
use crate::thread::State;

pub use self::array::{Array, Element, ObjArray};
pub(crate) use self::named_fields::NamedFields;
pub use self::object::Obj;
pub(crate) use self::string::Chars;
pub use self::value::Value;

struct HandleScope {
    thread: *const CurrentThread,
    outer: HandleScopeLink,
    /// Only [`Env::local`] writes it, and the collector reads it only while the thread is stopped.
    handles: UnsafeCell<SmallVec<[RootSlot; 8]>>,
}

impl Drop for HandleScope {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a scope ends before its thread.
        unsafe { &*self.thread }.scope.set(self.outer);
    }
}

/// A thread's innermost scope, or null.
#[derive(Clone, Copy, Default)]
pub(crate) struct HandleScopeLink(*const HandleScope);

impl HandleScopeLink {
    /// # Safety
    /// The scopes' thread must be the calling one, or else suspended.
    pub unsafe fn visit_handles(mut self, mut visit: impl FnMut(&RootSlot)) {
        // SAFETY: a scope unlinks itself when it ends, and by the contract none is being written.
        while let Some(scope) = unsafe { self.0.as_ref() } {
            // SAFETY: as above.
            unsafe { &*scope.handles.get() }.iter().for_each(&mut visit);
            self = scope.outer;
        }
    }
}

/// The calling thread, which is runnable, and the scope that its new handles go to.
///
/// A handle cannot outlive its scope:
///
/// ```compile_fail
/// fn escape(env: vm_interp::api::Env) {
///     let string = env.scope(|inner| inner.string("text"));
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Env<'e>(&'e HandleScope);

impl<'e> Env<'e> {
    /// Runs `body` in a new scope.
    ///
    /// # Safety
    /// `thread` must be the calling thread and runnable, with its innermost frame published.
    #[inline(always)]
    pub unsafe fn enter<R>(thread: &CurrentThread, body: impl FnOnce(Env) -> R) -> R {
        debug_assert_eq!(thread.state(), State::Runnable);
        let scope = HandleScope {
            thread,
            outer: thread.scope.get(),
            handles: UnsafeCell::default(),
        };
        thread.scope.set(HandleScopeLink(&scope));
        body(Env(&scope))
    }

    /// Runs `body` in a scope of its own, so that a loop does not keep every object that it has seen. What is reached
    /// through an outer handle joins that handle's scope: see [`Obj::within`].
    #[inline]
    pub fn scope<R>(self, body: impl FnOnce(Env) -> R) -> R {
        // SAFETY: an `Env` vouches for all of that.
        unsafe { Env::enter(self.thread(), body) }
    }

    #[inline(always)]
    pub fn thread(self) -> &'e CurrentThread {
        // SAFETY: a scope ends before its thread.
        unsafe { &*self.0.thread }
    }

    #[inline(always)]
    pub fn vm(self) -> &'static Vm {
        self.thread().vm
    }

    #[inline(always)]
    pub fn memory(self) -> Memory {
        self.vm().memory()
    }

    /// A handle that keeps `object` alive until this scope ends.
    ///
    /// # Safety
    /// `object` must be live: read from a root or a live object, or allocated, since the last safepoint.
    #[inline]
    pub unsafe fn local(self, object: ObjRef) -> Obj<'e> {
        debug_assert_eq!(self.thread().state(), State::Runnable);
        // SAFETY: only this thread writes the handles, nothing borrows them now, and they keep the object alive.
        unsafe {
            (*self.0.handles.get()).push(RootSlot::new(Some(object)));
            self.borrow(object)
        }
    }

    /// Lets go of this scope's objects early. None of its handles may be used again.
    pub(crate) unsafe fn forget_handles(self) {
        // SAFETY: only this thread writes the handles, and nothing borrows them now.
        unsafe { (*self.0.handles.get()).clear() };
    }

    /// Returns a handle for the object in a slot of a [`RootTable`](crate::runtime::RootTable).
    ///
    /// # Safety
    /// The slot must be null or hold a live object of this VM, as one that the collector visits does.
    #[inline]
    pub unsafe fn read_slot(self, slot: &RootSlot) -> Option<Obj<'e>> {
        // SAFETY: the caller has promised that the object is live.
        slot.get().map(|object| unsafe { self.local(object) })
    }

    /// As [`Env::read_slot`], for the slots in this crate's own records.
    #[inline]
    pub(crate) fn read_own_slot(self, slot: &RootSlot) -> Option<Obj<'e>> {
        // SAFETY: `Vm::visit_roots` or `Vm::sweep_weak_tables` visits every slot of this crate.
        unsafe { self.read_slot(slot) }
    }

    /// Runs `body`, which may block, in state NATIVE, so that collections need not wait for it. It is `Send` so that
    /// it cannot use a handle. It may use the elements of a primitive array that a handle keeps alive.
    pub fn blocking<R>(self, body: impl FnOnce() -> R + Send) -> R {
        self.thread().while_blocked(State::Native, body)
    }
}

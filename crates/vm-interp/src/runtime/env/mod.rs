//! Handle scopes: how Rust code holds Java objects.
//!
//! The collector cannot see Rust's variables. Rust code therefore holds each object through a
//! *handle*, an [`Obj`], and making a handle records the object in a *scope*. A thread's scopes
//! form a linked stack that the collector reads as roots. An [`Env`] stands for the calling thread
//! and one of its scopes.
//!
//! This is sound for two reasons. A handle has the lifetime of its scope, so the compiler rejects
//! any use after the scope has ended. And no object moves while a scope holds one, so a handle can
//! be the object's address, without the indirection that V8's or JNI's handles need.
//!
//! A scope keeps all its objects alive until it ends, so a long loop should give each iteration its
//! own scope:
//!
//! ```text
//! for name in names {
//!     env.scope(|env| {
//!         let string = env.string(name)?;    // Alive until the closure returns.
//!         list.within(env).call("add", "(Ljava/lang/Object;)Z", args![string])?;
//!         Ok(())
//!     })?;
//! }
//! ```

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

/// One scope. It lives on the native stack, in the frame of [`Env::enter`].
struct HandleScope {
    thread: *const CurrentThread,
    /// The scope that was innermost before this one began.
    outer: HandleScopeLink,
    /// The objects that this scope keeps alive. Only the scope's thread writes them, and the
    /// collector reads them only while that thread is stopped.
    handles: UnsafeCell<SmallVec<[RootSlot; 8]>>,
}

impl Drop for HandleScope {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `Env::enter` borrows the thread's record for as long as the scope exists.
        unsafe { &*self.thread }.scope.set(self.outer);
    }
}

/// A pointer to a scope, and through it to all the enclosing ones. It is null if there is no scope.
#[derive(Clone, Copy, Default)]
pub(crate) struct HandleScopeLink(*const HandleScope);

impl HandleScopeLink {
    /// Visits the handles of this scope and of every enclosing one.
    ///
    /// # Safety
    /// The scopes' thread must be the calling one, or else suspended.
    pub unsafe fn visit_handles(mut self, mut visit: impl FnMut(&RootSlot)) {
        // SAFETY: a scope unlinks itself when it ends, so every linked scope still exists.
        while let Some(scope) = unsafe { self.0.as_ref() } {
            // SAFETY: only the scope's thread writes the handles, and the caller has promised that
            // it is suspended or is running this function.
            let handles = unsafe { &*scope.handles.get() };
            for handle in handles {
                visit(handle);
            }
            self = scope.outer;
        }
    }
}

/// The context in which Rust code uses Java objects: the calling thread, which is runnable, and the
/// scope in which new handles are made.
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
    /// `thread` must be the calling thread, and runnable. If it is running Java code, the position
    /// of its innermost frame must have been saved in its stack record, so that the collector can
    /// walk its frames.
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

    /// Runs `body` in a new scope, so that a loop does not keep alive every object that it has
    /// seen. An object that is read through a handle, such as the value of a field, is recorded in
    /// that handle's scope, which may be an outer one. To record it in the new scope, first copy
    /// the handle into that scope with [`Obj::within`].
    #[inline]
    pub fn scope<R>(self, body: impl FnOnce(Env) -> R) -> R {
        // SAFETY: an `Env` exists only on its own thread, which is runnable and has saved the
        // position of its innermost frame.
        unsafe { Env::enter(self.thread(), body) }
    }

    #[inline(always)]
    pub fn thread(self) -> &'e CurrentThread {
        // SAFETY: `Env::enter` borrows the thread's record for as long as the scope exists.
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

    /// Returns a handle that keeps `object` alive until this scope ends.
    ///
    /// # Safety
    /// `object` must be live: read from a root or a live object, or allocated, since the last
    /// safepoint.
    #[inline]
    pub unsafe fn local(self, object: ObjRef) -> Obj<'e> {
        debug_assert_eq!(self.thread().state(), State::Runnable);
        // SAFETY: only this thread writes the handles, nothing borrows them now, and they keep the
        // object alive.
        unsafe {
            (*self.0.handles.get()).push(RootSlot::new(Some(object)));
            self.borrow(object)
        }
    }

    /// Releases the objects of this scope before the scope ends.
    ///
    /// # Safety
    /// No handle that was made in this scope may be used again.
    pub(crate) unsafe fn forget_handles(self) {
        // SAFETY: only this thread writes the handles, and nothing borrows them now.
        unsafe { (*self.0.handles.get()).clear() };
    }

    /// Returns a handle for the object in a slot of a [`RootTable`](crate::runtime::RootTable).
    ///
    /// # Safety
    /// The slot must be null or hold a live object of this VM. That is true of any slot that every
    /// collection visits.
    #[inline]
    pub unsafe fn read_slot(self, slot: &RootSlot) -> Option<Obj<'e>> {
        // SAFETY: the caller has promised that the object is live.
        slot.get().map(|object| unsafe { self.local(object) })
    }

    /// Does the same as [`Env::read_slot`], for the slots in this crate's own records.
    #[inline]
    pub(crate) fn read_own_slot(self, slot: &RootSlot) -> Option<Obj<'e>> {
        // SAFETY: `Vm::visit_roots` or `Vm::sweep_weak_tables` visits every slot of this crate.
        unsafe { self.read_slot(slot) }
    }

    /// Runs `body`, which may block, in [`State::Native`], so that collections need not wait for
    /// it. `body` must be `Send`, so it cannot capture a handle. It may still use the elements of a
    /// primitive array, provided that the caller's handle keeps the array alive.
    pub fn blocking<R>(self, body: impl FnOnce() -> R + Send) -> R {
        self.thread().while_blocked(State::Native, body)
    }
}

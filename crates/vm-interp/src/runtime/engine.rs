//! The interface through which the runtime runs methods and reads their frames.
//!
//! Loading a class, throwing an exception and collecting garbage all need to run methods or to read
//! frames. The interpreter implements [`Engine`], so that the runtime need not know how that is
//! done.

use std::ops::ControlFlow;

use vm_heap::RootSlot;

use crate::meta::{Method, MethodEntry};
use crate::runtime::{Env, Frame, Probes, Result, Thread};
use crate::thread::Position;

/// The part of a VM that runs its methods.
pub(crate) trait Engine: Sync {
    /// Returns the entry point that every method has until its first call.
    fn first_entry(&self) -> MethodEntry;

    /// Runs `method` itself, without virtual dispatch, and returns the bits of its result.
    ///
    /// # Safety
    /// `arguments` must have the method's parameter types, with the receiver first, and be laid out
    /// as Dalvik registers: a `long` or `double` takes two elements.
    unsafe fn invoke(&self, env: Env, method: &'static Method, arguments: &[u32]) -> Result<u64>;

    /// Visits the frames of a thread, innermost first, until `visit` breaks.
    ///
    /// # Safety
    /// `thread` must be the calling thread, or else suspended.
    unsafe fn walk_frames(
        &self,
        thread: &Thread,
        visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
    ) -> ControlFlow<()>;

    /// Visits the live references of an interpreted or native frame.
    ///
    /// # Safety
    /// `position` must describe a frame of `method` on the stack of the calling thread or a
    /// suspended one.
    unsafe fn visit_roots(
        &self,
        method: &Method,
        position: Position,
        visit: &mut dyn FnMut(&RootSlot),
    );

    /// Turns event reporting on or off in the code of `method`. `probes` selects the kinds of
    /// event, such as calls, that diagnostic tools receive. All other threads are suspended.
    fn switch_probes(&self, method: &Method, probes: Probes, on: bool);
}

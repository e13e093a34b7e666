//! Stack walking: the frames of a thread, presented alike whether they are interpreted or compiled.
//!
//! The collector uses the walk to find roots, exceptions use it for stack traces, and native
//! methods use it to find their callers.

use std::ops::ControlFlow;

use vm_dex::DexPc;
use vm_heap::RootSlot;

use crate::meta::Method;
use crate::runtime::{Engine, Env, Thread};
use crate::thread::Position;

/// One call that is in progress. A `Frame` describes the stack as it is during one step of a walk,
/// and so cannot be kept after that step:
///
/// ```compile_fail,E0521
/// # use std::ops::ControlFlow;
/// fn keep(env: vm_interp::api::Env) {
///     let mut kept = None;
///     env.walk_frames(|frame| {
///         kept = Some(*frame);
///         ControlFlow::Break(())
///     });
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Frame<'f> {
    pub method: &'static Method,
    /// The current instruction. It is `None` in a native method, and before the first instruction.
    pub pc: Option<DexPc>,
    is_entering: bool,
    holder: Holder<'f>,
}

/// The place where a frame keeps its references.
#[derive(Clone, Copy)]
enum Holder<'f> {
    /// The references are in the registers of an interpreted frame, which the engine can read.
    Registers(&'f dyn Engine, Position),
    /// The references are in a compiled frame. The fields are the frame's base address, and the
    /// offset in bytes of each reference from that address.
    Cells(*mut u32, &'static [u16]),
}

impl<'f> Frame<'f> {
    /// Describes a frame on the interpreter's stack.
    pub(crate) fn interpreted(
        engine: &'f dyn Engine,
        method: &'static Method,
        pc: Option<DexPc>,
        position: Position,
        is_entering: bool,
    ) -> Frame<'f> {
        Frame {
            method,
            pc,
            is_entering,
            holder: Holder::Registers(engine, position),
        }
    }

    /// Describes a frame of compiled code.
    ///
    /// # Safety
    /// For as long as the `Frame` is used, there must be a reference or null at each of the offsets
    /// `cells`, which are in bytes from `base`.
    pub unsafe fn compiled(
        method: &'static Method,
        pc: DexPc,
        base: *mut u32,
        cells: &'static [u16],
    ) -> Frame<'f> {
        Frame {
            method,
            pc: Some(pc),
            is_entering: false,
            holder: Holder::Cells(base, cells),
        }
    }

    /// Returns the source line, or -2 in a native method, or -1 if the method has no line numbers.
    pub fn line(&self) -> i32 {
        self.method.line(self.pc.unwrap_or(0))
    }

    /// Returns whether the method has been called but has not begun to run, because the VM is still
    /// verifying it or looking for its native implementation, or because one of those steps has
    /// failed. Stack traces leave such frames out.
    pub fn is_entering(&self) -> bool {
        self.is_entering
    }

    /// Returns whether the link to the caller's frame is corrupt, so that a walk might never end.
    /// The stack grows downwards, so a caller's frame must have a higher address. Only memory
    /// corruption can break that rule.
    pub fn is_in_loop(&self) -> bool {
        // SAFETY: a `Frame` exists only while the frame that it describes is live.
        matches!(self.holder, Holder::Registers(_, at) if unsafe { at.fp.caller() }.fp <= at.fp)
    }

    /// Visits the live references in the frame's registers.
    ///
    /// # Safety
    /// The field `method` must not have been changed since the walk made this frame, and `visit`
    /// may store in a slot only the new address of the same object.
    pub unsafe fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot)) {
        match self.holder {
            // SAFETY: the walk found a frame of this method at `position`, and the lifetime `'f`
            // shows that the walk is still in progress.
            Holder::Registers(engine, position) => unsafe {
                engine.visit_roots(self.method, position, visit)
            },
            Holder::Cells(base, cells) => {
                for &distance in cells {
                    // SAFETY: the caller of `Frame::compiled` promised a reference at this place.
                    visit(unsafe { RootSlot::from_ptr(base.byte_add(distance.into())) });
                }
            }
        }
    }
}

impl Thread {
    /// Visits the frames, innermost first, until `visit` breaks.
    ///
    /// # Safety
    /// This thread must be the calling thread, or else suspended.
    pub unsafe fn walk_frames<B>(
        &self,
        mut visit: impl FnMut(&Frame) -> ControlFlow<B>,
    ) -> Option<B> {
        let mut found = None;
        let mut step = |frame: &Frame| visit(frame).map_break(|value| found = Some(value));
        // SAFETY: the caller has promised that this thread is the calling one, or suspended.
        if unsafe { self.vm.engine.walk_frames(self, &mut step) }.is_break() {
            return found;
        }

        // The embedder may supply a synthetic caller, which appears as the outermost frame.
        let (method, pc) = self.vm.embedder.caller_frame(self.id)?;
        visit(&Frame {
            method,
            pc: Some(pc),
            is_entering: false,
            holder: Holder::Cells(std::ptr::null_mut(), &[]),
        })
        .break_value()
    }
}

impl Env<'_> {
    /// Visits the calling thread's frames, innermost first, until `visit` breaks. When a native
    /// method calls this, the first frame is that of the native method.
    pub fn walk_frames<B>(self, visit: impl FnMut(&Frame) -> ControlFlow<B>) -> Option<B> {
        // SAFETY: an `Env` always belongs to the calling thread.
        unsafe { self.thread().walk_frames(visit) }
    }
}

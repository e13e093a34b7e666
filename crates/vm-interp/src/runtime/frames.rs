//! The one walk of a thread's frames, for roots, stack traces and callers alike.

use std::ops::ControlFlow;

use vm_dex::DexPc;
use vm_heap::RootSlot;

use crate::meta::Method;
use crate::runtime::{Engine, Env, Thread};
use crate::thread::Position;

/// A method in progress. It describes the stack as it is during one step of a walk, and so cannot
/// be kept after that step:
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
    /// `None` in a native method, and before the first instruction.
    pub pc: Option<DexPc>,
    is_entering: bool,
    holder: Holder<'f>,
}

/// Where a frame has its references.
#[derive(Clone, Copy)]
enum Holder<'f> {
    /// In the registers of an interpreted frame, which the engine can read.
    Registers(&'f dyn Engine, Position),
    /// At these distances in bytes from the address.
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

    /// A frame of compiled code.
    ///
    /// # Safety
    /// At each distance in `cells` from `base` there must be a reference, for as long as the frame is looked at.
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

    /// The source line: -2 in a native method, -1 if the method has no line numbers.
    pub fn line(&self) -> i32 {
        self.method.line(self.pc.unwrap_or(0))
    }

    /// Whether the method is still being verified or bound, or has failed to be. A stack trace leaves it out.
    pub fn is_entering(&self) -> bool {
        self.is_entering
    }

    /// Whether the frame names a caller that is not above it, which only a stray write can bring about.
    pub fn is_in_loop(&self) -> bool {
        matches!(self.holder, Holder::Registers(_, at) if at.fp.caller().fp <= at.fp)
    }

    /// Visits the live references in the frame's registers.
    ///
    /// # Safety
    /// `method` must be as the walk gave it, and `visit` may store in a slot only the new address
    /// of the same object.
    pub unsafe fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot)) {
        match self.holder {
            // SAFETY: the walk found this frame there, and the lifetime shows that it is going on.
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
    /// This must be the calling thread, or else suspended.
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
    /// Visits the calling thread's frames, innermost first, until `visit` breaks. A native method sees its own first.
    pub fn walk_frames<B>(self, visit: impl FnMut(&Frame) -> ControlFlow<B>) -> Option<B> {
        // SAFETY: an `Env` is the calling thread's.
        unsafe { self.thread().walk_frames(visit) }
    }
}

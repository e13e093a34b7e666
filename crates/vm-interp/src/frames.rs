//! The one walk of a thread's frames, for roots, stack traces and callers alike.

use std::ops::ControlFlow;

use vm_dex::{DexPc, Kind};
use vm_heap::RootSlot;

use crate::interp::{FIRST_CALL, Ip};
use crate::stack::{Fp, Position};
use crate::{Env, Method, Thread};

/// A method in progress.
#[derive(Clone, Copy)]
pub struct Frame {
    pub method: &'static Method,
    /// `None` in a native method, and before the first instruction.
    pub pc: Option<DexPc>,
    position: Position,
}

impl Frame {
    /// The source line: -2 in a native method, -1 if the method has no line numbers.
    pub fn line(&self) -> i32 {
        self.method.line(self.pc.unwrap_or(0))
    }

    /// Whether the method is still being verified or bound, or has failed to be. A stack trace leaves it out.
    pub fn is_entering(&self) -> bool {
        self.position.ip == Ip::to(&FIRST_CALL) && !self.method.is_native()
    }

    /// Visits the live references in the frame's registers.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot)) {
        let Position { fp, ip } = self.position;
        // SAFETY: the register belongs to a frame of a thread that is not running.
        let mut visit = |frame: Fp, index| visit(unsafe { RootSlot::from_ptr(frame.register(index)) });
        match self.method.code().and_then(|code| Some((code, code.site(ip)?))) {
            Some((code, site)) => code.visit_references(self.method, site, |register| visit(fp, register as isize)),
            None => {
                let arguments = fp.header().caller.outgoing(self.method.argument_slots());
                let mut index = 0;
                for kind in self.method.argument_kinds() {
                    if kind == Kind::Object {
                        visit(arguments, index);
                    }
                    index += kind.width() as isize;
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
    pub unsafe fn walk_frames<B>(&self, mut visit: impl FnMut(&Frame) -> ControlFlow<B>) -> Option<B> {
        let mut position = self.stack.top.get();
        while position.fp != Fp::NULL {
            let header = position.fp.header();
            if let Some(method) = header.method {
                let pc = method.code().and_then(|code| code.site(position.ip)).map(|site| site.pc);
                if let ControlFlow::Break(found) = visit(&Frame { method, pc, position }) {
                    return Some(found);
                }
            }
            position = Position { fp: header.caller, ip: header.return_ip };
        }
        None
    }
}

impl Env<'_> {
    /// Visits the calling thread's frames, innermost first, until `visit` breaks. A native method sees its own first.
    pub fn walk_frames<B>(self, visit: impl FnMut(&Frame) -> ControlFlow<B>) -> Option<B> {
        // SAFETY: an `Env` is the calling thread's.
        unsafe { self.thread().walk_frames(visit) }
    }
}

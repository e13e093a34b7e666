//! The one walk of a thread's frames, for roots, stack traces and callers alike.

use std::ops::ControlFlow;

use vm_dex::{DexPc, Kind};
use vm_heap::RootSlot;

use crate::compiler::Anchor;
use crate::interp::compiled::MARKER;
use crate::interp::{FIRST_CALL, Ip};
use crate::stack::{Fp, Position};
use crate::{Env, Method, Thread};

/// A method in progress.
#[derive(Clone, Copy)]
pub struct Frame {
    pub method: &'static Method,
    /// `None` in a native method, and before the first instruction.
    pub pc: Option<DexPc>,
    holder: Holder,
}

/// Where a frame has its references.
#[derive(Clone, Copy)]
enum Holder {
    Registers(Position),
    /// At these distances in bytes from the address.
    Cells(*mut u32, &'static [u16]),
}

impl Frame {
    /// A frame of compiled code.
    ///
    /// # Safety
    /// At each distance in `cells` from `base` there must be a reference, for as long as the frame is looked at.
    pub unsafe fn compiled(
        method: &'static Method,
        pc: DexPc,
        base: *mut u32,
        cells: &'static [u16],
    ) -> Frame {
        Frame {
            method,
            pc: Some(pc),
            holder: Holder::Cells(base, cells),
        }
    }

    /// The source line: -2 in a native method, -1 if the method has no line numbers.
    pub fn line(&self) -> i32 {
        self.method.line(self.pc.unwrap_or(0))
    }

    /// Whether the method is still being verified or bound, or has failed to be. A stack trace leaves it out.
    pub fn is_entering(&self) -> bool {
        matches!(self.holder, Holder::Registers(at) if at.ip == Ip::to(&FIRST_CALL))
            && !self.method.is_native()
    }

    /// Whether the frame names a caller that is not above it, which only a stray write can bring about.
    pub fn is_in_loop(&self) -> bool {
        matches!(self.holder, Holder::Registers(at) if at.fp.caller().fp <= at.fp)
    }

    /// Visits the live references in the frame's registers.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot)) {
        let Position { fp, ip } = match self.holder {
            Holder::Registers(position) => position,
            Holder::Cells(base, cells) => {
                // SAFETY: by the contract of `Frame::compiled`.
                return cells.iter().for_each(|&at| {
                    visit(unsafe { RootSlot::from_ptr(base.byte_add(at.into())) })
                });
            }
        };
        // SAFETY: the register belongs to a frame of a thread that is not running.
        let mut visit =
            |frame: Fp, index| visit(unsafe { RootSlot::from_ptr(frame.register(index)) });
        match self
            .method
            .code()
            .and_then(|code| Some((code, code.site(ip)?)))
        {
            Some((code, site)) => {
                code.visit_references(self.method, site, |register| visit(fp, register as isize))
            }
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
    pub unsafe fn walk_frames<B>(
        &self,
        mut visit: impl FnMut(&Frame) -> ControlFlow<B>,
    ) -> Option<B> {
        let mut position = self.stack.top.get();
        while position.fp != Fp::NULL {
            let header = position.fp.header();
            if position.ip == Ip::to(&MARKER) {
                let (compiler, mut found) = (self.vm.compiler().expect("it made the marker"), None);
                let mut visit = |frame: &Frame| visit(frame).map_break(|value| found = Some(value));
                // SAFETY: by the contract; compiled code leaves its anchor before it lets anything else run.
                if unsafe { compiler.walk(Anchor(header.discarded as usize), &mut visit) }
                    .is_break()
                {
                    return found;
                }
            } else if let Some(method) = header.method {
                let pc = method
                    .code()
                    .and_then(|code| code.site(position.ip))
                    .map(|site| site.pc);
                if let ControlFlow::Break(found) = visit(&Frame {
                    method,
                    pc,
                    holder: Holder::Registers(position),
                }) {
                    return Some(found);
                }
            }
            position = Position {
                fp: header.caller,
                ip: header.return_ip,
            };
        }
        let (method, pc) = self.pretended_caller.get()?;
        visit(&Frame {
            method,
            pc: Some(pc),
            holder: Holder::Cells(std::ptr::null_mut(), &[]),
        })
        .break_value()
    }
}

impl Env<'_> {
    /// Runs `body` with one more frame at the bottom of the stack, as if `method` had made the calls at `pc`.
    pub fn pretend_caller<R>(
        self,
        method: &'static Method,
        pc: DexPc,
        body: impl FnOnce() -> R,
    ) -> R {
        let outer = self.thread().pretended_caller.replace(Some((method, pc)));
        let result = body();
        self.thread().pretended_caller.set(outer);
        result
    }

    /// Visits the calling thread's frames, innermost first, until `visit` breaks. A native method sees its own first.
    pub fn walk_frames<B>(self, visit: impl FnMut(&Frame) -> ControlFlow<B>) -> Option<B> {
        // SAFETY: an `Env` is the calling thread's.
        unsafe { self.thread().walk_frames(visit) }
    }
}

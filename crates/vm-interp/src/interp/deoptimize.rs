//! Deoptimisation: turns a compiled frame back into interpreted frames, and resumes them.
//!
//! The compiler describes one [`DeoptimizedFrame`] for the compiled method and one for each method
//! that is inlined at the point where it stopped. This file pushes them on the interpreter's stack,
//! as if the interpreter had made those calls itself. The *entry frame* is the frame that stays on
//! the interpreter's stack when the interpreter calls compiled code, and the *last Java frame* is
//! the innermost compiled frame, which the entry frame records (see [`super::compiled`]).

use vm_dex::{DexPc, Kind, Reg};

use super::code::Insn;
use super::compiled::RESUMED;
use super::machine::handler;
use super::run::{Boundary, run};
use crate::meta::Method;
use crate::runtime::{Env, Obj, Thrown};
use crate::thread::{HEADER_BYTES, Ip, Position, Saved};
use crate::tiering::Outcome;

/// A slot (a pre-decoded instruction) that throws the pending exception. A deoptimised frame that
/// must handle an exception starts by running this slot's handler.
static UNWIND: Insn = Insn::new(handler!(|m| m.slow(|_, _| Err(Thrown::pending()))), [0; 4]);

/// The contents of an interpreted frame that is to take over from compiled code.
pub struct DeoptimizedFrame {
    method: &'static Method,
    pc: DexPc,
    registers: Vec<u32>,
}

impl DeoptimizedFrame {
    /// Returns how much of the interpreter's stack a frame with this many registers takes.
    pub fn bytes_for(registers: u16) -> usize {
        HEADER_BYTES + 4 * usize::from(registers)
    }

    /// Describes a frame whose registers are all zero. In every frame but the innermost, `pc` must
    /// be that of the call that is in progress.
    pub fn new(method: &'static Method, pc: DexPc) -> DeoptimizedFrame {
        DeoptimizedFrame {
            method,
            pc,
            registers: vec![0; method.code().map_or(0, |code| code.item.registers.into())],
        }
    }

    /// Gives a value to `register` or, if `kind` is wide, to the pair that starts there.
    pub fn set(&mut self, register: Reg, kind: Kind, bits: u64) {
        let halves = [bits as u32, (bits >> 32) as u32];
        self.registers[register.into()..][..kind.width().into()]
            .copy_from_slice(&halves[..kind.width().into()]);
    }
}

impl Env<'_> {
    /// Makes the interpreter finish `frames`, which are listed outermost first. It continues at the
    /// pc of the innermost frame or, if there is an `exception`, throws the exception at that pc.
    ///
    /// With `in_place`, the frames replace the entry frame, but do not run yet. The compiled code
    /// must pass this function's result back to the interpreter, which then runs them. Without
    /// `in_place`, the frames run now, and this function returns the result or the exception of the
    /// outermost frame.
    ///
    /// # Safety
    /// Each frame must have values for all its live registers, and the recorded last Java frame
    /// must lead to the callers of `frames`, and not to the compiled frame that they replace.
    /// Together the frames may take at most
    /// [`MAX_DEOPTIMIZED_BYTES`](crate::tiering::MAX_DEOPTIMIZED_BYTES). No `Obj` that was made
    /// with this `Env` may be used afterwards.
    pub unsafe fn resume(
        self,
        frames: &[DeoptimizedFrame],
        exception: Option<Obj>,
        in_place: bool,
    ) -> Outcome {
        let thread = self.thread();
        let entry_frame = thread.stack.top.get();
        // Find the frame to which the outermost new frame returns. Frames that run now get a
        // boundary frame as their caller, at which the interpreter stops and returns here.
        let mut boundary = None;
        let mut position = if in_place {
            // SAFETY: the top of the stack is a live frame.
            unsafe { entry_frame.fp.caller() }
        } else {
            // SAFETY: the entry frame is the top of this thread's stack.
            boundary
                .insert(unsafe { Boundary::below(entry_frame) })
                .position()
        };

        let innermost = frames.iter().fold(position.fp, |fp, frame| {
            fp.callee(4 * frame.registers.len())
        });
        assert!(
            thread.stack.has_room_for(innermost),
            "compiled code is entered only with room to deoptimise"
        );

        let mut site = None;
        for (depth, frame) in frames.iter().enumerate() {
            let fp = position.fp.callee(4 * frame.registers.len());
            // SAFETY: the stack has room for all the frames, as the assertion has shown.
            unsafe {
                fp.set_header(Some(frame.method), position.fp, position.ip);
                for (index, &bits) in frame.registers.iter().enumerate() {
                    fp.set(index as isize, bits);
                }
            }

            // A call takes two slots, and a frame that is waiting for its callee points to the
            // second.
            let is_calling = depth + 1 < frames.len();
            let code = frame.method.code().expect("it has run");
            let slot = code.slot_at(frame.pc) + usize::from(is_calling);
            position = Position {
                fp,
                ip: code.at(slot),
            };
            site = Some(code.sites[slot]);
        }

        // The interpreter keeps copies of up to two dex registers in registers of the processor,
        // its accumulators. The slot at which it resumes may read them, and `site`, the description
        // of that slot, says which dex registers they must be filled from.
        let site = site.expect("there is a frame");
        // SAFETY: the site names registers of this frame. A read of eight bytes may reach past the
        // last register, but the caller's header lies there, and handlers ignore the excess.
        let acc = unsafe { position.fp.get(site.integer as isize) };
        // SAFETY: the site names a register of this frame, above which lies the caller's header.
        let float_acc = unsafe { position.fp.get(site.double as isize) };

        thread.exception.set(exception.map(Obj::raw));
        let next = if exception.is_some() {
            Ip::to(&UNWIND)
        } else {
            position.ip
        };
        // SAFETY: `next` is a stub, or the first slot of an instruction of installed code.
        let handler = unsafe { next.handler() } as *const ();
        let saved = Saved {
            handler,
            position,
            acc,
            float_acc,
        };
        let Some(boundary) = boundary else {
            thread.saved.set(saved);
            return Outcome {
                result: 0,
                exception: RESUMED,
            };
        };

        // SAFETY: the caller uses no handle of this scope again. The frames now refer to the
        // objects, and a handle would keep an object alive after the frames have dropped it.
        unsafe { self.forget_handles() };
        // SAFETY: `saved` points into the innermost of the frames just pushed below the boundary.
        let result = unsafe {
            run(thread, saved);
            boundary.leave(thread)
        };
        thread.outcome(if frames[0].method.convention().returns_wide() {
            result
        } else {
            u64::from(result as u32)
        })
    }
}

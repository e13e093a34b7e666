//! Decides which objects must really be allocated, so that a deoptimisation can survive running out
//! of memory.
//!
//! Scalar replacement removes the allocation of an object that does not escape. The interpreter
//! needs the real object, so a deoptimisation allocates it after all. If that allocation fails, the
//! registers that should hold the object stay null, and the interpreter throws `OutOfMemoryError`
//! at the instruction where the code deoptimised. That is correct as long as no code that runs
//! afterwards reads such a register. This module finds the registers that such code could read, and
//! escape analysis never removes the objects in them.
//!
//! A *frame* here is the compiled method or a method inlined into it. The compiled method has depth
//! 0, and an inlined method is one deeper than its caller.

use vm_dex::{Op as DexOp, Reg};

use super::Builder;

/// The registers that may be read after a deoptimisation has thrown `OutOfMemoryError`.
#[derive(Default)]
pub struct NeededRegisters {
    /// In a frame whose depth is less than this, any register may be read.
    whole_frames: usize,
    /// The registers that the exception handlers of the catching frame read, in ascending order.
    /// That frame's depth is `whole_frames`. The error unwinds all deeper frames, so none of their
    /// registers is read.
    in_handlers: Vec<Reg>,
}

impl NeededRegisters {
    /// Returns whether this register of the frame at `depth` may be read.
    pub fn includes(&self, depth: usize, register: Reg) -> bool {
        depth < self.whole_frames
            || depth == self.whole_frames && self.in_handlers.binary_search(&register).is_ok()
    }
}

impl Builder<'_> {
    /// Returns the registers that may be read if the frame at `depth` throws `OutOfMemoryError` at
    /// one of its dex instructions. `node` is that instruction's index in the method's flow graph.
    pub(super) fn needed_after_error(&self, depth: usize, node: usize) -> NeededRegisters {
        if !self.can_take_error(depth, node) {
            // Require every object to be allocated, so that the deoptimisation cannot fail.
            return NeededRegisters {
                whole_frames: depth + 1,
                in_handlers: Vec::new(),
            };
        }

        // Find the innermost frame that may catch the error.
        for (index, frame) in self.frames[..=depth].iter().enumerate().rev() {
            let node = if index == depth { node } else { frame.node };
            if frame.body.catches_errors(node) {
                return NeededRegisters {
                    whole_frames: index,
                    in_handlers: frame.body.live_in_handlers(node),
                };
            }
        }
        NeededRegisters::default()
    }

    /// Returns whether it is safe to throw an error at the instruction `node`.
    ///
    /// It is not safe if the error could skip an exception handler that the method relies on, such
    /// as the handler that releases a monitor. Dex compilers leave instructions that cannot throw
    /// out of try ranges, so an error at such an instruction may miss its handler. Even if a try
    /// range does cover the instruction, the handler must not run: the verifier has checked the
    /// handler only against the registers at instructions that can throw.
    fn can_take_error(&self, depth: usize, node: usize) -> bool {
        let body = &self.frames[depth].body;
        let instruction = &body.node(node).instruction;
        if !instruction.opcode.can_throw() || instruction.op() == DexOp::MonitorExit {
            return !body.has_error_handlers && !body.has_monitors;
        }
        body.catches_errors(node) || !body.has_monitors
    }
}

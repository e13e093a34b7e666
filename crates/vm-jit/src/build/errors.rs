//! Decides which objects must really be allocated, so that a deoptimisation can survive running out
//! of memory.
//!
//! Deoptimisation allocates the objects that scalar replacement has removed. If that fails, their
//! registers stay null, and the deoptimised frames get the `OutOfMemoryError` as if the site's
//! instruction had thrown it. That is correct as long as no code that runs afterwards reads such a
//! register. This module finds the registers that such code could read, and escape analysis never
//! removes the objects in them.

use vm_dex::{Op as DexOp, Reg};

use super::Builder;

/// The registers that may be read after an error is thrown at a site.
#[derive(Default)]
pub struct NeededRegisters {
    /// The number of frames, counted from the outermost, in which any register may be read.
    whole_frames: usize,
    /// The registers that the handlers of the next frame read, in ascending order. The error
    /// discards all frames further in.
    in_handlers: Vec<Reg>,
}

impl NeededRegisters {
    pub fn includes(&self, depth: usize, register: Reg) -> bool {
        depth < self.whole_frames
            || depth == self.whole_frames && self.in_handlers.binary_search(&register).is_ok()
    }
}

impl Builder<'_> {
    /// Returns the registers that may be read after an error at `node` of the frame at `depth`.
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

    /// Returns whether it is safe to throw an error at this node: the error must reach the handlers
    /// that the surrounding code relies on, such as one that releases a monitor. That is not a
    /// given, because a try need cover only the instructions that can throw, and the verifier has
    /// checked its handlers only for those.
    fn can_take_error(&self, depth: usize, node: usize) -> bool {
        let body = &self.frames[depth].body;
        let instruction = &body.node(node).instruction;
        if !instruction.opcode.can_throw() || instruction.op() == DexOp::MonitorExit {
            return !body.has_error_handlers && !body.has_monitors;
        }
        body.catches_errors(node) || !body.has_monitors
    }
}

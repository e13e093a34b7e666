//! Which registers must survive a deoptimisation that runs out of memory.
//!
//! Deoptimisation allocates the objects that scalar replacement has removed. If that fails, the registers for them stay
//! null, and the rebuilt frames get the error as if the site's instruction had thrown it. This is right as long as no
//! code that runs afterwards reads such a register. So the objects that it could read are never replaced.

use vm_dex::{Op as DexOp, Reg};

use super::Builder;

/// The registers that may be read after an error at a site.
#[derive(Default)]
pub struct Needed {
    /// So many of the outermost frames need all their registers.
    whole_frames: usize,
    /// What the handlers of the next frame read, ascending.
    in_handlers: Vec<Reg>,
}

impl Needed {
    pub fn includes(&self, depth: usize, register: Reg) -> bool {
        depth < self.whole_frames
            || depth == self.whole_frames && self.in_handlers.binary_search(&register).is_ok()
    }
}

impl Builder<'_> {
    /// What is needed after an error at `node` of the frame at `depth`.
    pub(super) fn needed_after_error(&self, depth: usize, node: usize) -> Needed {
        if !self.can_take_error(depth, node) {
            // With every object allocated, the deoptimisation cannot fail.
            return Needed {
                whole_frames: depth + 1,
                in_handlers: Vec::new(),
            };
        }
        for (index, frame) in self.frames[..=depth].iter().enumerate().rev() {
            let node = if index == depth { node } else { frame.node };
            if frame.body.catches_errors(node) {
                return Needed {
                    whole_frames: index,
                    in_handlers: frame.body.live_in_handlers(node),
                };
            }
        }
        Needed::default()
    }

    /// Whether an error at this node would reach the handlers that the code around it counts on. A try need cover only
    /// the instructions that can throw, and the verifier has checked its handlers only for those.
    fn can_take_error(&self, depth: usize, node: usize) -> bool {
        let body = &self.frames[depth].body;
        let instruction = &body.node(node).instruction;
        if !instruction.opcode.can_throw() || instruction.op() == DexOp::MonitorExit {
            return !body.has_error_handlers && !body.has_monitors;
        }
        body.catches_errors(node) || !body.has_monitors
    }
}

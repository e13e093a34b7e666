//! Instruction scheduling: delays increments, so that a variable can stay in one register.
//!
//! In `a[i++] = x`, the store reads the old `i` after the new one has been computed. The old and
//! the new value would need different registers, and a move would later have to put the new value
//! in the variable's register. Doing the addition after the store avoids that:
//!
//! ```text
//! j = i + 1; a[i] = x    =>    a[i] = x; j = i + 1
//! ```
//!
//! An addition has no side effect and cannot throw, so it may move to anywhere in its block before
//! the first use of its result.

use vm_dex::{BinOp, Op};

use super::Graph;

/// The most instructions that an increment may move past, which is about one statement.
const WINDOW: usize = 12;

/// Moves each addition of a literal to just after the last nearby use of its input.
pub fn delay_increments(graph: &mut Graph) {
    for block in &mut graph.blocks {
        // A branch, a return or an instruction that has handlers must stay last.
        let only_falls_through = block.exits.len() == 1 && block.next.is_some();
        let end = block
            .instrs
            .len()
            .saturating_sub(usize::from(!only_falls_through));
        let instrs = &mut block.instrs[..end];
        for at in (0..instrs.len()).rev() {
            let (Op::BinaryLit(BinOp::Add), Some(new)) = (instrs[at].op, instrs[at].result) else {
                continue;
            };
            let old = instrs[at].inputs[0];
            // The addition may move past the following instructions, up to the first that reads its
            // result. Among the instructions that it may pass, find the last one that reads the old
            // value, and put the addition just after that one.
            let passable = instrs[at + 1..]
                .iter()
                .take(WINDOW)
                .take_while(|later| !later.inputs.contains(&new));
            if let Some((distance, _)) = (1..)
                .zip(passable)
                .filter(|(_, later)| later.inputs.contains(&old))
                .last()
            {
                instrs[at..=at + distance].rotate_left(1);
            }
        }
    }
}

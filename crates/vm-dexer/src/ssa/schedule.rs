//! Reorders instructions so that more values can share a register.

use vm_dex::{BinOp, Op};

use super::Graph;

/// How far an increment may move: about one statement.
const WINDOW: usize = 12;

/// In `a[i++] = x` the old `i` is read after the new one is made. Adding after the last such read saves a move.
pub fn delay_increments(graph: &mut Graph) {
    for block in &mut graph.blocks {
        // A branch, or an instruction with handlers, has to stay last.
        let is_open = block.exits.len() == 1 && block.next.is_some();
        let end = block.instrs.len().saturating_sub(usize::from(!is_open));
        let instrs = &mut block.instrs[..end];
        for at in (0..instrs.len()).rev() {
            let (Op::BinaryLit(BinOp::Add), Some(new)) = (instrs[at].op, instrs[at].result) else {
                continue;
            };
            let old = instrs[at].inputs[0];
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

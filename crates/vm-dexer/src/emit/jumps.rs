//! Removes needless jumps from finished dex code. The emitter writes one basic block at a time and
//! ends most blocks with a `goto`, so many jumps are needless. A *jump* here is a `goto`, and
//! redirecting a branch past a jump is called *threading*.
//!
//! | Pattern | Becomes |
//! |---|---|
//! | A jump to the next instruction | Nothing |
//! | A branch to a jump | A branch to the jump's target |
//! | A jump to a return | The return |
//! | `if-eq A; goto B; A:` | `if-ne B; A:` |
//! | Unreachable code | Nothing |
//!
//! A `goto` changes no register and cannot throw, so skipping it cannot be observed. A label here
//! is the index of an instruction. The dex writer later turns labels into offsets.

use std::sync::Arc;

use vm_dex::write::{Code, Instruction, Label, Operand};
use vm_dex::{Flow, Opcode};

/// The longest chain of jumps that is followed. The limit is needed because an empty infinite loop
/// is a chain without an end. Other chains this long are too rare to matter.
const MAX_CHAIN: usize = 16;

/// Applies `change` to the target of every branch and handler.
pub fn relabel(code: &mut Code, change: impl Fn(Label) -> Label) {
    for instruction in &mut code.instructions {
        match &mut instruction.operand {
            Operand::Target(target) => *target = change(*target),
            Operand::Switch(cases) => {
                for (_, target) in Arc::make_mut(cases) {
                    *target = change(*target);
                }
            }
            _ => {}
        }
    }
    for range in &mut code.tries {
        let typed = range.catches.iter_mut().map(|(_, target)| target);
        for target in typed.chain(&mut range.catch_all) {
            *target = change(*target);
        }
    }
}

/// Applies all the rules of this module to `code`.
pub fn shorten(code: &mut Code) {
    // Remove the jumps to the next instruction first, because threading could give them a distant
    // target, and they could then no longer be removed.
    let is_needed = (1..)
        .zip(&code.instructions)
        .map(|(next, instruction)| goto_target(instruction) != Some(next));
    let is_needed: Vec<bool> = is_needed.collect();
    retain(code, &is_needed);
    if !code
        .instructions
        .iter()
        .any(|instruction| instruction.opcode == Opcode::Goto)
    {
        return;
    }
    thread_jumps(code);
    remove_needless_jumps(code);
}

/// Points each branch at the end of its chain of jumps, and turns jumps to returns into returns.
fn thread_jumps(code: &mut Code) {
    let ends: Vec<Label> = (0..code.instructions.len() as Label)
        .map(|at| end_of_chain(code, at))
        .collect();
    relabel(code, |label| ends[label as usize]);
    for at in 0..code.instructions.len() {
        let target =
            goto_target(&code.instructions[at]).map(|target| &code.instructions[target as usize]);
        if let Some(exit) = target.filter(|target| target.opcode.flow().contains(Flow::RETURN)) {
            code.instructions[at] = exit.clone();
        }
    }
}

/// Removes unreachable code, jumps to the next instruction, and each jump that the conditional
/// branch just before it skips over.
fn remove_needless_jumps(code: &mut Code) {
    let (mut is_kept, is_target) = reachable(code);
    // Walk backwards. `next` is the first kept instruction that follows the current one, and
    // `after` is the kept instruction that follows `next`.
    let mut next = None;
    let mut after = None;
    for at in (0..code.instructions.len() as Label).rev() {
        let instruction = &code.instructions[at as usize];
        if !is_kept[at as usize] {
            continue;
        }
        if next.is_some() && goto_target(instruction) == next {
            is_kept[at as usize] = false;
            // Branches to the removed jump now arrive at `next`, though `is_target` does not say
            // so. Clearing `after` stops the rule below from removing `next`.
            after = None;
            continue;
        }

        // A branch over a jump becomes the opposite branch to the jump's target.
        if let (Some(skipped), &Operand::Target(target)) = (next, &instruction.operand)
            && instruction.opcode != Opcode::Goto
            && Some(target) == after
            && !is_target[skipped as usize]
            && let Some(far) = goto_target(&code.instructions[skipped as usize])
        {
            let instruction = &mut code.instructions[at as usize];
            instruction.opcode = instruction.opcode.opposite();
            instruction.operand = Operand::Target(far);
            is_kept[skipped as usize] = false;
            next = after;
        }
        after = next;
        next = Some(at);
    }
    retain(code, &is_kept);
}

/// Returns the target of `instruction` if it is an unconditional jump.
fn goto_target(instruction: &Instruction) -> Option<Label> {
    match instruction.operand {
        Operand::Target(target) if instruction.opcode == Opcode::Goto => Some(target),
        _ => None,
    }
}

/// Returns the instruction that is reached from `start` by following unconditional jumps.
fn end_of_chain(code: &Code, start: Label) -> Label {
    let chain = std::iter::successors(Some(start), |&at| {
        goto_target(&code.instructions[at as usize])
    });
    chain.take(MAX_CHAIN).last().unwrap_or(start)
}

/// Returns two flags for each instruction: whether it can run, and whether it is the entry or the
/// target of a branch or a handler.
fn reachable(code: &Code) -> (Vec<bool>, Vec<bool>) {
    let mut is_reached = vec![false; code.instructions.len()];
    let mut is_target = vec![false; code.instructions.len()];
    let handlers = code.tries.iter().flat_map(|range| {
        range
            .catches
            .iter()
            .map(|catch| catch.1)
            .chain(range.catch_all)
    });
    let mut pending: Vec<Label> = handlers.chain([0]).collect();
    while let Some(target) = pending.pop() {
        is_target[target as usize] = true;
        for (at, instruction) in code.instructions.iter().enumerate().skip(target as usize) {
            if std::mem::replace(&mut is_reached[at], true) {
                break;
            }
            match &instruction.operand {
                Operand::Target(target) => pending.push(*target),
                Operand::Switch(cases) => pending.extend(cases.iter().map(|case| case.1)),
                _ => {}
            }
            if !instruction.opcode.can_continue() {
                break;
            }
        }
    }
    (is_reached, is_target)
}

/// Removes the instructions that are not flagged in `is_kept`. A label of a removed instruction
/// moves to the next instruction that is kept.
fn retain(code: &mut Code, is_kept: &[bool]) {
    // The new index of each instruction, and of the end of the code.
    let mut positions: Vec<Label> = vec![0];
    for (at, &kept) in is_kept.iter().enumerate() {
        positions.push(positions[at] + Label::from(kept));
    }

    let mut flags = is_kept.iter();
    code.instructions.retain(|_| flags.next() == Some(&true));
    relabel(code, |label| positions[label as usize]);
    for range in &mut code.tries {
        range.start = positions[range.start as usize];
        range.end = positions[range.end as usize];
    }

    for (label, _) in &mut code.lines {
        *label = positions[*label as usize];
    }
    code.lines
        .retain(|&(label, _)| (label as usize) < code.instructions.len());
    // If several lines now start at one instruction, the earlier ones belonged to removed code.
    code.lines.dedup_by(|later, kept| {
        let is_same_start = later.0 == kept.0;
        if is_same_start {
            kept.1 = later.1;
        }
        is_same_start
    });
}

//! Removes the jumps that laying out block by block leaves behind.

use std::sync::Arc;

use vm_dex::write::{Code, Instruction, Label, Operand};
use vm_dex::{Flow, Opcode};

/// A longer chain of jumps is an empty loop, or too rare to matter.
const MAX_CHAIN: usize = 16;

/// Changes the target of every branch and handler.
pub fn relabel(code: &mut Code, change: impl Fn(Label) -> Label) {
    for instruction in &mut code.instructions {
        match &mut instruction.operand {
            Operand::Target(target) => *target = change(*target),
            Operand::Switch(cases) => Arc::make_mut(cases)
                .iter_mut()
                .for_each(|case| case.1 = change(case.1)),
            _ => {}
        }
    }
    for range in &mut code.tries {
        let handlers = range
            .catches
            .iter_mut()
            .map(|(_, target)| target)
            .chain(&mut range.catch_all);
        handlers.for_each(|target| *target = change(*target));
    }
}

pub fn shorten(code: &mut Code) {
    // Jumps to the next instruction go first, so that none of them is taken for the start of a chain.
    let is_needed = (1..)
        .zip(&code.instructions)
        .map(|(next, instruction)| jump(instruction) != Some(next));
    let is_needed: Vec<bool> = is_needed.collect();
    retain(code, &is_needed);
    if !code
        .instructions
        .iter()
        .any(|instruction| instruction.opcode == Opcode::Goto)
    {
        return;
    }

    let ends: Vec<Label> = (0..code.instructions.len() as Label)
        .map(|at| end_of_chain(code, at))
        .collect();
    relabel(code, |label| ends[label as usize]);
    for at in 0..code.instructions.len() {
        let target = jump(&code.instructions[at]).map(|target| &code.instructions[target as usize]);
        if let Some(exit) = target.filter(|target| target.opcode.flow().contains(Flow::RETURN)) {
            code.instructions[at] = exit.clone();
        }
    }

    let (mut is_kept, is_target) = reachable(code);
    // Backwards, so that it is known which instruction will come next, and which after that.
    let (mut next, mut after) = (None, None);
    for at in (0..code.instructions.len() as Label).rev() {
        let instruction = &code.instructions[at as usize];
        if !is_kept[at as usize] {
            continue;
        }
        if next.is_some() && jump(instruction) == next {
            is_kept[at as usize] = false;
            // Jumps to it now go to the next one, which therefore has to stay.
            after = None;
            continue;
        }
        if let (Some(skipped), &Operand::Target(target)) = (next, &instruction.operand)
            && instruction.opcode != Opcode::Goto
            && Some(target) == after
            && !is_target[skipped as usize]
            && let Some(far) = jump(&code.instructions[skipped as usize])
        {
            let instruction = &mut code.instructions[at as usize];
            (instruction.opcode, instruction.operand) =
                (instruction.opcode.opposite(), Operand::Target(far));
            is_kept[skipped as usize] = false;
            next = after;
        }
        (next, after) = (Some(at), next);
    }
    retain(code, &is_kept);
}

fn jump(instruction: &Instruction) -> Option<Label> {
    match instruction.operand {
        Operand::Target(target) if instruction.opcode == Opcode::Goto => Some(target),
        _ => None,
    }
}

fn end_of_chain(code: &Code, start: Label) -> Label {
    let chain = std::iter::successors(Some(start), |&at| jump(&code.instructions[at as usize]));
    chain.take(MAX_CHAIN).last().unwrap_or(start)
}

/// For each instruction, whether it can run, and whether something jumps to it.
fn reachable(code: &Code) -> (Vec<bool>, Vec<bool>) {
    let (mut is_reached, mut is_target) = (
        vec![false; code.instructions.len()],
        vec![false; code.instructions.len()],
    );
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

/// What named a removed instruction names the next one that is kept.
fn retain(code: &mut Code, is_kept: &[bool]) {
    let mut positions = vec![0];
    positions.extend(is_kept.iter().scan(0, |count: &mut Label, &kept| {
        *count += Label::from(kept);
        Some(*count)
    }));
    let mut verdicts = is_kept.iter();
    code.instructions.retain(|_| verdicts.next() == Some(&true));
    relabel(code, |label| positions[label as usize]);
    for range in &mut code.tries {
        (range.start, range.end) = (
            positions[range.start as usize],
            positions[range.end as usize],
        );
    }
    code.lines
        .iter_mut()
        .for_each(|(label, _)| *label = positions[*label as usize]);
    code.lines
        .retain(|&(label, _)| (label as usize) < code.instructions.len());
    // Of the lines that start at one instruction, the last is its own.
    code.lines.dedup_by(|later, kept| {
        kept.1 = if later.0 == kept.0 { later.1 } else { kept.1 };
        later.0 == kept.0
    });
}

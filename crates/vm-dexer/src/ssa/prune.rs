//! Removes the values that add nothing.

use super::{Graph, Instr, Value};
use crate::budget::Budget;
use crate::error::Result;
use crate::opcodes;

/// A parameter that only ever gets one other value is that value.
pub fn remove_trivial_parameters(graph: &mut Graph, budget: &mut Budget) -> Result<()> {
    let mut aliases: Vec<Value> = (0..graph.kinds.len() as Value).collect();
    let resolve = |aliases: &mut [Value], mut value: Value| {
        while aliases[value as usize] != value {
            aliases[value as usize] = aliases[aliases[value as usize] as usize];
            value = aliases[value as usize];
        }
        value
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for position in 1..graph.order.len() {
            let id = graph.order[position];
            let block = &graph.blocks[id];
            budget.spend(1 + block.parameters.len() * block.entries.len())?;
            let mut is_thinned = false;
            for (index, &parameter) in block.parameters.iter().enumerate() {
                let arguments = block
                    .entries
                    .iter()
                    .map(|&edge| resolve(&mut aliases, graph.edges[edge].arguments[index]));
                let mut others = arguments.filter(|&argument| argument != parameter);
                if let Some(only) = others
                    .next()
                    .filter(|&first| others.all(|other| other == first))
                {
                    aliases[parameter as usize] = only;
                    is_thinned = true;
                }
            }
            if is_thinned {
                graph.retain_parameters(id, |parameter| aliases[parameter as usize] == parameter);
                changed = true;
            }
        }
    }
    let inputs = graph
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.instrs)
        .flat_map(|instr| &mut instr.inputs);
    for value in inputs.chain(graph.edges.iter_mut().flat_map(|edge| &mut edge.arguments)) {
        *value = resolve(&mut aliases, *value);
    }
    Ok(())
}

/// Keeps what has an effect, and the values that lead to it.
pub fn remove_dead_values(graph: &mut Graph) {
    #[derive(Clone, Copy)]
    enum Source<'g> {
        Instr(&'g Instr),
        Parameter { block: u32, index: u32 },
    }
    let mut sources = vec![None; graph.kinds.len()];
    let mut pending: Vec<Value> = Vec::new();
    for (id, block) in (0..).zip(&graph.blocks) {
        for (index, &parameter) in (0..).zip(&block.parameters) {
            sources[parameter as usize] = Some(Source::Parameter { block: id, index });
        }
        for instr in &block.instrs {
            match instr.result {
                Some(result) if is_pure(instr) => {
                    sources[result as usize] = Some(Source::Instr(instr))
                }
                _ => pending.extend(&instr.inputs),
            }
        }
    }
    let mut is_used = vec![false; graph.kinds.len()];
    while let Some(value) = pending.pop() {
        is_used[value as usize] = true;
        match sources[value as usize].take() {
            Some(Source::Instr(instr)) => pending.extend(&instr.inputs),
            Some(Source::Parameter { block, index }) => {
                let entries = graph.blocks[block as usize].entries.iter();
                pending.extend(entries.map(|&edge| graph.edges[edge].arguments[index as usize]));
            }
            None => {}
        }
    }

    for id in 0..graph.blocks.len() {
        graph.retain_parameters(id, |parameter| id == 0 || is_used[parameter as usize]);
        graph.blocks[id].instrs.retain_mut(|instr| {
            let is_dead = instr.result.is_some_and(|result| !is_used[result as usize]);
            instr.result = instr.result.filter(|_| !(is_dead && instr.is_call()));
            !(is_dead && is_pure(instr))
        });
    }
}

fn is_pure(instr: &Instr) -> bool {
    !opcodes::plain(instr.op).can_throw()
}

//! Prunes a method's SSA graph, by trivial phi elimination and dead code elimination.
//!
//! A block parameter is this graph's form of a phi function: each edge into the block passes a
//! value for it. The parameter is *trivial* if all the edges pass the same value, apart from any
//! that pass the parameter itself. It can then never hold anything but that value, and is replaced
//! by it. For example, in a loop that does not change `x`:
//!
//! ```text
//! entry: goto loop(x)                    entry: goto loop
//! loop(p): use p; goto loop(p)     =>    loop: use x; goto loop
//! ```
//!
//! Removing one parameter can make another trivial, so the pass repeats until nothing changes. It
//! does not find groups of parameters that are redundant only together.
//!
//! Dead code elimination marks the inputs of every instruction that has an effect, then the values
//! that those are computed from, and removes the rest. An instruction that has a result and cannot
//! throw has no other effect, so removing it cannot be observed.

use super::{Graph, Instr, Value};
use crate::budget::Budget;
use crate::error::Result;
use crate::opcodes;

/// Replaces each trivial block parameter by the one value that it receives.
pub fn remove_trivial_parameters(graph: &mut Graph, budget: &mut Budget) -> Result<()> {
    // The replacement of each value, which at first is the value itself.
    let mut aliases: Vec<Value> = (0..graph.kinds.len() as Value).collect();

    let mut changed = true;
    while std::mem::take(&mut changed) {
        for position in 1..graph.order.len() {
            let id = graph.order[position];
            let block = &graph.blocks[id];
            budget.spend(1 + block.parameters.len() * block.entries.len())?;
            let mut found_trivial = false;
            for (index, &parameter) in block.parameters.iter().enumerate() {
                let arguments = block
                    .entries
                    .iter()
                    .map(|&edge| resolve(&mut aliases, graph.edges[edge].arguments[index]));
                let mut others = arguments.filter(|&argument| argument != parameter);
                if let Some(only) = others.next()
                    && others.all(|other| other == only)
                {
                    aliases[parameter as usize] = only;
                    found_trivial = true;
                }
            }
            if found_trivial {
                graph.retain_parameters(id, |parameter| aliases[parameter as usize] == parameter);
                changed = true;
            }
        }
    }

    // Redirect every use of a removed parameter.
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

/// Removes the instructions and block parameters whose values are never needed.
pub fn remove_dead_values(graph: &mut Graph) {
    /// The definition of a value that can be removed if it is unused.
    #[derive(Clone, Copy)]
    enum Source<'g> {
        Instr(&'g Instr),
        Parameter { block: u32, index: u32 },
    }

    // Find the definitions, and start from the inputs of the instructions that must stay.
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

    // Mark every value that those inputs depend on.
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

    // Remove what was not marked. The parameters of block 0 are the method's own, and stay.
    for id in 0..graph.blocks.len() {
        graph.retain_parameters(id, |parameter| id == 0 || is_used[parameter as usize]);
        graph.blocks[id].instrs.retain_mut(|instr| {
            let is_dead = instr.result.is_some_and(|result| !is_used[result as usize]);
            if is_dead && instr.is_call() {
                // The call stays, but needs no `move-result`.
                instr.result = None;
            }
            !(is_dead && is_pure(instr))
        });
    }
}

/// Follows `aliases` to the value that finally replaces `value`, and shortens the path on the way.
fn resolve(aliases: &mut [Value], mut value: Value) -> Value {
    while aliases[value as usize] != value {
        aliases[value as usize] = aliases[aliases[value as usize] as usize];
        value = aliases[value as usize];
    }
    value
}

/// Returns whether an instruction that has a result does nothing but compute it. Testing whether it
/// can throw is enough, because in dex every call, allocation and access of the heap can throw.
fn is_pure(instr: &Instr) -> bool {
    !opcodes::plain(instr.op).can_throw()
}

//! Chooses the values that live in floating-point registers.
//!
//! Arithmetic has no choice. A load, a phi and their like could go either way, and follow their neighbours.

use cranelift_codegen::entity::EntitySet;
use vm_dex::Num;

use crate::flow::Flow;
use crate::ir::{Block, Graph, Op, Value};

pub fn is_floating(num: Num) -> bool {
    matches!(num, Num::Float | Num::Double)
}

pub fn choose(graph: &Graph, flow: &Flow<Block>) -> EntitySet<Value> {
    let is_flexible = |value: Value| {
        matches!(
            graph[value].op,
            Op::Phi | Op::Select(_) | Op::Load(_) | Op::Parameter(_) | Op::Call
        )
    };
    let (mut floats, mut choices) = (EntitySet::new(), Vec::new());
    for value in flow.order.iter().flat_map(|&block| graph.values(block)) {
        let args = &graph[value].args;
        let (reads, yields) = match graph[value].op {
            Op::Binary(_, num) | Op::Unary(_, num) | Op::Math(_, num) => {
                (is_floating(num), is_floating(num))
            }
            Op::Compare(num, _) => (is_floating(num), false),
            Op::Convert(from, to) => (is_floating(from), is_floating(to)),
            Op::Leaf(leaf) => (leaf.floating, leaf.floating),
            op @ (Op::Phi | Op::Select(_)) => {
                let inputs = if op == Op::Phi { &args[..] } else { &args[2..] };
                choices.extend(inputs.iter().map(|&input| (value, input)));
                continue;
            }
            _ => continue,
        };
        floats.extend(
            args.iter()
                .copied()
                .filter(|&argument| reads && is_flexible(argument)),
        );
        floats.extend(yields.then_some(value));
    }
    let mut changed = !floats.is_empty();
    while std::mem::take(&mut changed) {
        for &(choice, input) in &choices {
            changed |= floats.contains(input) && floats.insert(choice);
            changed |= floats.contains(choice) && is_flexible(input) && floats.insert(input);
        }
    }
    floats
}

//! Chooses which values are kept in floating-point registers.
//!
//! The graph does not say whether bits are an integer or a float. The result of floating-point
//! arithmetic must be in a floating-point register. A load, parameter, call, phi or select is
//! *flexible*, since its result can be in an integer or a floating-point register. It gets a
//! floating-point register if floating-point arithmetic reads it, or if a phi or select connects it
//! to a value that has a floating-point register. The choice affects only speed: lowering moves
//! bits between the two kinds of register wherever it must.

use cranelift_codegen::entity::EntitySet;
use vm_dex::Num;

use crate::flow::FlowAnalysis;
use crate::ir::{Block, Graph, Op, Value};

pub fn is_floating(num: Num) -> bool {
    matches!(num, Num::Float | Num::Double)
}

/// Returns the values that should be in floating-point registers.
pub fn choose(graph: &Graph, flow: &FlowAnalysis<Block>) -> EntitySet<Value> {
    let is_flexible = |value: Value| {
        matches!(
            graph[value].op,
            Op::Phi | Op::Select(_) | Op::Load(_) | Op::Parameter(_) | Op::Call
        )
    };

    // First mark the results and the flexible operands of floating-point arithmetic. `choices`
    // pairs each phi and select with each of its inputs.
    let mut floats = EntitySet::new();
    let mut choices = Vec::new();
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
        if reads {
            floats.extend(
                args.iter()
                    .copied()
                    .filter(|&argument| is_flexible(argument)),
            );
        }
        if yields {
            floats.insert(value);
        }
    }

    // Spread the choice through phis and selects, in both directions, until nothing changes.
    let mut changed = !floats.is_empty();
    while changed {
        changed = false;
        for &(choice, input) in &choices {
            changed |= floats.contains(input) && floats.insert(choice);
            changed |= floats.contains(choice) && is_flexible(input) && floats.insert(input);
        }
    }
    floats
}

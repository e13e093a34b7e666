//! Prepares the calls that take a range of registers.

use super::constants::Constants;
use super::{Graph, Instr};

/// Gives each such call inputs that nothing else reads, so that they can be put side by side. A call that passes on
/// the method's own parameters, in order, already has them so.
pub fn isolate_arguments(graph: &mut Graph, constants: &Constants) {
    if !graph.instrs().any(|instr| graph.takes_range(instr)) {
        return;
    }
    // Parameters count as read: they are not free to choose a register.
    let mut reads = vec![0_u32; graph.kinds.len()];
    let inputs = graph.instrs().flat_map(|instr| &instr.inputs);
    let parameters = graph.blocks.iter().flat_map(|block| &block.parameters);
    for &value in inputs
        .chain(parameters)
        .chain(graph.edges.iter().flat_map(|edge| &edge.arguments))
    {
        reads[value as usize] += 1;
    }
    for id in 0..graph.blocks.len() {
        for mut instr in std::mem::take(&mut graph.blocks[id].instrs) {
            if graph.takes_range(&instr)
                && !graph.blocks[0]
                    .parameters
                    .windows(instr.inputs.len())
                    .any(|run| *run == *instr.inputs)
            {
                for input in &mut instr.inputs {
                    let (kind, bits) = (graph.kind(*input), constants.of(*input));
                    if bits.is_some() || reads[*input as usize] > 1 {
                        let source = std::mem::replace(input, graph.new_value(kind));
                        graph.blocks[id].instrs.push(match bits {
                            Some(bits) => Instr::constant(*input, kind, bits, instr.line),
                            None => Instr::copy(*input, kind, source, instr.line),
                        });
                    }
                }
            }
            graph.blocks[id].instrs.push(instr);
        }
    }
}

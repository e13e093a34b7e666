//! Prepares the arguments of calls that need consecutive registers.
//!
//! A call whose arguments take more than five registers is a *range call*: it uses the `/range`
//! form, which passes consecutive registers. A value has one register for its whole life, so it
//! could not in general be in the right place for two such calls, or for two positions of one. This
//! pass gives each such argument a value that only the call reads:
//!
//! ```text
//! f(a, a, ...)    =>    x = a; y = a; f(x, y, ...)
//! ```
//!
//! The register allocator can then place all the arguments of a call side by side.

use super::constants::Constants;
use super::{Graph, Instr};

/// Replaces the inputs of each range call by values that nothing else reads. A call is left alone
/// if its inputs are consecutive parameters of the calling method, because those already arrive in
/// consecutive registers.
pub fn isolate_arguments(graph: &mut Graph, constants: &Constants) {
    if !graph.instrs().any(|instr| graph.takes_range(instr)) {
        return;
    }

    let reads = count_reads(graph);
    for id in 0..graph.blocks.len() {
        for mut instr in std::mem::take(&mut graph.blocks[id].instrs) {
            if graph.takes_range(&instr) && !forwards_parameters(graph, &instr) {
                for input in &mut instr.inputs {
                    let kind = graph.kind(*input);
                    let bits = constants.of(*input);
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

/// Returns how often each value is read. A block parameter (a phi function) gets one extra count,
/// so that a range call always gets a copy of it. The parameter itself should not be placed beside
/// the call's other arguments: it saves more moves by sharing a register with the values that are
/// passed to it. A parameter of the method arrives in a fixed register in any case.
fn count_reads(graph: &Graph) -> Vec<u32> {
    let inputs = graph.instrs().flat_map(|instr| &instr.inputs);
    let parameters = graph.blocks.iter().flat_map(|block| &block.parameters);
    let arguments = graph.edges.iter().flat_map(|edge| &edge.arguments);
    let mut reads = vec![0; graph.kinds.len()];
    for &value in inputs.chain(parameters).chain(arguments) {
        reads[value as usize] += 1;
    }
    reads
}

/// Returns whether the inputs of `call` are consecutive parameters of the method, in order.
fn forwards_parameters(graph: &Graph, call: &Instr) -> bool {
    let parameters = &graph.blocks[0].parameters;
    parameters
        .windows(call.inputs.len())
        .any(|run| *run == *call.inputs)
}

//! Turns a short array that is filled as soon as it is made into one `filled-new-array`.
//!
//! javac writes this pattern for array initialisers and variable arguments:
//!
//! ```text
//! a = new-array 2; a[0] = x; a[1] = y    =>    a = filled-new-array x, y
//! ```
//!
//! The array is then allocated where the last store was. Nothing can need it earlier, because the
//! stores must be its first uses, and must come in order and in one block. Dex allows
//! `filled-new-array` only for arrays of ints and of references.

use rustc_hash::FxHashMap;
use vm_dex::Op;
use vm_dex::write::{Operand, Text};

use super::constants::Constants;
use super::{Block, Graph, Instr, Value};
use crate::names::{OBJECT, STRING};

/// The longest array that is converted. All its elements must be in registers at the same time.
const MAX_LENGTH: i64 = 8;

/// A new array that so far has been used only by stores to its first elements, in order.
struct Candidate {
    descriptor: Text,
    length: usize,
    /// The position in the block of the `new-array`, followed by that of each store.
    positions: Vec<usize>,
}

/// Converts every array in the graph that matches the pattern.
pub fn fill_arrays(graph: &mut Graph, constants: &Constants) {
    for block in graph
        .blocks
        .iter_mut()
        .filter(|block| block.instrs.iter().any(|instr| instr.op == Op::NewArray))
    {
        let mut candidates: FxHashMap<Value, Candidate> = FxHashMap::default();
        // The position in the block of the instruction that defines each value.
        let mut definitions: FxHashMap<Value, usize> = FxHashMap::default();

        // If the block has exception handlers, its last instruction can throw into them. That
        // instruction is left alone, because the handlers may use the array, which must therefore
        // have been allocated before it.
        for at in 0..block.instrs.len() - usize::from(!block.catches.is_empty()) {
            let instr = &block.instrs[at];
            definitions.extend(instr.result.map(|result| (result, at)));

            // Any use of an array removes it from `candidates`. If the use turns out to be the
            // store of its next element, the `match` below puts it back.
            let target = instr
                .inputs
                .first()
                .and_then(|array| candidates.remove(array));
            for input in &instr.inputs {
                candidates.remove(input);
            }

            match (instr.op, &instr.inputs[..], &instr.operand, target) {
                (Op::NewArray, &[length], Operand::Type(descriptor), _)
                    if matches!(descriptor[1], b'I' | b'L' | b'[') =>
                {
                    if let (Some(array), Some(length @ 1..=MAX_LENGTH)) =
                        (instr.result, constants.of(length))
                    {
                        let candidate = Candidate {
                            descriptor: descriptor.clone(),
                            length: length as usize,
                            positions: vec![at],
                        };
                        candidates.insert(array, candidate);
                    }
                }
                (Op::ArrayPut(_), &[array, index, element], _, Some(mut candidate))
                    if constants.of(index) == Some(candidate.positions.len() as i64 - 1)
                        && element != array
                        && always_fits(
                            definitions.get(&element).map(|&at| &block.instrs[at]),
                            &candidate.descriptor[1..],
                        ) =>
                {
                    candidate.positions.push(at);
                    if candidate.positions.len() > candidate.length {
                        replace(block, array, candidate);
                        definitions.insert(array, at);
                    } else {
                        candidates.insert(array, candidate);
                    }
                }
                _ => {}
            }
        }
        block.instrs.retain(|instr| instr.op != Op::Nop);
    }
}

/// Returns whether the value that `definition` makes is certain to fit an array of `component`.
/// `definition` is `None` for a value from outside the block.
///
/// A store of an object of the wrong class must throw `ArrayStoreException` when it runs. If that
/// object were passed to `filled-new-array`, the verifier would refuse the whole method instead.
fn always_fits(definition: Option<&Instr>, component: &[u8]) -> bool {
    component == b"I"
        || component == OBJECT.as_bytes()
        || definition.is_some_and(|definition| match (definition.op, &definition.operand) {
            (Op::ConstString, _) => component == STRING.as_bytes(),
            (Op::ConstClass, _) => component == b"Ljava/lang/Class;",
            (Op::NewInstance | Op::NewArray | Op::FilledNewArray, Operand::Type(class)) => {
                **class == *component
            }
            (_, Operand::Field(field)) => *field.descriptor == *component,
            _ => false,
        })
}

/// Turns the last store of a complete candidate into a `filled-new-array`, and its other
/// instructions into `Nop`.
fn replace(block: &mut Block, array: Value, candidate: Candidate) {
    let Candidate {
        descriptor,
        positions,
        ..
    } = candidate;
    let inputs = positions[1..]
        .iter()
        .map(|&at| block.instrs[at].inputs[2])
        .collect();
    for &at in &positions {
        block.instrs[at].op = Op::Nop;
    }
    let last = &mut block.instrs[positions[positions.len() - 1]];
    *last = Instr {
        op: Op::FilledNewArray,
        result: Some(array),
        inputs,
        operand: Operand::Type(descriptor),
        ..*last
    };
}

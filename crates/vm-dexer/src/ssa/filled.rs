//! Turns a short array that is filled at once, such as a call's variable arguments, into a `filled-new-array`.

use rustc_hash::FxHashMap;
use vm_dex::Op;
use vm_dex::write::{Operand, Text};

use super::constants::Constants;
use super::{Block, Graph, Instr, Value};
use crate::names::{OBJECT, STRING};

/// Each element waits in a register of its own.
const MAX_LENGTH: i64 = 8;

/// A new array that nothing has seen yet.
struct Filling {
    descriptor: Text,
    length: usize,
    /// Where it is made, and then where each element is stored.
    steps: Vec<usize>,
}

pub fn fill_arrays(graph: &mut Graph, constants: &Constants) {
    for block in graph
        .blocks
        .iter_mut()
        .filter(|block| block.instrs.iter().any(|instr| instr.op == Op::NewArray))
    {
        let mut fillings: FxHashMap<Value, Filling> = FxHashMap::default();
        let mut definitions: FxHashMap<Value, usize> = FxHashMap::default();
        for at in 0..block.instrs.len() - usize::from(!block.catches.is_empty()) {
            let instr = &block.instrs[at];
            definitions.extend(instr.result.map(|result| (result, at)));
            let target = instr
                .inputs
                .first()
                .and_then(|array| fillings.remove(array));
            instr
                .inputs
                .iter()
                .for_each(|input| _ = fillings.remove(input));
            match (instr.op, &instr.inputs[..], &instr.operand, target) {
                (Op::NewArray, &[length], Operand::Type(descriptor), _)
                    if matches!(descriptor[1], b'I' | b'L' | b'[') =>
                {
                    if let (Some(array), Some(length @ 1..=MAX_LENGTH)) =
                        (instr.result, constants.of(length))
                    {
                        let filling = Filling {
                            descriptor: descriptor.clone(),
                            length: length as usize,
                            steps: vec![at],
                        };
                        fillings.insert(array, filling);
                    }
                }
                (Op::ArrayPut(_), &[array, index, element], _, Some(mut filling))
                    if constants.of(index) == Some(filling.steps.len() as i64 - 1)
                        && element != array
                        && always_fits(
                            definitions.get(&element).map(|&at| &block.instrs[at]),
                            &filling.descriptor[1..],
                        ) =>
                {
                    filling.steps.push(at);
                    if filling.steps.len() > filling.length {
                        replace(block, array, filling);
                        definitions.insert(array, at);
                    } else {
                        fillings.insert(array, filling);
                    }
                }
                _ => {}
            }
        }
        block.instrs.retain(|instr| instr.op != Op::Nop);
    }
}

/// A store of the wrong class has to throw when it runs, but the verifier would refuse it in a `filled-new-array`.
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

fn replace(
    block: &mut Block,
    array: Value,
    Filling {
        descriptor, steps, ..
    }: Filling,
) {
    let inputs = steps[1..]
        .iter()
        .map(|&at| block.instrs[at].inputs[2])
        .collect();
    steps.iter().for_each(|&at| block.instrs[at].op = Op::Nop);
    let last = &mut block.instrs[steps[steps.len() - 1]];
    *last = Instr {
        op: Op::FilledNewArray,
        result: Some(array),
        inputs,
        operand: Operand::Type(descriptor),
        ..*last
    };
}

//! Which registers certainly hold constants, at each instruction of a method.
//!
//! An array counts as a constant from its `new-array` for as long as all its elements are known and no other code
//! can have reached it. The code need not be verified: what makes no sense is merely unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use vm_dex::{CodeItem, Dex, Op, Reg, StringIdx, TypeIdx};
use vm_verify::{FlowGraph, Node};

use crate::analysis::value::Value;

/// Longer arrays are not followed, so that a forged length costs no memory.
const MAX_ARRAY_LENGTH: usize = 1 << 20;

/// The declared types through which a method can take a string.
const STRING_TYPES: [&str; 3] = ["Ljava/lang/String;", "Ljava/lang/CharSequence;", "Ljava/lang/Object;"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Constant {
    /// A number, or null. A wide one is kept under its first register.
    Bits(i64),
    String(StringIdx),
    /// The array that the instruction at this pc made last.
    Array(u32),
}

#[derive(Clone, PartialEq, Eq)]
struct Array {
    ty: TypeIdx,
    elements: Vec<Constant>,
}

/// What is known before one instruction. Whatever is absent is unknown.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Known {
    registers: BTreeMap<Reg, Constant>,
    arrays: BTreeMap<u32, Rc<Array>>,
    /// What `move-result` would get.
    result: Option<Constant>,
}

/// Shows `visit` each instruction in order, with what is known before it. Nothing is known in dead code.
pub(super) fn walk(code: &CodeItem<'_>, graph: &FlowGraph, mut visit: impl FnMut(&Node, &Known)) {
    for (block, entry) in graph.blocks().iter().zip(solve(code, graph)) {
        let mut known = entry.unwrap_or_default();
        for node in &graph.nodes()[block.nodes.clone()] {
            visit(node, &known);
            known.step(code, node);
        }
    }
}

/// What is known at the start of each block. A merge only ever forgets, so this ends.
fn solve(code: &CodeItem<'_>, graph: &FlowGraph) -> Vec<Option<Known>> {
    let mut entries = vec![None; graph.blocks().len()];
    entries[0] = Some(Known::default());
    let mut pending = BTreeSet::from([0]);
    while let Some(index) = pending.pop_first() {
        let (block, mut known) = (&graph.blocks()[index], entries[index].clone().unwrap_or_default());
        let mut flow = |target: usize, known: &Known| {
            let merged = entries[target].as_ref().map_or_else(|| known.clone(), |entry: &Known| entry.merge(known));
            if entries[target].as_ref() != Some(&merged) {
                entries[target] = Some(merged);
                pending.insert(target);
            }
        };
        for node in &graph.nodes()[block.nodes.clone()] {
            // A call may throw before or after it has changed an array.
            graph.handlers(node).iter().for_each(|handler| flow(graph.block_at(handler.target), &known));
            known.step(code, node);
            graph.handlers(node).iter().for_each(|handler| flow(graph.block_at(handler.target), &known));
        }
        graph.successors(block).iter().for_each(|&successor| flow(successor as usize, &known));
    }
    entries
}

impl Known {
    /// The constant in a register, as an argument of the type `descriptor`.
    pub fn value(&self, dex: &Dex<'_>, register: Reg, descriptor: &str) -> Option<Value> {
        self.typed(dex, *self.registers.get(&register)?, descriptor)
    }

    fn typed(&self, dex: &Dex<'_>, constant: Constant, descriptor: &str) -> Option<Value> {
        match constant {
            Constant::Bits(bits) => {
                Value::from_bits(*descriptor.as_bytes().first()?, bits).or((bits == 0).then_some(Value::Null))
            }
            Constant::String(index) => {
                STRING_TYPES.contains(&descriptor).then(|| Value::String(dex.string(index).utf16().collect()))
            }
            Constant::Array(origin) => {
                let array = self.arrays.get(&origin)?;
                let own_type = dex.descriptor(array.ty).to_str();
                let component = own_type
                    .strip_prefix('[')
                    .filter(|_| own_type == descriptor || descriptor == "Ljava/lang/Object;")?;
                let elements = array.elements.iter().map(|&element| self.typed(dex, element, component));
                Some(Value::array(&own_type, elements.collect::<Option<_>>()?))
            }
        }
    }

    fn merge(&self, other: &Known) -> Known {
        let mut merged = Known { result: self.result.filter(|_| self.result == other.result), ..self.clone() };
        merged.arrays.retain(|origin, array| other.arrays.get(origin) == Some(array));
        for &register in self.registers.keys().chain(other.registers.keys()) {
            let sides = [self.registers.get(&register), other.registers.get(&register)];
            if sides[0] != sides[1] {
                merged.registers.remove(&register);
                // The register may still hold the array, and a store through it would go unnoticed.
                sides.into_iter().for_each(|side| merged.forget_array(side.copied()));
            }
        }
        merged
    }

    fn step(&mut self, code: &CodeItem<'_>, node: &Node) {
        let it = &node.instruction;
        let [a, b, c] = [it.a, it.b, it.c].map(|register| self.registers.get(&register).copied());
        let pending_result = self.result.take();
        let mut written = None;
        match it.op() {
            Op::Const | Op::ConstWide => written = Some(Constant::Bits(it.literal)),
            Op::ConstString => written = Some(Constant::String(it.string())),
            Op::Move(_) => written = b,
            Op::MoveResult(_) => written = pending_result,
            Op::CheckCast => written = a,
            Op::NewArray => written = self.make_array(node, index(b).map(|length| vec![Constant::Bits(0); length])),
            Op::FilledNewArray => {
                let arguments: Vec<_> = it.args.iter().map(|register| self.registers.get(&register).copied()).collect();
                let elements: Vec<_> = arguments.into_iter().map(|argument| self.element(argument)).collect();
                self.result = self.make_array(node, elements.into_iter().collect());
            }
            Op::FillArrayData => {
                let data = code.bytecode.array_data(it.target(node.pc)).ok().filter(|data| data.width > 0);
                let number = |bytes: &[u8]| {
                    Constant::Bits(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte)))
                };
                let elements = data.map(|data| data.bytes.chunks(data.width.into()).map(number).collect());
                self.store(a, Some(0), elements);
            }
            Op::ArrayPut(_) => {
                let element = self.element(a);
                self.store(b, index(c), element.map(|element| vec![element]));
            }
            Op::InstancePut(_) | Op::StaticPut(_) => self.forget_array(a),
            // Calls, which have arguments, let them escape. No other instruction can change or publish an array.
            _ => it.args.iter().for_each(|register| self.forget_array(self.registers.get(&register).copied())),
        }
        let registers = vm_verify::written(it);
        for register in registers.clone() {
            self.registers.remove(&(register as Reg));
        }
        self.registers.extend(written.map(|constant| (registers.start as Reg, constant)));
    }

    fn make_array(&mut self, node: &Node, elements: Option<Vec<Constant>>) -> Option<Constant> {
        // In a loop, the array of the last round is another object.
        self.registers.retain(|_, constant| *constant != Constant::Array(node.pc));
        self.arrays.insert(node.pc, Rc::new(Array { ty: node.instruction.type_idx(), elements: elements? }));
        Some(Constant::Array(node.pc))
    }

    /// What an array knows of a value that is stored in it. An array inside another is not followed.
    fn element(&mut self, value: Option<Constant>) -> Option<Constant> {
        self.forget_array(value);
        value.filter(|value| !matches!(value, Constant::Array(_)))
    }

    fn store(&mut self, array: Option<Constant>, start: Option<usize>, elements: Option<Vec<Constant>>) {
        if let (Some(Constant::Array(origin)), Some(start), Some(elements)) = (array, start, elements)
            && let Some(known) = self.arrays.get_mut(&origin)
            && let Some(slots) = Rc::make_mut(known).elements.get_mut(start..start + elements.len())
        {
            slots.copy_from_slice(&elements);
        } else {
            self.forget_array(array);
        }
    }

    fn forget_array(&mut self, value: Option<Constant>) {
        if let Some(Constant::Array(origin)) = value {
            self.arrays.remove(&origin);
        }
    }
}

fn index(constant: Option<Constant>) -> Option<usize> {
    let Constant::Bits(bits) = constant? else { return None };
    usize::try_from(bits).ok().filter(|&index| index <= MAX_ARRAY_LENGTH)
}

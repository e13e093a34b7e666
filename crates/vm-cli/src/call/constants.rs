//! Which registers certainly hold constants, at each instruction of a method.
//!
//! An array counts as a constant from its `new-array` for as long as all its elements are known and no other code
//! can have reached it. An object that was constructed from constants is followed in the same way, so that it can be
//! made again as the receiver of a call. The code need not be verified: what makes no sense is merely unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use vm_dex::{
    CodeItem, Dex, FieldIdx, Instruction, InvokeKind, Kind, MethodIdx, Op, Reg, StringIdx, TypeIdx,
};
use vm_verify::{FlowGraph, Node};

use crate::analysis::value::Value;

/// Longer arrays are not followed, so that a forged length costs no memory.
const MAX_ARRAY_LENGTH: usize = 1 << 20;

/// The declared types through which a method can take a string.
const STRING_TYPES: [&str; 3] = [
    "Ljava/lang/String;",
    "Ljava/lang/CharSequence;",
    "Ljava/lang/Object;",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Constant {
    /// A number, or null. A wide one is kept under its first register.
    Bits(i64),
    String(StringIdx),
    /// The array that the instruction at this pc made last.
    Array(u32),
    /// The object that the instruction at this pc made last.
    Object(u32),
    /// Whatever object this static field held.
    StaticField(FieldIdx),
}

/// The state of an object that no other code has seen, apart from its constructor.
#[derive(Clone, PartialEq, Eq)]
enum Object {
    Allocated(TypeIdx),
    /// The object's type, its constructor, and what each of the constructor's argument registers held.
    Constructed(TypeIdx, MethodIdx, Vec<Option<Constant>>),
}

/// Where the object in a register comes from.
pub(super) enum Origin {
    Literal(Value),
    StaticField(FieldIdx),
    Constructed(Construction),
}

/// How to make an object again. R8 may construct it with a superclass's constructor, so the type is given too.
pub(super) struct Construction {
    pub ty: TypeIdx,
    pub constructor: MethodIdx,
    pub arguments: Vec<Value>,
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
    objects: BTreeMap<u32, Object>,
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
        let (block, mut known) = (
            &graph.blocks()[index],
            entries[index].clone().unwrap_or_default(),
        );
        let mut flow = |target: usize, known: &Known| {
            let merged = entries[target]
                .as_ref()
                .map_or_else(|| known.clone(), |entry: &Known| entry.merge(known));
            if entries[target].as_ref() != Some(&merged) {
                entries[target] = Some(merged);
                pending.insert(target);
            }
        };
        for node in &graph.nodes()[block.nodes.clone()] {
            // A call may throw before or after it has changed an array.
            graph
                .handlers(node)
                .iter()
                .for_each(|handler| flow(graph.block_at(handler.target), &known));
            known.step(code, node);
            graph
                .handlers(node)
                .iter()
                .for_each(|handler| flow(graph.block_at(handler.target), &known));
        }
        graph
            .successors(block)
            .iter()
            .for_each(|&successor| flow(successor as usize, &known));
    }
    entries
}

impl Known {
    /// The constant in a register, as an argument of the type `descriptor`.
    pub fn value(&self, dex: &Dex<'_>, register: Reg, descriptor: &str) -> Option<Value> {
        self.typed(dex, *self.registers.get(&register)?, descriptor)
    }

    /// Where the object in a register comes from, if it can be made or fetched again.
    pub fn origin(&self, dex: &Dex<'_>, register: Reg) -> Option<Origin> {
        match *self.registers.get(&register)? {
            literal @ Constant::String(_) => self
                .typed(dex, literal, STRING_TYPES[0])
                .map(Origin::Literal),
            Constant::StaticField(field) => {
                (field.0 < dex.field_count()).then_some(Origin::StaticField(field))
            }
            Constant::Object(made_at) => match self.objects.get(&made_at)? {
                &Object::Constructed(ty, constructor, ref registers)
                    if ty.0 < dex.type_count() && constructor.0 < dex.method_count() =>
                {
                    let arguments = self.typed_arguments(dex, constructor, registers)?;
                    Some(Origin::Constructed(Construction {
                        ty,
                        constructor,
                        arguments,
                    }))
                }
                _ => None,
            },
            Constant::Bits(_) | Constant::Array(_) => None,
        }
    }

    fn typed_arguments(
        &self,
        dex: &Dex<'_>,
        method: MethodIdx,
        registers: &[Option<Constant>],
    ) -> Option<Vec<Value>> {
        let mut arguments = Vec::new();
        let mut position = 0;
        for parameter in dex.proto(dex.method_id(method).proto).parameters.iter() {
            let descriptor = dex.descriptor(parameter);
            arguments.push(self.typed(dex, (*registers.get(position)?)?, &descriptor.to_str())?);
            position += usize::from(Kind::of(descriptor.first()).map_or(1, Kind::width));
        }
        Some(arguments)
    }

    fn typed(&self, dex: &Dex<'_>, constant: Constant, descriptor: &str) -> Option<Value> {
        match constant {
            Constant::Bits(bits) => Value::from_bits(*descriptor.as_bytes().first()?, bits)
                .or((bits == 0).then_some(Value::Null)),
            Constant::String(index) => STRING_TYPES
                .contains(&descriptor)
                .then(|| Value::String(dex.string(index).utf16().collect())),
            Constant::Array(origin) => {
                let array = self.arrays.get(&origin)?;
                let own_type = dex.descriptor(array.ty).to_str();
                let component = own_type
                    .strip_prefix('[')
                    .filter(|_| own_type == descriptor || descriptor == "Ljava/lang/Object;")?;
                let elements = array
                    .elements
                    .iter()
                    .map(|&element| self.typed(dex, element, component));
                Some(Value::array(&own_type, elements.collect::<Option<_>>()?))
            }
            Constant::Object(_) | Constant::StaticField(_) => None,
        }
    }

    fn merge(&self, other: &Known) -> Known {
        let mut merged = Known {
            result: self.result.filter(|_| self.result == other.result),
            ..self.clone()
        };
        merged
            .arrays
            .retain(|origin, array| other.arrays.get(origin) == Some(array));
        merged
            .objects
            .retain(|origin, object| other.objects.get(origin) == Some(object));
        for &register in self.registers.keys().chain(other.registers.keys()) {
            let sides = [
                self.registers.get(&register),
                other.registers.get(&register),
            ];
            if sides[0] != sides[1] {
                merged.registers.remove(&register);
                // The register may still hold the array, and a store through it would go unnoticed.
                sides
                    .into_iter()
                    .for_each(|side| merged.escape(side.copied()));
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
            Op::NewArray => {
                written =
                    self.make_array(node, index(b).map(|length| vec![Constant::Bits(0); length]))
            }
            Op::NewInstance => written = Some(self.make_object(node)),
            Op::StaticGet(vm_dex::Access::Object) => {
                written = Some(Constant::StaticField(it.field()))
            }
            Op::Invoke(InvokeKind::Direct) if self.construct(node) => {}
            Op::FilledNewArray => {
                let arguments: Vec<_> = it
                    .args
                    .iter()
                    .map(|register| self.registers.get(&register).copied())
                    .collect();
                let elements: Vec<_> = arguments
                    .into_iter()
                    .map(|argument| self.element(argument))
                    .collect();
                self.result = self.make_array(node, elements.into_iter().collect());
            }
            Op::FillArrayData => {
                let data = code
                    .bytecode
                    .array_data(it.target(node.pc))
                    .ok()
                    .filter(|data| data.width > 0);
                let number = |bytes: &[u8]| {
                    Constant::Bits(
                        bytes
                            .iter()
                            .rev()
                            .fold(0, |bits, &byte| bits << 8 | i64::from(byte)),
                    )
                };
                let elements =
                    data.map(|data| data.bytes.chunks(data.width.into()).map(number).collect());
                self.store(a, Some(0), elements);
            }
            Op::ArrayPut(_) => {
                let element = self.element(a);
                self.store(b, index(c), element.map(|element| vec![element]));
            }
            Op::StaticPut(_) => self.escape(a),
            Op::InstancePut(_) => {
                self.escape(a);
                self.escape(b);
            }
            // What a field of an object refers to can be changed behind the object's back.
            Op::InstanceGet(_) => self.escape(b),
            // Calls, which have arguments, let them escape. No other instruction can change or publish an array.
            _ => it
                .args
                .iter()
                .for_each(|register| self.escape(self.registers.get(&register).copied())),
        }
        let registers = vm_verify::written(it);
        for register in registers.clone() {
            self.registers.remove(&(register as Reg));
        }
        self.registers
            .extend(written.map(|constant| (registers.start as Reg, constant)));
    }

    fn make_object(&mut self, node: &Node) -> Constant {
        // In a loop, the object of the last round is another one.
        self.registers
            .retain(|_, constant| *constant != Constant::Object(node.pc));
        self.objects
            .insert(node.pc, Object::Allocated(node.instruction.type_idx()));
        Constant::Object(node.pc)
    }

    /// Follows an `invoke-direct` on an object that has just been allocated. Returns false for any other.
    fn construct(&mut self, node: &Node) -> bool {
        let call: &Instruction = &node.instruction;
        let mut operands = call
            .args
            .iter()
            .map(|register| self.registers.get(&register).copied());
        let Some(Some(Constant::Object(made_at))) = operands.next() else {
            return false;
        };
        let Some(&Object::Allocated(ty)) = self.objects.get(&made_at) else {
            return false;
        };
        let operands: Vec<Option<Constant>> = operands.collect();
        let arguments = operands
            .into_iter()
            .map(|operand| self.element(operand))
            .collect();
        self.objects
            .insert(made_at, Object::Constructed(ty, call.method(), arguments));
        true
    }

    fn make_array(&mut self, node: &Node, elements: Option<Vec<Constant>>) -> Option<Constant> {
        // In a loop, the array of the last round is another object.
        self.registers
            .retain(|_, constant| *constant != Constant::Array(node.pc));
        self.arrays.insert(
            node.pc,
            Rc::new(Array {
                ty: node.instruction.type_idx(),
                elements: elements?,
            }),
        );
        Some(Constant::Array(node.pc))
    }

    /// What an array or an object knows of a value that it is given. Only numbers and strings are followed there.
    fn element(&mut self, value: Option<Constant>) -> Option<Constant> {
        self.escape(value);
        value.filter(|value| matches!(value, Constant::Bits(_) | Constant::String(_)))
    }

    fn store(
        &mut self,
        array: Option<Constant>,
        start: Option<usize>,
        elements: Option<Vec<Constant>>,
    ) {
        if let (Some(Constant::Array(origin)), Some(start), Some(elements)) =
            (array, start, elements)
            && let Some(known) = self.arrays.get_mut(&origin)
            && let Some(slots) = Rc::make_mut(known)
                .elements
                .get_mut(start..start + elements.len())
        {
            slots.copy_from_slice(&elements);
        } else {
            self.escape(array);
        }
    }

    /// Stops following an array or an object, because other code may change it from now on.
    fn escape(&mut self, value: Option<Constant>) {
        match value {
            Some(Constant::Array(origin)) => drop(self.arrays.remove(&origin)),
            Some(Constant::Object(origin)) => drop(self.objects.remove(&origin)),
            _ => {}
        }
    }
}

fn index(constant: Option<Constant>) -> Option<usize> {
    let Constant::Bits(bits) = constant? else {
        return None;
    };
    usize::try_from(bits)
        .ok()
        .filter(|&index| index <= MAX_ARRAY_LENGTH)
}

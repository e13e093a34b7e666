//! Constant propagation: finds the registers that certainly hold constants before each instruction
//! of a method. `call --all-sites` uses it to recover the arguments of calls.
//!
//! This is a forward data-flow analysis over the method's basic blocks. It is sound because a fact
//! survives a join only if it holds on every incoming path, exception edges included. For example:
//!
//! ```text
//!        const/4 v0, 7
//!        const/4 v1, 1
//!        if-eqz v2, :join
//!        const/4 v1, 2
//! :join  invoke-static {v0, v1}, decode    # v0 is 7; v1 is unknown
//! ```
//!
//! Arrays and objects are tracked too, each identified by the pc of the instruction that allocates
//! it. An array is a constant while all its elements are known and it has not *escaped*, that is,
//! been passed to a method or stored where other code could change it. An object whose constructor
//! received only constants is tracked until it escapes. If it is the receiver of a call,
//! `--all-sites` can then repeat that call on a copy, which it builds with the same constructor and
//! arguments.
//!
//! The analysis folds no arithmetic, evaluates no branch condition and looks into no other method.
//! The code need not have been verified: an operand that makes no sense is simply unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use vm_dex::{
    CodeItem, Dex, FieldIdx, Instruction, InvokeKind, Kind, MethodIdx, Op, Reg, StringIdx, TypeIdx,
};
use vm_verify::{FlowGraph, Node};

use crate::analysis::value::Value;

/// Longer arrays are not tracked, so that a huge length in hostile code cannot exhaust memory.
const MAX_ARRAY_LENGTH: usize = 1 << 20;

/// The parameter types that accept a string.
const STRING_TYPES: [&str; 3] = [
    "Ljava/lang/String;",
    "Ljava/lang/CharSequence;",
    "Ljava/lang/Object;",
];

/// A value that a register is known to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Constant {
    /// A number, or null. A `long` or `double` is recorded under the first of its two registers.
    Bits(i64),
    String(StringIdx),
    /// The array most recently allocated by the instruction at this pc.
    Array(u32),
    /// The object most recently allocated by the instruction at this pc.
    Object(u32),
    /// The object that was read from this static field.
    StaticField(FieldIdx),
}

/// The state of a tracked object. No code but its constructor has seen the object.
#[derive(Clone, PartialEq, Eq)]
enum Object {
    /// The object has this type, and its constructor has not run yet.
    Allocated(TypeIdx),
    /// The object's type, its constructor, and what each of the constructor's argument registers
    /// held.
    Constructed(TypeIdx, MethodIdx, Vec<Option<Constant>>),
}

/// Where the object in a register comes from.
pub(super) enum Origin {
    Literal(Value),
    StaticField(FieldIdx),
    Constructed(Construction),
}

/// The constructor call that builds a copy of a tracked object. The type is given separately from
/// the constructor, because the R8 optimiser may initialise an object with a constructor of its
/// superclass.
pub(super) struct Construction {
    pub ty: TypeIdx,
    pub constructor: MethodIdx,
    pub arguments: Vec<Value>,
}

/// The type and the contents of a tracked array.
#[derive(Clone, PartialEq, Eq)]
struct Array {
    ty: TypeIdx,
    elements: Vec<Constant>,
}

/// The facts that hold before one instruction. A register, array or object that is absent from the
/// maps is unknown.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Facts {
    registers: BTreeMap<Reg, Constant>,
    /// The arrays that have not escaped, by the pc of their allocation.
    arrays: BTreeMap<u32, Rc<Array>>,
    /// The objects that have not escaped, by the pc of their allocation.
    objects: BTreeMap<u32, Object>,
    /// The value that a following `move-result` would read.
    result: Option<Constant>,
}

/// Calls `visit` for each instruction in order, with the facts that hold before it. An unreachable
/// block starts with no facts.
pub(super) fn walk(code: &CodeItem<'_>, graph: &FlowGraph, mut visit: impl FnMut(&Node, &Facts)) {
    for (block, entry) in graph.blocks().iter().zip(solve(code, graph)) {
        let mut facts = entry.unwrap_or_default();
        for node in &graph.nodes()[block.nodes.clone()] {
            visit(node, &facts);
            facts.step(code, node);
        }
    }
}

/// Computes the facts at the start of each block with a worklist. An unreachable block gets `None`.
/// The iteration terminates because a merge can only remove facts.
fn solve(code: &CodeItem<'_>, graph: &FlowGraph) -> Vec<Option<Facts>> {
    let mut entries = vec![None; graph.blocks().len()];
    entries[0] = Some(Facts::default());
    let mut pending = BTreeSet::from([0]);
    while let Some(index) = pending.pop_first() {
        let block = &graph.blocks()[index];
        let mut facts = entries[index].clone().unwrap_or_default();
        let mut propagate = |target: usize, facts: &Facts| {
            let merged = match &entries[target] {
                Some(entry) => Facts::merge(entry, facts),
                None => facts.clone(),
            };
            if entries[target].as_ref() != Some(&merged) {
                entries[target] = Some(merged);
                pending.insert(target);
            }
        };

        for node in &graph.nodes()[block.nodes.clone()] {
            // A call may throw before or after it has changed an array, so its exception handlers
            // receive the facts from both before and after the instruction.
            for handler in graph.handlers(node) {
                propagate(graph.block_at(handler.target), &facts);
            }
            facts.step(code, node);
            for handler in graph.handlers(node) {
                propagate(graph.block_at(handler.target), &facts);
            }
        }
        for &successor in graph.successors(block) {
            propagate(successor as usize, &facts);
        }
    }
    entries
}

impl Facts {
    /// Returns the constant in `register`, as an argument of the type `descriptor`.
    pub fn value(&self, dex: &Dex<'_>, register: Reg, descriptor: &str) -> Option<Value> {
        self.typed(dex, *self.registers.get(&register)?, descriptor)
    }

    /// Returns where the object in `register` comes from: a string literal, a static field, or a
    /// constructor call with constant arguments. Returns `None` for any other object.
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

    /// Converts the contents of a call's argument registers to the parameter types of `method`.
    /// Returns `None` if any argument is unknown.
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

    /// Converts `constant` to a value of the type `descriptor`. Returns `None` if it does not fit.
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
                if own_type != descriptor && descriptor != "Ljava/lang/Object;" {
                    return None;
                }
                let component = own_type.strip_prefix('[')?;
                let elements = array
                    .elements
                    .iter()
                    .map(|&element| self.typed(dex, element, component));
                Some(Value::array(&own_type, elements.collect::<Option<_>>()?))
            }
            Constant::Object(_) | Constant::StaticField(_) => None,
        }
    }

    /// Returns the facts that hold in both `self` and `other`, for a join of two paths.
    fn merge(&self, other: &Facts) -> Facts {
        let mut merged = self.clone();
        if self.result != other.result {
            merged.result = None;
        }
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
                // The register may still refer to a tracked array or object. A store through the
                // register would go unnoticed from now on, so that array or object escapes.
                for side in sides {
                    merged.escape(side.copied());
                }
            }
        }
        merged
    }

    /// Updates the facts for the effect of one instruction. This is the transfer function.
    fn step(&mut self, code: &CodeItem<'_>, node: &Node) {
        let instruction = &node.instruction;
        // The constants, if any, in the instruction's three register operands.
        let [a, b, c] =
            [instruction.a, instruction.b, instruction.c].map(|register| self.constant(register));
        let pending_result = self.result.take();

        // The constant that the instruction leaves in its destination register, if any.
        let mut written = None;
        match instruction.op() {
            Op::Const | Op::ConstWide => written = Some(Constant::Bits(instruction.literal)),
            Op::ConstString => written = Some(Constant::String(instruction.string())),
            Op::Move(_) => written = b,
            Op::MoveResult(_) => written = pending_result,
            Op::CheckCast => written = a,
            Op::NewArray => {
                let zeros = index(b).map(|length| vec![Constant::Bits(0); length]);
                written = self.make_array(node, zeros);
            }
            Op::NewInstance => written = Some(self.make_object(node)),
            Op::StaticGet(vm_dex::Access::Object) => {
                written = Some(Constant::StaticField(instruction.field()));
            }
            Op::Invoke(InvokeKind::Direct) if self.construct(node) => {}
            Op::FilledNewArray => {
                let mut elements = Vec::new();
                for register in instruction.args.iter() {
                    elements.push(self.element(self.constant(register)));
                }
                self.result = self.make_array(node, elements.into_iter().collect());
            }
            Op::FillArrayData => self.store(a, Some(0), array_data(code, node)),
            Op::ArrayPut(_) => {
                let element = self.element(a);
                self.store(b, index(c), element.map(|element| vec![element]));
            }
            Op::StaticPut(_) => self.escape(a),
            Op::InstancePut(_) => {
                self.escape(a);
                self.escape(b);
            }
            // The field may refer to a mutable part of the object, such as an array that holds a
            // key. Changes to that part are not tracked, so the object escapes.
            Op::InstanceGet(_) => self.escape(b),
            // The arguments of a call escape. The remaining instructions have no arguments, and
            // can neither change an array nor hand it to other code.
            _ => {
                for register in instruction.args.iter() {
                    self.escape(self.constant(register));
                }
            }
        }

        let registers = vm_verify::written(instruction);
        for register in registers.clone() {
            self.registers.remove(&(register as Reg));
        }
        if let Some(constant) = written {
            self.registers.insert(registers.start as Reg, constant);
        }
    }

    fn constant(&self, register: Reg) -> Option<Constant> {
        self.registers.get(&register).copied()
    }

    /// Starts tracking the object that the `new-instance` at `node` allocates.
    fn make_object(&mut self, node: &Node) -> Constant {
        // In a loop, registers may still hold the object of the previous iteration. Forget them, so
        // that they are not mistaken for the new object.
        self.registers
            .retain(|_, constant| *constant != Constant::Object(node.pc));
        self.objects
            .insert(node.pc, Object::Allocated(node.instruction.type_idx()));
        Constant::Object(node.pc)
    }

    /// Records the constructor call at `node`, an `invoke-direct`. Returns false, and records
    /// nothing, unless the receiver is a tracked object that has not been constructed yet.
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

    /// Starts tracking the array that `node` allocates. Returns `None` if its elements are unknown.
    fn make_array(&mut self, node: &Node, elements: Option<Vec<Constant>>) -> Option<Constant> {
        // In a loop, registers may still hold the array of the previous iteration. Forget them, so
        // that they are not mistaken for the new array.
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

    /// Returns what to record for a value that is stored in an array or passed to a constructor.
    /// Only numbers and strings are recorded; an array or an object escapes instead.
    fn element(&mut self, value: Option<Constant>) -> Option<Constant> {
        self.escape(value);
        value.filter(|value| matches!(value, Constant::Bits(_) | Constant::String(_)))
    }

    /// Writes `elements` into `array` from the index `start`. If the index or the elements are
    /// unknown or out of bounds, the array is no longer tracked.
    fn store(
        &mut self,
        array: Option<Constant>,
        start: Option<usize>,
        elements: Option<Vec<Constant>>,
    ) {
        if let (Some(Constant::Array(origin)), Some(start), Some(elements)) =
            (array, start, elements)
            && let Some(tracked) = self.arrays.get_mut(&origin)
            && let Some(slots) = Rc::make_mut(tracked)
                .elements
                .get_mut(start..start + elements.len())
        {
            slots.copy_from_slice(&elements);
        } else {
            self.escape(array);
        }
    }

    /// Stops tracking an array or an object, because other code may change it from now on.
    fn escape(&mut self, value: Option<Constant>) {
        match value {
            Some(Constant::Array(origin)) => drop(self.arrays.remove(&origin)),
            Some(Constant::Object(origin)) => drop(self.objects.remove(&origin)),
            _ => {}
        }
    }
}

/// Returns the elements that the `fill-array-data` at `node` stores, or `None` if the instruction's
/// table of data is malformed.
fn array_data(code: &CodeItem<'_>, node: &Node) -> Option<Vec<Constant>> {
    let data = code
        .bytecode
        .array_data(node.instruction.target(node.pc))
        .ok()?;
    if data.width == 0 {
        return None;
    }

    let little_endian = |bytes: &[u8]| {
        bytes
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | i64::from(byte))
    };
    let elements = data.bytes.chunks(data.width.into());
    Some(elements.map(little_endian).map(Constant::Bits).collect())
}

/// Returns `constant` as an array index or length, if it is from 0 to [`MAX_ARRAY_LENGTH`].
fn index(constant: Option<Constant>) -> Option<usize> {
    let Constant::Bits(bits) = constant? else {
        return None;
    };
    usize::try_from(bits)
        .ok()
        .filter(|&index| index <= MAX_ARRAY_LENGTH)
}

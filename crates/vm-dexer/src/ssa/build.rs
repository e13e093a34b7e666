//! Runs stack code on symbolic values, block by block, and records what it computes.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use vm_dex::write::{Label, Operand, Text};
use vm_dex::{BinOp, InvokeKind, Kind, Op};

use super::arrays::BooleanArrays;
use super::blocks::Outline;
use super::{Block, BlockId, Edge, EdgeId, Graph, Instr, Value};
use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::names::{STRING_BUILDER, kind_of};
use crate::stack::{self, Body, Insn, Slot};

/// The second word of a wide value on the stack, or a local that holds nothing.
const NOTHING: Value = Value::MAX;

/// What a block's parameter costs in all later steps.
const STEPS_PER_PARAMETER: usize = 16;

/// What a synchronized method locks.
pub enum Lock<'a> {
    Receiver,
    Class(&'a Text),
}

/// `parameters` are descriptors, the receiver's included.
pub fn build(
    body: &Body,
    parameters: &[&[u8]],
    lock: Option<Lock<'_>>,
    budget: &mut Budget,
) -> Result<Graph> {
    let mut writes: Vec<u32> = vec![
        1;
        parameters
            .iter()
            .map(|ty| usize::from(kind_of(ty).width()))
            .sum()
    ];
    for insn in &body.insns {
        if let Insn::Load(_, slot) | Insn::Store(_, slot) | Insn::Increment(slot, _) = *insn {
            writes.resize(writes.len().max(slot as usize + 1), 0);
            writes[slot as usize] += u32::from(!matches!(insn, Insn::Load(..)));
        }
    }
    let outline = Outline::new(body, writes.len(), budget)?;
    let mut builder = Builder {
        graph: Graph {
            blocks: outline.spans.iter().map(|_| Block::default()).collect(),
            ..Graph::default()
        },
        arrivals: outline.spans.iter().map(|_| Arrival::default()).collect(),
        locals: vec![NOTHING; writes.len()],
        stack: Vec::new(),
        block: 0,
        line: body.lines[0],
        lock: None,
        boolean_arrays: BooleanArrays::default(),
        outline: &outline,
        writes,
        budget,
    };
    builder.enter_method(parameters, lock)?;
    for &block in &outline.order[1..] {
        builder.run_block(body, block)?;
    }
    let Builder {
        mut graph,
        boolean_arrays,
        budget,
        ..
    } = builder;
    graph.order = outline.order.clone();
    boolean_arrays.retype_accesses(&mut graph, budget)?;
    Ok(graph)
}

/// What a block starts with: its live locals, and then the stack.
#[derive(Default)]
struct Arrival {
    values: Vec<Value>,
    /// For each of the block's parameters, which of the values it is.
    parameters: Vec<usize>,
}

struct Builder<'a> {
    graph: Graph,
    outline: &'a Outline,
    budget: &'a mut Budget,
    /// How many instructions write each local.
    writes: Vec<u32>,
    arrivals: Vec<Arrival>,
    boolean_arrays: BooleanArrays,
    lock: Option<Value>,
    block: BlockId,
    line: u16,
    /// Right only for the live ones. A wide value takes just the first of its two.
    locals: Vec<Value>,
    stack: Vec<Value>,
}

impl Builder<'_> {
    fn enter_method(&mut self, parameters: &[&[u8]], lock: Option<Lock<'_>>) -> Result<()> {
        let mut slot = 0;
        for ty in parameters {
            let value = self.graph.new_value(kind_of(ty));
            self.boolean_arrays.declare(value, ty);
            self.graph.blocks[0].parameters.push(value);
            self.locals[slot] = value;
            slot += self.graph.width(value);
        }
        if let Some(slot) = self
            .outline
            .live_locals(0)
            .find(|&slot| self.locals[slot as usize] == NOTHING)
        {
            return Err(Error::verify(format!(
                "local {slot} may be read before it is written"
            )));
        }
        self.lock = lock.map(|lock| match lock {
            Lock::Receiver => self.locals[0],
            Lock::Class(class) => self.define(
                Op::ConstClass,
                Kind::Object,
                smallvec![],
                Operand::Type(class.clone()),
            ),
        });
        self.on_lock(Op::MonitorEnter);
        self.continue_to(0)
    }

    fn run_block(&mut self, body: &Body, block: BlockId) -> Result<()> {
        let span = &self.outline.spans[block];
        self.block = block;
        self.line = body.lines[span.insns.start];
        self.enter_block()?;
        if span.is_landing {
            // The copy keeps the exception from being an edge's argument, which a `move-exception` could overwrite.
            let caught = self.define(Op::MoveException, Kind::Object, smallvec![], Operand::None);
            let copy = self.define(
                Op::Move(Kind::Object),
                Kind::Object,
                smallvec![caught],
                Operand::None,
            );
            self.push(copy);
        }
        for at in span.insns.clone() {
            self.line = body.lines[at];
            self.run(&body.insns[at])?;
        }
        if body.insns[span.insns.clone()]
            .last()
            .is_none_or(Insn::can_continue)
        {
            self.continue_to(span.insns.end as Label)?;
        }
        self.stack.clear();
        for (class, landing) in &span.catches {
            let edge = self.connect(*landing)?;
            self.graph.blocks[block].catches.push((class.clone(), edge));
        }
        Ok(())
    }

    fn enter_block(&mut self) -> Result<()> {
        let (block, outline) = (self.block, self.outline);
        let is_loop_header = outline.spans[block].is_loop_header;
        let mut slots = outline.live_locals(block);
        self.stack.clear();
        for index in 0..self.arrivals[block].values.len() {
            let slot = slots.next();
            // The edges that close a loop are still to come, and may bring anything that has a second write.
            if is_loop_header && slot.is_none_or(|slot| self.writes[slot as usize] > 1) {
                self.make_parameter(block, index)?;
            }
            let value = self.arrivals[block].values[index];
            match slot {
                Some(slot) => self.locals[slot as usize] = value,
                None => self.stack.push(value),
            }
        }
        if !is_loop_header {
            self.arrivals[block] = Arrival::default();
        }
        Ok(())
    }

    /// Lets the edges into `block` differ in one of the values that it starts with.
    fn make_parameter(&mut self, block: BlockId, index: usize) -> Result<()> {
        let value = self.arrivals[block].values[index];
        // Parameters are made in ascending order, but those of other blocks come between.
        if value == NOTHING
            || self.graph.blocks[block]
                .parameters
                .binary_search(&value)
                .is_ok()
        {
            return Ok(());
        }
        let parameter = self.graph.new_value(self.graph.kind(value));
        let Block {
            parameters,
            entries,
            ..
        } = &mut self.graph.blocks[block];
        self.budget.spend(STEPS_PER_PARAMETER + entries.len())?;
        parameters.push(parameter);
        entries
            .iter()
            .for_each(|&edge| self.graph.edges[edge].arguments.push(value));
        self.arrivals[block].values[index] = parameter;
        self.arrivals[block].parameters.push(index);
        Ok(())
    }

    /// An edge from the current block, which carries the current state.
    fn connect(&mut self, to: BlockId) -> Result<EdgeId> {
        let locals = self
            .outline
            .live_locals(to)
            .map(|slot| self.locals[slot as usize]);
        let values: Vec<Value> = locals.chain(self.stack.iter().copied()).collect();
        self.budget.spend(values.len())?;
        let mut arguments = Vec::new();
        if self.graph.blocks[to].entries.is_empty() {
            self.arrivals[to].values = values;
        } else {
            let kind = |value: Value| self.graph.kinds.get(value as usize);
            if !values.iter().copied().map(kind).eq(self.arrivals[to]
                .values
                .iter()
                .copied()
                .map(kind))
            {
                return Err(self.fault("paths meet with different kinds of values"));
            }
            for (index, &value) in values.iter().enumerate() {
                if value != self.arrivals[to].values[index] {
                    self.make_parameter(to, index)?;
                }
            }
            arguments.extend(
                self.arrivals[to]
                    .parameters
                    .iter()
                    .map(|&index| values[index]),
            );
        }
        let edge = self.graph.edges.len();
        self.graph.edges.push(Edge {
            from: self.block,
            to,
            arguments,
            is_exceptional: self.outline.spans[to].is_landing,
        });
        self.graph.blocks[self.block].exits.push(edge);
        self.graph.blocks[to].entries.push(edge);
        Ok(edge)
    }

    fn continue_to(&mut self, label: Label) -> Result<()> {
        self.graph.blocks[self.block].next = Some(self.connect(self.outline.at(label))?);
        Ok(())
    }

    fn run(&mut self, insn: &Insn) -> Result<()> {
        match *insn {
            Insn::Nop => {}
            Insn::Const(kind, bits) => {
                let value = self.graph.new_value(kind);
                self.graph.blocks[self.block]
                    .instrs
                    .push(Instr::constant(value, kind, bits, self.line));
                self.push(value);
            }
            Insn::Load(kind, slot) => self.push(self.local(kind, slot)?),
            Insn::Store(kind, slot) => self.locals[slot as usize] = self.pop(kind)?,
            Insn::Increment(slot, amount) => {
                let (old, amount) = (
                    self.local(Kind::Single, slot)?,
                    Operand::Literal(amount.into()),
                );
                self.locals[slot as usize] = self.define(
                    Op::BinaryLit(BinOp::Add),
                    Kind::Single,
                    smallvec![old],
                    amount,
                );
            }
            Insn::Pop { words } => self.stack.truncate(self.below(words)?),
            Insn::Dup { words, under } => {
                let (top, bottom) = (self.below(words)?, self.below(words + under)?);
                self.stack.extend_from_within(top..);
                self.stack[bottom..].rotate_right(words.into());
            }
            Insn::Swap => {
                let bottom = self.below(2)?;
                self.stack.swap(bottom, bottom + 1);
            }
            Insn::Compute(op, ref operand) => self.compute(op, operand)?,
            Insn::Goto(target) => self.continue_to(target)?,
            Insn::If(cond, kind, target) => self.branch(Op::If(cond), &[kind, kind], target)?,
            Insn::IfZero(cond, kind, target) => self.branch(Op::IfZero(cond), &[kind], target)?,
            Insn::Switch(ref cases, default) => self.switch(cases, default)?,
            Insn::Return(kind) => {
                self.leave(kind.map_or(Op::ReturnVoid, Op::Return), kind.as_slice())?
            }
            Insn::Unwind => self.leave(Op::Throw, &[Kind::Object])?,
            Insn::Throw => {
                let inputs = self.pop_all(&[Kind::Object])?;
                self.add(Op::Throw, None, inputs, Operand::None);
            }
            Insn::Jsr(_) | Insn::Ret => unreachable!("subroutines are inlined by now"),
        }
        Ok(())
    }

    fn compute(&mut self, op: Op, operand: &Operand) -> Result<()> {
        let (kinds, result) = stack::effect(op, operand)?;
        if kinds
            .iter()
            .map(|kind| usize::from(kind.width()))
            .sum::<usize>()
            > 255
        {
            return Err(self.fault("a call passes more than 255 words"));
        }
        self.budget.spend(kinds.len())?;
        let inputs = self.pop_all(&kinds)?;
        let value = match (op, result) {
            // A cast retypes its register, so it works on a copy. The two share one unless the original lives on.
            (Op::CheckCast, _) => {
                let copy = self.define(Op::Move(Kind::Object), Kind::Object, inputs, Operand::None);
                self.add(op, None, smallvec![copy], operand.clone());
                copy
            }
            _ if returns_receiver(op, operand) => {
                let receiver = inputs[0];
                self.add(op, None, inputs, operand.clone());
                receiver
            }
            (_, Some(kind)) => self.define(op, kind, inputs, operand.clone()),
            (_, None) => {
                self.add(op, None, inputs, operand.clone());
                return Ok(());
            }
        };
        self.boolean_arrays.declare_result(value, operand);
        self.push(value);
        Ok(())
    }

    fn branch(&mut self, op: Op, kinds: &[Kind], target: Label) -> Result<()> {
        let inputs = self.pop_all(kinds)?;
        let edge = self.connect(self.outline.at(target))?;
        self.add(op, None, inputs, Operand::Target(edge as Label));
        Ok(())
    }

    fn switch(&mut self, cases: &[(i32, Label)], default: Label) -> Result<()> {
        let inputs = self.pop_all(&[Kind::Single])?;
        let mut edges: FxHashMap<Label, Label> = FxHashMap::default();
        for &(_, target) in cases {
            if let Entry::Vacant(edge) = edges.entry(target) {
                edge.insert(self.connect(self.outline.at(target))? as Label);
            }
        }
        if let Some((first, last)) = cases.first().zip(cases.last()) {
            // A table is quicker than a search, and worth up to twice the room.
            let span = last.0.abs_diff(first.0) as usize;
            let op = if span < (4 * cases.len()).min(0xffff) {
                Op::PackedSwitch
            } else {
                Op::SparseSwitch
            };
            let cases = cases
                .iter()
                .map(|(key, target)| (*key, edges[target]))
                .collect();
            self.add(op, None, inputs, Operand::Switch(cases));
        }
        self.continue_to(default)
    }

    /// Returns or throws out of the method.
    fn leave(&mut self, op: Op, kinds: &[Kind]) -> Result<()> {
        let inputs = self.pop_all(kinds)?;
        self.on_lock(Op::MonitorExit);
        self.add(op, None, inputs, Operand::None);
        Ok(())
    }

    fn on_lock(&mut self, op: Op) {
        if let Some(lock) = self.lock {
            self.add(op, None, smallvec![lock], Operand::None);
        }
    }

    fn add(
        &mut self,
        op: Op,
        result: Option<Value>,
        inputs: SmallVec<[Value; 4]>,
        operand: Operand,
    ) {
        self.graph.blocks[self.block].instrs.push(Instr {
            op,
            result,
            inputs,
            operand,
            line: self.line,
        });
    }

    fn define(
        &mut self,
        op: Op,
        kind: Kind,
        inputs: SmallVec<[Value; 4]>,
        operand: Operand,
    ) -> Value {
        let value = self.graph.new_value(kind);
        self.add(op, Some(value), inputs, operand);
        value
    }

    fn local(&self, kind: Kind, slot: Slot) -> Result<Value> {
        self.expect(self.locals[slot as usize], kind)
    }

    fn push(&mut self, value: Value) {
        self.stack.push(value);
        self.stack
            .extend((self.graph.kind(value) == Kind::Wide).then_some(NOTHING));
    }

    fn pop(&mut self, kind: Kind) -> Result<Value> {
        let bottom = self.below(kind.width() as u8)?;
        let value = self.expect(self.stack[bottom], kind);
        self.stack.truncate(bottom);
        value
    }

    fn pop_all(&mut self, kinds: &[Kind]) -> Result<SmallVec<[Value; 4]>> {
        let mut values: SmallVec<[Value; 4]> = smallvec![NOTHING; kinds.len()];
        for (value, &kind) in values.iter_mut().zip(kinds).rev() {
            *value = self.pop(kind)?;
        }
        Ok(values)
    }

    /// The height of the stack without its top `words`.
    fn below(&self, words: u8) -> Result<usize> {
        self.stack
            .len()
            .checked_sub(words.into())
            .ok_or_else(|| self.fault("the operand stack underflows"))
    }

    fn expect(&self, value: Value, kind: Kind) -> Result<Value> {
        if self.graph.kinds.get(value as usize) == Some(&kind) {
            return Ok(value);
        }
        Err(self.fault(match kind {
            Kind::Single => "an operand is not an int or a float",
            Kind::Wide => "an operand is not a long or a double",
            Kind::Object => "an operand is not a reference",
        }))
    }

    #[cold]
    fn fault(&self, problem: &str) -> Error {
        Error::verify(if self.line == 0 {
            problem.to_string()
        } else {
            format!("at line {}: {problem}", self.line)
        })
    }
}

/// A chain of these needs no `move-result`. The class is final, so its specification holds for every receiver.
fn returns_receiver(op: Op, operand: &Operand) -> bool {
    let (Op::Invoke(InvokeKind::Virtual), Operand::Method(method)) = (op, operand) else {
        return false;
    };
    *method.name == *b"append"
        && *method.class == *STRING_BUILDER.as_bytes()
        && method.descriptor.ends_with(b")Ljava/lang/StringBuilder;")
}

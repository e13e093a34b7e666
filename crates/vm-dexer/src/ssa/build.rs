//! Builds the static single assignment (SSA) form of a method from its stack code (its decoded
//! bytecode), by abstract interpretation.
//!
//! The builder runs the code with SSA values in place of real ones. A load, a store or a `dup` only
//! moves values between the simulated locals and stack, and emits nothing. A computation emits an
//! instruction and pushes its result:
//!
//! ```text
//! iload_0; istore_1; iload_1; iload_0; iadd; ireturn    =>    v1 = add v0, v0; return v1
//! ```
//!
//! Each block is run once, in reverse postorder, so every edge into it is known beforehand, except
//! for the back edges of loops. A block's entry state is its live locals followed by its stack.
//! Where two edges bring different values for one position, the block gets a *parameter* (a phi
//! function), and each edge passes its own value as the argument.
//!
//! The first block of a loop, its *header*, has to be run before the edges that jump back to it
//! exist. It therefore gets a parameter for every stack entry, and for every live local that the
//! method writes more than once. A live local that is written only once needs no parameter. Valid
//! code never reads a local before writing it, so the write comes before the loop, and the loop
//! cannot change the value. The `prune` module later removes the parameters that turn out to be
//! unnecessary.
//!
//! The builder checks the kinds of values (32-bit, 64-bit or reference) and the height of the
//! stack. It does not check classes.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use vm_dex::write::{Label, Operand, Text};
use vm_dex::{BinOp, InvokeKind, Kind, Op};

use super::arrays::BooleanArrays;
use super::blocks::ControlFlow;
use super::{Block, BlockId, Edge, EdgeId, Graph, Instr, Value};
use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::names::{MAX_ARGUMENT_WORDS, STRING_BUILDER, kind_of, total_words};
use crate::stack::{self, Body, Insn, Slot};

/// Stands for the second word of a wide (64-bit) value on the stack, or for a local that holds
/// nothing.
const NO_VALUE: Value = Value::MAX;

/// The cost of one block parameter, in steps (the units of work that a [`Budget`] counts). It
/// covers the work of all later passes on that parameter.
const STEPS_PER_PARAMETER: usize = 16;

/// A switch becomes a `packed-switch` if its table would have at most this many entries per case.
/// That table has an entry for every key from the lowest to the highest. Indexing it is quicker
/// than searching the table of a `sparse-switch`, and at this limit it is twice as large.
const MAX_ENTRIES_PER_CASE: usize = 4;

/// The most entries that a `packed-switch` can hold.
const MAX_TABLE_ENTRIES: usize = 0xffff;

/// The object that a synchronized method locks.
pub enum Lock<'a> {
    Receiver,
    Class(&'a Text),
}

/// Builds the graph of a method. `parameters` holds the descriptor of each parameter, starting with
/// the receiver if there is one.
pub fn build(
    body: &Body,
    parameters: &[&[u8]],
    lock: Option<Lock<'_>>,
    budget: &mut Budget,
) -> Result<Graph> {
    let writes = count_writes(body, total_words(parameters));
    let flow = ControlFlow::new(body, writes.len(), budget)?;
    let mut builder = Builder {
        graph: Graph {
            blocks: flow.spans.iter().map(|_| Block::default()).collect(),
            ..Graph::default()
        },
        entry_states: flow.spans.iter().map(|_| EntryState::default()).collect(),
        locals: vec![NO_VALUE; writes.len()],
        stack: Vec::new(),
        block: 0,
        line: body.lines[0],
        lock: None,
        boolean_arrays: BooleanArrays::default(),
        flow: &flow,
        writes,
        budget,
    };

    builder.enter_method(parameters, lock)?;
    for &block in &flow.order[1..] {
        builder.run_block(body, block)?;
    }

    let Builder {
        mut graph,
        boolean_arrays,
        budget,
        ..
    } = builder;
    graph.order = flow.order.clone();
    boolean_arrays.retype_accesses(&mut graph, budget)?;
    Ok(graph)
}

/// Returns how many times each local is written. The arrival of an argument counts as a write.
fn count_writes(body: &Body, argument_words: usize) -> Vec<u32> {
    let mut writes = vec![1; argument_words];
    for insn in &body.insns {
        if let Insn::Load(_, slot) | Insn::Store(_, slot) | Insn::Increment(slot, _) = *insn {
            writes.resize(writes.len().max(slot as usize + 1), 0);
            writes[slot as usize] += u32::from(!matches!(insn, Insn::Load(..)));
        }
    }
    writes
}

/// The values with which a block starts.
#[derive(Default)]
struct EntryState {
    /// The values of the block's live locals, followed by those on the stack.
    values: Vec<Value>,
    /// The position in `values` of each of the block's parameters.
    parameters: Vec<usize>,
}

/// The graph under construction, and the simulated frame of the block that is being run.
struct Builder<'a> {
    graph: Graph,
    flow: &'a ControlFlow,
    budget: &'a mut Budget,
    /// The number of writes of each local in the whole method.
    writes: Vec<u32>,
    entry_states: Vec<EntryState>,
    boolean_arrays: BooleanArrays,
    /// The object whose monitor a synchronized method holds.
    lock: Option<Value>,
    block: BlockId,
    line: u16,
    /// The value of each local. Entries for locals that are not live may be stale. A wide value
    /// uses only the first of its two locals.
    locals: Vec<Value>,
    stack: Vec<Value>,
}

impl Builder<'_> {
    /// Fills the entry block, which receives the arguments and locks a synchronized method's
    /// monitor.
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
            .flow
            .live_locals(0)
            .find(|&slot| self.locals[slot as usize] == NO_VALUE)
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
        self.add_monitor_op(Op::MonitorEnter);
        self.continue_to(0)
    }

    /// Translates the instructions of one block, and adds its outgoing edges.
    fn run_block(&mut self, body: &Body, block: BlockId) -> Result<()> {
        let span = &self.flow.spans[block];
        self.block = block;
        self.line = body.lines[span.insns.start];
        self.enter_block()?;
        if span.is_landing_pad {
            // A landing pad is the block that fetches the exception for a handler. It pushes a
            // copy, so that the result of `move-exception` is never passed along an edge. On an
            // edge to another handler, that handler's `move-exception` runs before the edge's
            // moves, and could overwrite the register.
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

        // A throw empties the stack.
        self.stack.clear();
        for (class, landing) in &span.catches {
            let edge = self.connect(*landing)?;
            self.graph.blocks[block].catches.push((class.clone(), edge));
        }
        Ok(())
    }

    /// Loads the current block's entry state into the simulated locals and stack.
    fn enter_block(&mut self) -> Result<()> {
        let block = self.block;
        let flow = self.flow;
        let is_loop_header = flow.spans[block].is_loop_header;
        let mut slots = flow.live_locals(block);
        self.stack.clear();
        for index in 0..self.entry_states[block].values.len() {
            // The entry state lists the live locals first. Once `slots` runs out, the remaining
            // values belong on the stack.
            let slot = slots.next();
            // The back edges are not known yet. They may bring a new value for a stack entry, or
            // for a local that has more than one write.
            if is_loop_header && slot.is_none_or(|slot| self.writes[slot as usize] > 1) {
                self.make_parameter(block, index)?;
            }
            let value = self.entry_states[block].values[index];
            match slot {
                Some(slot) => self.locals[slot as usize] = value,
                None => self.stack.push(value),
            }
        }

        // Only a loop header gets more edges, so any other entry state can be freed.
        if !is_loop_header {
            self.entry_states[block] = EntryState::default();
        }
        Ok(())
    }

    /// Turns position `index` of a block's entry state into a parameter, unless it is one already.
    /// The existing edges pass the value that the position held.
    fn make_parameter(&mut self, block: BlockId, index: usize) -> Result<()> {
        let value = self.entry_states[block].values[index];
        // Values are numbered in order of creation, so a block's parameters are sorted, and a
        // binary search tells whether `value` is one of them.
        if value == NO_VALUE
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
        for &edge in entries.iter() {
            self.graph.edges[edge].arguments.push(value);
        }
        self.entry_states[block].values[index] = parameter;
        self.entry_states[block].parameters.push(index);
        Ok(())
    }

    /// Adds an edge from the current block to `to`, and merges the current locals and stack into
    /// the entry state of `to`.
    fn connect(&mut self, to: BlockId) -> Result<EdgeId> {
        let locals = self
            .flow
            .live_locals(to)
            .map(|slot| self.locals[slot as usize]);
        let values: Vec<Value> = locals.chain(self.stack.iter().copied()).collect();
        self.budget.spend(values.len())?;

        let mut arguments = Vec::new();
        // The first edge into a block sets its entry state. Each later edge must bring values of
        // the same kinds, and turns every position at which it differs into a parameter.
        if self.graph.blocks[to].entries.is_empty() {
            self.entry_states[to].values = values;
        } else {
            let kind = |value: Value| self.graph.kinds.get(value as usize);
            let expected = self.entry_states[to].values.iter().copied().map(kind);
            if !values.iter().copied().map(kind).eq(expected) {
                return Err(self.fault("paths meet with different kinds of values"));
            }
            for (index, &value) in values.iter().enumerate() {
                if value != self.entry_states[to].values[index] {
                    self.make_parameter(to, index)?;
                }
            }
            arguments.extend(
                self.entry_states[to]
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
            is_exceptional: self.flow.spans[to].is_landing_pad,
        });
        self.graph.blocks[self.block].exits.push(edge);
        self.graph.blocks[to].entries.push(edge);
        Ok(edge)
    }

    /// Makes the current block fall through or jump to `label`.
    fn continue_to(&mut self, label: Label) -> Result<()> {
        self.graph.blocks[self.block].next = Some(self.connect(self.flow.at(label))?);
        Ok(())
    }

    /// Simulates one instruction of stack code.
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
                let old = self.local(Kind::Single, slot)?;
                let amount = Operand::Literal(amount.into());
                self.locals[slot as usize] = self.define(
                    Op::BinaryLit(BinOp::Add),
                    Kind::Single,
                    smallvec![old],
                    amount,
                );
            }
            Insn::Pop { words } => self.stack.truncate(self.height_below(words)?),
            Insn::Dup { words, under } => {
                let top = self.height_below(words)?;
                let bottom = self.height_below(words + under)?;
                self.stack.extend_from_within(top..);
                self.stack[bottom..].rotate_right(words.into());
            }
            Insn::Swap => {
                let bottom = self.height_below(2)?;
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

    /// Pops an operation's inputs, emits it, and pushes its result.
    fn compute(&mut self, op: Op, operand: &Operand) -> Result<()> {
        let (kinds, result) = stack::effect(op, operand)?;
        if kinds
            .iter()
            .map(|kind| usize::from(kind.width()))
            .sum::<usize>()
            > MAX_ARGUMENT_WORDS
        {
            return Err(self.fault("a call passes more than 255 words"));
        }
        self.budget.spend(kinds.len())?;
        let inputs = self.pop_all(&kinds)?;
        let value = match (op, result) {
            // In dex a cast changes the verifier's type of its register, so the cast is applied to
            // a copy. The register allocator removes the copy unless the original is used later.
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
        let edge = self.connect(self.flow.at(target))?;
        self.add(op, None, inputs, Operand::Target(edge as Label));
        Ok(())
    }

    /// Emits a switch. Cases that have the same target share one edge.
    fn switch(&mut self, cases: &[(i32, Label)], default: Label) -> Result<()> {
        let inputs = self.pop_all(&[Kind::Single])?;
        let mut edges: FxHashMap<Label, Label> = FxHashMap::default();
        for &(_, target) in cases {
            if let Entry::Vacant(edge) = edges.entry(target) {
                edge.insert(self.connect(self.flow.at(target))? as Label);
            }
        }
        if let Some((first, last)) = cases.first().zip(cases.last()) {
            let span = last.0.abs_diff(first.0) as usize;
            let op = if span < (MAX_ENTRIES_PER_CASE * cases.len()).min(MAX_TABLE_ENTRIES) {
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

    /// Emits a return, or the throw by which [`Insn::Unwind`] passes an exception to the caller. A
    /// synchronized method unlocks its monitor first.
    fn leave(&mut self, op: Op, kinds: &[Kind]) -> Result<()> {
        let inputs = self.pop_all(kinds)?;
        self.add_monitor_op(Op::MonitorExit);
        self.add(op, None, inputs, Operand::None);
        Ok(())
    }

    /// Emits `op` on the monitor of a synchronized method, and nothing in any other method.
    fn add_monitor_op(&mut self, op: Op) {
        if let Some(lock) = self.lock {
            self.add(op, None, smallvec![lock], Operand::None);
        }
    }

    /// Appends an instruction to the current block.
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

    /// Appends an instruction that has a result, and returns the result.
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
        if self.graph.kind(value) == Kind::Wide {
            self.stack.push(NO_VALUE);
        }
    }

    fn pop(&mut self, kind: Kind) -> Result<Value> {
        let bottom = self.height_below(kind.width() as u8)?;
        let value = self.expect(self.stack[bottom], kind);
        self.stack.truncate(bottom);
        value
    }

    /// Pops one value of each kind. Both `kinds` and the result list the deepest value first.
    fn pop_all(&mut self, kinds: &[Kind]) -> Result<SmallVec<[Value; 4]>> {
        let mut values: SmallVec<[Value; 4]> = smallvec![NO_VALUE; kinds.len()];
        for (value, &kind) in values.iter_mut().zip(kinds).rev() {
            *value = self.pop(kind)?;
        }
        Ok(values)
    }

    /// Returns the height of the stack without its top `words`.
    fn height_below(&self, words: u8) -> Result<usize> {
        self.stack
            .len()
            .checked_sub(words.into())
            .ok_or_else(|| self.fault("the operand stack underflows"))
    }

    /// Returns `value`, or fails if it is not a value of the given kind.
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

    /// Returns a verification error that names the current source line, if it is known.
    #[cold]
    fn fault(&self, problem: &str) -> Error {
        Error::verify(if self.line == 0 {
            problem.to_string()
        } else {
            format!("at line {}: {problem}", self.line)
        })
    }
}

/// Returns whether the operation is a call of `StringBuilder.append`, which returns its receiver.
/// Using the receiver as the result saves a `move-result` after each call of a chain. The class is
/// final, so no subclass can return anything else.
fn returns_receiver(op: Op, operand: &Operand) -> bool {
    let (Op::Invoke(InvokeKind::Virtual), Operand::Method(method)) = (op, operand) else {
        return false;
    };
    *method.name == *b"append"
        && *method.class == *STRING_BUILDER.as_bytes()
        && method.descriptor.ends_with(b")Ljava/lang/StringBuilder;")
}

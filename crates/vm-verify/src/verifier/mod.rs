//! Type flow over one method, by ART's rules.
//!
//! Besides the shape of the code ([`FlowGraph`]) and its use of the file's tables ([`constraints`]), on every path:
//! - no register is read before it is written, or as another kind than it holds, and no pair is split;
//! - a reference goes only where its class fits: arguments, receivers, fields, results and `throw`;
//! - an array opcode, and a payload's width, suit the array's type;
//! - an object is constructed once and before any use, and a constructor calls another before it returns;
//! - `move-result` follows a call that has such a result, and `move-exception` is reached only by an exception;
//! - execution never runs off the end, or into a payload.
//!
//! Left to run time are null, bounds, casts, array stores, interface receivers, access, whether members exist and are
//! static, monitors, and the [`Deferred`] checks.

mod calls;
mod instructions;
mod narrowing;
mod registers;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use vm_dex::{
    AccessFlags, ClassDef, CodeItem, Dex, DexPc, EncodedMethod, Instruction, Mutf8, Mutf8Buf, Op, Opcode, Reg,
};

use crate::dataflow::{self, Analysis};
use crate::error::{Result, VerifyError, reject};
use crate::graph::{Block, FlowGraph};
use crate::references::{OBJECT, RefId, References, THROWABLE};
use crate::reg_type::RegType;
use crate::{Hierarchy, constraints};

type Line = dataflow::Line<RegType>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    /// In the order of their pcs.
    pub deferred: Vec<Deferred>,
}

/// A check that a missing class put off. Any object may pass for a missing type, so the code is safe only if, before
/// the instruction runs, the register is found null or an instance of `expected`, or `expected` is missing still.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deferred {
    pub pc: DexPc,
    pub register: Reg,
    pub expected: Mutf8Buf,
}

/// Verifies a method of `class`, and stops at its first fault. `dex` must have passed [`Dex::validate`].
pub fn verify_method(
    dex: &Dex<'_>,
    class: &ClassDef<'_>,
    method: &EncodedMethod,
    hierarchy: &mut dyn Hierarchy,
) -> Result<Verified> {
    let needs_code = !method.access.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE);
    let code = match dex.code(method).map_err(|error| VerifyError::new(0, error))? {
        Some(code) if needs_code => code,
        Some(_) => reject!(0, "the method is abstract or native, but has code"),
        None if needs_code => reject!(0, "the method is neither abstract nor native, but has no code"),
        None => return Ok(Verified::default()),
    };
    let graph = FlowGraph::build(&code)?;
    constraints::check(dex, &code, &graph)?;

    let mut verifier = Verifier::new(dex, class, method, &graph, code, hierarchy);
    let entry = verifier.entry_line(method)?;
    verifier.find_caught_types()?;
    if let Err(error) = dataflow::solve(&graph, &mut verifier, entry.clone()) {
        // Narrowing loads classes, and compilers do not rely on it: so it gets its turn only now.
        if !graph.nodes().iter().any(|node| node.instruction.op() == Op::InstanceOf) {
            return Err(error);
        }
        verifier.narrows = true;
        verifier.deferred.clear();
        dataflow::solve(&graph, &mut verifier, entry)?;
    }
    Ok(Verified { deferred: verifier.deferred.into_iter().collect() })
}

struct Verifier<'a, 'h> {
    dex: &'a Dex<'a>,
    graph: &'a FlowGraph,
    code: CodeItem<'a>,
    class: &'a Mutf8,
    /// `None` in an interface.
    superclass: Option<&'a Mutf8>,
    return_type: &'a Mutf8,
    references: References<'a, 'h>,
    /// What each handler may be given, by its pc.
    caught: FxHashMap<DexPc, RefId>,
    deferred: BTreeSet<Deferred>,
    narrows: bool,
    /// The instruction under way.
    pc: DexPc,
    opcode: Opcode,
}

impl<'a, 'h> Verifier<'a, 'h> {
    fn new(
        dex: &'a Dex<'a>,
        class: &ClassDef<'_>,
        method: &EncodedMethod,
        graph: &'a FlowGraph,
        code: CodeItem<'a>,
        hierarchy: &'h mut dyn Hierarchy,
    ) -> Self {
        Verifier {
            dex,
            graph,
            code,
            class: dex.descriptor(class.class),
            superclass: class.superclass.filter(|_| !class.access.is_interface()).map(|ty| dex.descriptor(ty)),
            return_type: dex.descriptor(dex.proto(dex.method_id(method.method).proto).return_type),
            references: References::new(hierarchy),
            caught: FxHashMap::default(),
            deferred: BTreeSet::new(),
            narrows: false,
            pc: 0,
            opcode: Opcode::Nop,
        }
    }

    /// A slot after the last register. It keeps a copy of `this`, which a constructor may overwrite.
    fn this_slot(&self) -> usize {
        self.graph.registers()
    }

    fn entry_line(&mut self, method: &EncodedMethod) -> Result<Line> {
        let (id, has_receiver) = (self.dex.method_id(method.method), !method.access.is_static());
        let expected = constraints::argument_registers(self.dex, id.proto, has_receiver);
        if expected != self.code.ins.into() {
            reject!(0, "the arguments take {expected} registers, but the code declares {}", self.code.ins);
        }
        let mut line = Line::new(self.this_slot() + 1, RegType::Undefined);
        let mut register = self.code.registers - self.code.ins;
        if has_receiver {
            let this = if self.dex.string(id.name) == "<init>" && self.class != OBJECT {
                line.set(self.this_slot(), RegType::UnconstructedThis);
                RegType::UnconstructedThis
            } else {
                self.type_of(self.class)
            };
            register += registers::write(&mut line, register, this);
        }
        for parameter in self.dex.proto(id.proto).parameters.iter() {
            register += registers::write(&mut line, register, self.type_of(self.dex.descriptor(parameter)));
        }
        Ok(line)
    }

    fn find_caught_types(&mut self) -> Result<()> {
        for handler in self.graph.all_handlers() {
            let class = self.references.named(handler.catch_type.map_or(THROWABLE, |ty| self.dex.descriptor(ty)));
            let caught = self.caught.entry(handler.target).or_insert(class);
            *caught = self.references.merge(*caught, class);
        }
        if self.instruction(0).op() == Op::MoveException {
            reject!(0, "the method starts with move-exception, where nothing has been thrown");
        }
        Ok(())
    }

    fn instruction(&self, node: usize) -> &'a Instruction {
        &self.graph.nodes()[node].instruction
    }
}

impl Analysis for Verifier<'_, '_> {
    type Value = RegType;

    fn merge(&mut self, ours: RegType, theirs: RegType) -> RegType {
        ours.merge(theirs, |a, b| self.references.merge(a, b))
    }

    fn step(&mut self, node: usize, line: &mut Line) -> Result<()> {
        (self.pc, self.opcode) = (self.graph.nodes()[node].pc, self.instruction(node).opcode);
        if let Some(result) = self.execute(node, line)? {
            registers::write(line, self.instruction(node).a, result);
        }
        Ok(())
    }

    fn follow(&mut self, block: &Block, edge: usize, line: &Line) -> Result<Option<Line>> {
        let target = self.graph.blocks()[self.graph.successors(block)[edge] as usize].nodes.start;
        if self.instruction(target).op() == Op::MoveException {
            reject!(self.graph.nodes()[target].pc, "move-exception can be reached without an exception");
        }
        Ok(if self.narrows { self.narrow(block, edge, line) } else { None })
    }
}

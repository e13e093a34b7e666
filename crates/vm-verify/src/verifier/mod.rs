//! Type flow over one method, by ART's rules.
//!
//! Besides the shape of the code ([`FlowGraph`]) and its use of the file's tables ([`constraints`]), on every path:
//! - no register is read before it is written, or as another kind than it holds, and no pair is split;
//! - a reference goes only where its class fits: arguments, receivers, fields, results and `throw`;
//! - an array opcode, and a payload's width, suit the array's type;
//! - an object is constructed once and before any use, and a constructor calls another before it returns;
//! - `move-result` follows a call that has such a result, and `move-exception` is reached only by an exception;
//! - while a monitor is held, a try catches everything ([`locks`]);
//! - execution never runs off the end, or into a payload.
//!
//! Left to run time are null, bounds, casts, array stores, interface receivers, access, whether members exist and are
//! static, and the [`Deferred`] checks.
//!
//! Compilers' output passes at the first attempt. A method that fails gets two more, with those of ART's concessions
//! that load classes or slow the method down: first [`narrowing`], and then [`pruning`] as well.

mod calls;
mod instructions;
mod narrowing;
mod pruning;
mod registers;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::{
    AccessFlags, ClassDef, CodeItem, Dex, DexPc, EncodedMethod, Instruction, MemberIdx, Mutf8, Op,
    Opcode,
};

use crate::dataflow::{self, Analysis};
use crate::error::{Result, VerifyError, reject};
use crate::graph::{Block, FlowGraph};
use crate::members::owner;
use crate::references::{OBJECT, References, THROWABLE};
use crate::reg_type::RegType;
use crate::{Check, Deferred, Hierarchy, constraints, flags, locks};

type Line = dataflow::Line<RegType>;

/// The classes that each handler catches, by its pc.
type Caught<'a> = FxHashMap<DexPc, SmallVec<[&'a Mutf8; 2]>>;

/// Which rules apply beyond those that make code safe to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// For code converted from a class file: none that a JVM lacks.
    ClassFile,
    /// For running dex: ART's, but for two on arrays of interfaces, which what `minidvm dex` writes may break.
    Dex,
    /// For predicting a device's verdict: all of ART's, as they apply to an app with a recent target.
    Device,
}

/// The verdict on a method that passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    /// Sorted, and so in the order of their pcs.
    pub deferred: Vec<Deferred>,
}

/// Verifies a method by [`Rules::Dex`].
pub fn verify_method(
    dex: &Dex<'_>,
    class: &ClassDef<'_>,
    method: &EncodedMethod,
    hierarchy: &mut dyn Hierarchy,
) -> Result<Verified> {
    verify_method_by(Rules::Dex, dex, class, method, hierarchy)
}

/// Verifies a method of `class`, and stops at its first fault. `dex` must have passed [`Dex::validate`].
pub fn verify_method_by(
    rules: Rules,
    dex: &Dex<'_>,
    class: &ClassDef<'_>,
    method: &EncodedMethod,
    hierarchy: &mut dyn Hierarchy,
) -> Result<Verified> {
    if rules != Rules::ClassFile {
        flags::check_method(dex, class, method)?;
    }
    let needs_code = !method
        .access
        .intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE);
    let code = match dex
        .code(method)
        .map_err(|error| VerifyError::new(0, error))?
    {
        Some(code) if needs_code => code,
        Some(_) => reject!(0, "the method is abstract or native, but has code"),
        None if needs_code => reject!(
            0,
            "the method is neither abstract nor native, but has no code"
        ),
        None => return Ok(Verified::default()),
    };
    let graph = FlowGraph::build(&code)?;
    constraints::check_all(dex, &graph)?;

    let attempt = |graph: &FlowGraph, narrows: bool, hierarchy: &mut dyn Hierarchy| {
        Verifier {
            narrows,
            ..Verifier::new(rules, dex, class, method, graph, code, hierarchy)
        }
        .run(method)
    };
    let mut verdict = attempt(&graph, false, hierarchy);
    if verdict.is_err()
        && graph
            .nodes()
            .iter()
            .any(|node| node.instruction.op() == Op::InstanceOf)
    {
        verdict = attempt(&graph, true, hierarchy);
    }
    let deferred = verdict.or_else(|error| {
        let cuts = pruning::find_cuts(rules, dex, &graph, hierarchy);
        if cuts.is_empty() {
            return Err(error);
        }
        let mut deferred = attempt(&FlowGraph::build_with(&code, &cuts)?, true, hierarchy)?;
        deferred.extend(cuts);
        Ok(deferred)
    })?;
    Ok(Verified {
        deferred: deferred.into_iter().collect(),
    })
}

fn caught_classes<'a>(dex: &Dex<'a>, graph: &FlowGraph) -> Caught<'a> {
    let mut caught = Caught::default();
    for handler in graph.all_handlers() {
        let class = handler
            .catch_type
            .map_or(THROWABLE, |ty| dex.descriptor(ty));
        caught.entry(handler.target).or_default().push(class);
    }
    for classes in caught.values_mut() {
        classes.sort_unstable();
        classes.dedup();
    }
    caught
}

/// One attempt to verify a method.
struct Verifier<'a, 'h> {
    rules: Rules,
    dex: &'a Dex<'a>,
    graph: &'a FlowGraph,
    code: CodeItem<'a>,
    class: &'a Mutf8,
    /// `None` in an interface.
    superclass: Option<&'a Mutf8>,
    return_type: &'a Mutf8,
    references: References<'a, 'h>,
    caught: Caught<'a>,
    deferred: BTreeSet<Deferred>,
    /// The returns whose value was too wide for the method's type when they were last visited.
    wide_returns: BTreeMap<DexPc, VerifyError>,
    narrows: bool,
    /// The instruction under way.
    pc: DexPc,
    opcode: Opcode,
}

impl<'a, 'h> Verifier<'a, 'h> {
    fn new(
        rules: Rules,
        dex: &'a Dex<'a>,
        class: &ClassDef<'_>,
        method: &EncodedMethod,
        graph: &'a FlowGraph,
        code: CodeItem<'a>,
        hierarchy: &'h mut dyn Hierarchy,
    ) -> Self {
        Verifier {
            rules,
            dex,
            graph,
            code,
            class: dex.descriptor(class.class),
            superclass: class
                .superclass
                .filter(|_| !class.access.is_interface())
                .map(|ty| dex.descriptor(ty)),
            return_type: dex.descriptor(dex.proto(dex.method_id(method.method).proto).return_type),
            references: References::new(hierarchy, rules),
            caught: caught_classes(dex, graph),
            deferred: BTreeSet::new(),
            wide_returns: BTreeMap::new(),
            narrows: false,
            pc: 0,
            opcode: Opcode::Nop,
        }
    }

    fn run(mut self, method: &EncodedMethod) -> Result<BTreeSet<Deferred>> {
        let entry = self.entry_line(method)?;
        if self.instruction(0).op() == Op::MoveException {
            reject!(
                0,
                "the method starts with move-exception, where nothing has been thrown"
            );
        }
        dataflow::solve(self.graph, &mut self, entry)?;
        if let Some((_, error)) = self.wide_returns.pop_first() {
            return Err(error);
        }
        self.check_locks()?;
        Ok(self.deferred)
    }

    fn check_locks(&mut self) -> Result<()> {
        let locking = locks::analyze(self.dex, self.graph)?;
        if let Some(error) = locking.unguarded
            && self.rules != Rules::ClassFile
        {
            return Err(error);
        }
        if locking.is_unbalanced {
            for node in self.graph.nodes() {
                if matches!(
                    node.instruction.op(),
                    Op::MonitorEnter | Op::MonitorExit | Op::Return(_) | Op::ReturnVoid
                ) {
                    self.deferred.insert(Deferred {
                        pc: node.pc,
                        check: Check::CountLocks,
                    });
                }
            }
        }
        Ok(())
    }

    /// A slot after the last register. It keeps a copy of `this`, which a constructor may overwrite.
    fn this_slot(&self) -> usize {
        self.graph.registers()
    }

    fn entry_line(&mut self, method: &EncodedMethod) -> Result<Line> {
        let (id, has_receiver) = (
            self.dex.method_id(method.method),
            !method.access.is_static(),
        );
        let expected = constraints::argument_registers(self.dex, id.proto, has_receiver);
        if expected != self.code.ins.into() {
            reject!(
                0,
                "the arguments take {expected} registers, but the code declares {}",
                self.code.ins
            );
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
            register += registers::write(
                &mut line,
                register,
                self.type_of(self.dex.descriptor(parameter)),
            );
        }
        Ok(line)
    }

    /// The flags of a member, if the reference names this class, and this class declares it.
    fn own_member(&mut self, member: MemberIdx) -> Option<AccessFlags> {
        if self.dex.descriptor(owner(self.dex, member)) != self.class {
            return None;
        }
        self.references.hierarchy.own_member(self.dex, member)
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
        constraints::check_reached(
            self.dex,
            self.class,
            &self.code,
            &self.graph.nodes()[node],
            self.rules,
        )?;
        if let Some(result) = self.execute(node, line)? {
            registers::write(line, self.instruction(node).a, result);
        }
        Ok(())
    }

    fn follow(&mut self, block: &Block, edge: usize, line: &Line) -> Result<Option<Line>> {
        let target = self.graph.blocks()[self.graph.successors(block)[edge] as usize]
            .nodes
            .start;
        if self.instruction(target).op() == Op::MoveException {
            reject!(
                self.graph.nodes()[target].pc,
                "move-exception can be reached without an exception"
            );
        }
        Ok(if self.narrows {
            self.narrow(block, edge, line)
        } else {
            None
        })
    }
}

//! Bytecode verification by type inference, for one method at a time and by ART's rules.
//!
//! The verifier is an abstract interpreter: it runs the method on types instead of values. Starting
//! from the types of the arguments, it checks each instruction against the types in its source
//! registers and gives the destination register the type of the result. Where paths meet it merges
//! the types ([`crate::reg_type`]), and [`dataflow`] repeats this until nothing changes. The final
//! types hold on every path, so an instruction that passes is safe on every path.
//!
//! ```text
//!       if-eqz v1, end
//!       const-string v0, "a"   # v0 is a String.
//! end:  return-object v0       # Rejected: v0 is unwritten if the branch was taken.
//! ```
//!
//! [`FlowGraph`] checks the structure of the code, and [`static_checks`] checks its use of the
//! file's tables. This module checks that, on every path:
//!
//! - No register is read before it is written, or as a different kind than it holds, and no
//!   register pair is split.
//! - A reference is used only where its class fits: as an argument, a receiver, a field value, a
//!   result or the operand of `throw`.
//! - The opcode of an array access matches the array's type, and so does the element size in the
//!   data of a `fill-array-data`.
//! - A new object's constructor is called exactly once, before any use of the object, and a
//!   constructor calls another constructor before it returns.
//! - `move-result` follows a call that has such a result, and only an exception reaches
//!   `move-exception`.
//! - While a monitor is held, every try range has a catch-all handler (see [`locks`]).
//! - Execution never runs off the end of the code, or into a payload (a data table among the
//!   instructions).
//!
//! The VM checks the rest at run time: null references, array bounds, casts, array stores, the
//! receivers of interface calls, access rights, whether members exist and are static, and the
//! [`Deferred`] checks.
//!
//! Code from a compiler passes at the first attempt. A method that fails gets up to two more
//! attempts, each of which accepts more of the code that ART accepts. The second attempt adds
//! [`narrowing`], which learns types from `instance-of` tests. The third also adds [`pruning`],
//! which ignores code that can never run. The first attempt does without both, because they load
//! more classes, and a pruned method needs checks at run time.

mod arrays;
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
use crate::deferred::{Check, Deferred};
use crate::descriptors::{OBJECT, THROWABLE};
use crate::error::{Result, VerifyError, reject};
use crate::graph::{Block, FlowGraph, Node};
use crate::hierarchy::Hierarchy;
use crate::members::owner;
use crate::references::ReferenceTypes;
use crate::reg_type::RegType;
use crate::rules::Rules;
use crate::{flags, locks, static_checks};

/// The type of each register at one point in the code, and one extra slot: see
/// [`Verifier::this_slot`].
type RegisterLine = dataflow::RegisterLine<RegType>;

/// Maps the pc of each exception handler to the classes that it catches.
type Caught<'a> = FxHashMap<DexPc, SmallVec<[&'a Mutf8; 2]>>;

/// The result of verifying a method that passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    /// The checks that the interpreter must make as the method runs, sorted by pc.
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

/// Verifies a method of `class` by the given rules, and stops at the first error. `dex` must at
/// least have passed [`Dex::validate_ids`].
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
    let code = dex
        .code(method)
        .map_err(|error| VerifyError::new(0, error))?;
    let code = match code {
        Some(code) if needs_code => code,
        Some(_) => reject!(0, "the method is abstract or native, but has code"),
        None if needs_code => reject!(
            0,
            "the method is neither abstract nor native, but has no code"
        ),
        None => return Ok(Verified::default()),
    };

    let graph = FlowGraph::build(&code)?;
    static_checks::check_all(dex, &graph)?;

    let attempt = |graph: &FlowGraph, narrows: bool, hierarchy: &mut dyn Hierarchy| {
        Verifier {
            narrows,
            ..Verifier::new(rules, dex, class, method, graph, code, hierarchy)
        }
        .run(method)
    };

    let mut verdict = attempt(&graph, false, hierarchy);
    let is_instance_of = |node: &Node| node.instruction.op() == Op::InstanceOf;
    if verdict.is_err() && graph.nodes().iter().any(is_instance_of) {
        verdict = attempt(&graph, true, hierarchy);
    }

    let deferred = match verdict {
        Ok(deferred) => deferred,
        Err(error) => {
            // The last attempt runs on a graph without the edges that can never be taken. Each
            // *cut* is a run-time check that stops control from taking such an edge.
            let cuts = pruning::find_cuts(rules, dex, &graph, hierarchy);
            if cuts.is_empty() {
                return Err(error);
            }
            let pruned = FlowGraph::build_with(&code, &cuts)?;
            let mut deferred = attempt(&pruned, true, hierarchy)?;
            deferred.extend(cuts);
            deferred
        }
    };
    Ok(Verified {
        deferred: deferred.into_iter().collect(),
    })
}

/// Collects the classes that each handler catches. A catch-all handler catches `Throwable`.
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

/// The state of one attempt to verify a method.
struct Verifier<'a, 'h> {
    rules: Rules,
    dex: &'a Dex<'a>,
    graph: &'a FlowGraph,
    code: CodeItem<'a>,
    /// The class that declares the method.
    class: &'a Mutf8,
    /// The superclass of `class`, or `None` if `class` is an interface or `Object`.
    superclass: Option<&'a Mutf8>,
    return_type: &'a Mutf8,
    /// The reference types that occur in the method, and the class hierarchy that relates them.
    references: ReferenceTypes<'a, 'h>,
    caught: Caught<'a>,
    /// The checks that have been left to the interpreter so far.
    deferred: BTreeSet<Deferred>,
    /// The pending error for each return instruction whose value was out of range for the method's
    /// return type, such as a `short` that is returned as a `byte`. A later visit to the
    /// instruction may remove its error.
    wide_returns: BTreeMap<DexPc, VerifyError>,
    /// Whether this attempt applies [`narrowing`].
    narrows: bool,
    /// The pc of the instruction being checked.
    pc: DexPc,
    /// The opcode of the instruction being checked, for error messages.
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
        let superclass = if class.access.is_interface() {
            None
        } else {
            class.superclass.map(|ty| dex.descriptor(ty))
        };
        Verifier {
            rules,
            dex,
            graph,
            code,
            class: dex.descriptor(class.class),
            superclass,
            return_type: dex.descriptor(dex.proto(dex.method_id(method.method).proto).return_type),
            references: ReferenceTypes::new(hierarchy, rules),
            caught: caught_classes(dex, graph),
            deferred: BTreeSet::new(),
            wide_returns: BTreeMap::new(),
            narrows: false,
            pc: 0,
            opcode: Opcode::Nop,
        }
    }

    /// Verifies the method, and returns the checks that are left to the interpreter.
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

    /// Runs the analysis of locks. If it cannot prove that the method releases every lock that it
    /// takes, in reverse order, the method still passes, but the interpreter must count its locks.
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

    /// Returns the index of the extra slot that a [`RegisterLine`] has after the last register. In
    /// a constructor, the slot holds the type of `this`. It therefore records whether another
    /// constructor has been called, even if the code overwrites the register that held `this`.
    fn this_slot(&self) -> usize {
        self.graph.registers()
    }

    /// Returns the types at the method's entry. The arguments occupy the last registers, and the
    /// other registers are undefined.
    fn entry_line(&mut self, method: &EncodedMethod) -> Result<RegisterLine> {
        let id = self.dex.method_id(method.method);
        let has_receiver = !method.access.is_static();
        let expected = static_checks::argument_registers(self.dex, id.proto, has_receiver);
        if expected != self.code.ins.into() {
            reject!(
                0,
                "the arguments take {expected} registers, but the code declares {}",
                self.code.ins
            );
        }

        let mut line = RegisterLine::new(self.this_slot() + 1, RegType::Undefined);
        let mut register = self.code.registers - self.code.ins;
        if has_receiver {
            // `Object` has no superclass, so its constructor need not call another one.
            let this = if self.dex.string(id.name) == "<init>" && self.class != OBJECT {
                line.set(self.this_slot(), RegType::UnconstructedThis);
                RegType::UnconstructedThis
            } else {
                self.type_of(self.class)
            };
            register += registers::write(&mut line, register, this);
        }
        for parameter in self.dex.proto(id.proto).parameters.iter() {
            let ty = self.type_of(self.dex.descriptor(parameter));
            register += registers::write(&mut line, register, ty);
        }
        Ok(line)
    }

    /// Returns the flags of `member` if it is declared by the class being verified. Returns `None`
    /// if that class only inherits it, or if the member reference names another class.
    fn own_member(&mut self, member: MemberIdx) -> Option<AccessFlags> {
        if self.dex.descriptor(owner(self.dex, member)) != self.class {
            return None;
        }
        self.references.hierarchy.own_member(self.dex, member)
    }

    /// Returns the instruction of the node with this index.
    fn instruction(&self, node: usize) -> &'a Instruction {
        &self.graph.nodes()[node].instruction
    }
}

impl Analysis for Verifier<'_, '_> {
    type Value = RegType;

    fn merge(&mut self, ours: RegType, theirs: RegType) -> RegType {
        ours.merge(theirs, |a, b| self.references.merge(a, b))
    }

    fn step(&mut self, node: usize, line: &mut RegisterLine) -> Result<()> {
        self.pc = self.graph.nodes()[node].pc;
        self.opcode = self.instruction(node).opcode;
        static_checks::check_reached(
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

    fn follow(
        &mut self,
        block: &Block,
        edge: usize,
        line: &RegisterLine,
    ) -> Result<Option<RegisterLine>> {
        // The solver calls this only for branches and fall-through, never for exception edges.
        let successor = self.graph.successors(block)[edge] as usize;
        let target = self.graph.blocks()[successor].nodes.start;
        if self.instruction(target).op() == Op::MoveException {
            reject!(
                self.graph.nodes()[target].pc,
                "move-exception can be reached without an exception"
            );
        }
        if !self.narrows {
            return Ok(None);
        }
        Ok(self.narrow(block, edge, line))
    }
}

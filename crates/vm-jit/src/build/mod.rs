//! The graph builder: translates a method's dex code into SSA form, and inlines calls as it goes.
//!
//! The builder interprets the code abstractly. It keeps the SSA value that each dex register holds,
//! and appends instructions to the *open block*, which is the block that has no terminator yet. A
//! *node* is one dex instruction, and a *dex block* is a basic block of them; both are numbered by
//! the verifier's flow graph.
//!
//! The interpreter *links* an instruction that names a class, member or string when it first runs
//! it: it resolves the name and caches the result. The builder speculates that code which has not
//! run yet never will, and translates only code that has run. In place of an instruction that the
//! interpreter has never linked, a receiver class that a call has never seen, or a handler that has
//! never caught anything, it emits a *deoptimisation*: the compiled code hands its registers to the
//! interpreter, which finishes the method.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `body`, `plan` | Analyse a method, and choose the order of its blocks |
//! | `blocks` | Construct SSA at joins and loops |
//! | `instructions`, `fields`, `exceptions` | Translate each instruction |
//! | `calls`, `inlining`, `intrinsics`, `method_handles`, `var_handles` | Translate calls |
//! | `emit`, `needed_registers` | Append instructions, with their deoptimisation states |

mod blocks;
mod body;
mod calls;
mod emit;
mod exceptions;
mod fields;
mod inlining;
mod instructions;
mod intrinsics;
mod method_handles;
mod needed_registers;
mod plan;
mod var_handles;

use std::rc::Rc;

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;
use vm_dex::{Kind, Reg};
use vm_interp::api::{ClassRef, Field, Method, Vm};

use self::blocks::{Edge, Header};
use self::body::Body;
use self::plan::{Plan, Step};
use crate::compiled::CompilationUnit;
use crate::folded::FoldedObjects;
use crate::ir::{
    Block, ENTRY, Graph, Id, InlineScope, InlineScopeId, Inst, OnThrow, Op, Point, RuntimeCall,
    Site, Value,
};
use crate::trap_history::TrapHistory;

/// The most values and blocks that a graph may have. A method of permitted length can still need
/// far more, with a phi for each of a thousand registers at each block, or with thousands of
/// switches that share one large table.
const LARGEST_GRAPH: usize = 200_000;

/// Says that control cannot get past what was just translated, and that the open block has been
/// closed. It is not a failure; it is returned as an `Err` so that `?` skips the rest of the dex
/// block.
struct Unreachable;
/// The result of translating something that control may or may not get past.
type Reachable<T = ()> = Result<T, Unreachable>;

/// A method that is ready to be translated: its analysed code, and the order of its blocks.
type Analysed = (Rc<Body>, Rc<Plan>);

/// The SSA value that each dex register holds, or `None` if it holds nothing usable. A wide value
/// is in the first register of its pair.
type Registers = Vec<Option<Value>>;

/// The builder's state for one method that it is translating: the compiled method, or a callee that
/// it is inlining.
struct InlineFrame {
    scope: InlineScopeId,
    body: Rc<Body>,
    plan: Rc<Plan>,
    /// The step that is being translated. A *step* is one copy of a dex block; the plan copies some
    /// blocks in order to rotate or peel a loop.
    step: Step,
    /// The instruction that is being translated. In a caller's frame, this is the inlined call.
    node: usize,
    registers: Registers,
    /// The result of the last call, which a `move-result` picks up.
    result: Option<Value>,
    /// For each step that is still to be translated, the forward edges that lead to it so far.
    incoming: SecondaryMap<Step, Vec<Edge>>,
    /// For each step that starts a cycle and has been reached, the block and phis that back edges
    /// lead to.
    headers: SecondaryMap<Step, Option<Header>>,
    /// For an inlined method, the blocks that end in a return, each with its result. They stay open
    /// until the caller joins them.
    returns: Vec<(Block, Option<Value>)>,
}

/// The state of one translation.
struct Builder<'a> {
    vm: &'static Vm,
    trap_history: &'a TrapHistory,
    /// Whether each call must first test whether a method trace, which records every call, is
    /// running.
    may_be_traced: bool,
    graph: Graph,
    /// The open block, to which instructions are appended.
    block: Block,
    /// The compiled method, followed by the callees that are being inlined into it, innermost last.
    frames: Vec<InlineFrame>,
    /// A cache of the callees that have been analysed. `None` marks a method that cannot be
    /// compiled.
    bodies: FxHashMap<Id<&'static Method>, Option<Analysed>>,
    /// A cache of whether each static field can be folded to a constant.
    constant_fields: FxHashMap<Id<&'static Field>, bool>,
    /// The number of dex instructions in the methods that have been translated so far. It is
    /// charged against the inlining budget.
    size: usize,
    /// For each object and field offset, the value that was last stored there. This map, `sources`
    /// and `likely_classes` hold only guesses, which steer inlining. Compiled code that relies on a
    /// guess must test it at run time.
    stored: FxHashMap<(Value, u32), Value>,
    /// For each load of a final field, the stored value that it probably yields.
    sources: FxHashMap<Value, Value>,
    /// The class that each value probably has, from its declared type or from the last test of it.
    likely_classes: FxHashMap<Value, ClassRef>,
}

/// Builds the graph for a compilation unit. Returns `None` if the method cannot be compiled (see
/// [`Body::of`]) or if its graph grows too large.
pub fn build(
    vm: &'static Vm,
    unit: CompilationUnit,
    trap_history: &TrapHistory,
    folded: &'static FoldedObjects,
    may_be_traced: bool,
) -> Option<Graph> {
    let body = Rc::new(Body::of(vm, unit.method.0)?);
    let plan = Rc::new(Plan::new(&body, unit.osr_pc, trap_history));
    let graph = Graph::new(vm.memory(), folded);
    let mut builder = Builder {
        vm,
        trap_history,
        may_be_traced,
        graph,
        block: ENTRY,
        frames: Vec::new(),
        bodies: FxHashMap::default(),
        constant_fields: FxHashMap::default(),
        size: 0,
        stored: FxHashMap::default(),
        sources: FxHashMap::default(),
        likely_classes: FxHashMap::default(),
    };

    builder.push_frame(body.clone(), plan);
    match unit.osr_pc {
        Some(pc) => builder.take_interpreted_registers(body.graph.block_at(pc)),
        None => builder.take_arguments(unit.method.0),
    }

    // The code starts with a stack check, which is also a safepoint poll.
    let point = Point {
        pc: unit.osr_pc.unwrap_or(0),
        ..Point::ENTRY
    };
    let site = Site {
        point,
        runtime_call: RuntimeCall::Enter,
        on_throw: OnThrow::Propagate,
        registers: Vec::new(),
    };
    let site = Some(builder.graph.sites.push(site));
    builder.append(Inst {
        site,
        ..Inst::new(Op::Enter, &[], None)
    });

    builder.translate_frame();
    if builder.is_too_large() {
        None
    } else {
        Some(builder.graph)
    }
}

impl Builder<'_> {
    /// Returns whether the graph has outgrown its limit. The builder then stops, and leaves the
    /// graph unfinished.
    fn is_too_large(&self) -> bool {
        self.graph.insts.len() + self.graph.blocks.len() > LARGEST_GRAPH
    }

    /// Starts a whole method: makes a parameter for each argument, and puts it in its register.
    fn take_arguments(&mut self, method: &'static Method) {
        let parameter =
            |(index, kind)| self.append(Inst::new(Op::Parameter(index), &[], Some(kind)));
        let arguments: Vec<Value> = (0..).zip(method.argument_kinds()).map(parameter).collect();
        if !method.is_static() {
            self.graph.receiver = Some(arguments[0]);
            self.declare(arguments[0], Some(method.class()));
        }
        let explicit = &arguments[usize::from(!method.is_static())..];
        let types = method.dex().proto(method.proto()).parameters.iter();
        for (&argument, declared) in explicit.iter().zip(types) {
            self.declare(argument, method.unit().resolved_type(declared));
        }

        self.set_arguments(&arguments);
    }

    /// Starts code for on-stack replacement: makes a parameter for each register of the interpreted
    /// frame that is live at the start of this dex block.
    fn take_interpreted_registers(&mut self, block: usize) {
        for &(register, kind) in self.frame().body.clone().inputs(block) {
            let value = match blocks::value_kind(kind) {
                Some(kind) => self.append(Inst::new(Op::Parameter(register), &[], Some(kind))),
                None => self.graph.int(0),
            };
            self.set(register, value);
        }
    }

    /// Begins the translation of a method, in a new inline scope. A scope identifies the compiled
    /// method, or one inlined copy of a callee, in the graph.
    fn push_frame(&mut self, body: Rc<Body>, plan: Rc<Plan>) {
        let caller = self
            .frames
            .len()
            .checked_sub(1)
            .map(|depth| self.point(depth));
        self.size += plan.size;
        self.frames.push(InlineFrame {
            scope: self.graph.scopes.push(InlineScope {
                method: body.method,
                caller,
            }),
            step: plan.flow.order[0],
            node: 0,
            registers: vec![None; body.graph.registers()],
            result: None,
            incoming: SecondaryMap::new(),
            headers: SecondaryMap::new(),
            returns: Vec::new(),
            body,
            plan,
        });
    }

    /// Puts the arguments in the last registers of the innermost frame, where dex code expects
    /// them.
    fn set_arguments(&mut self, arguments: &[Value]) {
        let item = self.frame().body.item;
        let mut register = item.registers - item.ins;
        for &argument in arguments {
            self.set(register, argument);
            register += self.graph[argument].kind.map_or(1, Kind::width);
        }
    }

    /// Returns the innermost frame.
    fn frame(&self) -> &InlineFrame {
        self.frames.last().expect("a method is being translated")
    }

    fn frame_mut(&mut self) -> &mut InlineFrame {
        self.frames
            .last_mut()
            .expect("a method is being translated")
    }

    /// Returns the depth of the innermost frame. The compiled method has depth 0.
    fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    /// Returns the position (inline scope and dex pc) of the instruction that the frame at `depth`
    /// is translating.
    fn point(&self, depth: usize) -> Point {
        let frame = &self.frames[depth];
        Point {
            scope: frame.scope,
            pc: frame.body.node(frame.node).pc,
        }
    }

    /// Returns the value in a register of the innermost frame.
    fn get(&self, register: Reg) -> Value {
        self.frame().registers[usize::from(register)]
            .expect("verified code reads only registers that it has written")
    }

    fn set(&mut self, register: Reg, value: Value) {
        self.set_maybe(register, Some(value));
    }

    /// Sets a register of the innermost frame, or marks it as unusable if `value` is `None`.
    fn set_maybe(&mut self, register: Reg, value: Option<Value>) {
        let graph = &self.graph;
        let frame = self
            .frames
            .last_mut()
            .expect("a method is being translated");
        write_register(graph, &mut frame.registers, register, value);
    }
}

/// Writes a register. A wide value takes two registers, so this also clears a wide value whose
/// upper half is overwritten, and the register that a new wide value's upper half covers.
fn write_register(graph: &Graph, registers: &mut Registers, register: Reg, value: Option<Value>) {
    let index = usize::from(register);
    let is_wide = |held: Option<Value>| held.is_some_and(|value| graph.is_wide(value));
    if index > 0 && is_wide(registers[index - 1]) {
        registers[index - 1] = None;
    }
    registers[index] = value;
    if is_wide(value) {
        registers[index + 1] = None;
    }
}

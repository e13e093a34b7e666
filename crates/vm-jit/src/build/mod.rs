//! From dex to SSA, inlining on the way.
//!
//! Only what has run is translated. An instruction that the interpreter never linked, a receiver that a call has never
//! seen and a handler that has never been needed each become an *exit*: the code hands its registers to the
//! interpreter, which finishes the method.

mod blocks;
mod body;
mod calls;
mod emit;
mod errors;
mod exceptions;
mod fields;
mod handles;
mod inlining;
mod instructions;
mod intrinsics;
mod plan;
mod variables;

use std::rc::Rc;

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;
use vm_dex::{Kind, Reg};
use vm_interp::{Class, Field, Method, Vm};

use self::blocks::{Edge, Header};
use self::body::Body;
use self::plan::{Plan, Step};
use crate::compiled::Unit;
use crate::feedback::Feedback;
use crate::folded::FoldedObjects;
use crate::ir::{
    Action, Block, ENTRY, Graph, Id, Inst, OnThrow, Op, Point, Scope, ScopeId, Site, Value,
};

/// The most values and blocks that a graph may have. A method of permitted length can still need far more, with a phi
/// for each of a thousand registers at each block, or with thousands of switches that share one large table.
const LARGEST_GRAPH: usize = 200_000;

/// Control cannot get past what was just translated, and its block is closed.
struct Dead;
type Live<T = ()> = Result<T, Dead>;

type Analysed = (Rc<Body>, Rc<Plan>);

/// What each register holds. A wide value is in the first of its two.
type Registers = Vec<Option<Value>>;

/// A method in the middle of being translated: the compiled one, or one being inlined.
struct Frame {
    scope: ScopeId,
    body: Rc<Body>,
    plan: Rc<Plan>,
    step: Step,
    node: usize,
    registers: Registers,
    /// For a `move-result`.
    result: Option<Value>,
    incoming: SecondaryMap<Step, Vec<Edge>>,
    headers: SecondaryMap<Step, Option<Header>>,
    /// Blocks that end with a return from an inlined method, which are still open.
    returns: Vec<(Block, Option<Value>)>,
}

struct Builder<'a> {
    vm: &'static Vm,
    feedback: &'a Feedback,
    /// Whether each call must first test for a method trace.
    may_be_traced: bool,
    graph: Graph,
    /// The open block.
    block: Block,
    /// Outermost first.
    frames: Vec<Frame>,
    bodies: FxHashMap<Id<Method>, Option<Analysed>>,
    constant_fields: FxHashMap<Id<Field>, bool>,
    /// How many dex instructions the methods translated so far have.
    size: usize,
    /// Guesses, which need a guard: the value that was last stored in a field of a new object, the value that a load
    /// therefore yields, and the class that a value was declared or last tested to have.
    stored: FxHashMap<(Value, u32), Value>,
    sources: FxHashMap<Value, Value>,
    likely: FxHashMap<Value, &'static Class>,
}

/// `None` if the method is too large.
pub fn build(
    vm: &'static Vm,
    unit: Unit,
    feedback: &Feedback,
    folded: &'static FoldedObjects,
    may_be_traced: bool,
) -> Option<Graph> {
    let body = Rc::new(Body::of(vm, unit.method.0)?);
    let plan = Rc::new(Plan::new(&body, unit.loop_pc, feedback));
    let (frames, bodies, constant_fields, stored, sources, likely) = Default::default();
    let graph = Graph::new(vm.memory(), folded);
    let mut builder = Builder {
        vm,
        feedback,
        may_be_traced,
        graph,
        block: ENTRY,
        frames,
        bodies,
        constant_fields,
        size: 0,
        stored,
        sources,
        likely,
    };
    builder.push_frame(body.clone(), plan);
    match unit.loop_pc {
        Some(pc) => builder.take_interpreted_registers(body.graph.block_at(pc)),
        None => builder.take_arguments(unit.method.0),
    }
    let point = Point {
        pc: unit.loop_pc.unwrap_or(0),
        ..Point::ENTRY
    };
    let site = Site {
        point,
        action: Action::Enter,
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
    /// Whether the graph has outgrown its limit. The builder then stops, and the graph is left unfinished.
    fn is_too_large(&self) -> bool {
        self.graph.insts.len() + self.graph.blocks.len() > LARGEST_GRAPH
    }

    fn take_arguments(&mut self, method: &'static Method) {
        let parameter =
            |(index, kind)| self.append(Inst::new(Op::Parameter(index), &[], Some(kind)));
        let arguments: Vec<Value> = (0..).zip(method.argument_kinds()).map(parameter).collect();
        self.graph.receiver = arguments.first().copied().filter(|_| !method.is_static());
        let types = method.dex().proto(method.proto()).parameters.iter();
        for (&argument, declared) in arguments[usize::from(!method.is_static())..]
            .iter()
            .zip(types)
        {
            self.declare(argument, method.unit().resolved_type(declared));
        }
        self.graph
            .receiver
            .inspect(|&receiver| self.declare(receiver, Some(method.class())));
        self.set_arguments(&arguments);
    }

    fn take_interpreted_registers(&mut self, block: usize) {
        for &(register, kind) in self.frame().body.clone().inputs(block) {
            let value = match blocks::value_kind(kind) {
                Some(kind) => self.append(Inst::new(Op::Parameter(register), &[], Some(kind))),
                None => self.graph.int(0),
            };
            self.set(register, value);
        }
    }

    fn push_frame(&mut self, body: Rc<Body>, plan: Rc<Plan>) {
        let caller = self
            .frames
            .len()
            .checked_sub(1)
            .map(|depth| self.point(depth));
        self.size += plan.size;
        self.frames.push(Frame {
            scope: self.graph.scopes.push(Scope {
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

    fn set_arguments(&mut self, arguments: &[Value]) {
        let item = self.frame().body.item;
        let mut register = item.registers - item.ins;
        for &argument in arguments {
            self.set(register, argument);
            register += self.graph[argument].kind.map_or(1, Kind::width);
        }
    }

    fn frame(&self) -> &Frame {
        self.frames.last().expect("a method is being translated")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.frames
            .last_mut()
            .expect("a method is being translated")
    }

    fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    /// The instruction at which the frame at `depth` stands.
    fn point(&self, depth: usize) -> Point {
        let frame = &self.frames[depth];
        Point {
            scope: frame.scope,
            pc: frame.body.node(frame.node).pc,
        }
    }

    fn get(&self, register: Reg) -> Value {
        self.frame().registers[usize::from(register)]
            .expect("verified code reads only what it has written")
    }

    fn set(&mut self, register: Reg, value: Value) {
        self.set_maybe(register, Some(value));
    }

    fn set_maybe(&mut self, register: Reg, value: Option<Value>) {
        let (graph, frame) = (
            &self.graph,
            self.frames
                .last_mut()
                .expect("a method is being translated"),
        );
        write_register(graph, &mut frame.registers, register, value);
    }
}

fn write_register(graph: &Graph, registers: &mut Registers, register: Reg, value: Option<Value>) {
    let (index, is_wide) = (usize::from(register), |held: Option<Value>| {
        held.is_some_and(|it| graph.is_wide(it))
    });
    if index > 0 && is_wide(registers[index - 1]) {
        registers[index - 1] = None;
    }
    registers[index] = value;
    if is_wide(value) {
        registers[index + 1] = None;
    }
}

//! Moves what a loop does not change to just before it.
//!
//! A guard may move too. If it then fails, nothing is thrown: the interpreter runs the loop, and the next compilation
//! leaves that loop's guards where they are.

use rustc_hash::FxHashSet;
use vm_dex::{Access, BinOp, Num};

use super::memory::Writes;
use crate::flow::{Flow, Loop};
use crate::ir::{Action, Block, Cc, Exit, Graph, Inst, Op, Place, Value};

/// A field of null can be read, as zero, if it lies in the heap's first page.
const NULL_PAGE: u32 = 4096;

/// The block before a loop.
pub struct Preheader {
    pub block: Block,
    /// Its [`Op::LoopEntry`], unless a hoisted guard has failed here before.
    entry: Option<Value>,
}

impl Preheader {
    pub fn of(graph: &Graph, flow: &Flow<Block>, around: &Loop<Block>) -> Option<Preheader> {
        let mut outside = graph.blocks[around.header]
            .predecessors
            .iter()
            .filter(|&&from| !flow.contains(around, from));
        let (&block, None) = (outside.next()?, outside.next()) else {
            return None;
        };
        // Only what was hoisted may follow the entry, for its state must still be the present one.
        let has_no_effect =
            |op: Op| op.is_pure() || matches!(op, Op::Load(_) | Op::Guard(_) | Op::Jump);
        let last = graph.blocks[block]
            .insts
            .iter()
            .rev()
            .find(|&&value| !has_no_effect(graph[value].op));
        Some(Preheader {
            block,
            entry: last
                .copied()
                .filter(|&value| graph[value].op == Op::LoopEntry),
        })
    }

    pub fn takes_guards(&self) -> bool {
        self.entry.is_some()
    }

    pub fn add(&self, graph: &mut Graph, inst: Inst) -> Value {
        let value = graph.create(self.block, inst);
        self.adopt(graph, value);
        value
    }

    pub fn add_guard(&self, graph: &mut Graph, cc: Cc, a: Value, b: Value) {
        let entry = graph[self
            .entry
            .expect("the caller asked whether it takes guards")]
        .clone();
        self.add(
            graph,
            Inst {
                op: Op::Guard(cc),
                args: [a, b][..].into(),
                ..entry
            },
        );
    }

    fn adopt(&self, graph: &mut Graph, value: Value) {
        graph[value].block = self.block;
        let insts = &mut graph.blocks[self.block].insts;
        insts.insert(insts.len() - 1, value);
    }
}

/// Returns whether anything moved.
pub fn run(graph: &mut Graph, flow: &Flow<Block>) -> bool {
    let mut moved = false;
    for around in &flow.loops {
        if let Some(preheader) = Preheader::of(graph, flow, around) {
            let mut hoisting = Hoisting {
                writes: Writes::of(graph, &around.nodes),
                graph,
                flow,
                around,
                preheader,
                tested: FxHashSet::default(),
                has_folded_test: false,
                in_bounds: FxHashSet::default(),
            };
            moved |= hoisting.run();
        }
    }
    moved
}

pub fn remove_loop_entries(graph: &mut Graph, flow: &Flow<Block>) {
    for &block in &flow.order {
        graph.blocks[block]
            .insts
            .retain(|&value| graph.insts[value].op != Op::LoopEntry);
    }
}

struct Hoisting<'a> {
    graph: &'a mut Graph,
    flow: &'a Flow<Block>,
    around: &'a Loop<Block>,
    preheader: Preheader,
    writes: Writes,
    /// Objects whose class is tested by something that stays in the loop. Before that test they may lack a field, and
    /// what was loaded in its place would be no reference.
    tested: FxHashSet<Value>,
    /// Whether a test stays in the loop whose object has been folded away, as that of a cast which is bound to fail is.
    /// Any object may then be the tested one.
    has_folded_test: bool,
    /// Each array and index whose guard has been hoisted.
    in_bounds: FxHashSet<(Value, Value)>,
}

impl Hoisting<'_> {
    fn run(&mut self) -> bool {
        let before = self.graph.blocks[self.preheader.block].insts.len();
        for &block in &self.around.nodes {
            let always = self.flow.runs_every_iteration(self.around, block);
            let mut insts = std::mem::take(&mut self.graph.blocks[block].insts);
            insts.retain(|&value| !self.hoist(value, always));
            self.graph.blocks[block].insts = insts;
        }
        self.graph.blocks[self.preheader.block].insts.len() > before
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.flow.contains(self.around, self.graph[value].block)
    }

    fn hoist(&mut self, value: Value, always: bool) -> bool {
        let (op, args) = (self.graph[value].op, self.graph[value].args.clone());
        if let Op::Guard(cc) = op
            && always
            && self.preheader.takes_guards()
            && self.is_invariant(args[0])
            && self.is_invariant(args[1])
            && !self.may_end_loop(value)
        {
            self.preheader.add_guard(self.graph, cc, args[0], args[1]);
            if cc == Cc::UnsignedLessThan && self.graph[args[1]].op == Op::Length {
                self.in_bounds
                    .insert((self.graph[args[1]].args[0], args[0]));
            }
            return true;
        }
        if let Op::Guard(_) | Op::Branch(_) = op {
            self.note_test(args[0]);
        }
        // What runs only now and then is not worth a register throughout the loop.
        let moves = always
            && args.iter().all(|&argument| self.is_invariant(argument))
            && self.is_safe_early(op, &args);
        if moves {
            self.preheader.adopt(self.graph, value);
        }
        moves
    }

    /// Such a guard stands for a way that the code had not taken yet, so it may well fail; and then it should fail
    /// where it is, so that the interpreter takes that way and the next compilation knows of it.
    fn may_end_loop(&self, guard: Value) -> bool {
        let action = self.graph[guard]
            .site
            .map(|site| self.graph.sites[site].action);
        action == Some(Action::Exit(Exit::Unreached))
    }

    fn note_test(&mut self, value: Value) {
        match self.graph[value].op {
            Op::Const(_) => self.has_folded_test = true,
            Op::ClassOf
            | Op::InstanceOf(_)
            | Op::Castable(_)
            | Op::Storable
            | Op::VirtualMethod(_)
            | Op::InterfaceMethod(_) => {
                for argument in self.graph[value].args.clone() {
                    self.tested.insert(argument);
                    // A constant object is in the set like any other, but a constant class word names no object.
                    if !self.graph.is_reference(argument) {
                        self.note_test(argument);
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether the object may be of another class before the loop than it is where the loop uses it.
    fn is_tested(&self, object: Value) -> bool {
        self.has_folded_test || self.tested.contains(&object)
    }

    /// Whether the operation can run before the guards and branches that stay in the loop.
    fn is_safe_early(&self, op: Op, args: &[Value]) -> bool {
        match op {
            Op::Binary(BinOp::Div | BinOp::Rem, Num::Int | Num::Long) => {
                self.graph.bits(args[1]).is_some_and(|it| it != 0)
            }
            Op::VirtualMethod(_) | Op::Storable => false,
            Op::Load(place) if self.writes.includes(place) => false,
            Op::Load(Place::Field(slot)) => {
                slot.offset < NULL_PAGE
                    && !(slot.access == Access::Object && self.is_tested(args[0]))
            }
            Op::Load(Place::Element(_)) => {
                self.in_bounds.contains(&(args[0], args[1])) && !self.is_tested(args[0])
            }
            _ => op.is_pure(),
        }
    }
}

//! Loop-invariant code motion: moves instructions whose result is the same in every iteration to
//! the loop's *preheader*, the block just before the loop.
//!
//! An instruction moves if it runs in every iteration, its arguments are defined outside the loop,
//! and running it early is harmless. A load moves only if nothing in the loop may write the same
//! field or the same type of array element (its [`Place`]). Inner loops go first, so an instruction
//! can move out of several loops.
//!
//! ```text
//! do { sum += p.x * 2; } while (..);    =>    guard p != null; t = p.x * 2;
//!                                             do { sum += t; } while (..);
//! ```
//!
//! A *guard* is a check, such as a null check, that leaves the compiled code if it fails. A guard
//! that has been moved before the loop must not throw, because the exception would come before the
//! loop's side effects. It deoptimises instead: the interpreter runs the loop, and the next
//! compilation leaves that loop's guards in place.

use rustc_hash::FxHashSet;
use vm_dex::{Access, BinOp, Num};

use super::memory::Writes;
use crate::flow::{FlowAnalysis, Loop};
use crate::ir::{Block, Cc, DeoptReason, Graph, Inst, Op, Place, RuntimeCall, Value};

/// The size of the heap's first page, which holds zeros. A load from null at a smaller offset is
/// harmless, so it may move above its null check.
const NULL_PAGE: u32 = 4096;

/// The only block from which a loop is entered.
pub struct Preheader {
    pub block: Block,
    /// The block's [`Op::LoopEntry`], which has the deoptimisation state for hoisted guards. It is
    /// absent if a guard that was hoisted here has failed before, or if a side effect follows the
    /// `LoopEntry`.
    entry: Option<Value>,
}

impl Preheader {
    /// Returns the loop's preheader, or `None` if several edges enter the loop.
    pub fn of(
        graph: &Graph,
        flow: &FlowAnalysis<Block>,
        natural_loop: &Loop<Block>,
    ) -> Option<Preheader> {
        let mut outside = graph.blocks[natural_loop.header]
            .predecessors
            .iter()
            .filter(|&&from| !flow.contains(natural_loop, from));
        let &block = outside.next()?;
        if outside.next().is_some() {
            return None;
        }

        // The state of the `LoopEntry` is valid only as long as no side effect has followed it.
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

    /// Returns whether guards may be hoisted to this block.
    pub fn takes_guards(&self) -> bool {
        self.entry.is_some()
    }

    /// Adds a new instruction just before the loop.
    pub fn add(&self, graph: &mut Graph, inst: Inst) -> Value {
        let value = graph.create(self.block, inst);
        self.adopt(graph, value);
        value
    }

    /// Adds a guard that deoptimises to the start of the loop unless `a cc b`.
    pub fn add_guard(&self, graph: &mut Graph, cc: Cc, a: Value, b: Value) {
        let entry = self.entry.expect("the caller has checked `takes_guards`");
        let entry = graph[entry].clone();
        self.add(
            graph,
            Inst {
                op: Op::Guard(cc),
                args: [a, b][..].into(),
                ..entry
            },
        );
    }

    /// Places an existing instruction just before the block's terminator.
    fn adopt(&self, graph: &mut Graph, value: Value) {
        graph[value].block = self.block;
        let insts = &mut graph.blocks[self.block].insts;
        insts.insert(insts.len() - 1, value);
    }
}

/// Runs the pass, and returns whether any instruction moved.
pub fn run(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> bool {
    let mut moved = false;
    for natural_loop in &flow.loops {
        if let Some(preheader) = Preheader::of(graph, flow, natural_loop) {
            let mut hoisting = Hoisting {
                writes: Writes::of(graph, &natural_loop.nodes),
                graph,
                flow,
                natural_loop,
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

/// Removes every [`Op::LoopEntry`] once no more guards will be hoisted, so that the values in its
/// deoptimisation state no longer count as used.
pub fn remove_loop_entries(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
    for &block in &flow.order {
        graph.blocks[block]
            .insts
            .retain(|&value| graph.insts[value].op != Op::LoopEntry);
    }
}

/// The state of the pass for one loop.
struct Hoisting<'a> {
    graph: &'a mut Graph,
    flow: &'a FlowAnalysis<Block>,
    natural_loop: &'a Loop<Block>,
    preheader: Preheader,
    /// The places that the loop may write.
    writes: Writes,
    /// The objects whose class is tested by a guard or branch that stays in the loop. Before that
    /// test, the object may be of a class that lacks the field that the loop loads. A hoisted load
    /// could then read arbitrary bits, which the collector would take for a reference.
    tested: FxHashSet<Value>,
    /// Whether a test of a constant stays in the loop, such as a cast that always fails. Constant
    /// folding has replaced the class test by its result, so the graph no longer shows which object
    /// was tested. Every object must then be treated as tested.
    has_folded_test: bool,
    /// The pairs of array and index whose bounds check has been hoisted.
    in_bounds: FxHashSet<(Value, Value)>,
}

impl Hoisting<'_> {
    /// Hoists what it can out of the loop, and returns whether anything moved.
    fn run(&mut self) -> bool {
        let before = self.graph.blocks[self.preheader.block].insts.len();
        for &block in &self.natural_loop.nodes {
            let always = self.flow.runs_every_iteration(self.natural_loop, block);
            let mut insts = std::mem::take(&mut self.graph.blocks[block].insts);
            insts.retain(|&value| !self.hoist(value, always));
            self.graph.blocks[block].insts = insts;
        }
        self.graph.blocks[self.preheader.block].insts.len() > before
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self
            .flow
            .contains(self.natural_loop, self.graph[value].block)
    }

    /// Moves one instruction to the preheader if it can, and returns whether it did. `always` says
    /// whether the instruction runs in every iteration.
    fn hoist(&mut self, value: Value, always: bool) -> bool {
        let op = self.graph[value].op;
        let args = self.graph[value].args.clone();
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

        // An instruction that runs only in some iterations stays, because keeping its result in a
        // register throughout the loop may cost more than it saves.
        let moves = always
            && args.iter().all(|&argument| self.is_invariant(argument))
            && self.is_safe_early(op, &args);
        if moves {
            self.preheader.adopt(self.graph, value);
        }
        moves
    }

    /// Returns whether the guard stands in for a branch to code that had never run, which is often
    /// the loop's exit. Such a guard is likely to fail, and must not be hoisted. If it fails in its
    /// original place, the interpreter takes the branch at once and runs that code, so the next
    /// compilation includes the code.
    fn may_end_loop(&self, guard: Value) -> bool {
        let runtime_call = self.graph[guard]
            .site
            .map(|site| self.graph.sites[site].runtime_call);
        runtime_call == Some(RuntimeCall::Deoptimize(DeoptReason::Unreached))
    }

    /// Records which objects have their class tested by a guard or branch on `value`.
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
                    // An argument that is not a reference is a class ID, so recurse to find the
                    // object that it was read from. A reference is the tested object itself.
                    // Recursing on a constant reference would wrongly set `has_folded_test`.
                    if !self.graph.is_reference(argument) {
                        self.note_test(argument);
                    }
                }
            }
            _ => {}
        }
    }

    /// Returns whether the loop may rely on a test of the object's class that has not been hoisted.
    fn is_tested(&self, object: Value) -> bool {
        self.has_folded_test || self.tested.contains(&object)
    }

    /// Returns whether the operation can run before the guards and branches that stay in the loop.
    fn is_safe_early(&self, op: Op, args: &[Value]) -> bool {
        match op {
            Op::Binary(BinOp::Div | BinOp::Rem, Num::Int | Num::Long) => {
                self.graph.bits(args[1]).is_some_and(|divisor| divisor != 0)
            }
            // These read a class's metadata, which is valid only after the checks before them.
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

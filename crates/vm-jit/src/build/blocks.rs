//! SSA construction: translates the joins, loops and branches within one method.
//!
//! The builder constructs SSA in a single forward pass, by abstract interpretation. It translates
//! blocks in reverse postorder, and each edge carries the values of all registers. When it reaches
//! a block, it has thus seen all forward edges to it, and adds a phi for each live register on
//! which they disagree:
//!
//! ```text
//! if (c) v0 = a; else v0 = b;    =>    x = phi(a, b)
//! return v0;                           return x
//! ```
//!
//! The first block of a cycle is the exception, because its back edges come from blocks that are
//! translated later. In that block each live register that the cycle may change gets a phi at once,
//! and each back edge adds its inputs later. The clean-up pass removes the phis that turn out to
//! merge only one value.
//!
//! This is sound for any graph. In an irreducible cycle (a cycle with several entries), a back edge
//! may come from code that the start of the cycle does not dominate. Every live register therefore
//! gets a phi there, so that no earlier value is used past that point.
//!
//! A block of the graph is *open* while it has no terminator, and "the open block" is the one to
//! which the builder is appending. A *step* is one copy of a dex block in the method's plan. A
//! *frame* is the builder's state for the compiled method or for a method inlined into it.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::condcodes::CondCode;
use vm_dex::{Kind, Op as DexOp, Reg};
use vm_verify::RegKind;

use super::plan::Step;
use super::{Builder, Reachable, Registers, Unreachable};
use crate::flow::Loop;
use crate::ir::{Block, Cc, DeoptReason, Graph, Inst, Op, RuntimeCall, Value};
use crate::optimize::fold;
use crate::trap_history::TrapRecord;

/// A forward edge to a step that has not been translated yet: the block that it leaves, which is
/// still open, and the registers at its end.
#[derive(Clone)]
pub struct Edge {
    block: Block,
    registers: Registers,
}

/// The first block of a cycle, with the phi for each register that has one.
#[derive(Clone)]
pub struct Header {
    block: Block,
    phis: Vec<(Reg, Value)>,
}

impl Header {
    /// Closes the block `from` with a jump to the header, and gives each phi its input.
    fn enter(&self, graph: &mut Graph, from: Block, registers: &Registers) {
        graph.jump(from, self.block);
        for &(register, phi) in &self.phis {
            graph[phi].args.push(
                registers[usize::from(register)].expect("an input has a value on every path"),
            );
        }
    }
}

/// Returns the kind of SSA value for a register of this kind. Returns `None` if the register needs
/// no value of its own, because it is the constant zero, the upper half of a wide value, or
/// unusable.
pub fn value_kind(kind: RegKind) -> Option<Kind> {
    match kind {
        RegKind::Single => Some(Kind::Single),
        RegKind::WideLow => Some(Kind::Wide),
        RegKind::Reference => Some(Kind::Object),
        RegKind::Zero | RegKind::WideHigh | RegKind::Unusable => None,
    }
}

impl Builder<'_> {
    /// Translates the innermost frame's method, starting in the open block.
    pub(super) fn translate_frame(&mut self) {
        let body = self.frame().body.clone();
        let plan = self.frame().plan.clone();
        let entry = Edge {
            block: self.block,
            registers: self.frame().registers.clone(),
        };
        self.frame_mut().incoming[plan.flow.order[0]].push(entry);

        let mut started = EntitySet::new();
        for &step in &plan.flow.order {
            let edges = std::mem::take(&mut self.frame_mut().incoming[step]);
            let block = plan.block(step);
            if self.is_too_large() {
                return;
            }

            // Skip a step that no edge has reached. The start of an irreducible cycle is a special
            // case, because it may yet be reached by an edge from a later block. Such a step is
            // skipped only if its immediate dominator was skipped too.
            let is_irreducible = plan.flow.starts_irreducible_cycle(step);
            if edges.is_empty()
                && !(is_irreducible && started.contains(plan.flow.immediate_dominator(step)))
            {
                continue;
            }

            started.insert(step);
            self.frame_mut().step = step;
            self.frame_mut().node = body.entry(block);
            if is_irreducible {
                self.start_irreducible_cycle(step, edges);
            } else {
                self.join(edges, body.inputs(block));
                if let Some(natural_loop) = plan.flow.loop_at(step) {
                    self.start_loop(natural_loop);
                }
            }

            // Translate the block's instructions. If control gets past the last one, it falls
            // through to the next dex block.
            let translated = (body.entry(block)..body.nodes_of(block).end)
                .try_for_each(|node| self.translate(node));
            if translated.is_ok() {
                self.go_to(block + 1);
            }
        }
    }

    /// Merges the edges into a step, and opens the block in which its code starts. `inputs` lists
    /// the registers that are live there.
    fn join(&mut self, mut edges: Vec<Edge>, inputs: &[(Reg, RegKind)]) {
        if edges.len() == 1 {
            let edge = edges.remove(0);
            self.block = edge.block;
            self.frame_mut().registers = edge.registers;
            return;
        }

        self.block = self.graph.add_block();
        for edge in &edges {
            self.graph.jump(edge.block, self.block);
        }

        let mut registers = vec![None; edges[0].registers.len()];
        for &(register, kind) in inputs {
            let index = usize::from(register);
            let values: Option<Vec<Value>> =
                edges.iter().map(|edge| edge.registers[index]).collect();
            registers[index] = values.map(|values| self.merge(&values, value_kind(kind)));
        }
        self.frame_mut().registers = registers;
    }

    /// Merges the values that the open block's predecessors bring. It adds a phi only if they
    /// differ.
    fn merge(&mut self, values: &[Value], kind: Option<Kind>) -> Value {
        let differ = values.iter().any(|&value| value != values[0]);
        match kind {
            Some(kind) if differ => self.graph.add_phi(self.block, kind, values),
            _ => values[0],
        }
    }

    /// Joins several open blocks that each bring a result, such as the returns of an inlined
    /// method, and returns the merged result. The current frame's registers must be the same in all
    /// of them.
    pub(super) fn join_results(
        &mut self,
        arms: &[(Block, Option<Value>)],
        kind: Option<Kind>,
    ) -> Reachable<Option<Value>> {
        match *arms {
            [] => return Err(Unreachable),
            [(block, _)] => self.block = block,
            _ => {
                self.block = self.graph.add_block();
                for &(block, _) in arms {
                    self.graph.jump(block, self.block);
                }
            }
        }
        let values: Option<Vec<Value>> = arms.iter().map(|arm| arm.1).collect();
        Ok(values.map(|values| self.merge(&values, kind)))
    }

    /// Starts a natural loop, for which the open block becomes the *preheader*, the block just
    /// before the loop. Only the registers that the loop writes get phis.
    fn start_loop(&mut self, natural_loop: &Loop<Step>) {
        let body = self.frame().body.clone();
        let plan = self.frame().plan.clone();
        let mut changes = vec![false; body.graph.registers() + 1];
        for node in natural_loop
            .nodes
            .iter()
            .flat_map(|&step| body.nodes_that_ran(plan.block(step)))
        {
            changes[vm_verify::written(&body.node(node).instruction)].fill(true);
        }

        // The optimiser may hoist guards out of the loop, and such a guard deoptimises to the
        // loop's entry. Record the registers that it needs for that. If a hoisted guard has failed
        // here before, record nothing, which prevents the hoisting.
        let pc = self.point(self.depth()).pc;
        if !self
            .trap_history
            .has(body.method, TrapRecord::HoistedGuard(pc))
        {
            let entry = self.deopt_inst(Op::LoopEntry, &[], DeoptReason::Hoisted);
            self.append(entry);
        }

        let entry = Edge {
            block: self.block,
            registers: self.frame().registers.clone(),
        };
        let unchanged = |register: Reg| {
            let index = usize::from(register);
            if changes[index] {
                None
            } else {
                entry.registers[index]
            }
        };
        let header = self.open_header(natural_loop.header, unchanged);
        header.enter(&mut self.graph, entry.block, &entry.registers);
    }

    /// Starts an irreducible cycle, in which every live register gets a phi. `edges` may be empty,
    /// if constant folding has removed the branches that led to this entry.
    fn start_irreducible_cycle(&mut self, step: Step, edges: Vec<Edge>) {
        let header = self.open_header(step, |_| None);
        for edge in edges {
            header.enter(&mut self.graph, edge.block, &edge.registers);
        }
    }

    /// Opens the first block of a cycle, and adds the cycle's safepoint poll. Each live register
    /// gets a phi, unless `unchanged` returns a value for it. All other registers are left empty.
    fn open_header(&mut self, step: Step, unchanged: impl Fn(Reg) -> Option<Value>) -> Header {
        let body = self.frame().body.clone();
        let mut header = Header {
            block: self.graph.add_block(),
            phis: Vec::new(),
        };
        let mut registers = vec![None; body.graph.registers()];
        for &(register, kind) in body.inputs(self.frame().plan.block(step)) {
            registers[usize::from(register)] =
                Some(match (unchanged(register), value_kind(kind)) {
                    (Some(value), _) => value,
                    (None, None) => self.graph.int(0),
                    (None, Some(kind)) => {
                        let phi = self.graph.add_phi(header.block, kind, &[]);
                        header.phis.push((register, phi));
                        phi
                    }
                });
        }

        self.block = header.block;
        self.frame_mut().registers = registers;
        self.frame_mut().headers[step] = Some(header.clone());
        let poll = self.inst_without_state(Op::Poll, RuntimeCall::Poll);
        self.append(poll);
        header
    }

    /// Closes the open block with an edge to a dex block of the innermost frame.
    pub(super) fn go_to(&mut self, block: usize) {
        let body = self.frame().body.clone();
        // A block that only returns is translated again for each edge. Each path through an inlined
        // method then reaches the caller with its own result. The optimiser can use that to skip
        // the caller's test of a result that is constant on one path.
        if body.nodes_of(block).len() == 1
            && matches!(body.last_op(block), DexOp::Return(_) | DexOp::ReturnVoid)
        {
            let node = self.frame().node;
            let _ = self.translate(body.entry(block));
            self.frame_mut().node = node;
        } else {
            self.add_edge(self.depth(), block, self.frame().registers.clone());
        }
    }

    /// Closes the open block with an edge to a dex block of the frame at `depth`. A forward edge
    /// waits until its target is translated, and a back edge is connected at once.
    pub(super) fn add_edge(&mut self, depth: usize, block: usize, registers: Registers) {
        let frame = &mut self.frames[depth];
        let step = frame.plan.follow(frame.step, block);
        if frame.plan.flow.rank(step) > frame.plan.flow.rank(frame.step) {
            return frame.incoming[step].push(Edge {
                block: self.block,
                registers,
            });
        }
        let header = frame.headers[step]
            .as_ref()
            .expect("a cycle is started before any edge leads back to it");
        header.enter(&mut self.graph, self.block, &registers);
    }

    /// Translates a conditional branch, which goes to the dex block `target` if `a cc b`. If one of
    /// the two arms has never run, the branch becomes a guard that deoptimises there.
    pub(super) fn branch(&mut self, cc: Cc, a: Value, b: Value, target: usize) -> Reachable {
        let body = self.frame().body.clone();
        let next = body.node(self.frame().node).block as usize + 1;
        let (cc, a, b) = fold::condition(&mut self.graph, cc, a, b);
        // `taken` is the dex block that runs if `cc` holds, and `other` is the one that runs
        // otherwise. If `target` has never run, negate the condition, so that `target` becomes
        // `other` and the code below replaces it by a guard.
        let (cc, taken, other) = match fold::decide(&self.graph, cc, a, b) {
            Some(holds) => {
                self.go_to(if holds { target } else { next });
                return Err(Unreachable);
            }
            None if body.is_unreached(target) => (cc.complement(), next, target),
            None => (cc, target, next),
        };

        if body.is_unreached(other) {
            let guard = Inst::new(Op::Guard(cc), &[a, b], None);
            let registers = self.frame().registers.clone();
            let guard = self.deopt_inst_at(
                self.depth(),
                body.entry(other),
                &registers,
                guard,
                DeoptReason::Unreached,
            );
            self.append(guard);
        } else {
            // Keep the order of the dex code, in which the fall-through block comes first.
            let otherwise = self.fork(cc.complement(), a, b);
            self.go_to(other);
            self.block = otherwise;
        }
        self.go_to(taken);
        Err(Unreachable)
    }

    /// Closes the open block with a branch on `a cc b`. The arm in which the condition holds
    /// becomes the open block, and the other arm is returned.
    pub(super) fn fork(&mut self, cc: Cc, a: Value, b: Value) -> Block {
        self.append(Inst::new(Op::Branch(cc), &[a, b], None));
        let from = self.block;
        let arms = [self.graph.add_block(), self.graph.add_block()];
        for arm in arms {
            self.graph.connect(from, arm);
        }
        self.block = arms[0];
        arms[1]
    }

    /// Translates a switch. `cases` has each key with the dex block that it leads to.
    pub(super) fn switch(
        &mut self,
        key: Value,
        cases: impl Iterator<Item = (i32, usize)>,
    ) -> Reachable {
        // The first target is the default, which is the next dex block. A case that leads there
        // needs no entry in the table.
        let default = self.frame().body.node(self.frame().node).block as usize + 1;
        let mut targets = vec![default];
        let mut table = Vec::new();
        for (key, block) in cases {
            if block == default {
                continue;
            }
            let index = targets
                .iter()
                .position(|&known| known == block)
                .unwrap_or(targets.len());
            if index == targets.len() {
                targets.push(block);
            }
            table.push((key, index as u32));
        }
        if table.is_empty() {
            return Ok(());
        }

        self.graph.switches.push(table);
        self.append(Inst::new(
            Op::Switch(self.graph.switches.len() as u32 - 1),
            &[key],
            None,
        ));

        let from = self.block;
        for target in targets {
            self.block = self.graph.add_block();
            self.graph.connect(from, self.block);
            self.go_to(target);
        }
        Err(Unreachable)
    }
}

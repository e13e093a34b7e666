//! Control flow within a method: joins, loops and branches.
//!
//! Blocks are translated in reverse postorder, and each edge carries the values of all registers. So a block knows its
//! inputs, except at the start of a cycle, where phis wait for the edges that lead back. That holds for any graph. In
//! an irreducible one, such an edge may come from code that the start of the cycle does not dominate, so no value from
//! before the cycle may get past its start other than through a phi.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::condcodes::CondCode;
use vm_dex::{Kind, Op as DexOp, Reg};
use vm_verify::RegKind;

use super::plan::Step;
use super::{Builder, Dead, Live, Registers};
use crate::feedback::Lesson;
use crate::flow::Loop;
use crate::ir::{Action, Block, Cc, Exit, Graph, Inst, Op, Value};
use crate::optimize::fold;

/// An open block that is on its way to a step.
#[derive(Clone)]
pub struct Edge {
    block: Block,
    registers: Registers,
}

/// The start of a cycle, for the edges that lead back to it.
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

/// `None` for a register that holds the constant zero.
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
        let (body, plan) = (self.frame().body.clone(), self.frame().plan.clone());
        let entry = Edge {
            block: self.block,
            registers: self.frame().registers.clone(),
        };
        self.frame_mut().incoming[plan.flow.order[0]].push(entry);
        let mut started = EntitySet::new();
        for &step in &plan.flow.order {
            let (edges, block) = (
                std::mem::take(&mut self.frame_mut().incoming[step]),
                plan.block(step),
            );
            if self.is_too_large() {
                return;
            }
            // An edge from a later block may be the only way into an irreducible cycle.
            let is_irreducible = plan.flow.starts_irreducible_cycle(step);
            if edges.is_empty()
                && !(is_irreducible && started.contains(plan.flow.immediate_dominator(step)))
            {
                continue;
            }
            started.insert(step);
            (self.frame_mut().step, self.frame_mut().node) = (step, body.entry(block));
            if is_irreducible {
                self.start_irreducible_cycle(step, edges);
            } else {
                self.join(edges, body.inputs(block));
                if let Some(around) = plan.flow.loop_at(step) {
                    self.start_loop(around);
                }
            }
            let translated = (body.entry(block)..body.nodes_of(block).end)
                .try_for_each(|node| self.translate(node));
            if translated.is_ok() {
                self.go_to(block + 1);
            }
        }
    }

    fn join(&mut self, mut edges: Vec<Edge>, inputs: &[(Reg, RegKind)]) {
        let mut registers = vec![None; edges[0].registers.len()];
        if edges.len() == 1 {
            (self.block, registers) = edges
                .pop()
                .map(|edge| (edge.block, edge.registers))
                .expect("there is one");
        } else {
            self.block = self.graph.add_block();
            edges
                .iter()
                .for_each(|edge| self.graph.jump(edge.block, self.block));
            for &(register, kind) in inputs {
                let values: Option<Vec<Value>> = edges
                    .iter()
                    .map(|edge| edge.registers[usize::from(register)])
                    .collect();
                registers[usize::from(register)] =
                    values.map(|values| self.merge(&values, value_kind(kind)));
            }
        }
        self.frame_mut().registers = registers;
    }

    /// One value, in the open block, for those that its predecessors bring.
    fn merge(&mut self, values: &[Value], kind: Option<Kind>) -> Value {
        match kind.filter(|_| values.iter().any(|&value| value != values[0])) {
            Some(kind) => self.graph.add_phi(self.block, kind, values),
            None => values[0],
        }
    }

    /// Goes on from several open blocks, in all of which the registers are as they are now.
    pub(super) fn join_results(
        &mut self,
        arms: &[(Block, Option<Value>)],
        kind: Option<Kind>,
    ) -> Live<Option<Value>> {
        match *arms {
            [] => return Err(Dead),
            [(block, _)] => self.block = block,
            _ => {
                self.block = self.graph.add_block();
                arms.iter()
                    .for_each(|&(block, _)| self.graph.jump(block, self.block));
            }
        }
        let values: Option<Vec<Value>> = arms.iter().map(|arm| arm.1).collect();
        Ok(values.map(|values| self.merge(&values, kind)))
    }

    /// Starts a natural loop, after the open block. Only the registers that the loop writes get phis.
    fn start_loop(&mut self, around: &Loop<Step>) {
        let (body, plan) = (self.frame().body.clone(), self.frame().plan.clone());
        let mut changes = vec![false; body.graph.registers() + 1];
        for node in around
            .nodes
            .iter()
            .flat_map(|&step| body.nodes_that_ran(plan.block(step)))
        {
            changes[vm_verify::written(&body.node(node).instruction)].fill(true);
        }
        if !self
            .feedback
            .has(body.method, Lesson::Hoisting(self.point(self.depth()).pc))
        {
            let entry = self.exiting(Op::LoopEntry, &[], Exit::Hoisted);
            self.append(entry);
        }
        let entry = Edge {
            block: self.block,
            registers: self.frame().registers.clone(),
        };
        let unchanged = |register: Reg| {
            entry.registers[usize::from(register)].filter(|_| !changes[usize::from(register)])
        };
        let header = self.open_header(around.header, unchanged);
        header.enter(&mut self.graph, entry.block, &entry.registers);
    }

    /// Starts a cycle that has other entries too. Every register gets a phi. There may be no `edges` so far, if folded
    /// branches have left only the other entries.
    fn start_irreducible_cycle(&mut self, step: Step, edges: Vec<Edge>) {
        let header = self.open_header(step, |_| None);
        for edge in edges {
            header.enter(&mut self.graph, edge.block, &edge.registers);
        }
    }

    /// Opens the first block of a cycle, which polls. Each input gets a phi, unless `unchanged` has its value. The
    /// other registers are dead or unusable, and are left empty.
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
        let poll = self.at_plain_site(Op::Poll, Action::Poll);
        self.append(poll);
        header
    }

    /// Closes the open block with an edge to a dex block of the innermost frame.
    pub(super) fn go_to(&mut self, block: usize) {
        let body = self.frame().body.clone();
        // Were the paths to merge first, a caller could not tell them apart by what they return.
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

    /// Ends a dex block that goes to the block `target` if `a cc b`.
    pub(super) fn branch(&mut self, cc: Cc, a: Value, b: Value, target: usize) -> Live {
        let body = self.frame().body.clone();
        let next = body.node(self.frame().node).block as usize + 1;
        let (cc, a, b) = fold::condition(&mut self.graph, cc, a, b);
        let (cc, taken, other) = match fold::decide(&self.graph, cc, a, b) {
            Some(holds) => {
                self.go_to(if holds { target } else { next });
                return Err(Dead);
            }
            None if body.is_unreached(target) => (cc.complement(), next, target),
            None => (cc, target, next),
        };
        if body.is_unreached(other) {
            let (guard, registers) = (
                Inst::new(Op::Guard(cc), &[a, b], None),
                self.frame().registers.clone(),
            );
            let guard = self.exiting_from(
                self.depth(),
                body.entry(other),
                &registers,
                guard,
                Exit::Unreached,
            );
            self.append(guard);
        } else {
            // The next block in the code comes first, here too.
            let otherwise = self.fork(cc.complement(), a, b);
            self.go_to(other);
            self.block = otherwise;
        }
        self.go_to(taken);
        Err(Dead)
    }

    /// Goes on in a block where `a cc b`, and returns an open one where it does not hold.
    pub(super) fn fork(&mut self, cc: Cc, a: Value, b: Value) -> Block {
        self.append(Inst::new(Op::Branch(cc), &[a, b], None));
        let (from, arms) = (self.block, [self.graph.add_block(), self.graph.add_block()]);
        arms.iter().for_each(|&arm| self.graph.connect(from, arm));
        self.block = arms[0];
        arms[1]
    }

    /// `cases` has each key with its dex block.
    pub(super) fn switch(&mut self, key: Value, cases: impl Iterator<Item = (i32, usize)>) -> Live {
        let mut targets = vec![self.frame().body.node(self.frame().node).block as usize + 1];
        let mut index_of = |block| {
            targets
                .iter()
                .position(|&known| known == block)
                .unwrap_or_else(|| {
                    targets.push(block);
                    targets.len() - 1
                })
        };
        let table: Vec<_> = cases
            .map(|(key, block)| (key, index_of(block) as u32))
            .filter(|case| case.1 != 0)
            .collect();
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
        Err(Dead)
    }
}

//! Control flow within a method: joins, loops and branches.

use cranelift_codegen::ir::condcodes::CondCode;
use vm_dex::{Kind, Op as DexOp, Reg};
use vm_verify::RegKind;

use super::plan::Step;
use super::{Builder, Dead, Live, Registers};
use crate::feedback::Lesson;
use crate::ir::{Action, Block, Cc, Exit, Inst, Op, Value};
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
        let entry = Edge { block: self.block, registers: self.frame().registers.clone() };
        self.frame_mut().incoming[plan.flow.order[0]].push(entry);
        for &step in &plan.flow.order {
            let (edges, block) = (std::mem::take(&mut self.frame_mut().incoming[step]), plan.block(step));
            if edges.is_empty() {
                continue;
            }
            (self.frame_mut().step, self.frame_mut().node) = (step, body.entry(block));
            self.join(edges, body.inputs(block));
            if plan.flow.starts_cycle(step) {
                self.start_cycle(step);
            }
            let translated = (body.entry(block)..body.nodes_of(block).end).try_for_each(|node| self.translate(node));
            if translated.is_ok() {
                self.go_to(block + 1);
            }
        }
    }

    fn join(&mut self, mut edges: Vec<Edge>, inputs: &[(Reg, RegKind)]) {
        let mut registers = vec![None; edges[0].registers.len()];
        if edges.len() == 1 {
            (self.block, registers) = edges.pop().map(|edge| (edge.block, edge.registers)).expect("there is one");
        } else {
            self.block = self.graph.add_block();
            edges.iter().for_each(|edge| self.graph.jump(edge.block, self.block));
            for &(register, kind) in inputs {
                let values: Option<Vec<Value>> =
                    edges.iter().map(|edge| edge.registers[usize::from(register)]).collect();
                registers[usize::from(register)] = values.map(|values| self.merge(&values, value_kind(kind)));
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
    pub(super) fn join_results(&mut self, arms: &[(Block, Option<Value>)], kind: Option<Kind>) -> Live<Option<Value>> {
        match *arms {
            [] => return Err(Dead),
            [(block, _)] => self.block = block,
            _ => {
                self.block = self.graph.add_block();
                arms.iter().for_each(|&(block, _)| self.graph.jump(block, self.block));
            }
        }
        let values: Option<Vec<Value>> = arms.iter().map(|arm| arm.1).collect();
        Ok(values.map(|values| self.merge(&values, kind)))
    }

    fn start_cycle(&mut self, step: Step) {
        let (body, plan) = (self.frame().body.clone(), self.frame().plan.clone());
        // A cycle that can be entered in the middle shows no register to be unchanged.
        let mut changes = vec![plan.flow.irreducible; body.graph.registers() + 1];
        if let Some(around) = plan.flow.loop_at(step) {
            for node in around.nodes.iter().flat_map(|&step| body.nodes_that_ran(plan.block(step))) {
                changes[vm_verify::written(&body.node(node).instruction)].fill(true);
            }
            if !self.feedback.has(body.method, Lesson::Hoisting(self.point(self.depth()).pc)) {
                let entry = self.exiting(Op::LoopEntry, &[], Exit::Hoisted);
                self.append(entry);
            }
        }
        let header = self.graph.add_block();
        self.graph.jump(self.block, header);
        self.block = header;
        let mut phis = Vec::new();
        for &(register, kind) in body.inputs(plan.block(step)).iter().filter(|input| changes[usize::from(input.0)]) {
            if let (Some(first), Some(kind)) = (self.frame().registers[usize::from(register)], value_kind(kind)) {
                let phi = self.graph.add_phi(header, kind, &[first]);
                self.frame_mut().registers[usize::from(register)] = Some(phi);
                phis.push((register, phi));
            }
        }
        self.frame_mut().headers[step] = Some(Header { block: header, phis });
        let poll = self.at_plain_site(Op::Poll, Action::Poll);
        self.append(poll);
    }

    /// Closes the open block with an edge to a dex block of the innermost frame.
    pub(super) fn go_to(&mut self, block: usize) {
        let body = self.frame().body.clone();
        // Were the paths to merge first, a caller could not tell them apart by what they return.
        if body.nodes_of(block).len() == 1 && matches!(body.last_op(block), DexOp::Return(_) | DexOp::ReturnVoid) {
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
            return frame.incoming[step].push(Edge { block: self.block, registers });
        }
        let Some(header) = frame.headers[step].clone() else {
            // A second way into a cycle, whose first way was found to be dead.
            let node = frame.body.entry(block);
            let exit = self.exiting_from(depth, node, &registers, Inst::new(Op::Leave, &[], None), Exit::Unreached);
            self.append(exit);
            return;
        };
        self.graph.jump(self.block, header.block);
        for (register, phi) in header.phis {
            let value = registers[usize::from(register)].unwrap_or(phi);
            self.graph[phi].args.push(value);
        }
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
            let (guard, registers) = (Inst::new(Op::Guard(cc), &[a, b], None), self.frame().registers.clone());
            let guard = self.exiting_from(self.depth(), body.entry(other), &registers, guard, Exit::Unreached);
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
            targets.iter().position(|&known| known == block).unwrap_or_else(|| {
                targets.push(block);
                targets.len() - 1
            })
        };
        let table: Vec<_> =
            cases.map(|(key, block)| (key, index_of(block) as u32)).filter(|case| case.1 != 0).collect();
        if table.is_empty() {
            return Ok(());
        }
        self.graph.switches.push(table);
        self.append(Inst::new(Op::Switch(self.graph.switches.len() as u32 - 1), &[key], None));
        let from = self.block;
        for target in targets {
            self.block = self.graph.add_block();
            self.graph.connect(from, self.block);
            self.go_to(target);
        }
        Err(Dead)
    }
}

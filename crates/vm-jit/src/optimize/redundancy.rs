//! Removes what is already known: values computed before, loads of what was loaded or stored, and guards and branches
//! that earlier ones have decided. One walk, in which a block comes after those that dominate it.
//!
//! The walk removes edges without computing the flow again. That is sound because a block that dominated another still
//! does. But it cannot tell whether the start of an irreducible cycle is still reachable, since the edges that lead
//! there from later blocks have not been visited. It takes such a block to be reachable, and assumes nothing about its
//! memory or its phis.

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cleanup::only_input;
use super::facts::{Facts, Spot};
use super::fold;
use super::memory::{Version, Versions, Writes};
use crate::flow::Flow;
use crate::ir::{Args, Block, Cc, ENTRY, Graph, Id, Inst, Op, Place, Value};

type Key = (Op, Args, Version);

struct Pass<'a> {
    graph: &'a mut Graph,
    flow: &'a Flow<Block>,
    facts: Facts<'a>,
    /// Each value that has a key, with the block from which on it does.
    available: FxHashMap<Key, SmallVec<[(Value, Block); 1]>>,
    /// At the end of each block that the walk has found reachable.
    memory_after: SecondaryMap<Block, Option<Versions>>,
    memory: Versions,
    last_version: Version,
    /// What any block may write. Only an irreducible graph needs it.
    all_writes: Writes,
}

pub fn run(graph: &mut Graph, flow: &Flow<Block>) {
    let mut pass = Pass {
        all_writes: if flow.irreducible {
            Writes::of(graph, &flow.order)
        } else {
            Writes::default()
        },
        graph,
        flow,
        facts: Facts::new(flow),
        available: FxHashMap::default(),
        memory_after: SecondaryMap::new(),
        memory: Versions::default(),
        last_version: 0,
    };
    flow.order.iter().for_each(|&block| pass.visit_block(block));
}

impl Pass<'_> {
    fn fresh_version(&mut self) -> Version {
        self.last_version += 1;
        self.last_version
    }

    fn visit_block(&mut self, block: Block) {
        let Some(memory) = self.memory_before(block) else {
            return self.keep_successor(block, None);
        };
        self.memory = memory;
        if let Some(condition) = self.graph.entry_condition(block) {
            self.facts
                .learn(self.graph, condition, Spot { block, index: 0 });
        }
        // The only input left to a phi there may be a later value, or in dead code one that is computed from the phi.
        if !self.flow.starts_irreducible_cycle(block) {
            for phi in self.graph.blocks[block].phis.clone() {
                self.visit_phi(phi, block);
            }
        }
        let mut insts = std::mem::take(&mut self.graph.blocks[block].insts);
        insts.retain(|&value| self.visit(value, Spot::end_of(block)));
        self.graph.blocks[block].insts = insts;
        self.memory_after[block] = Some(std::mem::take(&mut self.memory));
    }

    /// `None` if the block has turned out to be unreachable.
    fn memory_before(&mut self, block: Block) -> Option<Versions> {
        let fresh = self.fresh_version();
        let mut incoming = self.graph.blocks[block]
            .predecessors
            .iter()
            .flat_map(|&from| &self.memory_after[from]);
        if block == ENTRY {
            return Some(Versions::default());
        }
        if self.flow.starts_irreducible_cycle(block) {
            let mut memory = Versions::default();
            memory.change_everything(fresh);
            // That has left out the stable places, which a constructor writes.
            memory.apply(&self.all_writes, fresh);
            return Some(memory);
        }
        let mut memory = incoming.next()?.clone();
        incoming.for_each(|other| memory.merge(other, fresh));
        if let Some(around) = self.flow.loop_at(block) {
            memory.apply(&Writes::of(self.graph, &around.nodes), fresh);
        }
        Some(memory)
    }

    fn visit_phi(&mut self, phi: Value, block: Block) {
        if let Some(input) = only_input(self.graph, phi) {
            return self.graph.replace(phi, input);
        }
        if self.graph.is_reference(phi) && !self.flow.starts_cycle(block) {
            let null = self.graph.int(0);
            let mut inputs = self.graph[phi]
                .args
                .iter()
                .zip(&self.graph.blocks[block].predecessors);
            let is_object = |input, from| {
                self.decide((Cc::NotEqual, input, null), Spot::end_of(from)) == Some(true)
            };
            if inputs.all(|(&input, &from)| is_object(self.graph.resolve(input), from)) {
                self.facts.learn(
                    self.graph,
                    (Cc::NotEqual, phi, null),
                    Spot { block, index: 0 },
                );
            }
        }
    }

    /// Returns whether the instruction stays.
    fn visit(&mut self, value: Value, at: Spot) -> bool {
        self.graph.resolve_operands(value);
        match self.graph[value].op {
            Op::Alias => return false,
            Op::Guard(cc) => {
                let condition = self.usual_condition(value, cc, Op::Guard);
                if self.decide(condition, at) == Some(true) {
                    return false;
                }
                self.facts.learn(self.graph, condition, at);
            }
            Op::Branch(cc) => {
                let condition = self.usual_condition(value, cc, Op::Branch);
                if let Some(holds) = self.decide(condition, at) {
                    self.make_jump(value, usize::from(!holds));
                }
            }
            Op::Switch(table) => {
                if let Some(key) = self.graph.bits(self.graph[value].args[0]) {
                    let case = self.graph.switches[table as usize]
                        .iter()
                        .find(|case| i64::from(case.0) == key);
                    self.make_jump(value, case.map_or(0, |case| case.1 as usize));
                }
            }
            op if op.changes_everything() => {
                let fresh = self.fresh_version();
                self.memory.change_everything(fresh);
            }
            Op::Store(place) => self.visit_store(value, place, at.block),
            Op::Load(Place::Raw(_)) => {}
            op if op.is_pure() || matches!(op, Op::Load(_) | Op::InterfaceMethod(_)) => {
                if let Some(known) = self.find_equal(value, at) {
                    self.graph.replace(value, known);
                    return false;
                }
            }
            _ => {}
        }
        true
    }

    fn usual_condition(&mut self, value: Value, cc: Cc, op: fn(Cc) -> Op) -> (Cc, Value, Value) {
        let (cc, a, b) = fold::condition(
            self.graph,
            cc,
            self.graph[value].args[0],
            self.graph[value].args[1],
        );
        let inst = &mut self.graph[value];
        (inst.op, inst.args[0], inst.args[1]) = (op(cc), a, b);
        (cc, a, b)
    }

    fn decide(&self, condition @ (cc, a, b): (Cc, Value, Value), at: Spot) -> Option<bool> {
        fold::decide(self.graph, cc, a, b).or_else(|| self.facts.decide(self.graph, condition, at))
    }

    fn make_jump(&mut self, terminator: Value, successor: usize) {
        let block = self.graph[terminator].block;
        self.graph[terminator] = Inst {
            block,
            ..Inst::new(Op::Jump, &[], None)
        };
        self.keep_successor(block, Some(successor));
    }

    fn keep_successor(&mut self, block: Block, kept: Option<usize>) {
        for (index, next) in std::mem::take(&mut self.graph.blocks[block].successors)
            .into_iter()
            .enumerate()
        {
            if Some(index) == kept {
                self.graph.blocks[block].successors.push(next);
            } else {
                self.graph.forget_predecessor(next, block);
            }
        }
    }

    fn visit_store(&mut self, store: Value, place: Place, block: Block) {
        let fresh = self.fresh_version();
        self.memory.change(place, fresh);
        let mut args = self.graph[store].args.clone();
        let stored = args.pop().expect("a store has a value");
        if fold::narrowing(self.graph, place.access(), stored).is_none() {
            self.available
                .entry((Op::Load(place), args, fresh))
                .or_default()
                .push((stored, block));
        }
    }

    /// A value equal to this one that is available here. If there is none, this one is from now on.
    fn find_equal(&mut self, value: Value, at: Spot) -> Option<Value> {
        let mut inst = self.graph[value].clone();
        if let Some(known) = self
            .apply_facts(&mut inst, at)
            .or_else(|| fold::fold(self.graph, &mut inst))
        {
            return Some(self.graph.resolve(known));
        }
        let version = if let Op::Load(place) = inst.op {
            self.memory.of(place)
        } else {
            0
        };
        let candidates = self
            .available
            .entry((inst.op, inst.args.clone(), version))
            .or_default();
        let found = candidates
            .iter()
            .rev()
            .find(|(_, from)| self.flow.dominates(*from, at.block))
            .map(|it| it.0);
        if found.is_none() {
            candidates.push((value, at.block));
            self.graph[value] = inst;
        }
        found
    }

    fn apply_facts(&mut self, inst: &mut Inst, at: Spot) -> Option<Value> {
        let &object = inst.args.first()?;
        match inst.op {
            Op::ClassOf => self
                .facts
                .exact_class(object, at)
                .map(|class| self.graph.class_word(class)),
            Op::Castable(class) if self.facts.is_castable(object, class.0, at) => {
                Some(self.graph.int(1))
            }
            Op::InstanceOf(class) => {
                let is_instance = self.facts.is_castable(object, class.0, at)
                    && self.facts.is_not_null(object, at);
                let is_decided = is_instance || self.facts.exact_class(object, at).is_some();
                is_decided.then(|| self.graph.int(is_instance.into()))
            }
            Op::Storable => {
                inst.op = Op::Castable(Id(self.facts.exact_class(object, at)?.component()?));
                inst.args.remove(0);
                self.apply_facts(inst, at)
            }
            Op::Select(cc) => {
                let holds = self
                    .facts
                    .decide(self.graph, (cc, inst.args[0], inst.args[1]), at)?;
                Some(inst.args[if holds { 2 } else { 3 }])
            }
            _ => None,
        }
    }
}

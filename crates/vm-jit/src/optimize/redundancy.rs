//! Global value numbering, with load elimination and the removal of checks that earlier checks have
//! decided.
//!
//! The pass walks the blocks once, in reverse postorder, so it visits a block after all those that
//! dominate it. It replaces an instruction by an earlier one with the same operation and arguments,
//! if the earlier one dominates it. Two loads are equal only if no write between them could change
//! what they read. The module `memory` tracks that by giving a *version* to each *place*, which is
//! a field or a type of array element. A store also makes its value available to later loads. A
//! guard or branch is removed if earlier guards and branches decide its condition (see `facts`).
//!
//! ```text
//! guard p != null; a = p.x;        guard p != null; a = p.x;
//! guard p != null; b = p.x;   =>   return a + a;
//! return a + b;
//! ```
//!
//! A value that is computed on only some of the paths to an instruction is not reused: there is no
//! partial redundancy elimination.
//!
//! The walk removes edges without recomputing dominators. That is sound because a block that
//! dominated another still does when edges are removed. But the walk cannot tell whether the start
//! of an *irreducible* cycle, which is one with several entries, is still reachable, since it has
//! not yet visited the later blocks that lead there. It treats such a block as reachable, and
//! assumes nothing about its memory or its phis.

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cleanup::only_input;
use super::facts::{Facts, Position};
use super::fold;
use super::memory::{Version, Versions, Writes};
use crate::flow::FlowAnalysis;
use crate::ir::{Args, Block, Cc, ENTRY, Graph, Id, Inst, Op, Place, Value};

/// Instructions with equal keys have equal results. The version is that of a load's place, and is 0
/// for all other operations.
type Key = (Op, Args, Version);

/// The state of the walk.
struct Pass<'a> {
    graph: &'a mut Graph,
    flow: &'a FlowAnalysis<Block>,
    facts: Facts<'a>,
    /// The values that have been computed for each key. Each value is paired with a block, and can
    /// be reused in the blocks which that block dominates.
    available: FxHashMap<Key, SmallVec<[(Value, Block); 1]>>,
    /// The memory versions at the end of each visited block. It is `None` for a block that is
    /// unreachable or not yet visited.
    memory_after: SecondaryMap<Block, Option<Versions>>,
    /// The memory versions at the current instruction.
    memory: Versions,
    last_version: Version,
    /// The places that any block may write. It is computed only for an irreducible graph.
    all_writes: Writes,
}

/// Runs the pass. It leaves aliases and unreachable blocks for the clean-up to remove.
pub fn run(graph: &mut Graph, flow: &FlowAnalysis<Block>) {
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
    for &block in &flow.order {
        pass.visit_block(block);
    }
}

impl Pass<'_> {
    fn fresh_version(&mut self) -> Version {
        self.last_version += 1;
        self.last_version
    }

    /// Simplifies one block, or removes its outgoing edges if it has become unreachable.
    fn visit_block(&mut self, block: Block) {
        let Some(memory) = self.memory_before(block) else {
            return self.keep_successor(block, None);
        };
        self.memory = memory;
        if let Some(condition) = self.graph.entry_condition(block) {
            self.facts
                .learn(self.graph, condition, Position { block, index: 0 });
        }

        // The phis at the start of an irreducible cycle are left alone. Even if such a phi has only
        // one input left, that input cannot replace the phi: it may be defined in a later block. In
        // dead code it may even be computed from the phi.
        if !self.flow.starts_irreducible_cycle(block) {
            for phi in self.graph.blocks[block].phis.clone() {
                self.visit_phi(phi, block);
            }
        }

        let mut insts = std::mem::take(&mut self.graph.blocks[block].insts);
        // Facts are learnt in the order of the instructions, so all that are known so far hold at
        // the current one. The end of the block can therefore serve as every position in it.
        insts.retain(|&value| self.visit(value, Position::end_of(block)));
        self.graph.blocks[block].insts = insts;
        self.memory_after[block] = Some(std::mem::take(&mut self.memory));
    }

    /// Returns the memory versions at the start of the block, or `None` if the block has become
    /// unreachable.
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
            // `change_everything` skips the stable places, but a constructor in the cycle may write
            // them.
            memory.apply(&self.all_writes, fresh);
            return Some(memory);
        }

        let mut memory = incoming.next()?.clone();
        for other in incoming {
            memory.merge(other, fresh);
        }

        // A loop's back edges have not been visited yet, so assume that all its writes have
        // happened.
        if let Some(natural_loop) = self.flow.loop_at(block) {
            memory.apply(&Writes::of(self.graph, &natural_loop.nodes), fresh);
        }
        Some(memory)
    }

    /// Replaces a trivial phi by its input. If no input of a reference phi can be null, records
    /// that the phi is not null either.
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
                self.decide((Cc::NotEqual, input, null), Position::end_of(from)) == Some(true)
            };
            if inputs.all(|(&input, &from)| is_object(self.graph.resolve(input), from)) {
                self.facts.learn(
                    self.graph,
                    (Cc::NotEqual, phi, null),
                    Position { block, index: 0 },
                );
            }
        }
    }

    /// Simplifies one instruction and records its effects. Returns whether it stays in its block.
    fn visit(&mut self, value: Value, at: Position) -> bool {
        self.graph.resolve_operands(value);
        match self.graph[value].op {
            Op::Alias => return false,
            Op::Guard(cc) => {
                let condition = self.canonicalize_condition(value, cc, Op::Guard);
                if self.decide(condition, at) == Some(true) {
                    return false;
                }
                self.facts.learn(self.graph, condition, at);
            }
            Op::Branch(cc) => {
                let condition = self.canonicalize_condition(value, cc, Op::Branch);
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
            op if op.clobbers_memory() => {
                let fresh = self.fresh_version();
                self.memory.change_everything(fresh);
            }
            Op::Store(place) => self.visit_store(value, place, at.block),
            // A load through `Unsafe` may overlap any place, so its result is never reused.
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

    /// Puts the condition of a guard or branch into canonical form, and returns it. `op` rebuilds
    /// the operation from its new condition code.
    fn canonicalize_condition(
        &mut self,
        value: Value,
        cc: Cc,
        op: fn(Cc) -> Op,
    ) -> (Cc, Value, Value) {
        let (cc, a, b) = fold::condition(
            self.graph,
            cc,
            self.graph[value].args[0],
            self.graph[value].args[1],
        );
        let inst = &mut self.graph[value];
        inst.op = op(cc);
        inst.args[0] = a;
        inst.args[1] = b;
        (cc, a, b)
    }

    /// Returns whether the condition holds, if folding or a dominating fact decides that.
    fn decide(&self, condition @ (cc, a, b): (Cc, Value, Value), at: Position) -> Option<bool> {
        fold::decide(self.graph, cc, a, b).or_else(|| self.facts.decide(self.graph, condition, at))
    }

    /// Turns a branch or switch into a jump to the successor with this index.
    fn make_jump(&mut self, terminator: Value, successor: usize) {
        let block = self.graph[terminator].block;
        self.graph[terminator] = Inst {
            block,
            ..Inst::new(Op::Jump, &[], None)
        };
        self.keep_successor(block, Some(successor));
    }

    /// Removes every edge that leaves the block, except the edge with the index `kept`.
    fn keep_successor(&mut self, block: Block, kept: Option<usize>) {
        let successors = std::mem::take(&mut self.graph.blocks[block].successors);
        for (index, next) in successors.into_iter().enumerate() {
            if Some(index) == kept {
                self.graph.blocks[block].successors.push(next);
            } else {
                self.graph.forget_predecessor(next, block);
            }
        }
    }

    /// Gives the place a new version, and makes the stored value available to loads of that
    /// version, unless the store truncates it.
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

    /// Returns an available value that equals `value`. If there is none, records `value` itself as
    /// available from here on.
    fn find_equal(&mut self, value: Value, at: Position) -> Option<Value> {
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
            .map(|&(candidate, _)| candidate);
        if found.is_none() {
            candidates.push((value, at.block));
            self.graph[value] = inst;
        }
        found
    }

    /// Simplifies a type test or a select by the facts that hold at the position `at`. Returns its
    /// result if the facts decide it.
    fn apply_facts(&mut self, inst: &mut Inst, at: Position) -> Option<Value> {
        let &object = inst.args.first()?;
        match inst.op {
            Op::ClassOf => self
                .facts
                .exact_class(object, at)
                .map(|class| self.graph.class_id(class)),
            Op::Castable(class) if self.facts.is_castable(object, class.0, at) => {
                Some(self.graph.int(1))
            }
            Op::InstanceOf(class) => {
                let is_instance = self.facts.is_castable(object, class.0, at)
                    && self.facts.is_not_null(object, at);
                // If the exact class is known and is not a subtype, the answer is no.
                let is_decided = is_instance || self.facts.exact_class(object, at).is_some();
                if !is_decided {
                    return None;
                }
                Some(self.graph.int(is_instance.into()))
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

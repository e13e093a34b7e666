//! Escape analysis and scalar replacement: removes the allocation of an object that only this code
//! can see, and turns the object's fields into SSA values.
//!
//! An object *escapes* if it is used for anything but loading or storing one of its own fields: for
//! example, if it is passed, returned, stored, compared, locked or merged in a phi. No other code
//! can get a reference to a non-escaping object, so its fields change only by the stores in this
//! graph.
//!
//! ```text
//! p = new Point; p.x = a; p.y = b; return p.x + p.y;    =>    return a + b;
//! ```
//!
//! A *deoptimisation state* is the values that the interpreter needs if it takes over from the
//! compiled code. A use in such a state is not an escape. The state gets a description of the
//! object, an [`Op::Virtual`], from which the runtime allocates it. That allocation can throw
//! `OutOfMemoryError`, and the object is then missing. An object that a handler of that error could
//! read therefore does count as escaping; `build/needed_registers` explains this.
//!
//! The analysis is flow-insensitive: an object that escapes on one path is allocated on all. Arrays
//! are never replaced.

use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vm_dex::Kind;
use vm_heap::ShapeKind;

use super::{cleanup, fold};
use crate::flow::FlowAnalysis;
use crate::ir::{Args, Block, FieldSlot, Graph, Inst, Layout, Op, Place, Value};

/// How often the analysis is repeated. An object that is stored only in a non-escaping object stops
/// escaping once that outer object has been replaced, so each round removes one level of nesting.
const ROUNDS: usize = 3;
/// No more objects are replaced once the graph has this many values. Each replacement adds phis at
/// every join that the allocation dominates, which could otherwise take quadratic space.
const MAX_VALUES: usize = 400_000;

/// Runs the pass, and returns whether it found any object to replace. No block or edge changes.
pub fn run(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> bool {
    for round in 0..ROUNDS {
        let objects = find_non_escaping(graph, flow);
        if objects.is_empty() {
            return round > 0;
        }
        for (object, slots) in objects {
            if graph.insts.len() < MAX_VALUES {
                Replacement::new(graph, object, slots).run(flow);
            }
        }
        cleanup::remove_needless_values(graph, flow);
    }
    true
}

/// Returns the allocations that do not escape, each with a list of the fields that the code
/// accesses.
fn find_non_escaping(graph: &Graph, flow: &FlowAnalysis<Block>) -> Vec<(Value, Vec<FieldSlot>)> {
    let mut objects = Vec::new();
    let mut escaped = EntitySet::new();
    let mut used: FxHashMap<Value, Vec<FieldSlot>> = FxHashMap::default();
    for value in flow.order.iter().flat_map(|&block| graph.values(block)) {
        let Inst { op, ref args, .. } = graph[value];
        let mut escaping = &args[..];
        match op {
            Op::New(class) if class.shape().kind() == ShapeKind::Instance => objects.push(value),
            Op::Load(Place::Field(slot)) | Op::Store(Place::Field(slot))
                if is_new_with(graph, args[0], slot) =>
            {
                let slots = used.entry(args[0]).or_default();
                if !slots.contains(&slot) {
                    slots.push(slot);
                }
                escaping = &args[1..];
            }
            _ => {}
        }

        escaped.extend(escaping.iter().copied());
        if let Some(site) = graph[value].site {
            let state = graph.sites[site].registers.iter().zip(&graph[value].state);
            for (register, &held) in state {
                if register.needs_real_object {
                    escaped.insert(held);
                }
            }
        }
    }

    objects.retain(|&object| !escaped.contains(object));
    objects
        .into_iter()
        .map(|object| (object, used.remove(&object).unwrap_or_default()))
        .collect()
}

/// Returns whether `object` is an allocation of a class that has this field. Code after a cast that
/// always fails may access a field that the object lacks.
fn is_new_with(graph: &Graph, object: Value, slot: FieldSlot) -> bool {
    let Op::New(class) = graph[object].op else {
        return false;
    };
    class
        .ancestry()
        .any(|ancestor| ancestor.id().bits() == slot.holder)
}

/// The scalar replacement of one object.
struct Replacement<'a> {
    graph: &'a mut Graph,
    object: Value,
    /// The fields that are accessed. Every list of field values below is in this order.
    slots: Vec<FieldSlot>,
    /// The index of the object's layout in `Graph::layouts`.
    layout: u32,
}

impl<'a> Replacement<'a> {
    fn new(graph: &'a mut Graph, object: Value, slots: Vec<FieldSlot>) -> Replacement<'a> {
        let class = graph.exact_class(object).expect("the object is new");
        graph.layouts.push(Layout {
            class,
            slots: slots.clone(),
        });
        Replacement {
            layout: graph.layouts.len() as u32 - 1,
            graph,
            object,
            slots,
        }
    }

    /// Walks the blocks that the allocation dominates, and tracks the current value of each field.
    /// Every field gets a phi at every join; most are trivial, and the clean-up removes them.
    fn run(&mut self, flow: &FlowAnalysis<Block>) {
        let home = self.graph[self.object].block;
        let mut fields_after: SecondaryMap<Block, Args> = SecondaryMap::new();
        let mut joins = Vec::new();
        for &block in flow.order[flow.rank(home)..]
            .iter()
            .filter(|&&block| flow.dominates(home, block))
        {
            // Find the fields' values at the start of the block. In the block that allocates the
            // object, they are all zero.
            let mut fields: Args = match self.graph.blocks[block].predecessors[..] {
                _ if block == home => self
                    .slots
                    .iter()
                    .map(|slot| self.graph.constant(0, slot.access.kind()))
                    .collect(),
                [from] => fields_after[from].clone(),
                _ => {
                    let phis: Args = self
                        .slots
                        .iter()
                        .map(|slot| self.graph.add_phi(block, slot.access.kind(), &[]))
                        .collect();
                    joins.push((block, phis.clone()));
                    phis
                }
            };

            let mut insts = std::mem::take(&mut self.graph.blocks[block].insts);
            insts.retain(|&value| self.visit(value, &mut fields));
            self.graph.blocks[block].insts = insts;
            fields_after[block] = fields;
        }

        // All blocks have been visited, so the phis can get their inputs.
        for (block, phis) in joins {
            for (index, &phi) in phis.iter().enumerate() {
                let inputs = self.graph.blocks[block]
                    .predecessors
                    .iter()
                    .map(|&from| fields_after[from][index]);
                self.graph[phi].args = inputs.collect();
            }
        }
    }

    /// Rewrites one instruction, given the current values of the fields, and updates those values
    /// for a store. Returns whether the instruction stays in its block.
    fn visit(&mut self, value: Value, fields: &mut Args) -> bool {
        let inst = &self.graph[value];
        let index_of = |slot| {
            self.slots
                .iter()
                .position(|&other| other == slot)
                .expect("every use was listed")
        };
        match inst.op {
            Op::Load(Place::Field(slot)) if inst.args[0] == self.object => {
                self.graph.replace(value, fields[index_of(slot)]);
                false
            }
            Op::Store(Place::Field(slot)) if inst.args[0] == self.object => {
                let index = index_of(slot);
                let stored = inst.args[1];
                let block = inst.block;
                let Some(narrowing) = fold::narrowing(self.graph, slot.access, stored) else {
                    fields[index] = stored;
                    return false;
                };

                // The store would have truncated the value, so the store is replaced by an
                // instruction that truncates it.
                self.graph[value] = Inst { block, ..narrowing };
                fields[index] = value;
                true
            }
            _ => {
                let mut described = Vec::new();
                for index in 0..inst.state.len() {
                    self.graph[value].state[index] =
                        self.describe(self.graph[value].state[index], fields, &mut described);
                }
                // The allocation itself is removed, and every other instruction stays.
                value != self.object
            }
        }
    }

    /// Rewrites one value of a deoptimisation state: the object becomes an [`Op::Virtual`] with its
    /// current fields, also where it is a field of another virtual object.
    ///
    /// `described` holds the rewrites that were already made for this state. An object must have
    /// one description in a state, so that the runtime allocates it only once.
    fn describe(
        &mut self,
        value: Value,
        fields: &Args,
        described: &mut Vec<(Value, Value)>,
    ) -> Value {
        if let Some(&(_, description)) = described.iter().find(|entry| entry.0 == value) {
            return description;
        }

        let inst = match self.graph[value].op {
            _ if value == self.object => {
                Inst::new(Op::Virtual(self.layout), fields, Some(Kind::Object))
            }
            Op::Virtual(_) => {
                let mut holder = self.graph[value].clone();
                for field in &mut holder.args {
                    *field = self.describe(*field, fields, described);
                }
                if holder.args == self.graph[value].args {
                    return value;
                }
                holder
            }
            _ => return value,
        };

        let description = self.graph.insts.push(inst);
        described.push((value, description));
        description
    }
}

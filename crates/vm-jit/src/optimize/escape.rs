//! Scalar replacement: an object that only this code reads and writes is never allocated, and its fields become values.
//!
//! Where the interpreter may take over, the state describes the object, and the runtime allocates it after all. That
//! can fail, so an object that the handlers of such an error would need counts as escaping: see `build/errors`.

use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vm_dex::Kind;
use vm_heap::ShapeKind;

use super::{cleanup, fold};
use crate::flow::Flow;
use crate::ir::{Args, Block, Graph, Inst, Layout, Op, Place, Slot, Value};

/// An object held only by another can go once its holder has. This many layers are peeled.
const ROUNDS: usize = 3;
/// Each replaced object adds phis at every join below it. No more are replaced once the graph has so many values.
const MOST_VALUES: usize = 400_000;

/// Returns whether any object was replaced. The blocks stay as they are.
pub fn run(graph: &mut Graph, flow: &Flow<Block>) -> bool {
    for round in 0..ROUNDS {
        let objects = find_captive(graph, flow);
        if objects.is_empty() {
            return round > 0;
        }
        for (object, slots) in objects {
            if graph.insts.len() < MOST_VALUES {
                Replacement::new(graph, object, slots).run(flow);
            }
        }
        cleanup::remove_needless_values(graph, flow);
    }
    true
}

/// The objects that do not escape, each with the fields that are used.
fn find_captive(graph: &Graph, flow: &Flow<Block>) -> Vec<(Value, Vec<Slot>)> {
    let (mut objects, mut escaped) = (Vec::new(), EntitySet::new());
    let mut used: FxHashMap<Value, Vec<Slot>> = FxHashMap::default();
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
            escaped.extend(
                state
                    .filter(|(register, _)| register.needs_real_object)
                    .map(|(_, &held)| held),
            );
        }
    }
    objects.retain(|&object| !escaped.contains(object));
    objects
        .into_iter()
        .map(|object| (object, used.remove(&object).unwrap_or_default()))
        .collect()
}

/// Code behind a cast that is bound to fail may name a field that the object lacks.
fn is_new_with(graph: &Graph, object: Value, slot: Slot) -> bool {
    matches!(graph[object].op, Op::New(class) if class.ancestry().any(|it| it.word() == slot.holder))
}

struct Replacement<'a> {
    graph: &'a mut Graph,
    object: Value,
    slots: Vec<Slot>,
    layout: u32,
}

impl<'a> Replacement<'a> {
    fn new(graph: &'a mut Graph, object: Value, slots: Vec<Slot>) -> Replacement<'a> {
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

    /// Gives every field a phi at every join that the allocation dominates. Cleaning up removes most of them.
    fn run(&mut self, flow: &Flow<Block>) {
        let home = self.graph[self.object].block;
        let mut fields_after: SecondaryMap<Block, Args> = SecondaryMap::new();
        let mut joins = Vec::new();
        for &block in flow.order[flow.rank(home)..]
            .iter()
            .filter(|&&block| flow.dominates(home, block))
        {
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
                        .map(|it| self.graph.add_phi(block, it.access.kind(), &[]))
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

    /// Returns whether the instruction stays.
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
                let (index, stored, block) = (index_of(slot), inst.args[1], inst.block);
                let narrowing = fold::narrowing(self.graph, slot.access, stored);
                fields[index] = if narrowing.is_some() { value } else { stored };
                narrowing
                    .map(|inst| self.graph[value] = Inst { block, ..inst })
                    .is_some()
            }
            _ => {
                let mut described = Vec::new();
                for index in 0..inst.state.len() {
                    self.graph[value].state[index] =
                        self.describe(self.graph[value].state[index], fields, &mut described);
                }
                value != self.object
            }
        }
    }

    /// `value` with a description in place of the object. Within one state an object has one description, which
    /// `described` remembers, so that the runtime makes it once.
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
                holder
                    .args
                    .iter_mut()
                    .for_each(|field| *field = self.describe(*field, fields, described));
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

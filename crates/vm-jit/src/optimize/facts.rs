//! What the guards and branches on the way to a place have established.

use std::cmp::Ordering;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::CondCode;
use vm_interp::Class;

use super::fold::{accepts, holds, is_unsigned};
use crate::flow::Flow;
use crate::ir::{Block, Cc, Graph, Op, Value};

/// Just before an instruction of a block.
#[derive(Clone, Copy)]
pub struct Spot {
    pub block: Block,
    pub index: usize,
}

impl Spot {
    pub fn end_of(block: Block) -> Spot {
        Spot {
            block,
            index: usize::MAX,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Fact {
    /// The value stands in this relation to the other.
    Relation(Cc, Value),
    NotNull,
    /// The value is null or an instance of the class.
    Subtype(&'static Class),
    Exact(&'static Class),
}

/// A value with many facts, such as `this` in a long method, gets only its latest ones searched.
const SEARCH_LIMIT: usize = 48;

pub struct Facts<'f> {
    flow: &'f Flow<Block>,
    by_value: SecondaryMap<Value, Vec<(Fact, Spot)>>,
}

impl<'f> Facts<'f> {
    pub fn new(flow: &'f Flow<Block>) -> Facts<'f> {
        Facts {
            flow,
            by_value: SecondaryMap::new(),
        }
    }

    /// Notes that `a cc b` holds at `from` and wherever that dominates.
    pub fn learn(&mut self, graph: &Graph, (cc, a, b): (Cc, Value, Value), from: Spot) {
        let mut add = |value: Value, fact| {
            if graph.bits(value).is_none() {
                self.by_value[value].push((fact, from));
            }
        };
        let not_zero = cc == Cc::NotEqual && graph.bits(b) == Some(0);
        if not_zero && graph.is_reference(a) {
            return add(a, Fact::NotNull);
        }
        add(a, Fact::Relation(cc, b));
        add(b, Fact::Relation(cc.swap_args(), a));
        match graph[a].op {
            Op::ClassOf if cc == Cc::Equal => {
                if let Some(class) = graph.constant_class(b) {
                    add(graph[a].args[0], Fact::Exact(class));
                }
            }
            Op::InstanceOf(class) if not_zero => {
                add(graph[a].args[0], Fact::NotNull);
                add(graph[a].args[0], Fact::Subtype(class.0));
            }
            Op::Castable(class) if not_zero => add(graph[a].args[0], Fact::Subtype(class.0)),
            _ => {}
        }
        if cc == Cc::UnsignedLessThan && graph[b].op == Op::Length {
            add(graph[b].args[0], Fact::NotNull);
        }
    }

    pub fn about(&self, value: Value, at: Spot) -> impl Iterator<Item = Fact> {
        let reaches = move |from: &Spot| match from.block == at.block {
            true => from.index <= at.index,
            false => self.flow.dominates(from.block, at.block),
        };
        self.by_value[value]
            .iter()
            .rev()
            .take(SEARCH_LIMIT)
            .filter(move |(_, from)| reaches(from))
            .map(|it| it.0)
    }

    pub fn relations(&self, value: Value, at: Spot) -> impl Iterator<Item = (Cc, Value)> {
        self.about(value, at).filter_map(|fact| match fact {
            Fact::Relation(cc, other) => Some((cc, other)),
            _ => None,
        })
    }

    pub fn is_not_null(&self, value: Value, at: Spot) -> bool {
        self.about(value, at)
            .any(|fact| matches!(fact, Fact::NotNull | Fact::Exact(_)))
    }

    pub fn exact_class(&self, value: Value, at: Spot) -> Option<&'static Class> {
        self.about(value, at).find_map(|fact| match fact {
            Fact::Exact(class) => Some(class),
            Fact::Subtype(class) if class.has_no_subtypes() && self.is_not_null(value, at) => {
                Some(class)
            }
            _ => None,
        })
    }

    /// Whether the value is known to be null or an instance of `class`.
    pub fn is_castable(&self, value: Value, class: &'static Class, at: Spot) -> bool {
        self.about(value, at).any(
            |fact| matches!(fact, Fact::Subtype(it) | Fact::Exact(it) if it.is_subtype_of(class)),
        )
    }

    /// Whether a condition in its usual form follows from one fact, or its opposite does.
    pub fn decide(&self, graph: &Graph, (cc, a, b): (Cc, Value, Value), at: Spot) -> Option<bool> {
        if graph.is_reference(a) && graph.bits(b) == Some(0) && self.is_not_null(a, at) {
            return Some(holds(cc, 1, 0));
        }
        self.relations(a, at).find_map(|(known, other)| {
            match (known, graph.bits(other), graph.bits(b)) {
                (Cc::Equal, Some(value), Some(constant)) => Some(holds(cc, value, constant)),
                _ if other != b => None,
                _ if implies(known, cc) => Some(true),
                _ => implies(known, cc.complement()).then_some(false),
            }
        })
    }
}

fn implies(known: Cc, wanted: Cc) -> bool {
    let has_no_sign = |cc| matches!(cc, Cc::Equal | Cc::NotEqual);
    let same_order =
        has_no_sign(known) || has_no_sign(wanted) || is_unsigned(known) == is_unsigned(wanted);
    let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
    same_order
        && orders
            .into_iter()
            .all(|order| !accepts(known, order) || accepts(wanted, order))
}

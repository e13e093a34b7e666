//! Records what guards and branches prove about values, so that later checks can be decided at
//! compile time.
//!
//! A *fact* is learnt at some position in the code, and holds wherever that position dominates,
//! that is, wherever control must have passed through it. This is sound because an SSA value never
//! changes, and neither does an object's class. For example, in the first arm of
//! `if (x instanceof String)` there are two facts: `x` is not null, and its class is a subtype of
//! `String`.

use std::cmp::Ordering;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::CondCode;
use vm_interp::api::ClassRef;

use super::fold::{accepts, holds, is_unsigned};
use crate::flow::FlowAnalysis;
use crate::ir::{Block, Cc, Graph, Op, Value};

/// The position just before the instruction at `index` in a block.
#[derive(Clone, Copy)]
pub struct Position {
    pub block: Block,
    pub index: usize,
}

impl Position {
    pub fn end_of(block: Block) -> Position {
        Position {
            block,
            index: usize::MAX,
        }
    }
}

/// Something that is known about a value.
#[derive(Clone, Copy)]
pub enum Fact {
    /// The value satisfies this comparison with the other value. Comments write that as
    /// `value cc other`, where `cc` is a condition code such as "less than".
    Relation(Cc, Value),
    NotNull,
    /// The value is null or an instance of the class.
    Subtype(ClassRef),
    /// The value is not null, and has exactly this class.
    Exact(ClassRef),
}

/// How many of a value's latest facts are searched. The limit keeps compile time linear for a value
/// with many facts, such as `this` in a long method.
const SEARCH_LIMIT: usize = 48;

/// The facts that a pass has learnt so far.
pub struct Facts<'f> {
    flow: &'f FlowAnalysis<Block>,
    /// The facts about each value, oldest first, each with the position from which it holds.
    by_value: SecondaryMap<Value, Vec<(Fact, Position)>>,
}

impl<'f> Facts<'f> {
    pub fn new(flow: &'f FlowAnalysis<Block>) -> Facts<'f> {
        Facts {
            flow,
            by_value: SecondaryMap::new(),
        }
    }

    /// Records that `a cc b` holds at `from` and at every position that `from` dominates.
    pub fn learn(&mut self, graph: &Graph, (cc, a, b): (Cc, Value, Value), from: Position) {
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

        // A test of an object's class or of an array's length also says something about the object.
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
        // `Op::Length` yields 0 for null, so no index passes a bounds check on a null array.
        if cc == Cc::UnsignedLessThan && graph[b].op == Op::Length {
            add(graph[b].args[0], Fact::NotNull);
        }
    }

    /// Returns the facts about `value` that hold at the position `at`, newest first.
    pub fn about(&self, value: Value, at: Position) -> impl Iterator<Item = Fact> {
        let reaches = move |from: &Position| {
            if from.block == at.block {
                from.index <= at.index
            } else {
                self.flow.dominates(from.block, at.block)
            }
        };
        self.by_value[value]
            .iter()
            .rev()
            .take(SEARCH_LIMIT)
            .filter(move |(_, from)| reaches(from))
            .map(|&(fact, _)| fact)
    }

    /// Returns each `(cc, other)` for which `value cc other` is known to hold at the position `at`.
    pub fn relations(&self, value: Value, at: Position) -> impl Iterator<Item = (Cc, Value)> {
        self.about(value, at).filter_map(|fact| match fact {
            Fact::Relation(cc, other) => Some((cc, other)),
            _ => None,
        })
    }

    pub fn is_not_null(&self, value: Value, at: Position) -> bool {
        self.about(value, at)
            .any(|fact| matches!(fact, Fact::NotNull | Fact::Exact(_)))
    }

    /// Returns the class of `value`, if it is known to be an object of exactly that class.
    pub fn exact_class(&self, value: Value, at: Position) -> Option<ClassRef> {
        self.about(value, at).find_map(|fact| match fact {
            Fact::Exact(class) => Some(class),
            Fact::Subtype(class) if class.has_no_subtypes() && self.is_not_null(value, at) => {
                Some(class)
            }
            _ => None,
        })
    }

    /// Returns whether the value is known to be null or an instance of `class`.
    pub fn is_castable(&self, value: Value, class: ClassRef, at: Position) -> bool {
        self.about(value, at).any(|fact| match fact {
            Fact::Subtype(known) | Fact::Exact(known) => known.is_subtype_of(class),
            Fact::Relation(..) | Fact::NotNull => false,
        })
    }

    /// Returns whether a condition holds, if a single fact implies it or its opposite. The
    /// condition must be in canonical form (see [`super::fold::condition`]).
    pub fn decide(
        &self,
        graph: &Graph,
        (cc, a, b): (Cc, Value, Value),
        at: Position,
    ) -> Option<bool> {
        if graph.is_reference(a) && graph.bits(b) == Some(0) && self.is_not_null(a, at) {
            // The 1 stands for any reference other than null.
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

/// Returns whether `a known b` implies `a wanted b`, for all `a` and `b`.
fn implies(known: Cc, wanted: Cc) -> bool {
    // A signed comparison says nothing about the unsigned order, or the reverse, except for
    // equality. Within one order, `wanted` must accept every outcome that `known` accepts.
    let has_no_sign = |cc| matches!(cc, Cc::Equal | Cc::NotEqual);
    let same_order =
        has_no_sign(known) || has_no_sign(wanted) || is_unsigned(known) == is_unsigned(wanted);
    let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
    same_order
        && orders
            .into_iter()
            .all(|order| !accepts(known, order) || accepts(wanted, order))
}

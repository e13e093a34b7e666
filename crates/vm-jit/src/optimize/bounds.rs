//! Removes comparisons of ints that are bound to succeed, above all those of an index with a length.
//!
//! A small prover works from the facts at a place, and by induction over a loop's phis. Where a loop counts up to some
//! other limit than the length, one guard before the loop takes the place of the one inside.

use vm_dex::{BinOp, Kind, Num};

use super::facts::{Facts, Spot};
use super::hoist::Preheader;
use super::range::{MAX, MIN, range};
use crate::flow::{Flow, Loop};
use crate::ir::{Block, Cc, Graph, Inst, Math, Op, Value};

/// How many steps a proof may chain.
const DEPTH: u32 = 4;

/// Returns whether any guards were added before loops.
pub fn run(graph: &mut Graph, flow: &Flow<Block>) -> bool {
    let mut facts = Facts::new(flow);
    let mut checks = Vec::new();
    for &block in &flow.order {
        if let Some(condition) = graph.entry_condition(block) {
            facts.learn(graph, condition, Spot { block, index: 0 });
        }
        for (index, &value) in graph.blocks[block].insts.iter().enumerate() {
            if let Inst {
                op: Op::Guard(cc),
                ref args,
                ..
            } = graph[value]
            {
                facts.learn(
                    graph,
                    (cc, args[0], args[1]),
                    Spot {
                        block,
                        index: index + 1,
                    },
                );
                if graph[args[0]].kind == Some(Kind::Single) {
                    checks.push((value, (cc, args[0], args[1]), Spot { block, index }));
                }
            }
        }
    }

    let (mut removed, mut hoisted) = (Vec::new(), false);
    for (guard, (cc, a, b), at) in checks {
        let prover = Prover {
            graph,
            flow,
            facts: &facts,
        };
        if prover.proves(cc, a, b, at) {
            removed.push(guard);
        } else if cc == Cc::UnsignedLessThan
            && let Some(counted) = prover.counted_loop(a, b, at)
        {
            counted.guard_before(graph, b);
            removed.push(guard);
            hoisted = true;
        }
    }
    for guard in removed {
        let block = graph[guard].block;
        graph.blocks[block].insts.retain(|&value| value != guard);
    }
    hoisted
}

/// An index that stays within `low` and `high` throughout a loop. Each is a value and a constant to add.
struct CountedLoop {
    preheader: Preheader,
    low: (Value, i64),
    high: (Value, i64),
}

impl CountedLoop {
    fn guard_before(&self, graph: &mut Graph, length: Value) {
        let widen = |graph: &mut Graph, (value, addend): (Value, i64)| {
            let wide = self.preheader.add(
                graph,
                Inst::new(Op::Convert(Num::Int, Num::Long), &[value], Some(Kind::Wide)),
            );
            let args = [wide, graph.constant(addend, Kind::Wide)];
            self.preheader.add(
                graph,
                Inst::new(Op::Binary(BinOp::Add, Num::Long), &args, Some(Kind::Wide)),
            )
        };
        let (high, length) = (widen(graph, self.high), widen(graph, (length, 0)));
        let least = graph.int(-self.low.1 as i32);
        self.preheader
            .add_guard(graph, Cc::SignedGreaterThanOrEqual, self.low.0, least);
        self.preheader
            .add_guard(graph, Cc::SignedLessThan, high, length);
    }
}

#[derive(Clone, Copy)]
struct Prover<'a> {
    graph: &'a Graph,
    flow: &'a Flow<Block>,
    facts: &'a Facts<'a>,
}

/// A phi in a loop's header that moves one way only, and never wraps round.
struct Counter<'a> {
    around: &'a Loop<Block>,
    start: Value,
    before: Spot,
    rises: bool,
}

impl<'a> Prover<'a> {
    fn proves(self, cc: Cc, a: Value, b: Value, at: Spot) -> bool {
        match cc {
            Cc::UnsignedLessThan => {
                self.at_least(a, 0, at, DEPTH) && self.at_most(a, b, -1, at, DEPTH)
            }
            Cc::SignedLessThan => self.at_most(a, b, -1, at, DEPTH),
            Cc::SignedLessThanOrEqual => self.at_most(a, b, 0, at, DEPTH),
            Cc::SignedGreaterThan => self.at_most(b, a, -1, at, DEPTH),
            Cc::SignedGreaterThanOrEqual => self.at_most(b, a, 0, at, DEPTH),
            _ => false,
        }
    }

    /// The value as another and a constant, whose sum may have wrapped round.
    fn split(self, value: Value) -> (Value, i64) {
        let inst = &self.graph[value];
        let addend = (inst.op == Op::Binary(BinOp::Add, Num::Int))
            .then(|| self.graph.bits(inst.args[1]))
            .flatten();
        addend.map_or((value, 0), |addend| (inst.args[0], addend))
    }

    fn range(self, value: Value) -> (i64, i64) {
        range(self.graph, value)
    }

    /// Each `(other, slack)` for which a fact says `value <= other + slack`.
    fn upper_limits(self, value: Value, at: Spot) -> impl Iterator<Item = (Value, i64)> {
        self.facts
            .relations(value, at)
            .filter_map(move |(cc, other)| match cc {
                Cc::SignedLessThan => Some((other, -1)),
                Cc::UnsignedLessThan if self.range(other).0 >= 0 => Some((other, -1)),
                Cc::SignedLessThanOrEqual | Cc::Equal => Some((other, 0)),
                _ => None,
            })
    }

    /// Each `(other, slack)` for which a fact says `value >= other + slack`.
    fn lower_limits(self, value: Value, at: Spot) -> impl Iterator<Item = (Value, i64)> {
        self.facts
            .relations(value, at)
            .filter_map(|(cc, other)| match cc {
                Cc::SignedGreaterThan => Some((other, 1)),
                Cc::SignedGreaterThanOrEqual | Cc::Equal => Some((other, 0)),
                _ => None,
            })
    }

    /// Whether `value >= bound`.
    fn at_least(self, value: Value, bound: i64, at: Spot, depth: u32) -> bool {
        let was_index = |(cc, length)| cc == Cc::UnsignedLessThan && self.range(length).0 >= 0;
        if self.range(value).0 >= bound
            || bound <= 0 && self.facts.relations(value, at).any(was_index)
        {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };
        let (base, addend) = self.split(value);
        self.lower_limits(value, at)
            .any(|(other, slack)| self.at_least(other, bound - slack, at, depth))
            || addend != 0
                && self.at_least(base, bound - addend, at, depth)
                && self.fits(base, addend, at, depth)
            || self
                .counter(value, depth)
                .is_some_and(|it| it.rises && self.at_least(it.start, bound, it.before, depth))
            || self.on_every_edge(value, |input, edge| {
                self.at_least(input, bound, edge, depth.min(1))
            })
    }

    /// Whether `value <= bound`.
    fn at_most_constant(self, value: Value, bound: i64, at: Spot, depth: u32) -> bool {
        if self.range(value).1 <= bound {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };
        let (base, addend) = self.split(value);
        self.upper_limits(value, at)
            .any(|(other, slack)| self.at_most_constant(other, bound - slack, at, depth))
            || addend != 0
                && self.at_most_constant(base, bound - addend, at, depth)
                && self.fits(base, addend, at, depth)
            || self.on_every_edge(value, |input, edge| {
                self.at_most_constant(input, bound, edge, depth.min(1))
            })
    }

    /// Whether `base + addend` does not wrap round.
    fn fits(self, base: Value, addend: i64, at: Spot, depth: u32) -> bool {
        match addend {
            0.. => self.at_most_constant(base, MAX - addend, at, depth),
            _ => self.at_least(base, MIN - addend, at, depth),
        }
    }

    /// Whether `value <= limit + slack`, in arithmetic that does not wrap.
    fn at_most(self, value: Value, limit: Value, slack: i64, at: Spot, depth: u32) -> bool {
        if value == limit {
            return slack >= 0;
        }
        if let Some(limit) = self.graph.bits(limit) {
            return self.at_most_constant(value, limit + slack, at, depth);
        }
        if let Some(value) = self.graph.bits(value) {
            return self.at_least(limit, value - slack, at, depth);
        }
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };
        let ((base, addend), inst) = (self.split(value), &self.graph[value]);
        // On the way round a loop, `limit` must be the same value as before.
        let is_older = self.graph[limit].block != inst.block
            && self.flow.dominates(self.graph[limit].block, inst.block);
        let falls_from_within =
            |it: Counter| !it.rises && self.at_most(it.start, limit, slack, it.before, depth);
        self.upper_limits(value, at)
            .any(|(other, given)| self.at_most(other, limit, slack - given, at, depth))
            || addend != 0
                && self.at_most(base, limit, slack - addend, at, depth)
                && self.fits(base, addend, at, depth)
            || inst.op == Op::Math(Math::Min, Num::Int)
                && inst
                    .args
                    .iter()
                    .any(|&either| self.at_most(either, limit, slack, at, depth))
            || is_older && self.counter(value, depth).is_some_and(falls_from_within)
            || is_older
                && self.on_every_edge(value, |input, edge| {
                    self.at_most(input, limit, slack, edge, depth.min(2))
                })
    }

    /// Whether `value` is a phi, and `holds` for each input at the end of the block that it comes from.
    fn on_every_edge(self, value: Value, holds: impl Fn(Value, Spot) -> bool) -> bool {
        let Inst {
            op: Op::Phi,
            ref args,
            block,
            ..
        } = self.graph[value]
        else {
            return false;
        };
        let mut edges = args.iter().zip(&self.graph.blocks[block].predecessors);
        args.len() <= 4 && edges.all(|(&input, &from)| holds(input, Spot::end_of(from)))
    }

    fn counter(self, value: Value, depth: u32) -> Option<Counter<'a>> {
        let Inst {
            op: Op::Phi,
            ref args,
            block,
            ..
        } = self.graph[value]
        else {
            return None;
        };
        let around = self.flow.loop_at(block)?;
        let (mut entry, mut direction) = (None, None);
        for (&input, &from) in args.iter().zip(&self.graph.blocks[block].predecessors) {
            let ((base, step), edge) = (self.split(input), Spot::end_of(from));
            if !self.flow.contains(around, from) {
                if entry.replace((input, edge)).is_some() {
                    return None;
                }
            } else if base != value
                || step != 0 && direction.replace(step > 0) == Some(step < 0)
                || !self.fits(value, step, edge, depth.min(2))
            {
                return None;
            }
        }
        entry
            .zip(direction)
            .map(|((start, before), rises)| Counter {
                around,
                start,
                before,
                rises,
            })
    }

    /// The extremes of `index`, if it follows a counter and is checked against `length` in every iteration.
    fn counted_loop(self, index: Value, length: Value, at: Spot) -> Option<CountedLoop> {
        let (phi, offset) = self.split(index);
        let Counter {
            around,
            start,
            rises,
            ..
        } = self.counter(phi, DEPTH)?;
        let is_invariant = |value: Value| !self.flow.contains(around, self.graph[value].block);
        let preheader =
            Preheader::of(self.graph, self.flow, around).filter(Preheader::takes_guards)?;
        if !is_invariant(length)
            || !self.flow.contains(around, at.block)
            || offset.abs() > i16::MAX.into()
        {
            return None;
        }
        if !self.flow.runs_every_iteration(around, at.block) {
            return None;
        }
        // A loop tests either the counter at its top, or the next value at its bottom.
        let tested = self.graph[phi]
            .args
            .iter()
            .zip(&self.graph.blocks[around.header].predecessors);
        let places = tested
            .map(|(&input, &from)| (input, Spot::end_of(from)))
            .chain([(phi, at)]);
        let mut candidates = places.flat_map(|(value, spot)| self.facts.relations(value, spot));
        let end = candidates.find_map(|(cc, limit)| {
            let slack = match (cc, rises) {
                (Cc::SignedLessThan, true) => -1,
                (Cc::SignedGreaterThan, false) => 1,
                (Cc::SignedLessThanOrEqual, true) | (Cc::SignedGreaterThanOrEqual, false) => 0,
                _ => return None,
            };
            let holds = || match rises {
                true => self.at_most(phi, limit, slack, at, DEPTH),
                false => self
                    .graph
                    .bits(limit)
                    .is_some_and(|limit| self.at_least(phi, limit + slack, at, DEPTH)),
            };
            (is_invariant(limit) && holds()).then_some((limit, slack + offset))
        })?;
        let (low, high) = if rises {
            ((start, offset), end)
        } else {
            (end, (start, offset))
        };
        Some(CountedLoop {
            preheader,
            low,
            high,
        })
    }
}

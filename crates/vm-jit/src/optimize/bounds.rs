//! Bounds-check elimination: removes guards on ints that cannot fail, above all those that compare
//! an index with an array's length.
//!
//! A *guard* is an instruction that leaves the compiled code unless its condition holds. A bounds
//! check is the guard `index < length` on unsigned numbers, which a negative index fails too. A
//! *fact* is a condition that an earlier guard or branch has established (see `facts`).
//!
//! For each guard, a demand-driven prover (in the manner of the ABCD algorithm) tries to derive the
//! condition from value ranges, from the conditions that dominate the guard, and by induction over
//! a loop's phis. The proofs are sound because they use unbounded integers, and reason about
//! `x + constant` only after proving that the sum does not overflow.
//!
//! If a loop counts to a limit other than the length, *loop predication* replaces the check inside
//! the loop by guards before it. These test the lowest and highest index, and deoptimise if they
//! fail:
//!
//! ```text
//! for (i = 0; i < a.length; i++) a[i] = 0;  // proved: no check is left
//! for (i = 0; i < n; i++) a[i] = 0;         // before the loop: deoptimise unless n - 1 < a.length
//! ```
//!
//! The prover knows nothing of longs, products, or sums of two variables.

use vm_dex::{BinOp, Kind, Num};

use super::facts::{Facts, Position};
use super::hoist::Preheader;
use super::range::{MAX, MIN, range};
use crate::flow::{FlowAnalysis, Loop};
use crate::ir::{Block, Cc, Graph, Inst, Math, Op, Value};

/// How many steps a proof may chain. The search takes time exponential in this.
const MAX_PROOF_DEPTH: u32 = 4;
/// How many more steps a proof may take after it has followed the inputs of a phi, which multiplies
/// the work. This limit applies when the phi is compared with a constant.
const PHI_CONSTANT_DEPTH: u32 = 1;
/// Like [`PHI_CONSTANT_DEPTH`], but for every other proof about a phi.
const PHI_DEPTH: u32 = 2;
/// The prover does not follow the inputs of a phi that has more than this many.
const MAX_PHI_INPUTS: usize = 4;
/// The greatest distance between an index and its loop's counter for which a check is replaced by
/// guards before the loop. The limit ensures that negating the distance cannot overflow.
const MAX_INDEX_OFFSET: i64 = i16::MAX as i64;

/// Runs the pass. Returns whether it added any guards before loops.
pub fn run(graph: &mut Graph, flow: &FlowAnalysis<Block>) -> bool {
    let mut facts = Facts::new(flow);
    let mut checks = Vec::new();

    // Collect the facts from all branches and guards, and list the guards on ints.
    for &block in &flow.order {
        if let Some(condition) = graph.entry_condition(block) {
            facts.learn(graph, condition, Position { block, index: 0 });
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
                    Position {
                        block,
                        index: index + 1,
                    },
                );
                if graph[args[0]].kind == Some(Kind::Single) {
                    checks.push((value, (cc, args[0], args[1]), Position { block, index }));
                }
            }
        }
    }

    // Remove each guard that can be proved, or replaced by guards before its loop.
    let mut removed = Vec::new();
    let mut hoisted = false;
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

/// The range of an index throughout a loop. `low` and `high` are inclusive, and each is a
/// loop-invariant value plus a constant.
struct CountedLoop {
    preheader: Preheader,
    low: (Value, i64),
    high: (Value, i64),
}

impl CountedLoop {
    /// Adds the guards `low >= 0` and `high < length` before the loop. The second is computed in
    /// longs, so that it cannot overflow.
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

        let high = widen(graph, self.high);
        let length = widen(graph, (length, 0));
        // `value + constant >= 0` is tested as `value >= -constant`, which cannot overflow.
        let least = graph.int(-self.low.1 as i32);
        self.preheader
            .add_guard(graph, Cc::SignedGreaterThanOrEqual, self.low.0, least);
        self.preheader
            .add_guard(graph, Cc::SignedLessThan, high, length);
    }
}

/// Proves inequalities between ints. Each of its tests returns true if it finds a proof that holds
/// at the position `at` within `depth` steps. False means only that it found none.
#[derive(Clone, Copy)]
struct Prover<'a> {
    graph: &'a Graph,
    flow: &'a FlowAnalysis<Block>,
    facts: &'a Facts<'a>,
}

/// A monotonic induction variable: a phi in a loop's header that only rises or only falls, and
/// never overflows.
struct Counter<'a> {
    natural_loop: &'a Loop<Block>,
    /// The value with which the loop is entered.
    start: Value,
    /// The end of the block from which the loop is entered.
    before: Position,
    /// Whether the counter counts up.
    rises: bool,
}

impl<'a> Prover<'a> {
    /// Tries to prove `a cc b`.
    fn proves(self, cc: Cc, a: Value, b: Value, at: Position) -> bool {
        match cc {
            Cc::UnsignedLessThan => {
                self.at_least(a, 0, at, MAX_PROOF_DEPTH)
                    && self.at_most(a, b, -1, at, MAX_PROOF_DEPTH)
            }
            Cc::SignedLessThan => self.at_most(a, b, -1, at, MAX_PROOF_DEPTH),
            Cc::SignedLessThanOrEqual => self.at_most(a, b, 0, at, MAX_PROOF_DEPTH),
            Cc::SignedGreaterThan => self.at_most(b, a, -1, at, MAX_PROOF_DEPTH),
            Cc::SignedGreaterThanOrEqual => self.at_most(b, a, 0, at, MAX_PROOF_DEPTH),
            _ => false,
        }
    }

    /// Splits `value` into `base + constant`, where the addition may have overflowed. A value that
    /// is no such sum is returned with the constant 0.
    fn split(self, value: Value) -> (Value, i64) {
        let inst = &self.graph[value];
        if inst.op == Op::Binary(BinOp::Add, Num::Int)
            && let Some(addend) = self.graph.bits(inst.args[1])
        {
            return (inst.args[0], addend);
        }
        (value, 0)
    }

    fn range(self, value: Value) -> (i64, i64) {
        range(self.graph, value)
    }

    /// Returns each `(other, slack)` for which a fact says that `value <= other + slack`.
    fn upper_limits(self, value: Value, at: Position) -> impl Iterator<Item = (Value, i64)> {
        self.facts
            .relations(value, at)
            .filter_map(move |(cc, other)| match cc {
                Cc::SignedLessThan => Some((other, -1)),
                // An unsigned comparison implies the signed one if the limit is not negative.
                Cc::UnsignedLessThan if self.range(other).0 >= 0 => Some((other, -1)),
                Cc::SignedLessThanOrEqual | Cc::Equal => Some((other, 0)),
                _ => None,
            })
    }

    /// Returns each `(other, slack)` for which a fact says that `value >= other + slack`.
    fn lower_limits(self, value: Value, at: Position) -> impl Iterator<Item = (Value, i64)> {
        self.facts
            .relations(value, at)
            .filter_map(|(cc, other)| match cc {
                Cc::SignedGreaterThan => Some((other, 1)),
                Cc::SignedGreaterThanOrEqual | Cc::Equal => Some((other, 0)),
                _ => None,
            })
    }

    /// Tries to prove `value >= bound`.
    fn at_least(self, value: Value, bound: i64, at: Position, depth: u32) -> bool {
        // A value that has passed a bounds check is not negative.
        let was_index = |(cc, length)| cc == Cc::UnsignedLessThan && self.range(length).0 >= 0;
        if self.range(value).0 >= bound
            || bound <= 0 && self.facts.relations(value, at).any(was_index)
        {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };

        // A fact may relate the value to another one that is large enough.
        let mut limits = self.lower_limits(value, at);
        if limits.any(|(other, slack)| self.at_least(other, bound - slack, at, depth)) {
            return true;
        }

        // A sum is large enough if its base is, and the addition does not overflow.
        let (base, addend) = self.split(value);
        if addend != 0
            && self.at_least(base, bound - addend, at, depth)
            && self.fits(base, addend, at, depth)
        {
            return true;
        }

        // A rising counter is never below its start.
        if let Some(counter) = self.counter(value, depth)
            && counter.rises
            && self.at_least(counter.start, bound, counter.before, depth)
        {
            return true;
        }

        self.on_every_edge(value, |input, edge| {
            self.at_least(input, bound, edge, depth.min(PHI_CONSTANT_DEPTH))
        })
    }

    /// Tries to prove `value <= bound`.
    fn at_most_constant(self, value: Value, bound: i64, at: Position, depth: u32) -> bool {
        if self.range(value).1 <= bound {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };

        // A fact may relate the value to another one that is small enough.
        let mut limits = self.upper_limits(value, at);
        if limits.any(|(other, slack)| self.at_most_constant(other, bound - slack, at, depth)) {
            return true;
        }

        // A sum is small enough if its base is, and the addition does not overflow.
        let (base, addend) = self.split(value);
        if addend != 0
            && self.at_most_constant(base, bound - addend, at, depth)
            && self.fits(base, addend, at, depth)
        {
            return true;
        }

        self.on_every_edge(value, |input, edge| {
            self.at_most_constant(input, bound, edge, depth.min(PHI_CONSTANT_DEPTH))
        })
    }

    /// Tries to prove that `base + addend` does not overflow an int.
    fn fits(self, base: Value, addend: i64, at: Position, depth: u32) -> bool {
        match addend {
            0.. => self.at_most_constant(base, MAX - addend, at, depth),
            _ => self.at_least(base, MIN - addend, at, depth),
        }
    }

    /// Tries to prove `value <= limit + slack`, in unbounded integers.
    fn at_most(self, value: Value, limit: Value, slack: i64, at: Position, depth: u32) -> bool {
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

        // A fact may relate the value to another one that is small enough.
        let mut limits = self.upper_limits(value, at);
        if limits.any(|(other, given)| self.at_most(other, limit, slack - given, at, depth)) {
            return true;
        }

        // A sum is small enough if its base is, and the addition does not overflow.
        let (base, addend) = self.split(value);
        if addend != 0
            && self.at_most(base, limit, slack - addend, at, depth)
            && self.fits(base, addend, at, depth)
        {
            return true;
        }

        // A minimum is small enough if either of its arguments is.
        let inst = &self.graph[value];
        let is_small_enough = |&argument: &Value| self.at_most(argument, limit, slack, at, depth);
        if inst.op == Op::Math(Math::Min, Num::Int) && inst.args.iter().any(is_small_enough) {
            return true;
        }

        // The remaining rules look at a phi's inputs, which may come from the previous iteration of
        // a loop. They hold only if `limit` is defined before the phi's block, and thus had the
        // same value then.
        let limit_block = self.graph[limit].block;
        if limit_block == inst.block || !self.flow.dominates(limit_block, inst.block) {
            return false;
        }

        // A falling counter is never above its start.
        if let Some(counter) = self.counter(value, depth)
            && !counter.rises
            && self.at_most(counter.start, limit, slack, counter.before, depth)
        {
            return true;
        }

        self.on_every_edge(value, |input, edge| {
            self.at_most(input, limit, slack, edge, depth.min(PHI_DEPTH))
        })
    }

    /// Returns whether `value` is a phi, and `holds` is true for each of its inputs at the end of
    /// the block that the input comes from.
    fn on_every_edge(self, value: Value, holds: impl Fn(Value, Position) -> bool) -> bool {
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
        args.len() <= MAX_PHI_INPUTS
            && edges.all(|(&input, &from)| holds(input, Position::end_of(from)))
    }

    /// Recognises `value` as a counter. Only one edge may enter its loop, and each back edge must
    /// add a constant to the value, always in the same direction and without overflow.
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
        let natural_loop = self.flow.loop_at(block)?;

        let mut entry = None;
        let mut direction = None;
        for (&input, &from) in args.iter().zip(&self.graph.blocks[block].predecessors) {
            let (base, step) = self.split(input);
            let edge = Position::end_of(from);
            if !self.flow.contains(natural_loop, from) {
                if entry.replace((input, edge)).is_some() {
                    return None;
                }
                continue;
            }
            if base != value {
                return None;
            }
            let changes_direction = step != 0 && direction.replace(step > 0) == Some(step < 0);
            if changes_direction || !self.fits(value, step, edge, depth.min(PHI_DEPTH)) {
                return None;
            }
        }

        let (start, before) = entry?;
        Some(Counter {
            natural_loop,
            start,
            before,
            rises: direction?,
        })
    }

    /// Finds the lowest and highest value of `index` in its loop. The index must be a counter plus
    /// a small constant, and every iteration must check it against `length`, which the loop must
    /// not change.
    fn counted_loop(self, index: Value, length: Value, at: Position) -> Option<CountedLoop> {
        let (phi, offset) = self.split(index);
        let Counter {
            natural_loop,
            start,
            rises,
            ..
        } = self.counter(phi, MAX_PROOF_DEPTH)?;

        let is_invariant =
            |value: Value| !self.flow.contains(natural_loop, self.graph[value].block);
        let preheader =
            Preheader::of(self.graph, self.flow, natural_loop).filter(Preheader::takes_guards)?;
        if !is_invariant(length)
            || !self.flow.contains(natural_loop, at.block)
            || offset.abs() > MAX_INDEX_OFFSET
        {
            return None;
        }
        if !self.flow.runs_every_iteration(natural_loop, at.block) {
            return None;
        }

        // Look for the loop's limit among the facts about the counter. A loop tests either the
        // counter at its top, or the counter's next value at its bottom.
        let tested = self.graph[phi]
            .args
            .iter()
            .zip(&self.graph.blocks[natural_loop.header].predecessors);
        let places = tested
            .map(|(&input, &from)| (input, Position::end_of(from)))
            .chain([(phi, at)]);
        let mut candidates =
            places.flat_map(|(value, position)| self.facts.relations(value, position));
        // Each fact only suggests a limit. The limit must be the same in every iteration, and the
        // prover must show that the counter has not passed the limit at the bounds check. For a
        // counter that counts down, the prover can do so only if the limit is a constant.
        let end = candidates.find_map(|(cc, limit)| {
            let slack = match (cc, rises) {
                (Cc::SignedLessThan, true) => -1,
                (Cc::SignedGreaterThan, false) => 1,
                (Cc::SignedLessThanOrEqual, true) | (Cc::SignedGreaterThanOrEqual, false) => 0,
                _ => return None,
            };
            let holds = || {
                if rises {
                    return self.at_most(phi, limit, slack, at, MAX_PROOF_DEPTH);
                }
                self.graph
                    .bits(limit)
                    .is_some_and(|limit| self.at_least(phi, limit + slack, at, MAX_PROOF_DEPTH))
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

//! Lowers conditions, guards, selects and the instructions that end a block.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, BlockCall, InstBuilder, JumpTableData};
use smallvec::SmallVec;
use vm_dex::NanBias;

use super::Lowering;
use super::arithmetic::type_for;
use super::floats::is_floating;
use crate::ir::{Block, Cc, Op, Value};
use crate::optimize::fold::{holds, is_unsigned};

/// The fewest cases for which a switch uses a jump table. For fewer, comparisons are faster than an
/// indirect jump.
const SMALLEST_TABLE: usize = 5;
/// A switch uses a jump table only if the table would have fewer than this many entries for each
/// case.
const MAX_ENTRIES_PER_CASE: usize = 4;

impl Lowering<'_> {
    /// Emits the comparison `a cc b`. If `a` is the result (-1, 0 or 1) of comparing two floats,
    /// and `b` is zero, this compares the two floats directly.
    pub(super) fn condition(&mut self, cc: Cc, a: Value, b: Value) -> clif::Value {
        if let (Op::Compare(num, bias), Some(0)) = (self.graph[a].op, self.graph.bits(b))
            && is_floating(num)
            && !is_unsigned(cc)
        {
            let [x, y] = [0, 1].map(|index| self.get(self.graph[a].args[index], type_for(num)));
            return self.code.ins().fcmp(float_condition(cc, bias), x, y);
        }
        let ty = if self.graph.is_wide(a) { I64 } else { I32 };
        let a = self.get(a, ty);
        let b = self.get(b, ty);
        self.code.ins().icmp(cc, a, b)
    }

    /// Ends the block with a branch on the condition of the guard or branch `value`.
    fn fork(&mut self, value: Value, cc: Cc, then: clif::Block, otherwise: clif::Block) {
        let a = self.graph[value].args[0];
        let b = self.graph[value].args[1];

        // An operand that has not been lowered is a fused type test: see `is_fused`.
        if self.values[a].is_none() && self.graph.bits(a).is_none() {
            let (yes, no) = if cc == Cc::NotEqual {
                (then, otherwise)
            } else {
                (otherwise, then)
            };
            return self.type_test(a, yes, no);
        }
        let condition = self.condition(cc, a, b);
        self.code.ins().brif(condition, then, &[], otherwise, &[]);
    }

    /// Returns whether `value` is a type test whose only use is the guard or branch `next`, which
    /// directly follows it. Such a test is *fused* with its user: it jumps to the two targets
    /// itself, and never computes a 0 or 1.
    pub(super) fn is_fused(&self, value: Value, next: Option<Value>) -> bool {
        let tests_it = |next: Value| match self.graph[next].op {
            Op::Guard(Cc::Equal | Cc::NotEqual) | Op::Branch(Cc::Equal | Cc::NotEqual) => {
                self.graph[next].args[0] == value
                    && self.graph.bits(self.graph[next].args[1]) == Some(0)
            }
            _ => false,
        };
        matches!(
            self.graph[value].op,
            Op::InstanceOf(_) | Op::Castable(_) | Op::Storable
        ) && self.use_counts[value] == 1
            && next.is_some_and(tests_it)
    }

    /// Lowers a guard to a branch, with a cold block that deoptimises or throws if the guard fails.
    pub(super) fn guard(&mut self, value: Value, cc: Cc) {
        let next = self.new_block();
        let failed = self.new_block();
        let cold = self.is_cold();
        self.fork(value, cc, next, failed);
        self.start_block(next, cold);
        self.in_cold_block(failed, |this| {
            this.trap(value, &this.graph[value].args[2..])
        });
    }

    /// Returns the Cranelift block that an edge to `block` leads to, skipping the blocks that do
    /// nothing but jump to their successor.
    fn destination(&self, block: Block) -> clif::Block {
        self.blocks[block]
            .unwrap_or_else(|| self.destination(self.graph.blocks[block].successors[0]))
    }

    pub(super) fn branch(&mut self, value: Value, cc: Cc) {
        let successors = &self.graph.blocks[self.graph[value].block].successors;
        // Cranelift tries to place a branch's first target directly after the branch. Make the
        // first target the successor that comes earlier in the graph's block order.
        let swapped = self.flow.rank(successors[1]) < self.flow.rank(successors[0]);
        let then = self.destination(successors[0]);
        let otherwise = self.destination(successors[1]);
        if swapped {
            self.fork(value, cc.complement(), otherwise, then)
        } else {
            self.fork(value, cc, then, otherwise)
        }
    }

    /// Ends the block with a jump to its successor, and passes the inputs of the successor's phis.
    pub(super) fn jump(&mut self, from: Block) {
        let graph = self.graph;
        let to = self.graph.blocks[from].successors[0];
        let index = graph.predecessor_index(to, from);
        let inputs = graph.blocks[to]
            .phis
            .iter()
            .map(|&phi| self.get(graph[phi].args[index], self.type_of(phi)));
        let inputs: SmallVec<[clif::Value; 8]> = inputs.collect();
        self.goto(self.destination(to), &inputs);
    }

    /// Lowers a switch, whose cases are at the index `table` of the graph's switches.
    pub(super) fn switch(&mut self, value: Value, table: u32) {
        let successors = &self.graph.blocks[self.graph[value].block].successors;
        let cases = self.graph.switches[table as usize].iter();
        let cases: Vec<_> = cases
            .map(|&(key, index)| (key, self.destination(successors[index as usize])))
            .collect();
        let key = self.get(self.graph[value].args[0], I32);
        self.search(key, &cases, self.destination(successors[0]));
    }

    /// Emits the dispatch for a switch, whose `cases` are sorted by key. A few cases are compared
    /// one by one, and dense cases get a jump table. Other cases are split in half, as in a binary
    /// search.
    fn search(&mut self, key: clif::Value, cases: &[(i32, clif::Block)], default: clif::Block) {
        if cases.len() < SMALLEST_TABLE {
            for &(case, block) in cases {
                let found = self.code.ins().icmp_imm_s(Cc::Equal, key, i64::from(case));
                self.branch_if(found, block);
            }
            return self.goto(default, &[]);
        }

        let first = cases[0].0;
        let last = cases[cases.len() - 1].0;
        if (first.abs_diff(last) as usize) < MAX_ENTRIES_PER_CASE * cases.len() {
            return self.jump_table(key, cases, default);
        }

        let (lower, upper) = cases.split_at(cases.len() / 2);
        let above = self.new_block();
        let cold = self.is_cold();
        let is_above =
            self.code
                .ins()
                .icmp_imm_s(Cc::SignedGreaterThanOrEqual, key, i64::from(upper[0].0));
        self.branch_if(is_above, above);
        self.search(key, lower, default);
        self.start_block(above, cold);
        self.search(key, upper, default);
    }

    /// Emits an indirect jump through a table that has an entry for every key from the first case
    /// to the last.
    fn jump_table(&mut self, key: clif::Value, cases: &[(i32, clif::Block)], default: clif::Block) {
        let first = cases[0].0;
        let last = cases[cases.len() - 1].0;
        let mut targets = vec![default; first.abs_diff(last) as usize + 1];
        for &(case, block) in cases {
            targets[case.abs_diff(first) as usize] = block;
        }

        let mut call = |block| BlockCall::new(block, [], &mut self.code.func.dfg.value_lists);
        let default = call(default);
        let targets: Vec<_> = targets.into_iter().map(call).collect();
        let table = self
            .code
            .func
            .create_jump_table(JumpTableData::new(default, &targets));
        let index = self
            .code
            .ins()
            .iadd_imm_s(key, i64::from(first.wrapping_neg()));
        self.code.ins().br_table(index, table);
    }

    /// Lowers a select. A choice between 1 and 0 is just the value of the condition.
    pub(super) fn select(&mut self, value: Value, cc: Cc) -> clif::Value {
        let args = &self.graph[value].args;
        let ty = self.type_of(value);
        let cc = match (self.graph.bits(args[2]), self.graph.bits(args[3])) {
            (Some(1), Some(0)) if ty == I32 => cc,
            (Some(0), Some(1)) if ty == I32 => cc.complement(),
            _ => {
                let then = self.get(args[2], ty);
                let otherwise = self.get(args[3], ty);
                let condition = self.condition(cc, args[0], args[1]);
                return self.code.ins().select(condition, then, otherwise);
            }
        };
        let condition = self.condition(cc, args[0], args[1]);
        self.code.ins().uextend(I32, condition)
    }

    /// Lowers a normal return, whose second result, the exception, is null.
    pub(super) fn return_value(&mut self, value: Value) {
        let none = self.code.ins().iconst(I64, 0);
        let result = self.graph[value]
            .args
            .first()
            .map_or(none, |&result| self.get(result, I64));
        self.code.ins().return_(&[result, none]);
    }
}

/// Returns the floating-point condition that is equivalent to testing the result of a three-way
/// comparison (-1, 0 or 1) against zero with `cc`.
fn float_condition(cc: Cc, bias: NanBias) -> FloatCC {
    // Evaluate the test for less, equal and greater, and for *unordered*, which means that an
    // operand is NaN. Then pick the condition that has the same outcomes.
    let if_unordered = holds(cc, if bias == NanBias::Less { -1 } else { 1 }, 0);
    match ([-1, 0, 1].map(|order| holds(cc, order, 0)), if_unordered) {
        ([false, true, false], _) => FloatCC::Equal,
        ([true, false, true], _) => FloatCC::NotEqual,
        ([true, false, false], false) => FloatCC::LessThan,
        ([true, false, false], true) => FloatCC::UnorderedOrLessThan,
        ([true, true, false], false) => FloatCC::LessThanOrEqual,
        ([true, true, false], true) => FloatCC::UnorderedOrLessThanOrEqual,
        ([false, false, true], false) => FloatCC::GreaterThan,
        ([false, false, true], true) => FloatCC::UnorderedOrGreaterThan,
        ([false, true, true], false) => FloatCC::GreaterThanOrEqual,
        ([false, true, true], true) => FloatCC::UnorderedOrGreaterThanOrEqual,
        ([true, true, true] | [false, false, false], _) => {
            unreachable!("only an unsigned test against zero has a fixed outcome")
        }
    }
}

//! Conditions, and the instructions that end a block.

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

/// With fewer cases, comparisons are quicker than an indirect jump.
const SMALLEST_TABLE: usize = 5;

impl Lowering<'_> {
    pub(super) fn condition(&mut self, cc: Cc, a: Value, b: Value) -> clif::Value {
        if let (Op::Compare(num, bias), Some(0)) = (self.graph[a].op, self.graph.bits(b))
            && is_floating(num)
            && !is_unsigned(cc)
        {
            let [x, y] = [0, 1].map(|index| self.get(self.graph[a].args[index], type_for(num)));
            return self.code.ins().fcmp(float_condition(cc, bias), x, y);
        }
        let of = if self.graph.is_wide(a) { I64 } else { I32 };
        let (a, b) = (self.get(a, of), self.get(b, of));
        self.code.ins().icmp(cc, a, b)
    }

    /// Ends the block with a branch on the condition of a guard or a branch.
    fn fork(&mut self, value: Value, cc: Cc, then: clif::Block, otherwise: clif::Block) {
        let (a, b) = (self.graph[value].args[0], self.graph[value].args[1]);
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

    /// Whether `value` is a type test that only `next` uses, and that can branch on its behalf.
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

    pub(super) fn guard(&mut self, value: Value, cc: Cc) {
        let (next, failed, cold) = (self.new_block(), self.new_block(), self.is_cold());
        self.fork(value, cc, next, failed);
        self.start_block(next, cold);
        self.aside(failed, |this| {
            this.leave(value, &this.graph[value].args[2..])
        });
    }

    /// Where the edge to `block` leads. Cranelift needs no block that only jumps on.
    fn destination(&self, block: Block) -> clif::Block {
        self.blocks[block]
            .unwrap_or_else(|| self.destination(self.graph.blocks[block].successors[0]))
    }

    pub(super) fn branch(&mut self, value: Value, cc: Cc) {
        let successors = &self.graph.blocks[self.graph[value].block].successors;
        // Cranelift lays the first successor out next, where it can.
        let swapped = self.flow.rank(successors[1]) < self.flow.rank(successors[0]);
        let (then, otherwise) = (
            self.destination(successors[0]),
            self.destination(successors[1]),
        );
        if swapped {
            self.fork(value, cc.complement(), otherwise, then)
        } else {
            self.fork(value, cc, then, otherwise)
        }
    }

    pub(super) fn jump(&mut self, from: Block) {
        let (graph, to) = (self.graph, self.graph.blocks[from].successors[0]);
        let index = graph.predecessor_index(to, from);
        let inputs = graph.blocks[to]
            .phis
            .iter()
            .map(|&phi| self.get(graph[phi].args[index], self.type_of(phi)));
        let inputs: SmallVec<[clif::Value; 8]> = inputs.collect();
        self.goto(self.destination(to), &inputs);
    }

    pub(super) fn switch(&mut self, value: Value, table: u32) {
        let successors = &self.graph.blocks[self.graph[value].block].successors;
        let cases = self.graph.switches[table as usize].iter();
        let cases: Vec<_> = cases
            .map(|&(key, index)| (key, self.destination(successors[index as usize])))
            .collect();
        let key = self.get(self.graph[value].args[0], I32);
        self.search(key, &cases, self.destination(successors[0]));
    }

    fn search(&mut self, key: clif::Value, cases: &[(i32, clif::Block)], default: clif::Block) {
        if cases.len() < SMALLEST_TABLE {
            for &(case, block) in cases {
                let found = self.code.ins().icmp_imm_s(Cc::Equal, key, i64::from(case));
                self.leave_if(found, block);
            }
            return self.goto(default, &[]);
        }
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        if (first.abs_diff(last) as usize) < 4 * cases.len() {
            let mut targets = vec![default; first.abs_diff(last) as usize + 1];
            cases
                .iter()
                .for_each(|&(case, block)| targets[case.abs_diff(first) as usize] = block);
            let mut call = |block| BlockCall::new(block, [], &mut self.code.func.dfg.value_lists);
            let (default, targets) = (
                call(default),
                targets.into_iter().map(call).collect::<Vec<_>>(),
            );
            let table = self
                .code
                .func
                .create_jump_table(JumpTableData::new(default, &targets));
            let index = self
                .code
                .ins()
                .iadd_imm_s(key, i64::from(first.wrapping_neg()));
            self.code.ins().br_table(index, table);
            return;
        }
        let ((lower, upper), above, cold) = (
            cases.split_at(cases.len() / 2),
            self.new_block(),
            self.is_cold(),
        );
        let is_above =
            self.code
                .ins()
                .icmp_imm_s(Cc::SignedGreaterThanOrEqual, key, i64::from(upper[0].0));
        self.leave_if(is_above, above);
        self.search(key, lower, default);
        self.start_block(above, cold);
        self.search(key, upper, default);
    }

    pub(super) fn select(&mut self, value: Value, cc: Cc) -> clif::Value {
        let (args, of) = (&self.graph[value].args, self.type_of(value));
        let cc = match (self.graph.bits(args[2]), self.graph.bits(args[3])) {
            (Some(1), Some(0)) if of == I32 => cc,
            (Some(0), Some(1)) if of == I32 => cc.complement(),
            _ => {
                let (then, otherwise) = (self.get(args[2], of), self.get(args[3], of));
                let condition = self.condition(cc, args[0], args[1]);
                return self.code.ins().select(condition, then, otherwise);
            }
        };
        let condition = self.condition(cc, args[0], args[1]);
        self.code.ins().uextend(I32, condition)
    }

    pub(super) fn return_value(&mut self, value: Value) {
        let none = self.code.ins().iconst(I64, 0);
        let result = self.graph[value]
            .args
            .first()
            .map_or(none, |&result| self.get(result, I64));
        self.code.ins().return_(&[result, none]);
    }
}

/// The test of two floats that is the same as testing the -1, 0 or 1 of their comparison against zero.
fn float_condition(cc: Cc, bias: NanBias) -> FloatCC {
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
            unreachable!("only an unsigned test is so")
        }
    }
}

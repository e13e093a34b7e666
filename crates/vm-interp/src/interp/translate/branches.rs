//! Translates branches and switches, and fuses the sequences that most often end a basic block:
//!
//! - A `const` that is followed by an `if` on the loaded constant shares one slot with that `if`.
//! - A `goto` back to the test at the top of a loop becomes the opposite test, which branches
//!   straight to the loop's body. This is known as loop inversion.
//! - The increment before a backward `goto` becomes part of the slot of that `goto`, or of the test
//!   that replaces it.
//!
//! A *slot* is one pre-decoded instruction, and to *fuse* several dex instructions is to give them
//! a single slot. A *test* is a conditional branch, together with anything that is fused with it.

use rustc_hash::FxHashSet;
use vm_dex::{BinOp, CodeError, Cond, DexError, DexPc, Instruction, Op, Reg};

use super::{Form, Translator};
use crate::interp::code::{A, B, Insn, SlotInfo, with_word};
use crate::interp::handlers::branch::{self, Comparison};
use crate::interp::machine::ValueType::Single;

/// A conditional branch, together with the `const` or the increment that is fused with it.
#[derive(Clone, Copy)]
struct Test {
    cond: Cond,
    comparison: Comparison,
    left: Reg,
    right: Reg,
    /// The constant that is loaded into `right`, or the amount that is added to `left`.
    literal: i16,
    taken: DexPc,
    not_taken: DexPc,
    /// The number of dex instructions from which [`Translator::test`] made this test.
    instructions: usize,
}

impl Test {
    /// Returns an equivalent test, with the opposite condition and with the two targets swapped.
    fn inverted(self) -> Test {
        let cond = match self.cond {
            Cond::Eq => Cond::Ne,
            Cond::Ne => Cond::Eq,
            Cond::Lt => Cond::Ge,
            Cond::Ge => Cond::Lt,
            Cond::Gt => Cond::Le,
            Cond::Le => Cond::Gt,
        };
        Test {
            cond,
            taken: self.not_taken,
            not_taken: self.taken,
            ..self
        }
    }

    /// Prepares the test for a fusion by putting `register` on its left. Returns `None` unless the
    /// test compares `register` with another register, and the number of each fits in a byte. A
    /// fused slot has only one 16-bit operand for the two.
    fn with_left(self, register: Reg) -> Option<Test> {
        let can_fuse = self.comparison == Comparison::Registers
            && self.left != self.right
            && self.left.max(self.right) <= u8::MAX.into();
        if !can_fuse {
            return None;
        }
        if self.left == register {
            return Some(self);
        }
        if self.right != register {
            return None;
        }

        // Swapping the two sides mirrors the condition: `a < b` becomes `b > a`.
        let cond = match self.cond {
            Cond::Lt => Cond::Gt,
            Cond::Ge => Cond::Le,
            Cond::Gt => Cond::Lt,
            Cond::Le => Cond::Ge,
            symmetric @ (Cond::Eq | Cond::Ne) => symmetric,
        };
        Some(Test {
            cond,
            left: self.right,
            right: self.left,
            ..self
        })
    }
}

impl Translator<'_> {
    /// Marks every pc that control can reach other than from the instruction before it.
    pub(super) fn find_targets(&mut self) -> Result<(), DexError> {
        for (index, &(pc, instruction)) in self.instructions.iter().enumerate() {
            self.by_pc[pc as usize].index = index as u32;
            match instruction.op() {
                Op::Goto | Op::If(_) | Op::IfZero(_) => self.mark_target(instruction.target(pc)),
                Op::PackedSwitch | Op::SparseSwitch => {
                    for (_, offset) in self.item.bytecode.switch(instruction.target(pc))?.cases() {
                        self.mark_target(pc.wrapping_add_signed(offset));
                    }
                }
                _ => {}
            }
        }

        let mut seen_lists = FxHashSet::default();
        for range in self.item.tries() {
            if seen_lists.insert(range.handlers_offset) {
                for handler in self.item.handlers(&range)? {
                    self.mark_target(handler.target);
                }
            }
        }

        // Loop inversion adds a branch to the start of the loop's body.
        for index in 0..self.instructions.len() {
            if let Some(test) = self.loop_test(index) {
                self.mark_target(test.taken);
            }
        }
        Ok(())
    }

    fn mark_target(&mut self, pc: DexPc) {
        self.by_pc[pc as usize].is_target = true;
    }

    /// Returns the instruction after the one at `index`, unless it is the target of a branch. A
    /// target needs a slot of its own, and therefore cannot be fused with what comes before it.
    fn fusable_successor(&self, index: usize) -> Option<Instruction> {
        let &(pc, next) = self.instructions.get(index + 1)?;
        (!self.by_pc[pc as usize].is_target).then_some(next)
    }

    /// Returns the test that starts at `index`, which is an `if`, or a `const` and an `if`.
    fn test(&self, index: usize) -> Option<Test> {
        let (pc, first) = self.instructions[index];
        let (cond, comparison) = match first.op() {
            Op::If(cond) => (cond, Comparison::Registers),
            Op::IfZero(cond) => (cond, Comparison::Zero),
            Op::Const => return self.constant_test(index),
            _ => return None,
        };
        Some(Test {
            cond,
            comparison,
            left: first.a,
            right: first.b,
            literal: 0,
            taken: first.target(pc),
            not_taken: pc + first.units(),
            instructions: 1,
        })
    }

    /// Fuses the `const` at `index` with the next instruction, if that is an `if` which compares
    /// with the constant, and the constant fits in 16 bits.
    fn constant_test(&self, index: usize) -> Option<Test> {
        let (_, constant) = self.instructions[index];
        let next = self.fusable_successor(index)?;
        if !matches!(next.op(), Op::If(_)) {
            return None;
        }

        let compared = if next.a == constant.a { next.b } else { next.a };
        let test = self.test(index + 1)?.with_left(compared)?;
        if test.right != constant.a {
            return None;
        }
        Some(Test {
            comparison: Comparison::Constant,
            literal: constant.literal.try_into().ok()?,
            instructions: 2,
            ..test
        })
    }

    /// If the instruction at `index` is a `goto` back to a test, returns the opposite test, which
    /// branches to the loop's body.
    fn loop_test(&self, index: usize) -> Option<Test> {
        let (pc, goto) = self.instructions[index];
        if !is_backward_goto(goto) {
            return None;
        }
        let top = self.by_pc[goto.target(pc) as usize].index as usize;
        self.test(top).map(Test::inverted)
    }

    /// Translates the instructions from `index` on if they form a test or one of the fused ends of
    /// a loop. Returns how many instructions it has translated, or `None` if they form neither.
    pub(super) fn emit_fused_branch(&mut self, index: usize) -> Option<usize> {
        if let Some(test) = self.test(index) {
            self.emit_test(test);
            return Some(test.instructions);
        }
        if let Some(test) = self.loop_test(index) {
            self.emit_loop_end(test, index);
            return Some(1);
        }

        // The remaining fusions start with an increment, followed by a backward `goto`.
        let (_, increment) = self.instructions[index];
        if increment.op() != Op::BinaryLit(BinOp::Add) || increment.a != increment.b {
            return None;
        }
        let goto = self.fusable_successor(index)?;
        if !is_backward_goto(goto) {
            return None;
        }

        let literal = increment.literal as i16;
        if let Some(test) = self.loop_test(index + 1) {
            let counting = Test {
                comparison: Comparison::Counter,
                literal,
                ..test.with_left(increment.a)?
            };
            self.emit_loop_end(counting, index + 1);
        } else {
            let (goto_pc, _) = self.instructions[index + 1];
            self.jumps.push((self.insns.len(), goto.target(goto_pc)));
            self.note(Form::AddAndGoto);
            self.emit(branch::add_and_goto(), [increment.a, literal as u16, 0, 0]);
        }
        Some(2)
    }

    /// Emits the test that replaces the `goto` at `goto_index`. When the test fails, the loop is
    /// over, and a `goto` is needed unless the code after the loop comes next anyway.
    fn emit_loop_end(&mut self, test: Test, goto_index: usize) {
        self.emit_test(test);
        let next_pc = self.instructions.get(goto_index + 1).map(|&(pc, _)| pc);
        if next_pc != Some(test.not_taken) {
            self.emit_goto(test.not_taken);
        }
    }

    fn emit_test(&mut self, test: Test) {
        let is_backward = test.taken <= self.pc;
        let handler = |acc| branch::conditional(test.cond, test.comparison, is_backward, acc);
        let left = (A, test.left, Single);
        let right = (B, test.right, Single);
        let register_pair = u16::from_ne_bytes([test.left as u8, test.right as u8]);
        let fused_operands = [register_pair, test.literal as u16, 0, 0];

        self.jumps.push((self.insns.len(), test.taken));
        self.note(Form::Test {
            cond: test.cond,
            comparison: test.comparison,
            is_backward,
        });
        match test.comparison {
            Comparison::Registers => {
                self.emit_reading([left, right], [test.left, test.right, 0, 0], handler);
            }
            Comparison::Zero => self.emit_reading([left], [test.left, 0, 0, 0], handler),
            Comparison::Constant => {
                self.emit_reading([left], fused_operands, handler);
                self.overwrote(test.right, 1);
            }
            Comparison::Counter => {
                self.emit_reading([], fused_operands, handler);
                self.overwrote(test.left, 1);
            }
        }
    }

    pub(super) fn emit_goto(&mut self, target: DexPc) {
        let is_backward = target <= self.pc;
        self.jumps.push((self.insns.len(), target));
        self.note(Form::Goto { is_backward });
        self.emit(branch::goto(is_backward), [0; 4]);
    }

    pub(super) fn emit_switch(&mut self, instruction: Instruction) -> Result<(), CodeError> {
        let cases = self.item.bytecode.switch(instruction.target(self.pc))?;
        let operands = [instruction.a, cases.len() as u16, 0, 0];
        self.switches.push((self.insns.len(), self.pc));
        if cases.first_key().is_some() {
            let key = (A, instruction.a, Single);
            self.emit_reading([key], operands, branch::packed_switch);
        } else {
            self.emit(branch::sparse_switch(), operands);
        }
        Ok(())
    }

    /// Gives each branch the distance to its target, now that every target has a slot, and appends
    /// the table of each switch to the code.
    pub(super) fn resolve_jumps(&mut self) -> Result<(), CodeError> {
        for (slot, target) in std::mem::take(&mut self.jumps) {
            self.set_distance(slot, self.by_pc[target as usize].slot as usize);
        }
        for (slot, pc) in std::mem::take(&mut self.switches) {
            let table = self.switch_table(slot, pc)?;
            self.set_distance(slot, self.insns.len());
            self.append_table(table, pc);
        }
        Ok(())
    }

    /// Builds the table for the switch in `slot`, as [`branch::packed_switch`] or
    /// [`branch::sparse_switch`] reads it.
    fn switch_table(&self, slot: usize, pc: DexPc) -> Result<Vec<i32>, CodeError> {
        let bytecode = self.item.bytecode;
        let cases = bytecode.switch(bytecode.decode(pc)?.target(pc))?;
        let is_sparse = cases.first_key().is_none();

        let mut table = Vec::from_iter(cases.first_key());
        for (key, offset) in cases.cases() {
            if is_sparse {
                table.push(key);
            }
            let target = self.by_pc[pc.wrapping_add_signed(offset) as usize];
            table.push(distance(slot, target.slot as usize));
        }
        Ok(table)
    }

    /// Packs a table into slots, four entries to each.
    fn append_table(&mut self, mut table: Vec<i32>, pc: DexPc) {
        table.resize(table.len().next_multiple_of(4), 0);
        for &[a, b, c, d] in table.as_chunks().0 {
            let first_half = u64::from(a as u32) | u64::from(b as u32) << 32;
            let second_half = with_word(c as u16, (c >> 16) as u16, d as u32);
            self.note(Form::SwitchTable);
            self.insns.push(Insn::data(first_half, second_half));
            self.sites.push(SlotInfo::at(pc));
        }
    }

    /// Sets the 32-bit operand of slot `from` to the distance to slot `to`.
    fn set_distance(&mut self, from: usize, to: usize) {
        let operands = self.insns[from].operands_mut();
        *operands = with_word(operands[0], operands[1], distance(from, to) as u32);
    }
}

fn is_backward_goto(instruction: Instruction) -> bool {
    instruction.op() == Op::Goto && instruction.offset < 0
}

/// Returns the distance in bytes from one slot to another.
fn distance(from_slot: usize, to_slot: usize) -> i32 {
    (to_slot as i32 - from_slot as i32) * size_of::<Insn>() as i32
}

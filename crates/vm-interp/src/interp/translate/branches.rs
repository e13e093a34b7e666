//! Translating branches, with the fusions that end a block:
//!
//! - `const` and the `if` that compares with it;
//! - a loop's `goto` back to its test, which becomes the opposite test and so skips it;
//! - the increment before such a `goto`.

use vm_dex::{BinOp, CodeError, Cond, DexError, DexPc, Instruction, Op, Reg};

use super::Translator;
use crate::interp::code::{A, B, Insn, NO_OPERAND, Site, with_word};
use crate::interp::handlers::branch::{self, Comparison};
use crate::interp::machine::Read;

/// A conditional branch, perhaps with the constant that it compares with.
#[derive(Clone, Copy)]
struct Test {
    cond: Cond,
    comparison: Comparison,
    left: Reg,
    right: Reg,
    literal: i16,
    taken: DexPc,
    not_taken: DexPc,
    instructions: usize,
}

impl Test {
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

    /// The same test with `register` on the left, if it compares that with another, and both fit in one operand.
    fn of(self, register: Reg) -> Option<Test> {
        let mirrored = match self.cond {
            Cond::Lt => Cond::Gt,
            Cond::Ge => Cond::Le,
            Cond::Gt => Cond::Lt,
            Cond::Le => Cond::Ge,
            symmetric @ (Cond::Eq | Cond::Ne) => symmetric,
        };
        let swapped = Test {
            cond: mirrored,
            left: self.right,
            right: self.left,
            ..self
        };
        let fits = self.comparison == Comparison::Registers
            && self.left != self.right
            && self.left.max(self.right) < 256;
        [self, swapped]
            .into_iter()
            .find(|test| fits && test.left == register)
    }
}

impl Translator<'_> {
    /// Marks every pc that control can reach other than from the instruction before.
    pub(super) fn find_targets(&mut self) -> Result<(), DexError> {
        for (index, &(pc, instruction)) in self.instructions.iter().enumerate() {
            self.places[pc as usize].index = index as u32;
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
        let mut lists = rustc_hash::FxHashSet::default();
        for range in self
            .item
            .tries()
            .filter(|range| lists.insert(range.handlers_offset))
        {
            self.item
                .handlers(&range)?
                .iter()
                .for_each(|handler| self.mark_target(handler.target));
        }
        for index in 0..self.instructions.len() {
            if let Some(test) = self.loop_test(index) {
                self.mark_target(test.taken);
            }
        }
        Ok(())
    }

    fn mark_target(&mut self, pc: DexPc) {
        self.places[pc as usize].is_target = true;
    }

    /// The instruction after the one at `index`, if it can be reached only from there.
    fn successor(&self, index: usize) -> Option<Instruction> {
        self.instructions
            .get(index + 1)
            .filter(|(pc, _)| !self.places[*pc as usize].is_target)
            .map(|&(_, next)| next)
    }

    /// The test that starts at `index`.
    fn test(&self, index: usize) -> Option<Test> {
        let (pc, first) = self.instructions[index];
        let plain = |cond, comparison| Test {
            cond,
            comparison,
            left: first.a,
            right: first.b,
            literal: 0,
            taken: first.target(pc),
            not_taken: pc + first.units(),
            instructions: 1,
        };
        match first.op() {
            Op::If(cond) => Some(plain(cond, Comparison::Registers)),
            Op::IfZero(cond) => Some(plain(cond, Comparison::Zero)),
            Op::Const => {
                let next = self
                    .successor(index)
                    .filter(|next| matches!(next.op(), Op::If(_)))?;
                let test =
                    self.test(index + 1)?
                        .of(if next.a == first.a { next.b } else { next.a })?;
                let literal = first
                    .literal
                    .try_into()
                    .ok()
                    .filter(|_| test.right == first.a)?;
                Some(Test {
                    comparison: Comparison::Constant,
                    literal,
                    instructions: 2,
                    ..test
                })
            }
            _ => None,
        }
    }

    /// For a `goto` back to a test: the opposite test, which branches to the loop's body.
    fn loop_test(&self, index: usize) -> Option<Test> {
        let (pc, goto) = self.instructions[index];
        if goto.op() != Op::Goto || goto.offset >= 0 {
            return None;
        }
        self.test(self.places[goto.target(pc) as usize].index as usize)
            .map(Test::inverted)
    }

    /// Emits the test, or the end of a loop, that starts at `index`, and returns how many instructions that was.
    pub(super) fn emit_fused_branch(&mut self, index: usize) -> Option<usize> {
        let (_, first) = self.instructions[index];
        if let Some(test) = self.test(index) {
            self.emit_test(test);
            return Some(test.instructions);
        }
        if let Some(test) = self.loop_test(index) {
            self.emit_loop_end(test, index);
            return Some(1);
        }
        if first.op() != Op::BinaryLit(BinOp::Add) || first.a != first.b {
            return None;
        }
        let goto = self
            .successor(index)
            .filter(|next| next.op() == Op::Goto && next.offset < 0)?;
        let literal = first.literal as i16;
        match self.loop_test(index + 1) {
            Some(test) => self.emit_loop_end(
                Test {
                    comparison: Comparison::Counter,
                    literal,
                    ..test.of(first.a)?
                },
                index + 1,
            ),
            None => {
                self.jumps.push((
                    self.insns.len(),
                    goto.target(self.instructions[index + 1].0),
                ));
                self.emit(branch::add_and_goto(), [first.a, literal as u16, 0, 0]);
            }
        }
        Some(2)
    }

    fn emit_loop_end(&mut self, test: Test, goto_index: usize) {
        self.emit_test(test);
        if self
            .instructions
            .get(goto_index + 1)
            .is_none_or(|&(next, _)| next != test.not_taken)
        {
            self.emit_goto(test.not_taken);
        }
    }

    fn emit_test(&mut self, test: Test) {
        let (left, right) = ((A, test.left, Read::Single), (B, test.right, Read::Single));
        let pair = u16::from_ne_bytes([test.left as u8, test.right as u8]);
        let (accumulated, a, b) = match test.comparison {
            Comparison::Registers => (self.accumulated([left, right]), test.left, test.right),
            Comparison::Zero => (self.accumulated([left]), test.left, 0),
            Comparison::Constant => (self.accumulated([left]), pair, test.literal as u16),
            Comparison::Counter => (NO_OPERAND, pair, test.literal as u16),
        };
        self.jumps.push((self.insns.len(), test.taken));
        self.emit(
            branch::conditional(
                test.cond,
                test.comparison,
                test.taken <= self.pc,
                accumulated,
            ),
            [a, b, 0, 0],
        );
        match test.comparison {
            Comparison::Constant => self.overwrote(test.right, 1),
            Comparison::Counter => self.overwrote(test.left, 1),
            Comparison::Registers | Comparison::Zero => {}
        }
    }

    pub(super) fn emit_goto(&mut self, target: DexPc) {
        self.jumps.push((self.insns.len(), target));
        self.emit(branch::goto(target <= self.pc), [0; 4]);
    }

    pub(super) fn emit_switch(&mut self, instruction: Instruction) -> Result<(), CodeError> {
        let cases = self.item.bytecode.switch(instruction.target(self.pc))?;
        let handler = match cases.first_key() {
            Some(_) => branch::packed_switch(self.accumulated([(A, instruction.a, Read::Single)])),
            None => branch::sparse_switch(),
        };
        self.switches.push((self.insns.len(), self.pc));
        self.emit(handler, [instruction.a, cases.len() as u16, 0, 0]);
        Ok(())
    }

    /// Gives each branch its distance, and appends each switch's table.
    pub(super) fn resolve_jumps(&mut self) -> Result<(), CodeError> {
        for (slot, target) in std::mem::take(&mut self.jumps) {
            self.set_distance(slot, self.places[target as usize].slot as usize);
        }
        for (slot, pc) in std::mem::take(&mut self.switches) {
            let cases = self
                .item
                .bytecode
                .switch(self.item.bytecode.decode(pc)?.target(pc))?;
            let mut table = Vec::from_iter(cases.first_key());
            for (key, offset) in cases.cases() {
                table.extend(cases.first_key().is_none().then_some(key));
                table.push(distance(
                    slot,
                    self.places[pc.wrapping_add_signed(offset) as usize].slot as usize,
                ));
            }
            self.set_distance(slot, self.insns.len());
            table.resize(table.len().next_multiple_of(4), 0);
            for &[a, b, c, d] in table.as_chunks().0 {
                let word = u64::from(a as u32) | u64::from(b as u32) << 32;
                self.insns.push(Insn::data(
                    word,
                    with_word(c as u16, (c >> 16) as u16, d as u32),
                ));
                self.sites.push(Site::at(pc));
            }
        }
        Ok(())
    }

    fn set_distance(&mut self, from: usize, to: usize) {
        let operands = self.insns[from].operands_mut();
        *operands = with_word(operands[0], operands[1], distance(from, to) as u32);
    }
}

/// In bytes.
fn distance(from_slot: usize, to_slot: usize) -> i32 {
    (to_slot as i32 - from_slot as i32) * size_of::<Insn>() as i32
}

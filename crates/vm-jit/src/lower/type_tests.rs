//! Subtype tests, which mirror `Class::quick_subtype`. The record that null's class word names is all zeros.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};
use vm_interp::Class;
use vm_interp::compiler::layout;

use super::{Lowering, TRUSTED};
use crate::ir::{Action, Cc, Op, Value};

impl Lowering<'_> {
    pub(super) fn type_test_value(&mut self, test: Value) -> clif::Value {
        let (outcomes, (done, answer), cold) = (
            [self.new_block(), self.new_block()],
            self.new_join(I32),
            self.is_cold(),
        );
        self.type_test(test, outcomes[1], outcomes[0]);
        for (number, outcome) in (0..).zip(outcomes) {
            self.start_block(outcome, cold);
            let number = self.code.ins().iconst(I32, number);
            self.goto(done, &[number]);
        }
        self.start_block(done, cold);
        answer
    }

    /// Ends the block with a jump to `yes` or `no`.
    pub(super) fn type_test(&mut self, test: Value, yes: clif::Block, no: clif::Block) {
        let args = &self.graph[test].args;
        match self.graph[test].op {
            Op::InstanceOf(class) => self.test_class(args[0], class.0, [yes, no, no]),
            Op::Castable(class) => self.test_class(args[0], class.0, [yes, no, yes]),
            _ => self.test_element(args[0], args[1], yes, no),
        }
    }

    fn test_class(&mut self, object: Value, class: &Class, [yes, no, if_null]: [clif::Block; 3]) {
        let found = self.header_word(Op::ClassOf, object);
        let is_exact = class.has_no_subtypes();
        let compared = class
            .display_offset()
            .filter(|_| !is_exact)
            .map_or(found, |offset| self.metadata_word(found, offset));
        let wanted = self.code.ins().iconst(I32, i64::from(class.word()));
        let is_secondary = !is_exact && class.display_offset().is_none();
        if !class.is_interface() {
            let (fits, rest, cold) = (
                self.compare_words(Cc::Equal, compared, wanted),
                self.new_block(),
                self.is_cold(),
            );
            if !is_secondary && if_null == no {
                self.code.ins().brif(fits, yes, &[], no, &[]);
                return;
            }
            self.code.ins().brif(fits, yes, &[], rest, &[]);
            self.start_block(rest, cold || !is_secondary);
        }
        let is_null = self.code.ins().icmp_imm_u(Cc::Equal, found, 0);
        self.leave_if(is_null, if_null);
        match (is_secondary, class.is_array()) {
            (false, _) => self.goto(no, &[]),
            (true, true) => self.ask_runtime(found, wanted, yes, no),
            (true, false) => {
                let home = self.code.ins().iconst(
                    I32,
                    i64::from(class.word().wrapping_mul(layout::WORD_HASH) >> 16),
                );
                self.search_secondaries(found, wanted, home, yes, no);
            }
        }
    }

    fn test_element(&mut self, array: Value, value: Value, yes: clif::Block, no: clif::Block) {
        let array_class = self.header_word(Op::ClassOf, array);
        let holds_anything =
            self.code
                .ins()
                .icmp_imm_u(Cc::Equal, array_class, i64::from(self.target.object_array));
        self.leave_if(holds_anything, yes);
        let element = self.metadata_address(array_class, layout::CLASS_COMPONENT);
        let (wanted, slot) = (
            self.code
                .ins()
                .load(I32, TRUSTED, element, layout::CLASS_WORD as i32),
            self.code
                .ins()
                .uload32(TRUSTED, element, layout::CLASS_SLOT as i32),
        );
        let found = self.header_word(Op::ClassOf, value);
        let (record, slot) = (self.cast(found, I64), self.code.ins().ishl_imm_u(slot, 2));
        let entry = self.code.ins().iadd(record, slot);
        let shown = self.metadata_word(entry, layout::CLASS_DISPLAY);
        let (fits, rest, unlisted) = (
            self.compare_words(Cc::Equal, shown, wanted),
            self.new_block(),
            self.new_block(),
        );
        self.code.ins().brif(fits, yes, &[], rest, &[]);
        self.start_block(rest, true);
        let is_null = self.code.ins().icmp_imm_u(Cc::Equal, found, 0);
        self.leave_if(is_null, yes);
        let hash = self
            .code
            .ins()
            .imul_imm_u(wanted, i64::from(layout::WORD_HASH));
        let home = self.code.ins().ushr_imm_u(hash, 16);
        self.search_secondaries(found, wanted, home, yes, unlisted);
        self.start_block(unlisted, true);
        self.ask_runtime(found, wanted, yes, no);
    }

    fn search_secondaries(
        &mut self,
        class: clif::Value,
        wanted: clif::Value,
        home: clif::Value,
        yes: clif::Block,
        no: clif::Block,
    ) {
        let table = self.metadata_address(class, layout::CLASS_SECONDARIES);
        let length = self.metadata_word(class, layout::CLASS_SECONDARIES + layout::SLICE_LENGTH);
        let (mask, home) = (self.code.ins().iadd_imm_s(length, -1), self.cast(home, I64));
        let ((probe, place), cold) = (self.new_join(I64), self.is_cold());
        self.goto(probe, &[home]);
        self.start_block(probe, cold);
        let index = self.code.ins().band(place, mask);
        let offset = self.code.ins().ishl_imm_u(index, 2);
        let entry = self.code.ins().iadd(table, offset);
        let listed = self.code.ins().load(I32, TRUSTED, entry, 0);
        let fits = self.code.ins().icmp(Cc::Equal, listed, wanted);
        self.leave_if(fits, yes);
        let next = self.code.ins().iadd_imm_u(index, 1);
        self.code
            .ins()
            .brif(listed, probe, &[BlockArg::Value(next)], no, &[]);
    }

    fn ask_runtime(
        &mut self,
        class: clif::Value,
        wanted: clif::Value,
        yes: clif::Block,
        no: clif::Block,
    ) {
        let cold = self.new_block();
        self.goto(cold, &[]);
        self.start_block(cold, true);
        let answer = self.ask(Action::IsSubtype, &[class, wanted]);
        self.code.ins().brif(answer, yes, &[], no, &[]);
    }
}

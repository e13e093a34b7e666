//! Lowers the subtype tests of `instance-of`, `check-cast` and array stores.
//!
//! [`subtype`] describes the steps of the test, and the two structures of a class that it reads:
//! the *display*, an array of its superclasses indexed by their depth in the class hierarchy, and a
//! hash table of its other supertypes, which are called its *secondaries*.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};
use vm_interp::abi::{layout, subtype};
use vm_interp::api::ClassRef;

use super::{Lowering, TRUSTED};
use crate::ir::{Cc, Op, RuntimeCall, Value};

impl Lowering<'_> {
    /// Lowers a type test whose result is needed as a value, 1 or 0.
    pub(super) fn type_test_value(&mut self, test: Value) -> clif::Value {
        let outcomes = [self.new_block(), self.new_block()];
        let (done, answer) = self.new_join(I32);
        let cold = self.is_cold();
        self.type_test(test, outcomes[1], outcomes[0]);
        for (number, outcome) in (0..).zip(outcomes) {
            self.start_block(outcome, cold);
            let number = self.code.ins().iconst(I32, number);
            self.goto(done, &[number]);
        }
        self.start_block(done, cold);
        answer
    }

    /// Ends the block with a type test that jumps to `yes` or `no`.
    pub(super) fn type_test(&mut self, test: Value, yes: clif::Block, no: clif::Block) {
        let args = &self.graph[test].args;
        match self.graph[test].op {
            Op::InstanceOf(class) => self.test_class(args[0], class.0, [yes, no, no]),
            Op::Castable(class) => self.test_class(args[0], class.0, [yes, no, yes]),
            _ => self.test_element(args[0], args[1], yes, no),
        }
    }

    /// Tests an object against a class that is known at compile time, and jumps to `yes`, `no` or
    /// `if_null`.
    fn test_class(&mut self, object: Value, class: ClassRef, [yes, no, if_null]: [clif::Block; 3]) {
        let found = self.header_word(Op::ClassOf, object);
        let is_exact = class.has_no_subtypes();
        // Choose the ID to compare with that of `class`. A subtype of `class` lists `class` at a
        // fixed offset in its display, if `class` has a display offset. In that case, load the
        // entry at that offset from the object's class. If `class` has no such offset, or no
        // subtypes, use the ID of the object's class itself.
        let compared = match class.display_offset() {
            Some(offset) if !is_exact => self.metadata_word(found, offset),
            _ => found,
        };
        let wanted = self.code.ins().iconst(I32, i64::from(class.id().bits()));
        let is_secondary = !is_exact && class.display_offset().is_none();
        if !class.is_interface() {
            let fits = self.compare_words(Cc::Equal, compared, wanted);
            let rest = self.new_block();
            let cold = self.is_cold();
            if !is_secondary && if_null == no {
                self.code.ins().brif(fits, yes, &[], no, &[]);
                return;
            }
            self.code.ins().brif(fits, yes, &[], rest, &[]);
            self.start_block(rest, cold || !is_secondary);
        }

        // The comparison of IDs has failed, or was skipped because `class` is an interface. The
        // class ID of null reads as 0.
        let is_null = self.code.ins().icmp_imm_u(Cc::Equal, found, 0);
        self.branch_if(is_null, if_null);
        match (is_secondary, class.is_array()) {
            (false, _) => self.goto(no, &[]),
            (true, true) => self.test_subtype_in_runtime(found, wanted, yes, no),
            (true, false) => {
                let first_probe = subtype::first_probe(class.id());
                let first_probe = self.code.ins().iconst(I32, first_probe as i64);
                self.search_secondaries(found, wanted, first_probe, yes, no);
            }
        }
    }

    /// Tests whether `value` may be stored in `array`, whose element type is known only at run
    /// time.
    fn test_element(&mut self, array: Value, value: Value, yes: clif::Block, no: clif::Block) {
        let array_class = self.header_word(Op::ClassOf, array);
        // An `Object[]` accepts any reference.
        let holds_anything =
            self.code
                .ins()
                .icmp_imm_u(Cc::Equal, array_class, i64::from(self.target.object_array));
        self.branch_if(holds_anything, yes);

        // Look for the element type in the display of the value's class. `slot` is the index at
        // which the display of any subtype holds the element type's ID.
        let element = self.metadata_address(array_class, layout::CLASS_COMPONENT);
        let wanted = self
            .code
            .ins()
            .load(I32, TRUSTED, element, layout::CLASS_ID as i32);
        let slot = self
            .code
            .ins()
            .uload32(TRUSTED, element, layout::CLASS_SLOT as i32);
        let found = self.header_word(Op::ClassOf, value);
        let record = self.cast(found, I64);
        let slot = self
            .code
            .ins()
            .ishl_imm_u(slot, i64::from(subtype::ENTRY_SHIFT));
        let entry = self.code.ins().iadd(record, slot);
        let shown = self.metadata_word(entry, layout::CLASS_DISPLAY);
        let fits = self.compare_words(Cc::Equal, shown, wanted);
        let rest = self.new_block();
        let unlisted = self.new_block();
        self.code.ins().brif(fits, yes, &[], rest, &[]);
        self.start_block(rest, true);

        // Null can always be stored. Otherwise search the secondaries, and ask the runtime last.
        let is_null = self.code.ins().icmp_imm_u(Cc::Equal, found, 0);
        self.branch_if(is_null, yes);
        let hash = self
            .code
            .ins()
            .imul_imm_u(wanted, i64::from(subtype::ID_HASH));
        let first_probe = self
            .code
            .ins()
            .ushr_imm_u(hash, i64::from(subtype::HASH_SHIFT));
        self.search_secondaries(found, wanted, first_probe, yes, unlisted);
        self.start_block(unlisted, true);
        self.test_subtype_in_runtime(found, wanted, yes, no);
    }

    /// Searches the hash table of the secondaries of `class` for the class ID `wanted`. It probes
    /// linearly from the position `first_probe` until it finds the ID or an empty entry.
    fn search_secondaries(
        &mut self,
        class: clif::Value,
        wanted: clif::Value,
        first_probe: clif::Value,
        yes: clif::Block,
        no: clif::Block,
    ) {
        let table = self.metadata_address(class, layout::CLASS_SECONDARIES);
        let length = self.metadata_word(class, layout::CLASS_SECONDARIES + layout::SLICE_LENGTH);
        let mask = self.code.ins().iadd_imm_s(length, -1);
        let first_probe = self.cast(first_probe, I64);
        let (probe, place) = self.new_join(I64);
        let cold = self.is_cold();
        self.goto(probe, &[first_probe]);
        self.start_block(probe, cold);
        let index = self.code.ins().band(place, mask);
        let offset = self
            .code
            .ins()
            .ishl_imm_u(index, i64::from(subtype::ENTRY_SHIFT));
        let entry = self.code.ins().iadd(table, offset);
        let listed = self.code.ins().load(I32, TRUSTED, entry, 0);
        let fits = self.code.ins().icmp(Cc::Equal, listed, wanted);
        self.branch_if(fits, yes);
        let next = self.code.ins().iadd_imm_u(index, 1);
        self.code
            .ins()
            .brif(listed, probe, &[BlockArg::Value(next)], no, &[]);
    }

    /// Asks the runtime, in a cold block, whether `class` is a subtype of `wanted`.
    fn test_subtype_in_runtime(
        &mut self,
        class: clif::Value,
        wanted: clif::Value,
        yes: clif::Block,
        no: clif::Block,
    ) {
        let cold = self.new_block();
        self.goto(cold, &[]);
        self.start_block(cold, true);
        let answer = self.call_runtime_without_safepoint(RuntimeCall::IsSubtype, &[class, wanted]);
        self.code.ins().brif(answer, yes, &[], no, &[]);
    }
}

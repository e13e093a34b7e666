//! The fast paths of allocation and of thin locks. They mirror `Mutator::try_allocate` and `LockWord`.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use vm_heap::{DATA_OFFSET, LENGTH_OFFSET, LOCK_OFFSET, Mutator, SizeClass};
use vm_interp::Class;
use vm_interp::compiler::layout;
use vm_interp::lock_word::{HASH_BITS, REENTRY, REENTRY_BITS};

use super::{Lowering, TRUSTED};
use crate::ir::{Cc, Value};

/// Larger arrays take so long to clear that a call of the runtime does not matter.
const LARGEST_INLINE_ARRAY: usize = 2048;

/// For each size, in units of 8 bytes: where its run lies in a `Mutator`, and the size of its cells.
pub struct SizeTable([[u16; 2]; LARGEST_INLINE_ARRAY / 8 + 1]);

impl Default for SizeTable {
    fn default() -> SizeTable {
        SizeTable(std::array::from_fn(|units| {
            let class = SizeClass::of(8 * units).expect("these sizes are small");
            [
                Mutator::cursor_offset(class) as u16,
                class.cell_size() as u16,
            ]
        }))
    }
}

impl Lowering<'_> {
    pub(super) fn new_instance(&mut self, value: Value, class: &Class) -> clif::Value {
        let size = SizeClass::of(class.shape().size() as usize)
            .expect("the builder leaves large ones to the runtime");
        let slow = self.new_block();
        let object = self.take_cell_of(size, slow);
        self.finish_allocation(value, class, object, slow)
    }

    pub(super) fn new_array(&mut self, value: Value, class: &Class) -> clif::Value {
        let (length, slow) = (self.graph[value].args[0], self.new_block());
        let constant = self
            .graph
            .bits(length)
            .and_then(|length| SizeClass::of(class.shape().array_size(length as u32)));
        let array = match constant {
            Some(size) => self.take_cell_of(size, slow),
            None => self.take_cell_for(length, class.shape().element_shift(), slow),
        };
        let (length, (base, displacement)) = (
            self.get(length, I32),
            self.in_heap(array, LENGTH_OFFSET as i64),
        );
        self.code.ins().store(TRUSTED, length, base, displacement);
        self.finish_allocation(value, class, array, slow)
    }

    fn take_cell_of(&mut self, size: SizeClass, slow: clif::Block) -> clif::Value {
        let thread = self.thread();
        let cursor = (layout::THREAD_MUTATOR + Mutator::cursor_offset(size)) as i32;
        self.take_cell(
            (thread, cursor),
            |this| this.code.ins().iconst(I64, i64::from(size.cell_size())),
            slow,
        )
    }

    fn take_cell_for(&mut self, length: Value, shift: u32, slow: clif::Block) -> clif::Value {
        let length = self.get(length, I64);
        let longest = (LARGEST_INLINE_ARRAY - DATA_OFFSET) >> shift;
        let is_large = self
            .code
            .ins()
            .icmp_imm_u(Cc::UnsignedGreaterThan, length, longest as i64);
        self.leave_if(is_large, slow);
        let data = self.code.ins().ishl_imm_u(length, i64::from(shift));
        let bytes = self.code.ins().iadd_imm_u(data, DATA_OFFSET as i64 + 7);
        let units = self.code.ins().ushr_imm_u(bytes, 3);
        let offset = self.code.ins().ishl_imm_u(units, 2);
        let entry = self
            .code
            .ins()
            .iadd_imm_u(offset, self.target.sizes.0.as_ptr() as i64);
        let (run, thread) = (
            self.code.ins().uload16(I64, TRUSTED, entry, 0),
            self.thread(),
        );
        let run = self.code.ins().iadd(thread, run);
        let size = |this: &mut Self| this.code.ins().uload16(I64, TRUSTED, entry, 2);
        self.take_cell((run, layout::THREAD_MUTATOR as i32), size, slow)
    }

    fn take_cell(
        &mut self,
        (run, cursor): (clif::Value, i32),
        size: impl FnOnce(&mut Self) -> clif::Value,
        slow: clif::Block,
    ) -> clif::Value {
        const FIRST: SizeClass = SizeClass::from_index(0);
        let cell = self.code.ins().uload32(TRUSTED, run, cursor);
        let limit = self.code.ins().load(
            I32,
            TRUSTED,
            run,
            cursor + Mutator::limit_offset(FIRST) as i32,
        );
        let is_empty = self.compare_words(Cc::Equal, cell, limit);
        self.leave_if(is_empty, slow);
        let size = size(self);
        let next = self.code.ins().iadd(cell, size);
        self.code.ins().istore32(TRUSTED, next, run, cursor);
        cell
    }

    fn finish_allocation(
        &mut self,
        value: Value,
        class: &Class,
        cell: clif::Value,
        slow: clif::Block,
    ) -> clif::Value {
        let ((done, object), cold) = (self.new_join(I64), self.is_cold());
        let (word, (base, displacement)) = (
            self.code.ins().iconst(I32, i64::from(class.word())),
            self.in_heap(cell, 0),
        );
        self.code.ins().store(TRUSTED, word, base, displacement);
        self.goto(done, &[cell]);
        self.start_block(slow, true);
        let allocated = self.request(value).expect("an allocation has a result");
        self.goto(done, &[allocated]);
        self.start_block(done, cold);
        self.unseen = Some(value);
        object
    }

    pub(super) fn lock(&mut self, value: Value) {
        self.change_lock_word(value, |this, word, me| {
            // Leaving the count's top bit in the comparison sends a lock that is nearly out of re-entries to the runtime.
            let low_reentries = REENTRY_BITS & REENTRY_BITS >> 1;
            let owner = this
                .code
                .ins()
                .band_imm_u(word, i64::from(!(HASH_BITS | low_reentries)));
            let (first, again) = (
                this.code.ins().bor(word, me),
                this.code.ins().iadd_imm_u(word, i64::from(REENTRY)),
            );
            (
                this.code.ins().select(owner, owner, me),
                this.code.ins().select(owner, again, first),
            )
        });
    }

    pub(super) fn unlock(&mut self, value: Value) {
        self.change_lock_word(value, |this, word, _| {
            let owner = this
                .code
                .ins()
                .band_imm_u(word, i64::from(!(HASH_BITS | REENTRY_BITS)));
            let last = this.code.ins().band_imm_u(word, i64::from(HASH_BITS));
            let inner = this.code.ins().iadd_imm_s(word, -i64::from(REENTRY));
            let reentries = this.code.ins().band_imm_u(word, i64::from(REENTRY_BITS));
            (owner, this.code.ins().select(reentries, inner, last))
        });
    }

    /// `change` is given the lock word and this thread's id. It yields a value that must be that id, and the new word.
    fn change_lock_word(
        &mut self,
        value: Value,
        change: impl FnOnce(&mut Self, clif::Value, clif::Value) -> (clif::Value, clif::Value),
    ) {
        if self.target.reports_locks {
            self.request(value);
            return;
        }
        let (slow, done, cold) = (self.new_block(), self.new_block(), self.is_cold());
        let (object, thread) = (self.get(self.graph[value].args[0], I64), self.thread());
        let (base, displacement) = self.in_heap(object, LOCK_OFFSET as i64);
        let me = self
            .code
            .ins()
            .uload16(I32, TRUSTED, thread, layout::THREAD_ID as i32);
        let word = self.code.ins().load(I32, TRUSTED, base, displacement);
        let (owner, changed) = change(self, word, me);
        let is_anothers = self.code.ins().icmp(Cc::NotEqual, owner, me);
        self.leave_if(is_anothers, slow);
        let address = self.code.ins().iadd_imm_s(base, i64::from(displacement));
        let found = self.code.ins().atomic_cas(TRUSTED, address, word, changed);
        let raced = self.code.ins().icmp(Cc::NotEqual, found, word);
        self.code.ins().brif(raced, slow, &[], done, &[]);
        self.start_block(slow, true);
        self.request(value);
        self.goto(done, &[]);
        self.start_block(done, cold);
    }
}

//! Lowers the fast paths of allocation and of thin locks. Allocation must match
//! `Mutator::try_allocate`, and locking follows the protocol in [`thin_lock`].
//!
//! Each thread has a thread-local allocation buffer (TLAB) for each size class: a range of zeroed
//! cells, with a cursor and a limit. Allocation advances the cursor and writes the object's header.
//! A *thin lock* is a lock that is stored wholly in the object's header. It is taken and released
//! by a compare-and-swap on the object's lock word. An empty TLAB and a contended lock are left to
//! the runtime.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use vm_heap::{DATA_OFFSET, LENGTH_OFFSET, LOCK_OFFSET, Mutator, SizeClass};
use vm_interp::abi::layout;
use vm_interp::abi::thin_lock::{self, HASH_BITS, REENTRY, REENTRY_BITS};
use vm_interp::api::ClassRef;

use super::{Lowering, TRUSTED};
use crate::ir::{Cc, Value};

/// An array whose length is not a constant is allocated inline only up to this size in bytes.
/// Zeroing a larger array takes so long that the added cost of a runtime call does not matter.
const LARGEST_INLINE_ARRAY: usize = 2048;

/// The table by which compiled code finds the TLAB for an array whose length is not constant. It is
/// indexed by the size in units of 8 bytes. An entry has the offset of the TLAB's cursor in a
/// `Mutator`, and the size of the TLAB's cells.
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
    /// Lowers the allocation of an instance that is small enough to have a size class.
    pub(super) fn new_instance(&mut self, value: Value, class: ClassRef) -> clif::Value {
        let size = SizeClass::of(class.shape().size() as usize)
            .expect("the builder leaves large ones to the runtime");
        let slow = self.new_block();
        let object = self.take_cell_of(size, slow);
        self.finish_allocation(value, class, object, slow)
    }

    /// Lowers the allocation of an array, whose length has been checked not to be negative.
    pub(super) fn new_array(&mut self, value: Value, class: ClassRef) -> clif::Value {
        let length = self.graph[value].args[0];
        let slow = self.new_block();
        let constant = self
            .graph
            .bits(length)
            .and_then(|length| SizeClass::of(class.shape().array_size(length as u32)));
        let array = match constant {
            Some(size) => self.take_cell_of(size, slow),
            None => self.take_cell_for(length, class.shape().element_shift(), slow),
        };
        let length = self.get(length, I32);
        let (base, displacement) = self.in_heap(array, LENGTH_OFFSET as i64);
        self.code.ins().store(TRUSTED, length, base, displacement);
        self.finish_allocation(value, class, array, slow)
    }

    /// Takes a cell of a size class that is known at compile time, or branches to `slow`.
    fn take_cell_of(&mut self, size: SizeClass, slow: clif::Block) -> clif::Value {
        let thread = self.thread();
        let cursor = (layout::THREAD_MUTATOR + Mutator::cursor_offset(size)) as i32;
        self.take_cell(
            (thread, cursor),
            |this| this.code.ins().iconst(I64, i64::from(size.cell_size())),
            slow,
        )
    }

    /// Takes a cell for an array of `length` elements of `1 << shift` bytes each, or branches to
    /// `slow`.
    fn take_cell_for(&mut self, length: Value, shift: u32, slow: clif::Block) -> clif::Value {
        let length = self.get(length, I64);
        let longest = (LARGEST_INLINE_ARRAY - DATA_OFFSET) >> shift;
        let is_large = self
            .code
            .ins()
            .icmp_imm_u(Cc::UnsignedGreaterThan, length, longest as i64);
        self.branch_if(is_large, slow);

        // Round the size up to units of 8 bytes, and find its 4-byte entry in the size table.
        let data = self.code.ins().ishl_imm_u(length, i64::from(shift));
        let bytes = self.code.ins().iadd_imm_u(data, DATA_OFFSET as i64 + 7);
        let units = self.code.ins().ushr_imm_u(bytes, 3);
        let offset = self.code.ins().ishl_imm_u(units, 2);
        let entry = self
            .code
            .ins()
            .iadd_imm_u(offset, self.target.sizes.0.as_ptr() as i64);
        let tlab = self.code.ins().uload16(I64, TRUSTED, entry, 0);
        let thread = self.thread();
        let tlab = self.code.ins().iadd(thread, tlab);
        let size = |this: &mut Self| this.code.ins().uload16(I64, TRUSTED, entry, 2);
        self.take_cell((tlab, layout::THREAD_MUTATOR as i32), size, slow)
    }

    /// Takes the next cell from a TLAB, or branches to `slow` if it is empty. The TLAB's cursor is
    /// at the address `tlab + cursor`, and `size` emits the size of a cell.
    fn take_cell(
        &mut self,
        (tlab, cursor): (clif::Value, i32),
        size: impl FnOnce(&mut Self) -> clif::Value,
        slow: clif::Block,
    ) -> clif::Value {
        // Every TLAB's limit lies at the same distance from its cursor. The first size class has
        // its cursor at offset 0 of the `Mutator`, so the offset of its limit is that distance.
        const FIRST: SizeClass = SizeClass::from_index(0);
        let cell = self.code.ins().uload32(TRUSTED, tlab, cursor);
        let limit = self.code.ins().load(
            I32,
            TRUSTED,
            tlab,
            cursor + Mutator::limit_offset(FIRST) as i32,
        );
        let is_empty = self.compare_words(Cc::Equal, cell, limit);
        self.branch_if(is_empty, slow);
        let size = size(self);
        let next = self.code.ins().iadd(cell, size);
        self.code.ins().istore32(TRUSTED, next, tlab, cursor);
        cell
    }

    /// Ends the fast path by writing the class ID into the cell, and emits the slow path in the
    /// block `slow`. Returns the object from whichever path ran.
    fn finish_allocation(
        &mut self,
        value: Value,
        class: ClassRef,
        cell: clif::Value,
        slow: clif::Block,
    ) -> clif::Value {
        let (done, object) = self.new_join(I64);
        let cold = self.is_cold();
        let class_id = self.code.ins().iconst(I32, i64::from(class.id().bits()));
        let (base, displacement) = self.in_heap(cell, 0);
        self.code.ins().store(TRUSTED, class_id, base, displacement);
        self.goto(done, &[cell]);

        self.start_block(slow, true);
        let allocated = self
            .call_runtime(value)
            .expect("an allocation has a result");
        self.goto(done, &[allocated]);
        self.start_block(done, cold);
        self.unpublished = Some(value);
        object
    }

    /// Lowers `monitor-enter`. The fast path takes a free lock, or counts a re-entry of a lock that
    /// this thread holds.
    pub(super) fn lock(&mut self, value: Value) {
        self.change_lock_word(value, |this, word, thread_id| {
            let owner = this
                .code
                .ins()
                .band_imm_u(word, i64::from(thin_lock::ENTER_OWNER_MASK));
            let first = this.code.ins().bor(word, thread_id);
            let again = this.code.ins().iadd_imm_u(word, i64::from(REENTRY));
            // `select(c, x, y)` yields `x` if `c` is not 0. For a free lock `owner` is 0, so return
            // this thread's ID, which passes the test of ownership, and the word `first`. For a
            // held lock, return its owner and the word `again`, which counts one more re-entry.
            (
                this.code.ins().select(owner, owner, thread_id),
                this.code.ins().select(owner, again, first),
            )
        });
    }

    /// Lowers `monitor-exit`. The fast path undoes one re-entry, or frees the lock if there is
    /// none.
    pub(super) fn unlock(&mut self, value: Value) {
        self.change_lock_word(value, |this, word, _| {
            let owner = this
                .code
                .ins()
                .band_imm_u(word, i64::from(thin_lock::EXIT_OWNER_MASK));
            let last = this.code.ins().band_imm_u(word, i64::from(HASH_BITS));
            let inner = this.code.ins().iadd_imm_s(word, -i64::from(REENTRY));
            let reentries = this.code.ins().band_imm_u(word, i64::from(REENTRY_BITS));
            (owner, this.code.ins().select(reentries, inner, last))
        });
    }

    /// Emits a compare-and-swap of an object's lock word, with a runtime call as the slow path.
    ///
    /// `change` is given the current lock word and this thread's ID. It returns a value that must
    /// equal that ID for the fast path to apply, and the new lock word.
    fn change_lock_word(
        &mut self,
        value: Value,
        change: impl FnOnce(&mut Self, clif::Value, clif::Value) -> (clif::Value, clif::Value),
    ) {
        if self.target.reports_locks {
            self.call_runtime(value);
            return;
        }

        let slow = self.new_block();
        let done = self.new_block();
        let cold = self.is_cold();
        let object = self.get(self.graph[value].args[0], I64);
        let thread = self.thread();
        let (base, displacement) = self.in_heap(object, LOCK_OFFSET as i64);
        let thread_id = self
            .code
            .ins()
            .uload16(I32, TRUSTED, thread, layout::THREAD_ID as i32);
        let word = self.code.ins().load(I32, TRUSTED, base, displacement);
        let (owner, changed) = change(self, word, thread_id);
        let is_owned_by_other = self.code.ins().icmp(Cc::NotEqual, owner, thread_id);
        self.branch_if(is_owned_by_other, slow);

        let address = self.code.ins().iadd_imm_s(base, i64::from(displacement));
        let found = self.code.ins().atomic_cas(TRUSTED, address, word, changed);
        let raced = self.code.ins().icmp(Cc::NotEqual, found, word);
        self.code.ins().brif(raced, slow, &[], done, &[]);

        self.start_block(slow, true);
        self.call_runtime(value);
        self.goto(done, &[]);
        self.start_block(done, cold);
    }
}

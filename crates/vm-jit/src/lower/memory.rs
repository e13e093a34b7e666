//! Lowers loads, stores and atomic operations, and the write barrier.
//!
//! The write barrier follows each store of a reference. It marks a *card*, the byte that stands for
//! a small region of the heap, so that the collector scans that region again. It must match the
//! barrier in `vm_heap`.

use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder};
use vm_dex::{Access, Kind};
use vm_heap::{CARD_DIRTY, CARD_SHIFT, CARDS, DATA_OFFSET, LENGTH_OFFSET, METADATA};

use super::{Lowering, TRUSTED};
use crate::ir::{Atomic, Cc, Op, Place, Value};

/// A machine address: a base register and a constant displacement.
pub type Address = (clif::Value, i32);

impl Lowering<'_> {
    /// Returns the address that lies `offset + displacement` bytes above the heap's base.
    pub(super) fn in_heap(&mut self, offset: clif::Value, displacement: i64) -> Address {
        let constant = self.graph.memory.base() as i64 + displacement;
        match i32::try_from(constant) {
            Ok(displacement) => (offset, displacement),
            Err(_) => (self.code.ins().iadd_imm_s(offset, constant), 0),
        }
    }

    /// Loads the 32 bits at `offset` in the VM's record of the class or method with this ID, and
    /// zero-extends them. An ID is the record's offset in the heap's metadata area.
    pub(super) fn metadata_word(&mut self, id: clif::Value, offset: usize) -> clif::Value {
        let id = self.cast(id, I64);
        let (base, displacement) = self.in_heap(id, i64::from(METADATA) + offset as i64);
        self.code.ins().uload32(TRUSTED, base, displacement)
    }

    /// Loads the pointer at `offset` in the class with this ID.
    pub(super) fn metadata_address(&mut self, id: clif::Value, offset: usize) -> clif::Value {
        let id = self.cast(id, I64);
        let (base, displacement) = self.in_heap(id, i64::from(METADATA) + offset as i64);
        self.code.ins().load(I64, TRUSTED, base, displacement)
    }

    /// Loads an object's class ID for [`Op::ClassOf`], or an array's length for [`Op::Length`].
    /// Both are 0 for null, because the heap's first page holds zeros.
    pub(super) fn header_word(&mut self, op: Op, object: Value) -> clif::Value {
        let object = self.get(object, I64);
        let offset = if op == Op::Length {
            LENGTH_OFFSET as i64
        } else {
            0
        };
        let (base, displacement) = self.in_heap(object, offset);
        self.code.ins().load(I32, TRUSTED, base, displacement)
    }

    /// Returns the place's offset from the heap's base, as the sum of a register and a constant.
    fn locate(&mut self, place: Place, args: &[Value]) -> (clif::Value, i64) {
        let object = self.get(args[0], I64);
        match place {
            Place::Field(slot) => (object, slot.offset.into()),
            Place::Element(_) => match self.graph.bits(args[1]) {
                Some(index) => (object, DATA_OFFSET as i64 + (index << place.size_shift())),
                None => {
                    let mut index = self.get(args[1], I64);
                    if place.size_shift() > 0 {
                        index = self.code.ins().ishl_imm_u(index, place.size_shift());
                    }
                    (self.code.ins().iadd(object, index), DATA_OFFSET as i64)
                }
            },
            Place::Raw(_) => {
                // A *raw* place is an object and a byte offset, as `Unsafe` takes them. With a null
                // object the offset is an absolute address, so cancel the heap's base, which is
                // added later.
                let outside = self
                    .code
                    .ins()
                    .iconst(I64, (self.graph.memory.base() as i64).wrapping_neg());
                let start = self.code.ins().select(object, object, outside);
                let offset = self.get(args[1], I64);
                (self.code.ins().iadd(start, offset), 0)
            }
        }
    }

    fn address(&mut self, place: Place, args: &[Value]) -> Address {
        let (offset, displacement) = self.locate(place, args);
        self.in_heap(offset, displacement)
    }

    /// Lowers a load. A boolean, byte, char or short is extended to an int.
    pub(super) fn load(&mut self, value: Value, place: Place) -> clif::Value {
        let (base, displacement) = self.address(place, &self.graph[value].args);
        let narrow = match place.access() {
            Access::Single | Access::Wide | Access::Object => {
                return self.load_value(value, base, displacement);
            }
            Access::Boolean => self.code.ins().uload8(I32, TRUSTED, base, displacement),
            Access::Byte => self.code.ins().sload8(I32, TRUSTED, base, displacement),
            Access::Char => self.code.ins().uload16(I32, TRUSTED, base, displacement),
            Access::Short => self.code.ins().sload16(I32, TRUSTED, base, displacement),
        };
        self.cast(narrow, self.type_of(value))
    }

    /// Loads 32 or 64 bits into the kind of register in which `value` is kept.
    pub(super) fn load_value(
        &mut self,
        value: Value,
        base: clif::Value,
        displacement: i32,
    ) -> clif::Value {
        let ty = self.type_of(value);
        match self.graph[value].kind {
            Some(Kind::Object) => self.code.ins().uload32(TRUSTED, base, displacement),
            _ => self.code.ins().load(ty, TRUSTED, base, displacement),
        }
    }

    /// Lowers a load from the current `Thread`.
    pub(super) fn thread_word(&mut self, value: Value, offset: u32) -> clif::Value {
        let thread = self.thread();
        self.load_value(value, thread, offset as i32)
    }

    /// Returns the value in the form in which it is stored in memory. That is the form in which it
    /// is kept, except that a reference is narrowed to 32 bits.
    pub(super) fn storable_bits(&mut self, value: Value) -> clif::Value {
        self.get(
            value,
            if self.graph.is_reference(value) {
                I32
            } else {
                self.type_of(value)
            },
        )
    }

    /// Lowers a store, with its write barrier.
    pub(super) fn store(&mut self, value: Value, place: Place) {
        let (&stored, args) = self.graph[value]
            .args
            .split_last()
            .expect("a store has a value");
        let bits = match place.size_shift() {
            2.. => self.storable_bits(stored),
            shift => {
                let whole = self.get(stored, I32);
                self.code
                    .ins()
                    .ireduce(if shift == 0 { I8 } else { I16 }, whole)
            }
        };
        let (base, displacement) = self.address(place, args);
        self.code.ins().store(TRUSTED, bits, base, displacement);
        self.write_barrier(place, args, stored);
    }

    /// Lowers an atomic operation, with its write barrier, and returns the old value.
    pub(super) fn atomic(&mut self, value: Value, op: Atomic, place: Place) -> clif::Value {
        let args = &self.graph[value].args;
        let ty = if place.access() == Access::Wide {
            I64
        } else {
            I32
        };
        let (base, displacement) = self.address(place, args);
        let address = self.code.ins().iadd_imm_s(base, i64::from(displacement));
        let stored = args[args.len() - 1];
        let operand = self.get(stored, ty);

        let mut modify = |op| {
            self.code
                .ins()
                .atomic_rmw(ty, TRUSTED, op, address, operand)
        };
        let found = match op {
            Atomic::Swap => modify(AtomicRmwOp::Xchg),
            Atomic::Add => modify(AtomicRmwOp::Add),
            Atomic::And => modify(AtomicRmwOp::And),
            Atomic::Or => modify(AtomicRmwOp::Or),
            Atomic::CompareExchange => {
                let expected = self.get(args[args.len() - 2], ty);
                self.code
                    .ins()
                    .atomic_cas(TRUSTED, address, expected, operand)
            }
        };
        self.write_barrier(place, args, stored);
        self.cast(found, self.type_of(value))
    }

    /// Emits the write barrier if `stored` is a reference. A store to a field marks the card of the
    /// object's header, and a store to an array element marks the card that the element is in.
    fn write_barrier(&mut self, place: Place, args: &[Value], stored: Value) {
        if !self.graph.is_reference(stored) {
            return;
        }

        // A new object is *unpublished* until a safepoint is passed or a reference to it is stored.
        // The collector cannot have scanned it yet, so a store into it needs no barrier.
        if self.unpublished == Some(stored) {
            self.unpublished = None;
        }
        if self.unpublished == Some(args[0]) {
            return;
        }

        // A raw place may be a field or an element, so a store to it marks both cards. An extra
        // mark does no harm.
        if !matches!(place, Place::Element(_)) {
            let object = self.get(args[0], I64);
            self.dirty_card(object);
        }
        if !matches!(place, Place::Field(_)) {
            let (offset, displacement) = self.locate(place, args);
            let element = self.code.ins().iadd_imm_s(offset, displacement);
            self.dirty_card(element);
        }
    }

    /// Marks the card for this offset in the heap as dirty.
    fn dirty_card(&mut self, offset: clif::Value) {
        let card = self.code.ins().ushr_imm_u(offset, i64::from(CARD_SHIFT));
        let (base, displacement) = self.in_heap(card, CARDS.into());
        let dirty = self.code.ins().iconst(I8, i64::from(CARD_DIRTY));
        self.code.ins().store(TRUSTED, dirty, base, displacement);
    }

    /// Compares the low 32 bits of two values.
    pub(super) fn compare_words(&mut self, cc: Cc, a: clif::Value, b: clif::Value) -> clif::Value {
        let a = self.cast(a, I32);
        let b = self.cast(b, I32);
        self.code.ins().icmp(cc, a, b)
    }
}

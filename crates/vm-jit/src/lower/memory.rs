//! Loads and stores, and the card mark that follows the store of a reference.

use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder};
use vm_dex::{Access, Kind};
use vm_heap::{CARD_DIRTY, CARD_SHIFT, CARDS, DATA_OFFSET, LENGTH_OFFSET, METADATA};

use super::{Lowering, TRUSTED};
use crate::ir::{Action, Atomic, Cc, Op, Place, Value};

/// A register and a displacement.
pub type Address = (clif::Value, i32);

impl Lowering<'_> {
    /// `offset + displacement` bytes from the heap's base.
    pub(super) fn in_heap(&mut self, offset: clif::Value, displacement: i64) -> Address {
        let constant = self.graph.memory.base() as i64 + displacement;
        match i32::try_from(constant) {
            Ok(displacement) => (offset, displacement),
            Err(_) => (self.code.ins().iadd_imm_s(offset, constant), 0),
        }
    }

    /// The 32 bits at `offset` in the class or method that `word` names, zero-extended.
    pub(super) fn metadata_word(&mut self, word: clif::Value, offset: usize) -> clif::Value {
        let word = self.cast(word, I64);
        let (base, displacement) = self.in_heap(word, i64::from(METADATA) + offset as i64);
        self.code.ins().uload32(TRUSTED, base, displacement)
    }

    /// The pointer at `offset` in the class that `word` names.
    pub(super) fn metadata_address(&mut self, word: clif::Value, offset: usize) -> clif::Value {
        let word = self.cast(word, I64);
        let (base, displacement) = self.in_heap(word, i64::from(METADATA) + offset as i64);
        self.code.ins().load(I64, TRUSTED, base, displacement)
    }

    /// The heap's first page holds zeros, which is why null has class 0 and length 0.
    pub(super) fn header_word(&mut self, op: Op, object: Value) -> clif::Value {
        let object = self.get(object, I64);
        let (base, displacement) = self.in_heap(
            object,
            if op == Op::Length {
                LENGTH_OFFSET as i64
            } else {
                0
            },
        );
        self.code.ins().load(I32, TRUSTED, base, displacement)
    }

    /// The place's distance from the heap's base, as a register and a constant.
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
                // An address outside the heap comes with a null object.
                let outside = self
                    .code
                    .ins()
                    .iconst(I64, (self.graph.memory.base() as i64).wrapping_neg());
                let (start, offset) = (
                    self.code.ins().select(object, object, outside),
                    self.get(args[1], I64),
                );
                (self.code.ins().iadd(start, offset), 0)
            }
        }
    }

    fn address(&mut self, place: Place, args: &[Value]) -> Address {
        let (offset, displacement) = self.locate(place, args);
        self.in_heap(offset, displacement)
    }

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

    /// Loads 32 or 64 bits, into the kind of register that `value` has.
    pub(super) fn load_value(
        &mut self,
        value: Value,
        base: clif::Value,
        displacement: i32,
    ) -> clif::Value {
        let of = self.type_of(value);
        match self.graph[value].kind {
            Some(Kind::Object) => self.code.ins().uload32(TRUSTED, base, displacement),
            _ => self.code.ins().load(of, TRUSTED, base, displacement),
        }
    }

    pub(super) fn thread_word(&mut self, value: Value, offset: u32) -> clif::Value {
        let thread = self.thread();
        self.load_value(value, thread, offset as i32)
    }

    /// The value in the register that it has, but a reference in 32 bits.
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

    pub(super) fn store(&mut self, value: Value, place: Place) {
        let (&stored, args) = self.graph[value]
            .args
            .split_last()
            .expect("a store has a value");
        if self.target.drops_barriers && self.graph.is_reference(stored) {
            let ((offset, displacement), object) =
                (self.locate(place, args), self.get(args[0], I64));
            let (slot, stored) = (
                self.code.ins().iadd_imm_s(offset, displacement),
                self.get(stored, I32),
            );
            let within = self.code.ins().isub(slot, object);
            self.ask(Action::StoreDropping, &[object, within, stored]);
            return;
        }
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
        self.after_store(place, args, stored);
    }

    pub(super) fn atomic(&mut self, value: Value, op: Atomic, place: Place) -> clif::Value {
        let (args, of) = (
            &self.graph[value].args,
            if place.access() == Access::Wide {
                I64
            } else {
                I32
            },
        );
        let (base, displacement) = self.address(place, args);
        let address = self.code.ins().iadd_imm_s(base, i64::from(displacement));
        let stored = args[args.len() - 1];
        let operand = self.get(stored, of);
        let found = match op {
            Atomic::Swap => {
                self.code
                    .ins()
                    .atomic_rmw(of, TRUSTED, AtomicRmwOp::Xchg, address, operand)
            }
            Atomic::Add => {
                self.code
                    .ins()
                    .atomic_rmw(of, TRUSTED, AtomicRmwOp::Add, address, operand)
            }
            Atomic::And => {
                self.code
                    .ins()
                    .atomic_rmw(of, TRUSTED, AtomicRmwOp::And, address, operand)
            }
            Atomic::Or => {
                self.code
                    .ins()
                    .atomic_rmw(of, TRUSTED, AtomicRmwOp::Or, address, operand)
            }
            Atomic::CompareExchange => {
                let expected = self.get(args[args.len() - 2], of);
                self.code
                    .ins()
                    .atomic_cas(TRUSTED, address, expected, operand)
            }
        };
        self.after_store(place, args, stored);
        self.cast(found, self.type_of(value))
    }

    fn after_store(&mut self, place: Place, args: &[Value], stored: Value) {
        if !self.graph.is_reference(stored) {
            return;
        }
        self.unseen = self.unseen.filter(|&unseen| unseen != stored);
        if self.unseen == Some(args[0]) {
            return;
        }
        // A raw place may be a field or an element, and a card too many does no harm.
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

    fn dirty_card(&mut self, offset: clif::Value) {
        let card = self.code.ins().ushr_imm_u(offset, i64::from(CARD_SHIFT));
        let ((base, displacement), dirty) = (
            self.in_heap(card, CARDS.into()),
            self.code.ins().iconst(I8, i64::from(CARD_DIRTY)),
        );
        self.code.ins().store(TRUSTED, dirty, base, displacement);
    }

    /// Compares the low 32 bits of each.
    pub(super) fn compare_words(&mut self, cc: Cc, a: clif::Value, b: clif::Value) -> clif::Value {
        let (a, b) = (self.cast(a, I32), self.cast(b, I32));
        self.code.ins().icmp(cc, a, b)
    }
}

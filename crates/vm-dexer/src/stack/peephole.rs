//! Peephole optimisations on stack code (a method's decoded bytecode), where javac's patterns are
//! easiest to recognise.
//!
//! A pattern of several instructions is replaced only if no branch or handler refers to a position
//! inside it, because then the instructions always run together. Removed instructions become `Nop`,
//! so that every label keeps its meaning.

use std::sync::Arc;

use vm_dex::write::{ArrayData, Operand};
use vm_dex::{Access, Cond, Op};

use super::{Body, Insn};

/// The fewest elements for which `fill-array-data` is used. With fewer, plain stores take less room
/// than the instruction and its data.
const MIN_FILLED: usize = 2;

/// The number of instructions that store one element: `dup`, the index, the value and the store.
const STORE_LENGTH: usize = 4;

impl Body {
    /// Finds code that creates a primitive array and then stores constants in it, from index 0
    /// upwards. Replaces those stores by one `fill-array-data`. javac writes this pattern for `new
    /// int[] {7, 8}`.
    pub fn fold_array_initializers(&mut self) {
        let mut labelled = None;
        for at in 0..self.insns.len() {
            let [
                Insn::Const(_, length),
                Insn::Compute(Op::NewArray, Operand::Type(ty)),
                rest @ ..,
            ] = &self.insns[at..]
            else {
                continue;
            };
            let (width, access): (usize, _) = match ty[1..] {
                [b'Z' | b'B'] => (1, Access::Byte),
                [b'C'] => (2, Access::Char),
                [b'S'] => (2, Access::Short),
                [b'I' | b'F'] => (4, Access::Single),
                [b'J' | b'D'] => (8, Access::Wide),
                _ => continue,
            };

            // Few methods have this pattern, so the positions that labels refer to are found only
            // when first needed. In this slice, index 0 is the `new-array` and the stores follow
            // it.
            let labelled = &labelled.get_or_insert_with(|| self.labelled())[at + 1..];
            let mut bytes = Vec::new();
            for ((index, store), labels) in (0..*length)
                .zip(rest.chunks(STORE_LENGTH))
                .zip(labelled[1..].chunks(STORE_LENGTH))
            {
                match store {
                    [
                        Insn::Dup { words: 1, under: 0 },
                        Insn::Const(_, position),
                        Insn::Const(_, bits),
                        Insn::Compute(put, _),
                    ] if *position == index
                        && *put == Op::ArrayPut(access)
                        && !labels.contains(&true) =>
                    {
                        bytes.extend(&bits.to_le_bytes()[..width]);
                    }
                    _ => break,
                }
            }

            let count = bytes.len() / width;
            if count >= MIN_FILLED && !labelled[0] {
                let data = Arc::new(ArrayData {
                    element_width: width as u16,
                    bytes,
                });
                // The length, the `new-array` and the first `dup` stay. The `dup` is needed because
                // `fill-array-data` pops the array.
                self.insns[at + 3..at + 2 + STORE_LENGTH * count].fill(Insn::Nop);
                self.insns[at + 3] = Insn::Compute(Op::FillArrayData, Operand::ArrayData(data));
            }
        }
    }

    /// Replaces javac's tests of whether assertions are enabled by the outcome "disabled". The
    /// field `$assertionsDisabled` and the class initialiser that sets it stay, because the default
    /// `serialVersionUID` of the class depends on them.
    pub fn disable_assertions(&mut self) {
        let mut labelled = None;
        for at in 0..self.insns.len() {
            // The first pattern starts an `assert`, and becomes a jump over it. The second is in
            // the class initialiser, and is removed so that the field is always set to true.
            let (length, replacement) = match &self.insns[at..] {
                [
                    Insn::Compute(Op::StaticGet(_), Operand::Field(flag)),
                    Insn::IfZero(Cond::Ne, _, end),
                    ..,
                ] if *flag.name == *b"$assertionsDisabled" => (2, Insn::Goto(*end)),
                [
                    Insn::Compute(Op::ConstClass, _),
                    Insn::Compute(_, Operand::Method(query)),
                    Insn::IfZero(Cond::Ne, ..),
                    ..,
                ] if *query.name == *b"desiredAssertionStatus"
                    && query.class == "Ljava/lang/Class;" =>
                {
                    (3, Insn::Nop)
                }
                _ => continue,
            };
            if !labelled.get_or_insert_with(|| self.labelled())[at + 1..at + length].contains(&true)
            {
                self.insns[at..at + length].fill(Insn::Nop);
                self.insns[at] = replacement;
            }
        }
    }

    /// Replaces each jump to a return by a copy of the return, so that the results of different
    /// paths need not be moved into one register.
    pub fn return_early(&mut self) {
        for at in 0..self.insns.len() {
            if let Insn::Goto(target) = self.insns[at]
                && let Some(&Insn::Return(kind)) = self.insns.get(target as usize)
            {
                self.insns[at] = Insn::Return(kind);
            }
        }
    }
}

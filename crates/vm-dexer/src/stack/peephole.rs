//! Patterns that are easiest to see in stack code.

use std::sync::Arc;

use vm_dex::write::{ArrayData, Operand};
use vm_dex::{Access, Cond, Op};

use super::{Body, Insn};

/// With fewer elements, the stores are shorter than the payload.
const MIN_FILLED: usize = 2;

impl Body {
    /// Turns the constant stores that follow a new array, from index 0 on, into one `fill-array-data`.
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
            let labelled = &labelled.get_or_insert_with(|| self.labelled())[at + 1..];
            let mut bytes = Vec::new();
            for ((index, store), labels) in (0..*length)
                .zip(rest.chunks(4))
                .zip(labelled[1..].chunks(4))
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
                // The first `dup` stays, to feed the fill.
                self.insns[at + 3..at + 2 + 4 * count].fill(Insn::Nop);
                self.insns[at + 3] = Insn::Compute(Op::FillArrayData, Operand::ArrayData(data));
            }
        }
    }

    /// Decides javac's tests of whether assertions are on. The flag and the initialiser that sets it stay, since a
    /// default `serialVersionUID` counts them.
    pub fn disable_assertions(&mut self) {
        let mut labelled = None;
        for at in 0..self.insns.len() {
            let (length, jump) = match &self.insns[at..] {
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
                self.insns[at] = jump;
            }
        }
    }

    /// Replaces a jump to a return by the return, so that the results need not meet in one register.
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

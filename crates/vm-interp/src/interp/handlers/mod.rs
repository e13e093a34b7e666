//! The handlers, which are the functions that execute instructions.
//!
//! A public function here does not execute anything itself. It returns the handler for one form of
//! one family of opcodes, which the translator or the linker then stores in a *slot*, a pre-decoded
//! instruction. To *link* a slot is to resolve the class or member that it names. That happens when
//! the slot first runs.
//!
//! A slot has four 16-bit operands. `A`, `B` and `C` are the registers of the dex instruction,
//! unless a function says otherwise. The last two operands may instead form *the 32-bit operand*.
//! An argument called `accumulated` or `acc` names the operand whose value the handler can read
//! from an accumulator, a register of the processor that holds a copy of a recent result.

pub(super) mod arithmetic;
pub(super) mod array;
pub(super) mod branch;
pub(super) mod call;
pub(super) mod check;
mod fault;
pub(super) mod field;
pub(super) mod intrinsic;
pub(super) mod moves;
pub(super) mod object;
mod stored;

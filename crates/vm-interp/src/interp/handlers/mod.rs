//! What each instruction does. Each function here yields the handler for one form of one family of opcodes.
//!
//! Operands `A`, `B` and `C` are the dex instruction's, unless a function says otherwise. An `accumulated` argument
//! names the operand whose value is in an accumulator.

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

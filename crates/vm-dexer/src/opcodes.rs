//! Finds the dex opcodes that encode an operation.
//!
//! An [`Op`] says what an instruction does, and an [`Opcode`] is one encoding of it. For example,
//! `add-int` and `add-int/2addr` encode the same operation.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::{Format, Op, Opcode};

/// The opcodes of each operation, in the order of the opcode table.
static ENCODINGS: LazyLock<FxHashMap<Op, SmallVec<[Opcode; 4]>>> = LazyLock::new(|| {
    let mut encodings: FxHashMap<Op, SmallVec<_>> = FxHashMap::default();
    for &opcode in Opcode::ALL.iter() {
        encodings.entry(opcode.op()).or_default().push(opcode);
    }
    encodings
});

/// Returns the first encoding of `op` in the opcode table. Most operations have only one.
pub fn plain(op: Op) -> Opcode {
    ENCODINGS[&op][0]
}

/// Returns the encoding of `op` that has the given instruction format, if there is one.
pub fn in_format(op: Op, format: Format) -> Option<Opcode> {
    ENCODINGS[&op]
        .iter()
        .copied()
        .find(|opcode| opcode.format() == format)
}

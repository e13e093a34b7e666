//! The opcode table, looked up by meaning.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::{Format, Op, Opcode};

static ENCODINGS: LazyLock<FxHashMap<Op, SmallVec<[Opcode; 4]>>> = LazyLock::new(|| {
    let mut encodings: FxHashMap<Op, SmallVec<_>> = FxHashMap::default();
    Opcode::ALL
        .iter()
        .for_each(|&opcode| encodings.entry(opcode.op()).or_default().push(opcode));
    encodings
});

/// The first encoding of `op` in the table: for most, the only one.
pub fn plain(op: Op) -> Opcode {
    ENCODINGS[&op][0]
}

pub fn in_format(op: Op, format: Format) -> Option<Opcode> {
    ENCODINGS[&op]
        .iter()
        .copied()
        .find(|opcode| opcode.format() == format)
}

//! Writes moves between registers, including parallel moves and moves through scratch registers.
//! Scratch registers are the first few registers of the frame, which are kept free for temporary
//! values.
//!
//! The copies that pass an edge's arguments to the parameters of its target block form a parallel
//! move: all of them read their sources before any writes its destination. Dex can make only one
//! move at a time, so they must be put in a safe order. A move is written only when no pending move
//! still has to read its destination, so no value is lost. If every pending move is blocked, they
//! contain a cycle, which is broken by saving one source in a scratch register:
//!
//! ```text
//! v1, v2 = v2, v1    =>    v0 = v1; v1 = v2; v2 = v0
//! ```
//!
//! A wide (64-bit) value takes two registers, and its pair may share just one register with another
//! move's pair. Pending reads are therefore counted for each register, and not for each value.

use std::ops::Range;

use rustc_hash::FxHashMap;
use vm_dex::write::Operand;
use vm_dex::{Format, Kind, Op};

use super::Emitter;
use crate::opcodes;
use crate::ssa::Value;

/// A copy of one value between registers. For a wide value, `to` and `from` each name the first
/// register of a pair.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Move {
    pub kind: Kind,
    pub to: u16,
    pub from: u16,
}

impl Move {
    /// Returns the registers that the move reads.
    fn sources(&self) -> Range<u32> {
        self.registers_from(self.from)
    }

    /// Returns the registers that the move writes.
    fn destinations(&self) -> Range<u32> {
        self.registers_from(self.to)
    }

    fn registers_from(&self, first: u16) -> Range<u32> {
        u32::from(first)..u32::from(first) + u32::from(self.kind.width())
    }
}

/// The number of pending moves that still have to read each register.
#[derive(Default)]
struct Readers(FxHashMap<u32, u32>);

impl Readers {
    fn add(&mut self, copy: &Move) {
        for register in copy.sources() {
            *self.0.entry(register).or_default() += 1;
        }
    }

    fn remove(&mut self, copy: &Move) {
        for register in copy.sources() {
            *self.0.entry(register).or_default() -= 1;
        }
    }

    fn count(&self, register: u32) -> u32 {
        self.0.get(&register).copied().unwrap_or(0)
    }
}

impl Emitter<'_> {
    /// Returns the register that was allocated to `value`.
    pub(super) fn register(&self, value: Value) -> u16 {
        self.allocation.register(value, self.scratch) as u16
    }

    /// Reserves scratch registers for one value of `kind` during the current instruction, and
    /// returns the first.
    pub(super) fn take_scratch(&mut self, kind: Kind) -> u16 {
        let first = self.scratch_taken;
        self.scratch_taken += usize::from(kind.width());
        self.scratch_needed = self.scratch_needed.max(self.scratch_taken);
        first as u16
    }

    /// Returns a register below `limit` that holds `value`. If the value's own register is too
    /// high, the value is first moved to a scratch register.
    pub(super) fn read(&mut self, value: Value, limit: u16) -> u16 {
        let kind = self.graph.kind(value);
        let from = self.register(value);
        if from < limit {
            return from;
        }
        let to = self.take_scratch(kind);
        self.move_one(Move { kind, to, from });
        to
    }

    /// Calls `compute` to write an instruction that puts `value` in a register below `limit`, and
    /// then moves the value to its own register if that is a different one. An instruction reads
    /// before it writes, so the result may reuse the scratch registers of the inputs.
    pub(super) fn write(&mut self, value: Value, limit: u16, compute: impl FnOnce(&mut Self, u16)) {
        let kind = self.graph.kind(value);
        let to = self.register(value);
        self.scratch_taken = 0;
        let from = if to < limit {
            to
        } else {
            self.take_scratch(kind)
        };
        compute(self, from);
        self.move_one(Move { kind, to, from });
    }

    /// Writes one move in its shortest encoding, or nothing if it would have no effect.
    pub(super) fn move_one(&mut self, Move { kind, to, from }: Move) {
        let format = match (to, from) {
            _ if to == from => return,
            (..16, ..16) => Format::F12x,
            (..256, _) => Format::F22x,
            _ => Format::F32x,
        };
        let opcode =
            opcodes::in_format(Op::Move(kind), format).expect("a move has all three formats");
        self.push(opcode, &[to, from], Operand::None);
    }

    /// Writes a parallel move: the effect is as if all of `moves` read before any of them writes.
    pub(super) fn move_all(&mut self, mut moves: Vec<Move>) {
        moves.retain(|copy| copy.to != copy.from);
        let mut readers = Readers::default();
        for copy in &moves {
            readers.add(copy);
        }

        // The moves whose value is saved in a scratch register. They no longer count as readers.
        let mut saved: Vec<Move> = Vec::new();
        while !moves.is_empty() || !saved.is_empty() {
            let pending = moves.len() + saved.len();
            moves.retain(|copy| {
                // A move is blocked while another move still has to read its destination. A wide
                // move's destination may overlap its own source, so its own read is not counted.
                let is_blocked = copy.destinations().any(|register| {
                    readers.count(register) > u32::from(copy.sources().contains(&register))
                });
                if !is_blocked {
                    self.move_one(*copy);
                    readers.remove(copy);
                }
                is_blocked
            });
            saved.retain(|copy| {
                let is_blocked = copy
                    .destinations()
                    .any(|register| readers.count(register) > 0);
                if !is_blocked {
                    self.move_one(*copy);
                }
                is_blocked
            });

            // If no move could be written, break a cycle.
            if moves.len() + saved.len() == pending {
                // If no saved value is waiting, the scratch registers can be used again.
                if saved.is_empty() {
                    self.scratch_taken = 0;
                }
                let copy = moves
                    .pop()
                    .expect("only a move that still reads can block another");
                let scratch = self.take_scratch(copy.kind);
                self.move_one(Move {
                    to: scratch,
                    ..copy
                });
                readers.remove(&copy);
                saved.push(Move {
                    from: scratch,
                    ..copy
                });
            }
        }
    }
}

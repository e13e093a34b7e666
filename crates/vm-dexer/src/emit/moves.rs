//! Moves between registers: single ones, sets that happen at once, and those through the scratch registers.

use rustc_hash::FxHashMap;
use vm_dex::write::Operand;
use vm_dex::{Format, Kind, Op};

use super::Emitter;
use crate::opcodes;
use crate::ssa::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Move {
    pub kind: Kind,
    pub to: u16,
    pub from: u16,
}

impl Emitter<'_> {
    pub(super) fn register(&self, value: Value) -> u16 {
        self.allocation.register(value, self.scratch) as u16
    }

    pub(super) fn take_scratch(&mut self, kind: Kind) -> u16 {
        let first = self.scratch_taken;
        self.scratch_taken += usize::from(kind.width());
        self.scratch_needed = self.scratch_needed.max(self.scratch_taken);
        first as u16
    }

    /// A register below `limit` that holds `value`.
    pub(super) fn read(&mut self, value: Value, limit: u16) -> u16 {
        let (kind, from) = (self.graph.kind(value), self.register(value));
        if from < limit {
            return from;
        }
        let to = self.take_scratch(kind);
        self.move_one(Move { kind, to, from });
        to
    }

    /// Has `compute` write `value` to a register below `limit`. Its inputs are read by then, so it may reuse theirs.
    pub(super) fn write(&mut self, value: Value, limit: u16, compute: impl FnOnce(&mut Self, u16)) {
        let (kind, to) = (self.graph.kind(value), self.register(value));
        self.scratch_taken = 0;
        let from = if to < limit {
            to
        } else {
            self.take_scratch(kind)
        };
        compute(self, from);
        self.move_one(Move { kind, to, from });
    }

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

    /// Makes the moves as if all read before any writes.
    pub(super) fn move_all(&mut self, mut moves: Vec<Move>) {
        moves.retain(|copy| copy.to != copy.from);
        let words =
            |first: u16, kind: Kind| u32::from(first)..u32::from(first) + u32::from(kind.width());
        let mut readers: FxHashMap<u32, u32> = FxHashMap::default();
        moves
            .iter()
            .flat_map(|copy| words(copy.from, copy.kind))
            .for_each(|word| *readers.entry(word).or_default() += 1);
        // The moves that wait with their value in a scratch register.
        let mut parked: Vec<Move> = Vec::new();
        while !moves.is_empty() || !parked.is_empty() {
            let waiting = moves.len() + parked.len();
            let release = |readers: &mut FxHashMap<u32, u32>, copy: &Move| {
                words(copy.from, copy.kind).for_each(|word| *readers.entry(word).or_default() -= 1);
            };
            for (list, is_parked) in [(&mut moves, false), (&mut parked, true)] {
                list.retain(|copy| {
                    let own = |word: u32| {
                        u32::from(!is_parked && words(copy.from, copy.kind).contains(&word))
                    };
                    let is_blocked = words(copy.to, copy.kind)
                        .any(|word| readers.get(&word).is_some_and(|&n| n > own(word)));
                    if !is_blocked {
                        self.move_one(*copy);
                        if !is_parked {
                            release(&mut readers, copy);
                        }
                    }
                    is_blocked
                });
            }
            // What is left forms cycles.
            if moves.len() + parked.len() == waiting {
                if parked.is_empty() {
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
                release(&mut readers, &copy);
                parked.push(Move {
                    from: scratch,
                    ..copy
                });
            }
        }
    }
}

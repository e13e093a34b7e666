//! Instruction selection: chooses the shortest dex encoding that an instruction's registers allow.
//!
//! For example, an addition is `add-int/2addr` if its result shares a register with an input and
//! both inputs are in the first 16 registers, and otherwise `add-int`. If an operand's register is
//! too high for the chosen encoding to name, the operand is copied through a *scratch register*,
//! one of a few that are kept free at the start of the frame.

use smallvec::SmallVec;
use vm_dex::write::{Instruction, Operand};
use vm_dex::{Format, Kind, Op, Opcode};

use super::Emitter;
use super::moves::Move;
use crate::opcodes;
use crate::ssa::{Instr, Value};

/// The first register that a four-bit operand cannot name.
const FOUR_BIT_LIMIT: u16 = 16;
/// The first register that an eight-bit operand cannot name.
const EIGHT_BIT_LIMIT: u16 = 256;

type Registers = SmallVec<[u16; 8]>;

/// Returns the first register that the operands of `opcode` cannot name.
fn register_limit(opcode: Opcode) -> u16 {
    if matches!(
        opcode.format(),
        Format::F11n | Format::F12x | Format::F22c | Format::F22s | Format::F22t
    ) {
        FOUR_BIT_LIMIT
    } else {
        EIGHT_BIT_LIMIT
    }
}

/// Returns the opcode of `op` in a format that it is known to have.
fn encoding(op: Op, format: Format) -> Opcode {
    opcodes::in_format(op, format).expect("the table has this encoding")
}

impl Emitter<'_> {
    /// Writes any instruction other than a branch or a switch.
    pub(super) fn select(&mut self, instr: &Instr) {
        self.scratch_taken = 0;
        match (instr.op, instr.result, &instr.operand) {
            _ if instr.is_call() => self.call(instr),
            (Op::Move(kind), Some(result), _) => {
                self.move_one(Move {
                    kind,
                    to: self.register(result),
                    from: self.register(instr.inputs[0]),
                });
            }
            (Op::Const | Op::ConstWide, Some(result), &Operand::Literal(bits)) => {
                self.write(result, EIGHT_BIT_LIMIT, |this, to| {
                    this.push(
                        constant_opcode(instr.op, to, bits),
                        &[to],
                        Operand::Literal(bits),
                    );
                })
            }
            (Op::CheckCast, ..) => {
                // The verifier gives the new type only to the register that was checked. If that is
                // a scratch register, the value is moved back to carry the type with it.
                let checked = self.read(instr.inputs[0], EIGHT_BIT_LIMIT);
                let home = self.register(instr.inputs[0]);
                self.push(Opcode::CheckCast, &[checked], instr.operand.clone());
                self.move_one(Move {
                    kind: Kind::Object,
                    to: home,
                    from: checked,
                });
            }
            (Op::Binary(..), Some(result), _) => self.binary(instr, result),
            (Op::BinaryLit(_), _, &Operand::Literal(literal)) => {
                let format = if i8::try_from(literal).is_ok() {
                    Format::F22b
                } else {
                    Format::F22s
                };
                self.with_opcode(encoding(instr.op, format), instr);
            }
            _ => self.with_opcode(opcodes::plain(instr.op), instr),
        }
    }

    /// Writes a conditional branch or a switch that goes to `targets`.
    pub(super) fn select_branch(&mut self, opcode: Opcode, instr: &Instr, targets: Operand) {
        self.scratch_taken = 0;
        let registers: Registers = instr
            .inputs
            .iter()
            .map(|&input| self.read(input, register_limit(opcode)))
            .collect();
        self.push(opcode, &registers, targets);
    }

    /// Writes `instr` with the given opcode, whose registers are the result followed by the inputs.
    fn with_opcode(&mut self, opcode: Opcode, instr: &Instr) {
        let mut registers: Registers = instr
            .inputs
            .iter()
            .map(|&input| self.read(input, register_limit(opcode)))
            .collect();
        if matches!(instr.op, Op::ArrayPut(_) | Op::InstancePut(_)) {
            // Dex names the stored value first.
            registers.rotate_right(1);
        }
        let Some(result) = instr.result else {
            return self.push(opcode, &registers, instr.operand.clone());
        };
        self.write(result, register_limit(opcode), |this, to| {
            registers.insert(0, to);
            this.push(opcode, &registers, instr.operand.clone());
        });
    }

    /// Writes a binary operation, in its `/2addr` form if the registers allow.
    fn binary(&mut self, instr: &Instr, result: Value) {
        let [to, mut left, mut right] =
            [result, instr.inputs[0], instr.inputs[1]].map(|value| self.register(value));
        if to == right && instr.is_commutative() {
            (left, right) = (right, left);
        }
        if to == left && to.max(right) < FOUR_BIT_LIMIT {
            self.push(
                encoding(instr.op, Format::F12x),
                &[to, right],
                Operand::None,
            );
        } else {
            self.with_opcode(encoding(instr.op, Format::F23x), instr);
        }
    }

    /// Writes a call, and its `move-result` if the result is used. The plain form lists up to five
    /// registers, all among the first 16. If the arguments do not meet that limit but lie in
    /// consecutive registers, the `/range` form is used. Earlier passes ensure that the arguments
    /// are consecutive whenever they take more than five registers.
    fn call(&mut self, instr: &Instr) {
        let graph = self.graph;
        let words_of = |value: Value, first: u16| (first..=u16::MAX).take(graph.width(value));
        let mut words: Registers = instr
            .inputs
            .iter()
            .flat_map(|&input| words_of(input, self.register(input)))
            .collect();
        let is_listable =
            !graph.takes_range(instr) && words.iter().all(|&word| word < FOUR_BIT_LIMIT);
        if !is_listable && words.is_sorted_by(|a, b| a.checked_add(1) == Some(*b)) {
            let format = if instr.op == Op::InvokePolymorphic {
                Format::F4rcc
            } else {
                Format::F3rc
            };
            let call = Instruction::range(
                encoding(instr.op, format),
                words[0],
                words.len() as u8,
                instr.operand.clone(),
            );
            self.code.instructions.push(call);
        } else {
            words.clear();
            for &input in &instr.inputs {
                // A call lists both registers of a wide value, so the second must also be among the
                // first 16.
                words.extend(words_of(
                    input,
                    self.read(input, FOUR_BIT_LIMIT + 1 - graph.kind(input).width()),
                ));
            }
            self.push(opcodes::plain(instr.op), &words, instr.operand.clone());
        }

        if let Some(result) = instr.result {
            let opcode = opcodes::plain(Op::MoveResult(graph.kind(result)));
            self.write(result, EIGHT_BIT_LIMIT, |this, to| {
                this.push(opcode, &[to], Operand::None)
            });
        }
    }
}

/// Returns the shortest opcode that loads the constant `bits` into `register`.
fn constant_opcode(op: Op, register: u16, bits: i64) -> Opcode {
    match (op, bits) {
        (Op::Const, -8..8) if register < FOUR_BIT_LIMIT => Opcode::Const4,
        (Op::Const, -0x8000..0x8000) => Opcode::Const16,
        (Op::Const, _) if bits.trailing_zeros() >= 16 => Opcode::ConstHigh16,
        (Op::Const, _) => Opcode::Const,
        (_, -0x8000..0x8000) => Opcode::ConstWide16,
        _ if bits.trailing_zeros() >= 48 => Opcode::ConstWideHigh16,
        (_, -0x8000_0000..0x8000_0000) => Opcode::ConstWide32,
        _ => Opcode::ConstWide,
    }
}

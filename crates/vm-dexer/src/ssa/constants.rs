//! Folds constants into literal operands, and rematerialises the remaining constants.
//!
//! Dex has instructions that contain a small constant: `x - 3` becomes `add-int/lit8 x, -3`, and
//! `x == 0` becomes `if-eqz x`. Any other constant needs a register. Rematerialising it means
//! loading it again just before it is used, which frees its register in between. Loading a constant
//! has no side effect and cannot throw, so it may be done anywhere.
//!
//! Operations whose inputs are all constant are not evaluated, as javac has done that already.

use rustc_hash::FxHashMap;
use vm_dex::write::Operand;
use vm_dex::{BinOp, Cond, Kind, Num, Op, UnaryOp};

use super::{Graph, Instr, Value};

/// A loaded constant is reused if its previous use was fewer than this many instructions earlier.
/// Holding it for longer would tie up a register.
const REUSE_DISTANCE: usize = 24;

/// The mask for the count of an int shift. Java uses only the count's low five bits.
const INT_SHIFT_MASK: i64 = 31;

/// The bits of each value that was a constant when [`Constants::find`] ran. Later passes create new
/// values when they load a constant in a chosen place. Those values are not included, so no other
/// pass treats them as constants and moves the load again.
pub struct Constants(Vec<Option<i64>>);

impl Constants {
    pub fn find(graph: &Graph) -> Constants {
        let mut bits = vec![None; graph.kinds.len()];
        for instr in graph.instrs() {
            if let (Op::Const | Op::ConstWide, Some(value), Operand::Literal(literal)) =
                (instr.op, instr.result, &instr.operand)
            {
                bits[value as usize] = Some(*literal);
            }
        }
        Constants(bits)
    }

    /// Returns the bits of `value`, if it is a constant.
    pub fn of(&self, value: Value) -> Option<i64> {
        *self.0.get(value as usize)?
    }

    /// Rewrites each instruction that has a constant input to a form that contains the constant, if
    /// dex has such a form.
    pub fn fold(&self, graph: &mut Graph) {
        for instr in graph.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
            let [left, right] = instr.inputs[..] else {
                continue;
            };
            let folded = match (instr.op, self.of(left), self.of(right)) {
                (Op::If(cond), _, Some(0)) => Some((Op::IfZero(cond), left, None)),
                (Op::If(cond), Some(0), _) => Some((Op::IfZero(mirrored(cond)), right, None)),
                (Op::Binary(BinOp::Xor, num), _, Some(-1)) => {
                    Some((Op::Unary(UnaryOp::Not, num), left, None))
                }
                (Op::Binary(op, Num::Int), _, Some(literal)) => match op {
                    BinOp::Sub => with_literal(BinOp::Add, left, -literal),
                    _ if op.is_shift() => with_literal(op, left, literal & INT_SHIFT_MASK),
                    _ => with_literal(op, left, literal),
                },
                (Op::Binary(op, Num::Int), Some(literal), _) => match op {
                    BinOp::Sub => with_literal(BinOp::Rsub, right, literal),
                    BinOp::Add | BinOp::Mul | BinOp::And | BinOp::Or | BinOp::Xor => {
                        with_literal(op, right, literal)
                    }
                    _ => None,
                },
                _ => None,
            };
            if let Some((op, input, literal)) = folded {
                instr.op = op;
                instr.inputs = smallvec::smallvec![input];
                // A branch has no literal, and keeps its target.
                if let Some(literal) = literal {
                    instr.operand = Operand::Literal(literal);
                }
            }
        }
    }

    /// Loads each constant just before the instruction that reads it. The original load becomes
    /// dead code, unless an edge between blocks passes its value as an argument.
    pub fn place(&self, graph: &mut Graph) {
        // For each constant, the value that last held it and the time of its last use. The clock,
        // `now`, counts the instructions visited so far, apart from loads of constants.
        let mut loaded: FxHashMap<(Kind, i64), (Value, usize)> = FxHashMap::default();
        let mut now = 0;
        for id in 0..graph.blocks.len() {
            // Earlier loads are certain to have run only if the previous block is the only way into
            // this one. Otherwise, advance the clock so far that none of them is reused.
            if !matches!(graph.blocks[id].entries[..], [edge] if graph.edges[edge].from + 1 == id) {
                now += REUSE_DISTANCE;
            }
            let old = std::mem::take(&mut graph.blocks[id].instrs);
            let mut instrs = Vec::with_capacity(old.len() + 2);
            for mut instr in old {
                now += usize::from(!matches!(instr.op, Op::Const | Op::ConstWide));
                for input in &mut instr.inputs {
                    let Some(bits) = self.of(*input) else {
                        continue;
                    };
                    let kind = graph.kind(*input);
                    *input = match loaded.get(&(kind, bits)) {
                        Some(&(value, then)) if now - then < REUSE_DISTANCE => value,
                        _ => {
                            let value = graph.new_value(kind);
                            instrs.push(Instr::constant(value, kind, bits, instr.line));
                            value
                        }
                    };
                    loaded.insert((kind, bits), (*input, now));
                }
                instrs.push(instr);
            }
            graph.blocks[id].instrs = instrs;
        }
    }
}

/// Returns the literal form of `op` as (operation, input, literal), or `None` if the literal does
/// not fit in 16 bits.
fn with_literal(op: BinOp, input: Value, literal: i64) -> Option<(Op, Value, Option<i64>)> {
    let literal = i16::try_from(literal).ok()?;
    Some((Op::BinaryLit(op), input, Some(literal.into())))
}

/// Returns the condition that gives the same result when the operands are swapped.
fn mirrored(cond: Cond) -> Cond {
    match cond {
        Cond::Eq | Cond::Ne => cond,
        Cond::Lt => Cond::Gt,
        Cond::Gt => Cond::Lt,
        Cond::Le => Cond::Ge,
        Cond::Ge => Cond::Le,
    }
}

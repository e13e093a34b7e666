//! Folds constants into the instructions that have room for them, and loads the others where they are needed.

use rustc_hash::FxHashMap;
use vm_dex::write::Operand;
use vm_dex::{BinOp, Cond, Kind, Num, Op, UnaryOp};

use super::{Graph, Instr, Value};

/// A loaded constant keeps its register for this many instructions, in the hope of another use.
const REUSE_DISTANCE: usize = 24;

/// The bits of each value that is a constant.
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

    pub fn of(&self, value: Value) -> Option<i64> {
        *self.0.get(value as usize)?
    }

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
                    _ if op.is_shift() => with_literal(op, left, literal & 31),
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
                (instr.op, instr.inputs) = (op, smallvec::smallvec![input]);
                instr.operand =
                    literal.map_or(std::mem::take(&mut instr.operand), Operand::Literal);
            }
        }
    }

    /// Loads each constant just before the instruction that reads it. The original stays only for edges to pass on.
    pub fn place(&self, graph: &mut Graph) {
        // The value that holds a constant, and when it was last read.
        let mut loaded: FxHashMap<(Kind, i64), (Value, usize)> = FxHashMap::default();
        let mut now = 0;
        for id in 0..graph.blocks.len() {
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

fn with_literal(op: BinOp, input: Value, literal: i64) -> Option<(Op, Value, Option<i64>)> {
    i16::try_from(literal)
        .is_ok()
        .then_some((Op::BinaryLit(op), input, Some(literal)))
}

/// The condition that holds with the operands swapped.
fn mirrored(cond: Cond) -> Cond {
    match cond {
        Cond::Eq | Cond::Ne => cond,
        Cond::Lt => Cond::Gt,
        Cond::Gt => Cond::Lt,
        Cond::Le => Cond::Ge,
        Cond::Ge => Cond::Le,
    }
}

//! Value-range analysis: finds bounds for an int from the operations that compute it.
//!
//! For example, `x & 15` lies in `0..=15`, whatever `x` is. The analysis ignores branches and
//! guards, so a range holds wherever the value is used. It does not look through phis. A range is a
//! pair of inclusive bounds.

use vm_dex::{Access, BinOp, Num, UnaryOp};

use crate::ir::{Graph, Math, Op, Value};

/// The greatest int. Bounds are `i64`s so that arithmetic on them cannot overflow.
pub const MAX: i64 = i32::MAX as i64;
/// The least int.
pub const MIN: i64 = i32::MIN as i64;
/// How many levels of operands are examined.
const MAX_DEPTH: u32 = 3;

/// Returns the range of a value that is loaded from a place of this type.
pub fn range_of(access: Access) -> (i64, i64) {
    match access {
        // A boolean takes a byte, and verified code may store any value in that byte.
        Access::Boolean => (0, 255),
        Access::Byte => (-128, 127),
        Access::Char => (0, 0xffff),
        Access::Short => (-0x8000, 0x7fff),
        Access::Single | Access::Wide | Access::Object => (MIN, MAX),
    }
}

/// Returns the least and the greatest value that an int can have.
pub fn range(graph: &Graph, value: Value) -> (i64, i64) {
    range_within(graph, value, MAX_DEPTH)
}

/// Returns the range of `value`, looking through at most `depth` levels of operands.
fn range_within(graph: &Graph, value: Value, depth: u32) -> (i64, i64) {
    let inst = &graph[value];
    let operand = |index: usize| {
        if depth == 0 {
            return (MIN, MAX);
        }
        range_within(graph, inst.args[index], depth - 1)
    };
    let second_constant = inst.args.get(1).and_then(|&second| graph.bits(second));

    match (inst.op, second_constant) {
        (Op::Const(bits), _) => (bits, bits),
        (Op::Length, _) => (0, MAX),
        (Op::InstanceOf(_), _) => (0, 1),
        (Op::Math(Math::LeadingZeros | Math::TrailingZeros | Math::BitCount, _), _) => (0, 64),
        (Op::Load(place), _) => range_of(place.access()),
        (Op::Unary(UnaryOp::ToByte, _), _) => range_of(Access::Byte),
        (Op::Unary(UnaryOp::ToChar, _), _) => range_of(Access::Char),
        (Op::Unary(UnaryOp::ToShort, _), _) => range_of(Access::Short),
        (Op::Select(_), _) => {
            let then = operand(2);
            let otherwise = operand(3);
            (then.0.min(otherwise.0), then.1.max(otherwise.1))
        }
        (Op::Binary(BinOp::And, Num::Int), Some(mask @ 0..)) => (0, mask),
        (Op::Binary(BinOp::Ushr, Num::Int), Some(count @ 1..32)) => {
            (0, i64::from(u32::MAX >> count))
        }
        (Op::Binary(BinOp::Shr, Num::Int), Some(count @ 1..32)) => {
            let (low, high) = operand(0);
            (low >> count, high >> count)
        }
        (Op::Binary(BinOp::Rem, Num::Int), Some(divisor @ 1..)) => {
            (if operand(0).0 >= 0 { 0 } else { 1 - divisor }, divisor - 1)
        }
        _ => (MIN, MAX),
    }
}

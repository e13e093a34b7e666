//! The handlers for arithmetic, comparisons and conversions. Each writes its result to `A`, and
//! takes its inputs from `B` and, if it has two, from `C` or a literal.
//!
//! An argument called `accumulated` or `acc` names the operand whose value the handler can read
//! from an accumulator, a register of the processor that holds a copy of a recent result.

use vm_dex::{BinOp, NanBias, Num, UnaryOp};

use super::fault;
use crate::interp::code::{A, B, C, Operand};
use crate::interp::machine::{Handler, RegisterValue, handler};

/// Where a binary operation finds its right operand.
trait Right {
    /// Returns the handler that applies `op`. If `op` returns `None`, the divisor was zero.
    fn handler<T: RegisterValue, R: RegisterValue + From<i32>>(
        acc: Operand,
        op: impl Fn(T, R) -> Option<T> + Copy,
    ) -> Handler;
}

/// The right operand is in register `C`.
struct InRegister;

impl Right for InRegister {
    fn handler<T: RegisterValue, R: RegisterValue>(
        accumulated: Operand,
        op: impl Fn(T, R) -> Option<T> + Copy,
    ) -> Handler {
        handler!(accumulated, [B, C], |m| match op(m.get(B), m.get(C)) {
            Some(result) => m.set(A, result).next(),
            None => m.slow(fault::divide_by_zero),
        })
    }
}

/// The right operand is the slot's 32-bit operand.
struct Literal;

impl Right for Literal {
    fn handler<T: RegisterValue, R: From<i32>>(
        accumulated: Operand,
        op: impl Fn(T, R) -> Option<T> + Copy,
    ) -> Handler {
        handler!(
            accumulated,
            [B],
            |m| match op(m.get(B), R::from(m.long_operand() as i32)) {
                Some(result) => m.set(A, result).next(),
                None => m.slow(fault::divide_by_zero),
            }
        )
    }
}

/// Defines a function that returns the handler for each binary operation on one integer type.
/// Java's integers wrap on overflow, even in `MIN / -1`, and a shift uses only the low bits of its
/// count.
macro_rules! integer_operations {
    ($name:ident, $type:ty) => {
        fn $name<R: Right>(op: BinOp, acc: Operand) -> Handler {
            match op {
                BinOp::Add => R::handler(acc, |a: $type, b: $type| Some(a.wrapping_add(b))),
                BinOp::Sub => R::handler(acc, |a: $type, b: $type| Some(a.wrapping_sub(b))),
                BinOp::Rsub => R::handler(acc, |a: $type, b: $type| Some(b.wrapping_sub(a))),
                BinOp::Mul => R::handler(acc, |a: $type, b: $type| Some(a.wrapping_mul(b))),
                BinOp::Div => R::handler(acc, |a: $type, b: $type| {
                    (b != 0).then(|| a.wrapping_div(b))
                }),
                BinOp::Rem => R::handler(acc, |a: $type, b: $type| {
                    (b != 0).then(|| a.wrapping_rem(b))
                }),
                BinOp::And => R::handler(acc, |a: $type, b: $type| Some(a & b)),
                BinOp::Or => R::handler(acc, |a: $type, b: $type| Some(a | b)),
                BinOp::Xor => R::handler(acc, |a: $type, b: $type| Some(a ^ b)),
                BinOp::Shl => R::handler(acc, |a: $type, b: i32| Some(a.wrapping_shl(b as u32))),
                BinOp::Shr => R::handler(acc, |a: $type, b: i32| Some(a.wrapping_shr(b as u32))),
                BinOp::Ushr => R::handler(acc, |a: $type, b: i32| {
                    Some(a.cast_unsigned().wrapping_shr(b as u32).cast_signed())
                }),
            }
        }
    };
}

integer_operations!(int_operation, i32);
integer_operations!(long_operation, i64);

/// Returns the handler for a binary operation on floats or doubles, which never throws.
fn floating<T: RegisterValue>(accumulated: Operand, op: impl Fn(T, T) -> T + Copy) -> Handler {
    handler!(accumulated, [B, C], |m| m
        .set(A, op(m.get(B), m.get(C)))
        .next())
}

macro_rules! floating_operation {
    ($type:ty, $op:expr, $acc:expr) => {
        match $op {
            BinOp::Add => floating($acc, |a: $type, b| a + b),
            BinOp::Sub => floating($acc, |a: $type, b| a - b),
            BinOp::Mul => floating($acc, |a: $type, b| a * b),
            BinOp::Div => floating($acc, |a: $type, b| a / b),
            BinOp::Rem => floating($acc, |a: $type, b| a % b),
            op => unreachable!("no opcode is {op:?} on floating-point numbers"),
        }
    };
}

pub fn binary(op: BinOp, num: Num, accumulated: Operand) -> Handler {
    match num {
        Num::Int => int_operation::<InRegister>(op, accumulated),
        Num::Long => long_operation::<InRegister>(op, accumulated),
        Num::Float => floating_operation!(f32, op, accumulated),
        Num::Double => floating_operation!(f64, op, accumulated),
    }
}

pub fn binary_with_literal(op: BinOp, accumulated: Operand) -> Handler {
    int_operation::<Literal>(op, accumulated)
}

/// Returns the handler that sets `A` to `op(B)`.
fn map<T: RegisterValue, R: RegisterValue>(
    accumulated: Operand,
    op: impl Fn(T) -> R + Copy,
) -> Handler {
    handler!(accumulated, [B], |m| m.set(A, op(m.get(B))).next())
}

pub fn unary(op: UnaryOp, num: Num, acc: Operand) -> Handler {
    match (op, num) {
        (UnaryOp::Neg, Num::Int) => map(acc, i32::wrapping_neg),
        (UnaryOp::Neg, Num::Long) => map(acc, i64::wrapping_neg),
        (UnaryOp::Neg, Num::Float) => map(acc, |a: f32| -a),
        (UnaryOp::Neg, Num::Double) => map(acc, |a: f64| -a),
        (UnaryOp::Not, Num::Long) => map(acc, |a: i64| !a),
        (UnaryOp::Not, _) => map(acc, |a: i32| !a),
        (UnaryOp::ToByte, _) => map(acc, |a: i32| i32::from(a as i8)),
        (UnaryOp::ToChar, _) => map(acc, |a: i32| i32::from(a as u16)),
        (UnaryOp::ToShort, _) => map(acc, |a: i32| i32::from(a as i16)),
    }
}

/// Returns the handler for a conversion. Rust's `as` does what Java requires: from a float to an
/// integer it saturates, and turns NaN into 0.
pub fn convert(from: Num, to: Num, acc: Operand) -> Handler {
    macro_rules! from {
        ($type:ty) => {
            match to {
                Num::Int => map(acc, |a: $type| a as i32),
                Num::Long => map(acc, |a: $type| a as i64),
                Num::Float => map(acc, |a: $type| a as f32),
                Num::Double => map(acc, |a: $type| a as f64),
            }
        };
    }
    match from {
        Num::Int => from!(i32),
        Num::Long => from!(i64),
        Num::Float => from!(f32),
        Num::Double => from!(f64),
    }
}

/// Returns the handler that sets `A` to -1, 0 or 1 if `B` is less than, equal to or greater than
/// `C`. If either is NaN, the result is `UNORDERED`.
fn ordering<T: RegisterValue + PartialOrd, const UNORDERED: i32>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B, C], |m| {
        let (left, right) = (m.get::<T>(B), m.get::<T>(C));
        // Every comparison with NaN is false. The first formula then gives 1, and the second -1.
        let order = if UNORDERED > 0 {
            1 - i32::from(left <= right) - i32::from(left < right)
        } else {
            i32::from(left >= right) + i32::from(left > right) - 1
        };
        m.set(A, order).next()
    })
}

pub fn compare(num: Num, bias: NanBias, acc: Operand) -> Handler {
    match (num, bias) {
        (Num::Int | Num::Long, _) => ordering::<i64, 0>(acc),
        (Num::Float, NanBias::Less) => ordering::<f32, -1>(acc),
        (Num::Float, NanBias::Greater) => ordering::<f32, 1>(acc),
        (Num::Double, NanBias::Less) => ordering::<f64, -1>(acc),
        (Num::Double, NanBias::Greater) => ordering::<f64, 1>(acc),
    }
}

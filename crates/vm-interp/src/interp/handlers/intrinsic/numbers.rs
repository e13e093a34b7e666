//! The interpreter's intrinsics for the arithmetic of `Math`, `Integer` and `Long`.
//!
//! An intrinsic does the work of a method in place of a call to it. The number in `intrinsic!`
//! counts the call's argument registers, and `call.int(n)` reads the argument that starts at the
//! `n`th of them, counting from 0. A `long` or a `double` takes two.

use vm_dex::Num;

use super::intrinsic;
use crate::interp::machine::Handler;
use crate::tiering::intrinsic::{BitOp, MathOp};

/// Returns the handler for a method of `Math` whose operands are of type `num`, if there is one.
pub fn math(op: MathOp, num: Num) -> Option<Handler> {
    Some(match (op, num) {
        (MathOp::Min, Num::Int) => intrinsic!(2, |call| Some(call.int(0).min(call.int(1)))),
        (MathOp::Max, Num::Int) => intrinsic!(2, |call| Some(call.int(0).max(call.int(1)))),
        (MathOp::Min, Num::Long) => intrinsic!(4, |call| Some(call.long(0).min(call.long(2)))),
        (MathOp::Max, Num::Long) => intrinsic!(4, |call| Some(call.long(0).max(call.long(2)))),
        (MathOp::Abs, Num::Int) => intrinsic!(1, |call| Some(call.int(0).wrapping_abs())),
        (MathOp::Abs, Num::Long) => intrinsic!(2, |call| Some(call.long(0).wrapping_abs())),
        (MathOp::Abs, Num::Double) => intrinsic!(2, |call| Some(call.double(0).abs())),
        // `sqrt` exists only for doubles.
        (MathOp::Sqrt, _) => intrinsic!(2, |call| Some(call.double(0).sqrt())),

        // These are left to the method's own code.
        (MathOp::Min | MathOp::Max, Num::Float | Num::Double) | (MathOp::Abs, Num::Float) => {
            return None;
        }
    })
}

/// Returns the handler for `Math.multiplyHigh`.
pub fn multiply_high() -> Handler {
    intrinsic!(4, |call| {
        let product = i128::from(call.long(0)) * i128::from(call.long(2));
        Some((product >> 64) as i64)
    })
}

/// Returns the handler for a method of `Integer`.
pub fn int_bits(op: BitOp) -> Handler {
    match op {
        BitOp::BitCount => intrinsic!(1, |call| Some(call.int(0).count_ones())),
        BitOp::LeadingZeros => intrinsic!(1, |call| Some(call.int(0).leading_zeros())),
        BitOp::TrailingZeros => intrinsic!(1, |call| Some(call.int(0).trailing_zeros())),
        BitOp::ReverseBytes => intrinsic!(1, |call| Some(call.int(0).swap_bytes())),
        BitOp::RotateLeft => intrinsic!(2, |call| {
            let distance = call.int(1) as u32;
            Some(call.int(0).rotate_left(distance))
        }),
        BitOp::RotateRight => intrinsic!(2, |call| {
            let distance = call.int(1) as u32;
            Some(call.int(0).rotate_right(distance))
        }),
    }
}

/// Returns the handler for a method of `Long`.
pub fn long_bits(op: BitOp) -> Handler {
    match op {
        BitOp::BitCount => intrinsic!(2, |call| Some(call.long(0).count_ones())),
        BitOp::LeadingZeros => intrinsic!(2, |call| Some(call.long(0).leading_zeros())),
        BitOp::TrailingZeros => intrinsic!(2, |call| Some(call.long(0).trailing_zeros())),
        BitOp::ReverseBytes => intrinsic!(2, |call| Some(call.long(0).swap_bytes())),
        BitOp::RotateLeft => intrinsic!(3, |call| {
            let distance = call.int(2) as u32;
            Some(call.long(0).rotate_left(distance))
        }),
        BitOp::RotateRight => intrinsic!(3, |call| {
            let distance = call.int(2) as u32;
            Some(call.long(0).rotate_right(distance))
        }),
    }
}

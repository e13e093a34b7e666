//! `StrictMath`, which must give the bits that fdlibm 5.3 gives.
//!
//! The `libm` crate descends from fdlibm, and serves where it still does. The other functions follow fdlibm's method
//! here: its ranges, its coefficients and the order of its operations, none of which may be improved.

#![allow(
    clippy::excessive_precision,
    reason = "the coefficients stand as they were published"
)]

mod hyperbolic;
mod logarithm;
mod reduction;
#[cfg(test)]
mod tests;
mod trigonometry;

use vm_interp::{ClassNatives, Env, Natives, math, natives};

/// `exp` and `pow` have Java code, which gives the same bits more slowly.
const NATIVES: &[ClassNatives] = natives! {
    "java/lang/StrictMath" {
        "sin" => unary(trigonometry::sin),
        "cos" => unary(trigonometry::cos),
        "tan" => unary(trigonometry::tan),
        "asin" => unary(libm::asin),
        "acos" => unary(libm::acos),
        "atan" => unary(libm::atan),
        "atan2" => binary(trigonometry::atan2),
        "log" => unary(logarithm::log),
        "log10" => unary(logarithm::log10),
        "log1p" => unary(logarithm::log1p),
        "sinh" => unary(hyperbolic::sinh),
        "cosh" => unary(hyperbolic::cosh),
        "tanh" => unary(hyperbolic::tanh),
        "exp" => unary(libm::exp),
        "expm1" => unary(libm::expm1),
        "pow" => binary(pow),
        "sqrt" => unary(f64::sqrt),
        "IEEEremainder" => binary(libm::remainder),
    }
};

pub(crate) fn register(natives: &Natives) {
    natives.register(NATIVES);
}

fn unary(function: impl Fn(f64) -> f64) -> impl Fn(Env, f64) -> f64 {
    move |_, x| function(x)
}

fn binary(function: impl Fn(f64, f64) -> f64) -> impl Fn(Env, f64, f64) -> f64 {
    move |_, x, y| function(x, y)
}

fn pow(x: f64, y: f64) -> f64 {
    math::as_in_java(x, y, libm::pow)
}

/// The exponent and the first 20 bits of the fraction. The ranges of every function are stated in these.
fn magnitude(x: f64) -> u32 {
    (x.abs().to_bits() >> 32) as u32
}

/// `coefficients[0] + x * (coefficients[1] + x * ...)`
fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients
        .iter()
        .rev()
        .copied()
        .reduce(|sum, coefficient| coefficient + x * sum)
        .unwrap_or(0.0)
}

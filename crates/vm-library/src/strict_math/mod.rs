//! The natives of `StrictMath`, whose results must match those of the C library fdlibm 5.3 bit for
//! bit.
//!
//! The `libm` crate descends from fdlibm, and is used for the functions in which it still agrees.
//! The submodules implement the others by fdlibm's methods. Their ranges, their coefficients and
//! the order of their operations all affect the last bit, so none of these may be changed, even to
//! gain accuracy.

#![allow(
    clippy::excessive_precision,
    reason = "the coefficients keep all their published digits"
)]

mod hyperbolic;
mod logarithm;
mod reduction;
#[cfg(test)]
mod tests;
mod trigonometry;

use vm_interp::api::{ClassNatives, Env, Natives, math, natives};

/// The class library has Java code for `exp` and `pow`. They are replaced because that code is
/// slower; the results are the same.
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

/// Makes a native from a function of one `double`.
fn unary(function: impl Fn(f64) -> f64) -> impl Fn(Env, f64) -> f64 {
    move |_, x| function(x)
}

/// Makes a native from a function of two `double`s.
fn binary(function: impl Fn(f64, f64) -> f64) -> impl Fn(Env, f64, f64) -> f64 {
    move |_, x, y| function(x, y)
}

/// Implements `StrictMath.pow`, whose special cases differ from those of C's `pow`.
fn pow(x: f64, y: f64) -> f64 {
    math::as_in_java(x, y, libm::pow)
}

/// Returns the upper 32 bits of `|x|`: the exponent and the first 20 bits of the fraction.
/// Comparing two such values compares the absolute values of the numbers, and fdlibm chooses
/// between its formulas in this way.
fn magnitude(x: f64) -> u32 {
    (x.abs().to_bits() >> 32) as u32
}

/// Evaluates `coefficients[0] + x * (coefficients[1] + x * ...)` by Horner's rule.
fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients
        .iter()
        .rev()
        .copied()
        .reduce(|sum, coefficient| coefficient + x * sum)
        .unwrap_or(0.0)
}

//! The hyperbolic functions, computed from `exp` and `expm1` as fdlibm does.
//!
//! Near zero, `exp(x) - exp(-x)` would lose most of its bits to cancellation. The formulas are
//! therefore rewritten in terms of `t = expm1(|x|)`. Each constant is the [`magnitude`] (the upper
//! 32 bits) of the number that it stands for.

use libm::{exp, expm1};

use super::magnitude;

/// 2^-55. Below it, `tanh(x)` rounds to `x`.
const TANH_IS_X: u32 = 0x3c80_0000;
/// 2^-28. Below it, `sinh(x)` rounds to `x`.
const SINH_IS_X: u32 = 0x3e30_0000;
const HALF_LN_2: u32 = 0x3fd6_2e43;
const ONE: u32 = 0x3ff0_0000;
/// 22. From there on, `exp(-x)` is too small to affect a sum with `exp(x)`.
const ONE_SIDED: u32 = 0x4036_0000;
/// The logarithm of the largest double, above which `exp` overflows.
const EXP_OVERFLOWS: u32 = 0x4086_2e42;

/// Returns `exp(x) / 2`, even for the few arguments for which `exp(x)` itself overflows.
fn half_exp(x: f64) -> f64 {
    if magnitude(x) < EXP_OVERFLOWS {
        0.5 * exp(x)
    } else {
        0.5 * exp(0.5 * x) * exp(0.5 * x)
    }
}

/// Implements `StrictMath.sinh`.
pub fn sinh(x: f64) -> f64 {
    let result = match magnitude(x) {
        ..SINH_IS_X => x,
        ONE_SIDED.. => half_exp(x.abs()),
        high => {
            let t = expm1(x.abs());
            0.5 * if high < ONE {
                2.0 * t - t * t / (t + 1.0)
            } else {
                t + t / (t + 1.0)
            }
        }
    };
    result.copysign(x)
}

/// Implements `StrictMath.cosh`.
pub fn cosh(x: f64) -> f64 {
    match magnitude(x) {
        ..HALF_LN_2 => {
            let t = expm1(x.abs());
            1.0 + t * t / (2.0 * (1.0 + t))
        }
        ONE_SIDED.. => half_exp(x.abs()),
        _ => {
            let t = exp(x.abs());
            0.5 * t + 0.5 / t
        }
    }
}

/// Implements `StrictMath.tanh`.
pub fn tanh(x: f64) -> f64 {
    let result = match magnitude(x) {
        ..TANH_IS_X => x,
        ONE.. => 1.0 - 2.0 / (expm1(2.0 * x.abs()) + 2.0),
        _ => {
            let t = expm1(-2.0 * x.abs());
            -t / (t + 2.0)
        }
    };
    result.copysign(x)
}

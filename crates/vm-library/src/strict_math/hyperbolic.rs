//! The hyperbolic functions, from `exp` and `expm1`.

use libm::{exp, expm1};

use super::magnitude;

const ONE: u32 = 0x3ff0_0000;
/// From 22 on, `exp(-x)` does not show beside `exp(x)`.
const ONE_SIDED: u32 = 0x4036_0000;

/// `exp(x) / 2`, which is finite a little longer than `exp(x)` is.
fn half_exp(x: f64) -> f64 {
    if magnitude(x) < 0x4086_2e42 {
        0.5 * exp(x)
    } else {
        0.5 * exp(0.5 * x) * exp(0.5 * x)
    }
}

pub fn sinh(x: f64) -> f64 {
    let result = match magnitude(x) {
        ..0x3e30_0000 => x,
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

pub fn cosh(x: f64) -> f64 {
    match magnitude(x) {
        // Up to log(2) / 2.
        ..0x3fd6_2e43 => {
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

pub fn tanh(x: f64) -> f64 {
    let result = match magnitude(x) {
        ..0x3c80_0000 => x,
        ONE.. => 1.0 - 2.0 / (expm1(2.0 * x.abs()) + 2.0),
        _ => {
            let t = expm1(-2.0 * x.abs());
            -t / (t + 2.0)
        }
    };
    result.copysign(x)
}

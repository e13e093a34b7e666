//! Sine, cosine, tangent and `atan2`, computed as fdlibm does.
//!
//! The first three use minimax polynomials that are accurate on [-π/4, π/4]. A larger angle is
//! first brought into that range by `reduction`, and its quadrant selects the polynomial and the
//! sign: for example, `sin(π/2 + r)` is `cos(r)`. A reduced angle comes with a *tail*, which holds
//! the bits that do not fit in one double.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use super::reduction::{Reduced, reduce};
use super::{magnitude, polynomial};

/// The [`magnitude`] of π/4.
const QUARTER_PI: u32 = 0x3fe9_21fb;
/// The magnitude of 2^-27. Below it, the sine rounds to `x` and the cosine to 1.
const TINY: u32 = 0x3e40_0000;
/// The magnitude of 2^-28. Below it, the tangent rounds to `x`.
const TINY_FOR_TANGENT: u32 = 0x3e30_0000;
/// The magnitudes of 0.3 and 0.78125, at which the cosine changes its formula.
const COSINE_MEDIUM: u32 = 0x3fd3_3333;
const COSINE_LARGE: u32 = 0x3fe9_0000;
/// The magnitude of 0.6744, at which the tangent changes its formula.
const TANGENT_LARGE: u32 = 0x3fe5_9428;
/// The difference between π and the double `PI`.
const PI_TAIL: f64 = 1.2246467991473531772e-16;

/// The sine's coefficients of x³, x⁵ and so on.
const SINE: [f64; 6] = [
    -1.66666666666666324348e-01,
    8.33333333332248946124e-03,
    -1.98412698298579493134e-04,
    2.75573137070700676789e-06,
    -2.50507602534068634195e-08,
    1.58969099521155010221e-10,
];
/// The cosine's coefficients of x⁴, x⁶ and so on.
const COSINE: [f64; 6] = [
    4.16666666666666019037e-02,
    -1.38888888888741095749e-03,
    2.48015872894767294178e-05,
    -2.75573143513906633035e-07,
    2.08757232129817482790e-09,
    -1.13596475577881948265e-11,
];
/// The tangent's coefficients of x³, x⁵ and so on.
const TANGENT: [f64; 13] = [
    3.33333333333334091986e-01,
    1.33333333333201242699e-01,
    5.39682539762260521377e-02,
    2.18694882948595424599e-02,
    8.86323982359930005737e-03,
    3.59207910759131235356e-03,
    1.45620945432529025516e-03,
    5.88041240820264096874e-04,
    2.46463134818469906812e-04,
    7.81794442939557092300e-05,
    7.14072491382608190305e-05,
    -1.85586374855275456654e-05,
    2.59073051863633712884e-05,
];

/// Implements `StrictMath.sin`.
pub fn sin(x: f64) -> f64 {
    if magnitude(x) <= QUARTER_PI {
        small_sine(x, None)
    } else {
        shifted_sine(x, 0)
    }
}

/// Implements `StrictMath.cos`.
pub fn cos(x: f64) -> f64 {
    if magnitude(x) <= QUARTER_PI {
        small_cosine(x, 0.0)
    } else {
        shifted_sine(x, 1)
    }
}

/// Implements `StrictMath.tan`.
pub fn tan(x: f64) -> f64 {
    if !x.is_finite() {
        return f64::NAN;
    }
    if magnitude(x) <= QUARTER_PI {
        return small_tangent(x, 0.0, false);
    }
    let Reduced {
        quadrant,
        head,
        tail,
    } = reduce(x);
    small_tangent(head, tail, quadrant & 1 == 1)
}

/// Returns the sine of `x + shift * π/2`, for an `x` that needs reduction.
fn shifted_sine(x: f64, shift: i32) -> f64 {
    if !x.is_finite() {
        return f64::NAN;
    }
    let Reduced {
        quadrant,
        head,
        tail,
    } = reduce(x);
    match (quadrant + shift) & 3 {
        0 => small_sine(head, Some(tail)),
        1 => small_cosine(head, tail),
        2 => -small_sine(head, Some(tail)),
        _ => -small_cosine(head, tail),
    }
}

/// Returns the sine of `x + tail`, for `|x|` up to π/4.
fn small_sine(x: f64, tail: Option<f64>) -> f64 {
    if magnitude(x) < TINY {
        return x;
    }
    let square = x * x;
    let cube = square * x;
    let rest = polynomial(square, &SINE[1..]);
    match tail {
        None => x + cube * (SINE[0] + square * rest),
        Some(tail) => x - ((square * (0.5 * tail - cube * rest) - tail) - cube * SINE[0]),
    }
}

/// Returns the cosine of `x + tail`, for `|x|` up to π/4.
fn small_cosine(x: f64, tail: f64) -> f64 {
    // The series starts with `1 - x²/2`. From 0.3 on, an offset of about `|x|/4` is subtracted from
    // both terms. These subtractions are exact, and they reduce the rounding error of the final
    // sum.
    let offset = match magnitude(x) {
        ..TINY => return 1.0,
        TINY..COSINE_MEDIUM => 0.0,
        COSINE_MEDIUM..=COSINE_LARGE => upper_half(x.abs()) / 4.0,
        _ => 0.28125,
    };
    let square = x * x;
    let rest = square * polynomial(square, &COSINE);
    (1.0 - offset) - ((0.5 * square - offset) - (square * rest - x * tail))
}

/// Returns the tangent of `x + tail`, for `|x|` up to π/4. If `inverted` is set, returns `-1 / tan`
/// instead, which is the tangent a quarter turn further on.
fn small_tangent(x: f64, tail: f64, inverted: bool) -> f64 {
    let excess = match magnitude(x) {
        ..TINY_FOR_TANGENT if !inverted => return x,
        ..TINY_FOR_TANGENT => tail,
        TINY_FOR_TANGENT..TANGENT_LARGE => tangent_excess(x, tail),
        // The series converges slowly near π/4, so it is applied to the distance `d` from π/4:
        // `tan(π/4 - d) = (1 - tan(d)) / (1 + tan(d))`.
        _ => {
            let distance = (FRAC_PI_4 - x.abs()) + (PI_TAIL / 4.0 - x.signum() * tail);
            let excess = tangent_excess(distance, 0.0);
            let one = if inverted { -1.0 } else { 1.0 };
            let tangent = distance + excess;
            return x.signum()
                * (one - 2.0 * (distance - (tangent * tangent / (tangent + one) - excess)));
        }
    };
    if inverted {
        negative_reciprocal(x, excess)
    } else {
        x + excess
    }
}

/// Returns `tan(x + tail) - x`.
fn tangent_excess(x: f64, tail: f64) -> f64 {
    let square = x * x;
    let every_other = |first: usize| {
        polynomial(
            square * square,
            &[0, 2, 4, 6, 8, 10].map(|at| TANGENT[first + at]),
        )
    };
    let cube = square * x;
    let rest = every_other(1) + square * every_other(2);
    tail + square * (cube * rest + tail) + TANGENT[0] * cube
}

/// Returns `-1 / (head + tail)`. It refines the quotient once, using shortened operands whose
/// product is exact.
fn negative_reciprocal(head: f64, tail: f64) -> f64 {
    let estimate = -1.0 / (head + tail);
    let sum = upper_half(head + tail);
    let quotient = upper_half(estimate);
    quotient + estimate * (1.0 + quotient * sum + quotient * (tail - (sum - head)))
}

/// Returns `x` with the low 32 bits of its fraction cleared.
fn upper_half(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & !0xffff_ffff)
}

/// Implements `StrictMath.atan2`, which gives the angle of the point `(x, y)`.
pub fn atan2(y: f64, x: f64) -> f64 {
    if x == 1.0
        || [x, y]
            .iter()
            .any(|value| *value == 0.0 || !value.is_finite())
    {
        return libm::atan2(y, x);
    }

    // The difference of the exponents shows whether `y / x` is too large or too small to compute.
    let angle = match (magnitude(y) as i32 - magnitude(x) as i32) >> 20 {
        61.. => FRAC_PI_2 + 0.5 * PI_TAIL,
        ..-60 if x < 0.0 => 0.0,
        _ => libm::atan((y / x).abs()),
    };
    (if x < 0.0 {
        PI - (angle - PI_TAIL)
    } else {
        angle
    })
    .copysign(y)
}

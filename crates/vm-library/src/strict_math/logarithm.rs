//! The logarithms, computed by argument reduction and a minimax polynomial, as fdlibm does.
//!
//! The argument is written exactly as `x = 2^k * (1 + f)`, with `1 + f` between √2/2 and √2. Then
//! `log(x) = k * log(2) + log(1 + f)`. With `s = f / (2 + f)`, the last term equals `log(1 + s) -
//! log(1 - s) = 2s + 2s³/3 + ...`, which converges quickly because `|s| < 0.172`. For example, 10
//! is `2^3 * 1.25`, so `k = 3`, `f = 0.25` and `s = 1/9`.

use std::f64::consts::LOG10_E;

use super::{magnitude, polynomial};

/// log(2) as the sum of two doubles: a *head* with its leading bits, and a small *tail* with the
/// rest. The head has few enough bits that multiplying it by an exponent is exact.
const LN_2: (f64, f64) = (6.93147180369123816490e-01, 1.90821492927058770002e-10);
/// log10(2), split in the same way.
const LOG10_2: (f64, f64) = (3.01029995663611771306e-01, 3.69423907715893078616e-13);
/// The coefficients of the series in `s²`, which are close to 2/3, 2/5, 2/7 and so on.
const SERIES: [f64; 7] = [
    6.666666666666735130e-01,
    3.999999999940941908e-01,
    2.857142874366239149e-01,
    2.222219843214978396e-01,
    1.818357216161805012e-01,
    1.531383769920937332e-01,
    1.479819860511658591e-01,
];

/// Selects the 20 bits of the fraction in a [`magnitude`].
const FRACTION_MASK: u32 = 0xf_ffff;
/// The [`leading_bits`] of √2. fdlibm uses slightly different values in `log` and in `log1p`.
const ROOT_2_FOR_LOG: u32 = 0x6_a09c;
const ROOT_2_FOR_LOG1P: u32 = 0x6_a09e;

// The magnitudes at which `log1p` changes its method.
const TWO_TO_MINUS_54: u32 = 0x3c90_0000;
const TWO_TO_MINUS_29: u32 = 0x3e20_0000;
const ONE_MINUS_HALF_ROOT_2: u32 = 0x3fd2_bec4;
const ROOT_2_MINUS_ONE: u32 = 0x3fda_827a;
const TWO_TO_53: u32 = 0x4340_0000;

/// Returns whether `x` has a finite logarithm. The `libm` crate handles the other arguments.
fn is_ordinary(x: f64) -> bool {
    x > 0.0 && x.is_finite()
}

/// Splits `x` into a significand in [1, 2) and an exponent.
fn split(x: f64) -> (f64, i32) {
    let (half, exponent) = libm::frexp(x);
    (2.0 * half, exponent - 1)
}

/// Returns the first 20 bits of the fraction.
fn leading_bits(significand: f64) -> u32 {
    magnitude(significand) & FRACTION_MASK
}

/// Returns `(f, k)` such that `significand * 2^exponent` equals `2^k * (1 + f)`. `halve` is set if
/// the significand is above √2.
fn reduce(significand: f64, exponent: i32, halve: bool) -> (f64, f64) {
    if halve {
        (significand / 2.0 - 1.0, f64::from(exponent + 1))
    } else {
        (significand - 1.0, exponent.into())
    }
}

/// Returns `k * log(2) + f - shortfall`, where `shortfall` is the amount by which `log(1 + f)` is
/// less than `f`. Only the head of log(2) is added here; the caller includes the tail in
/// `shortfall`.
fn assemble(k: f64, f: f64, shortfall: f64) -> f64 {
    k * LN_2.0 - (shortfall - f)
}

/// Implements `StrictMath.log`.
pub fn log(x: f64) -> f64 {
    if !is_ordinary(x) {
        return libm::log(x);
    }
    let (significand, exponent) = split(x);
    let leading = leading_bits(significand);
    let (f, k) = reduce(significand, exponent, leading >= ROOT_2_FOR_LOG);
    let tail = k * LN_2.1;
    // If `|f|` is below about 2^-20, three terms of the Taylor series are enough.
    if (leading + 2) & FRACTION_MASK < 3 {
        return assemble(k, f, f * f * (0.5 - 1.0 / 3.0 * f) - tail);
    }

    let s = f / (2.0 + f);
    let square = s * s;
    let fourth = square * square;
    let [c0, c1, c2, c3, c4, c5, c6] = SERIES;
    let rest =
        square * polynomial(fourth, &[c0, c2, c4, c6]) + fourth * polynomial(fourth, &[c1, c3, c5]);
    let half_square = 0.5 * f * f;
    // `|f|` is largest for significands from 1.38 to 1.42, which need the more accurate formula.
    let is_near_root_2 = (0x6_147a..=0x6_b851).contains(&leading);
    assemble(
        k,
        f,
        if is_near_root_2 {
            half_square - (s * (half_square + rest) + tail)
        } else {
            s * (f - rest) - tail
        },
    )
}

/// Implements `StrictMath.log10`, as `k * log10(2) + log(x / 2^k) * log10(e)`.
pub fn log10(x: f64) -> f64 {
    if !is_ordinary(x) {
        return libm::log10(x);
    }
    let (significand, exponent) = split(x);
    let (scaled, k) = if exponent < 0 {
        (significand / 2.0, exponent + 1)
    } else {
        (significand, exponent)
    };
    (f64::from(k) * LOG10_2.1 + LOG10_E * log(scaled)) + f64::from(k) * LOG10_2.0
}

/// Implements `StrictMath.log1p`, which is `log(1 + x)` without the error of rounding the sum.
pub fn log1p(x: f64) -> f64 {
    if !is_ordinary(1.0 + x) {
        return libm::log1p(x);
    }
    let reduced_below = if x > 0.0 {
        ROOT_2_MINUS_ONE
    } else {
        ONE_MINUS_HALF_ROOT_2
    };
    match magnitude(x) {
        ..TWO_TO_MINUS_54 => return x,
        TWO_TO_MINUS_54..TWO_TO_MINUS_29 => return x - x * x * 0.5,
        // `1 + x` is already between √2/2 and √2, so `k` is 0 and `f` is `x`.
        high if high < reduced_below => return log1p_series(0.0, x, 0.0),
        _ => {}
    }

    let is_huge = magnitude(x) >= TWO_TO_53;
    let sum = if is_huge { x } else { 1.0 + x };
    let (significand, exponent) = split(sum);
    let leading = leading_bits(significand);
    let (f, k) = reduce(significand, exponent, leading >= ROOT_2_FOR_LOG1P);
    // `rounded_away` is the part of `1 + x` that was lost when `sum` was rounded. Adding
    // `rounded_away / sum` to the logarithm makes up for that loss.
    let rounded_away = if exponent > 0 {
        1.0 - (sum - x)
    } else {
        x - (sum - 1.0)
    };
    let tail = if is_huge || k == 0.0 {
        k * LN_2.1
    } else {
        k * LN_2.1 + rounded_away / sum
    };
    // If `|f|` is below about 2^-20, three terms of the Taylor series are enough.
    if leading == 0 || leading > FRACTION_MASK - 3 {
        return assemble(k, f, 0.5 * f * f * (1.0 - 2.0 / 3.0 * f) - tail);
    }
    log1p_series(k, f, tail)
}

/// Returns `k * log(2) + log(1 + f)`. `tail` holds the small corrections to add.
fn log1p_series(k: f64, f: f64, tail: f64) -> f64 {
    let s = f / (2.0 + f);
    let half_square = 0.5 * f * f;
    let rest = (s * s) * polynomial(s * s, &SERIES);
    assemble(k, f, half_square - (s * (half_square + rest) + tail))
}

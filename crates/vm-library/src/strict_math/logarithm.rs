//! Logarithms. With `x = 2^k * (1 + f)` and `s = f / (2 + f)`, `log(1 + f)` is `2s` plus an odd polynomial in `s`.

use std::f64::consts::LOG10_E;

use super::{magnitude, polynomial};

/// Each as a head whose multiples by an exponent are exact, and a tail.
const LN_2: (f64, f64) = (6.93147180369123816490e-01, 1.90821492927058770002e-10);
const LOG10_2: (f64, f64) = (3.01029995663611771306e-01, 3.69423907715893078616e-13);
const SERIES: [f64; 7] = [
    6.666666666666735130e-01,
    3.999999999940941908e-01,
    2.857142874366239149e-01,
    2.222219843214978396e-01,
    1.818357216161805012e-01,
    1.531383769920937332e-01,
    1.479819860511658591e-01,
];

fn is_ordinary(x: f64) -> bool {
    x > 0.0 && x.is_finite()
}

/// The significand, from 1 up to 2, and the exponent.
fn split(x: f64) -> (f64, i32) {
    let (half, exponent) = libm::frexp(x);
    (2.0 * half, exponent - 1)
}

/// The first 20 bits of the fraction.
fn leading_bits(significand: f64) -> u32 {
    magnitude(significand) & 0xf_ffff
}

/// `f` and `k`.
fn reduce(significand: f64, exponent: i32, halve: bool) -> (f64, f64) {
    if halve {
        (significand / 2.0 - 1.0, f64::from(exponent + 1))
    } else {
        (significand - 1.0, exponent.into())
    }
}

/// `k * log(2) + f - shortfall`, where `shortfall` has the tail of the first term in it.
fn assemble(k: f64, f: f64, shortfall: f64) -> f64 {
    k * LN_2.0 - (shortfall - f)
}

pub fn log(x: f64) -> f64 {
    if !is_ordinary(x) {
        return libm::log(x);
    }
    let (significand, exponent) = split(x);
    let leading = leading_bits(significand);
    let (f, k) = reduce(significand, exponent, leading >= 0x6_a09c);
    let tail = k * LN_2.1;
    if (leading + 2) & 0xf_ffff < 3 {
        return assemble(k, f, f * f * (0.5 - 1.0 / 3.0 * f) - tail);
    }
    let s = f / (2.0 + f);
    let (square, fourth) = (s * s, (s * s) * (s * s));
    let [c0, c1, c2, c3, c4, c5, c6] = SERIES;
    let rest =
        square * polynomial(fourth, &[c0, c2, c4, c6]) + fourth * polynomial(fourth, &[c1, c3, c5]);
    let half_square = 0.5 * f * f;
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

pub fn log1p(x: f64) -> f64 {
    if !is_ordinary(1.0 + x) {
        return libm::log1p(x);
    }
    match magnitude(x) {
        ..0x3c90_0000 => return x,
        0x3c90_0000..0x3e20_0000 => return x - x * x * 0.5,
        // 1 + x is between the roots of 1/2 and 2 already.
        high if high < if x > 0.0 { 0x3fda_827a } else { 0x3fd2_bec4 } => {
            return log1p_series(0.0, x, 0.0);
        }
        _ => {}
    }
    let is_huge = magnitude(x) >= 0x4340_0000;
    let sum = if is_huge { x } else { 1.0 + x };
    let (significand, exponent) = split(sum);
    let leading = leading_bits(significand);
    let (f, k) = reduce(significand, exponent, leading >= 0x6_a09e);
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
    if leading == 0 || leading > 0xf_fffc {
        return assemble(k, f, 0.5 * f * f * (1.0 - 2.0 / 3.0 * f) - tail);
    }
    log1p_series(k, f, tail)
}

fn log1p_series(k: f64, f: f64, tail: f64) -> f64 {
    let (s, half_square) = (f / (2.0 + f), 0.5 * f * f);
    let rest = (s * s) * polynomial(s * s, &SERIES);
    assemble(k, f, half_square - (s * (half_square + rest) + tail))
}

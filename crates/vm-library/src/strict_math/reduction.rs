//! Argument reduction for the trigonometric functions: writes an angle as a multiple of π/2 plus a
//! remainder within about π/4 of zero. For example, 10 is `6 * π/2 + 0.575...`, so `sin(10)` is
//! `-sin(0.575...)`.
//!
//! The subtraction cancels the leading bits, so it needs far more bits of π than a double has. Two
//! methods supply them:
//!
//! - Cody-Waite reduction, up to 2^19 * π/2, splits π/2 into parts of 33 bits. The multiplier (6 in
//!   the example) has at most 20 bits, so its product with each part is exact. These products are
//!   subtracted from the angle one after another.
//! - Payne-Hanek reduction, for larger angles, multiplies by 2/π in integer arithmetic. The leading
//!   digits of 2/π contribute only whole turns, which do not affect the result, so they are skipped
//!   and a few digits are enough for any exponent.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::magnitude;

/// An angle that equals `quadrant * π/2 + head + tail`, apart from whole turns. `head` is within
/// about π/4 of zero, and `tail` holds the bits that do not fit in `head`.
pub struct Reduced {
    pub quadrant: i32,
    pub head: f64,
    pub tail: f64,
}

/// Three successive 33-bit parts of π/2. Each is paired with what remains of π/2 after it.
const HALF_PI_PARTS: [(f64, f64); 3] = [
    (1.57079632673412561417e+00, 6.07710050650619224932e-11),
    (6.07710050630396597660e-11, 2.02226624879595063154e-21),
    (2.02226624871116645580e-21, 8.47842766036889956997e-32),
];

/// The [`magnitude`] of 3π/4.
const THREE_QUARTERS_PI: u32 = 0x4002_d97c;
/// The [`magnitude`] of 2^19 * π/2, the largest angle for Cody-Waite reduction.
const LARGEST_MODERATE: u32 = 0x4139_21fb;

/// Payne-Hanek reduction works with *digits* of this many bits.
const DIGIT_BITS: i32 = 24;
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;
/// Payne-Hanek reduction computes the remainder to at least this many significant digits.
const PRECISION: usize = 5;
/// π/2 as a sum of terms with one digit each.
const HALF_PI_DIGITS: [f64; PRECISION] = [
    1.57079625129699707031e+00,
    7.54978941586159635335e-08,
    5.39030252995776476554e-15,
    3.28200341580791294123e-22,
    1.27065575308067607349e-29,
];
/// The digits of 2/π after the point. There are enough for the largest double.
const TWO_OVER_PI_DIGITS: [i32; 66] = [
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163,
    0xabdebb, 0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129,
    0xa73ee8, 0x8235f5, 0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c,
    0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde, 0x05980f, 0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf,
    0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d, 0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7, 0x8a5292,
    0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330, 0x46fc7b, 0x6babf0, 0xcfbc20, 0x9af436, 0x1da9e3,
    0x91615e, 0xe61b08, 0x659985, 0x5f14a0, 0x68408d, 0xffd880, 0x4d7327, 0x310606, 0x1556ca,
    0x73a8c9, 0x60e27b, 0xc08c6b,
];

/// Reduces `x`, which must be finite and further than π/4 from zero.
pub fn reduce(x: f64) -> Reduced {
    let reduced = match magnitude(x) {
        ..THREE_QUARTERS_PI => reduce_once(x.abs()),
        THREE_QUARTERS_PI..=LARGEST_MODERATE => reduce_moderate(x.abs()),
        _ => reduce_large(x.abs()),
    };
    if x < 0.0 {
        Reduced {
            quadrant: -reduced.quadrant,
            head: -reduced.head,
            tail: -reduced.tail,
        }
    } else {
        reduced
    }
}

/// Reduces an angle below 3π/4, from which π/2 is subtracted exactly once.
fn reduce_once(x: f64) -> Reduced {
    let [first, second, _] = HALF_PI_PARTS;
    let is_close = magnitude(x) == magnitude(FRAC_PI_2);
    let (rest, excess) = if is_close {
        (x - first.0 - second.0, second.1)
    } else {
        (x - first.0, first.1)
    };
    difference(1, rest, excess)
}

/// Performs Cody-Waite reduction. The second part of π/2 is subtracted only if more than 16 leading
/// bits have cancelled, and the third only if more than 49 have. The drop in the exponent gives the
/// number of cancelled bits.
fn reduce_moderate(x: f64) -> Reduced {
    let quadrant = (x * FRAC_2_PI + 0.5) as i32;
    let multiple = f64::from(quadrant);
    let [first, second, third] =
        HALF_PI_PARTS.map(|(part, remainder)| (multiple * part, multiple * remainder));
    let mut rest = x - first.0;
    let mut excess = first.1;
    // Below 32 * π/2, many bits can cancel only if `x` has the same upper 32 bits as the nearest
    // multiple of π/2.
    if quadrant >= 32 || magnitude(x) == magnitude(multiple * FRAC_PI_2) {
        for (cancelled, (part, remainder)) in [(16, second), (49, third)] {
            if magnitude(x) >> 20 <= (magnitude(rest - excess) >> 20) + cancelled {
                break;
            }
            let before = rest;
            rest -= part;
            excess = remainder - ((before - rest) - part);
        }
    }
    difference(quadrant, rest, excess)
}

/// Returns the reduced angle whose remainder is `rest - excess`, as a head and a tail.
fn difference(quadrant: i32, rest: f64, excess: f64) -> Reduced {
    let head = rest - excess;
    Reduced {
        quadrant,
        head,
        tail: (rest - head) - excess,
    }
}

/// Performs Payne-Hanek reduction: multiplies `x` by 2/π digit by digit, and then multiplies the
/// fractional part by π/2.
fn reduce_large(x: f64) -> Reduced {
    // If the fraction starts with zero digits, repeat with more columns to keep the precision.
    let mut columns = PRECISION;
    let turns = loop {
        let turns = QuarterTurns::of(x, columns);
        if turns.digits.len() >= PRECISION {
            break turns;
        }
        columns += PRECISION - turns.digits.len();
    };

    // Multiplies the fraction by π/2. Term n sums the products of digits whose positions add up to
    // n. The terms are added smallest first, and `tail` recovers what that sum rounds away.
    let count = turns.digits.len();
    let digit =
        |index: usize| libm::scalbn(turns.digits[count - 1 - index] as f64, turns.weight(index));
    let term = |index: usize| {
        (0..=index)
            .rev()
            .zip(HALF_PI_DIGITS)
            .map(|(at, factor)| factor * digit(at))
            .sum()
    };
    let terms: Vec<f64> = (0..count).map(term).collect();
    let head: f64 = terms.iter().rev().sum();
    let tail = terms[1..]
        .iter()
        .fold(terms[0] - head, |sum, term| sum + term);
    Reduced {
        quadrant: turns.nearest,
        head: turns.sign * head,
        tail: turns.sign * tail,
    }
}

/// The product `x * 2/π`, as the nearest integer and the distance from that integer.
struct QuarterTurns {
    /// The three low bits of the nearest integer.
    nearest: i32,
    /// The sign of the distance: 1 or -1.
    sign: f64,
    /// The digits of the distance, least significant first, without leading zeros.
    digits: Vec<i64>,
    /// The exponent of the least significant digit: it counts multiples of `2^unit`.
    unit: i32,
}

impl QuarterTurns {
    /// Multiplies `x` by 2/π, but computes only `columns` columns of the long multiplication. A
    /// *column* is the sum of the digit products that have the same place value. The most
    /// significant columns are skipped if they can only add a multiple of 8 quarter turns, which
    /// does not change the angle.
    fn of(x: f64, columns: usize) -> QuarterTurns {
        // Splits the 53-bit significand of `x` into three digits, most significant first.
        let exponent = libm::ilogb(x) - (DIGIT_BITS - 1);
        let significand =
            i128::from(x.to_bits() & ((1 << 52) - 1) | 1 << 52) << (3 * DIGIT_BITS - 53);
        let factor =
            [2, 1, 0].map(|place| (significand >> (DIGIT_BITS * place)) as i64 & DIGIT_MASK);
        let first = ((exponent - 3) / DIGIT_BITS).max(0) as usize;
        let column = |index: usize| -> i64 {
            let digits = TWO_OVER_PI_DIGITS[..=first + index].iter().rev();
            digits
                .zip(factor)
                .map(|(&digit, factor)| i64::from(digit) * factor)
                .sum()
        };
        let mut digits: Vec<i64> = (0..columns).rev().map(column).collect();
        carry(&mut digits);

        // The binary point lies within the two highest columns.
        let unit = exponent - DIGIT_BITS * (first + columns) as i32;
        let point = -unit - DIGIT_BITS * (columns as i32 - 2);
        let high = i128::from(digits[columns - 1]) << DIGIT_BITS | i128::from(digits[columns - 2]);
        let nearest = (high + (1 << (point - 1))) >> point;
        let distance = (high - (nearest << point)) as i64;
        digits.splice(columns - 2.., [distance, 0, 0]);
        if distance < 0 {
            for digit in &mut digits {
                *digit = -*digit;
            }
        }
        carry(&mut digits);
        while digits.pop_if(|digit| *digit == 0).is_some() {}
        QuarterTurns {
            nearest: nearest as i32 & 7,
            sign: if distance < 0 { -1.0 } else { 1.0 },
            digits,
            unit,
        }
    }

    /// Returns the exponent of a digit. `index` counts from the most significant digit.
    fn weight(&self, index: usize) -> i32 {
        self.unit + DIGIT_BITS * (self.digits.len() - 1 - index) as i32
    }
}

/// Propagates carries upwards, so that every digit but the highest fits in [`DIGIT_BITS`] bits.
fn carry(digits: &mut [i64]) {
    for index in 1..digits.len() {
        digits[index] += digits[index - 1] >> DIGIT_BITS;
        digits[index - 1] &= DIGIT_MASK;
    }
}

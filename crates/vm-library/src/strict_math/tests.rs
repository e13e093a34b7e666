//! Checks that each function gives the same bits as the JDK. A function's results for 100,000
//! inputs are hashed to a *digest*. The expected digests come from OpenJDK 17's `StrictMath`, run
//! on the same inputs.

use std::f64::consts::FRAC_PI_2;

use super::{hyperbolic, logarithm, pow, trigonometry};

/// Returns the next pseudo-random input. `index` selects one of five kinds in turn: any bit
/// pattern, a wide range of sizes, a narrow range, a value near a multiple of π/2, and a value near
/// 1/2, 1 or 2.
fn input(state: &mut i64, index: i64) -> f64 {
    // This is Knuth's linear congruential generator.
    *state = state
        .wrapping_mul(6364136223846793005)
        .wrapping_add(1442695040888963407);
    let unit = (*state >> 11) as f64 / (1_i64 << 52) as f64;
    let round = index / 5;
    let scale = |period: i64| (1_i64 << (round % period)) as f64;
    match index % 5 {
        0 => f64::from_bits(*state as u64),
        1 => unit * scale(40) / 1024.0,
        2 => unit * scale(11),
        3 => (*state >> (40 + round % 24)) as f64 * FRAC_PI_2 + unit / scale(61),
        _ => scale(3) / 2.0 + unit / scale(61),
    }
}

/// Hashes the results of `function`. All NaNs count as the same value.
fn digest(function: fn(f64, f64) -> f64) -> u64 {
    let mut state = 1;
    (0..100_000).fold(0, |digest: u64, index| {
        let result = function(input(&mut state, index), input(&mut state, index / 3));
        digest
            .rotate_left(5)
            .wrapping_mul(31)
            .wrapping_add(if result.is_nan() { f64::NAN } else { result }.to_bits())
    })
}

#[test]
fn every_function_gives_the_bits_of_the_jdk() {
    let digests = [
        (
            "sin",
            digest(|x, _| trigonometry::sin(x)),
            0x326f34bf3b423b5e,
        ),
        (
            "cos",
            digest(|x, _| trigonometry::cos(x)),
            0xfe0368deb62dea27,
        ),
        (
            "tan",
            digest(|x, _| trigonometry::tan(x)),
            0x74c6cb6888506678,
        ),
        ("asin", digest(|x, _| libm::asin(x)), 0xa37404351a60cdd1),
        ("acos", digest(|x, _| libm::acos(x)), 0xae9f894cdad156a8),
        ("atan", digest(|x, _| libm::atan(x)), 0x605b12ee20468c20),
        ("log", digest(|x, _| logarithm::log(x)), 0xe262b67c40a2e0db),
        (
            "log10",
            digest(|x, _| logarithm::log10(x)),
            0x9afcb183e2677220,
        ),
        (
            "log1p",
            digest(|x, _| logarithm::log1p(x)),
            0xecc85a3b9fe76de4,
        ),
        (
            "sinh",
            digest(|x, _| hyperbolic::sinh(x)),
            0x9e7e3eb571f60ce3,
        ),
        (
            "cosh",
            digest(|x, _| hyperbolic::cosh(x)),
            0x8ae74cad92b14645,
        ),
        (
            "tanh",
            digest(|x, _| hyperbolic::tanh(x)),
            0xe1d88faf56c02334,
        ),
        ("expm1", digest(|x, _| libm::expm1(x)), 0x1306caeca20fa018),
        ("exp", digest(|x, _| libm::exp(x)), 0xe53d770b197473fb),
        ("atan2", digest(trigonometry::atan2), 0x31dc0ad9c04c404f),
        ("remainder", digest(libm::remainder), 0x0b38366a0f1904f7),
        ("pow", digest(pow), 0xfb4577be3ba41fcf),
    ];
    let wrong: Vec<_> = digests
        .iter()
        .filter(|(_, found, expected)| found != expected)
        .map(|(name, ..)| name)
        .collect();
    assert!(wrong.is_empty(), "these differ: {wrong:?}");
}

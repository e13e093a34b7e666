//! The transcendental functions of `java.lang.Math`. Interpreted and compiled code both call these,
//! so that they get exactly the same results.
//!
//! Unlike the functions of `StrictMath`, these are allowed an error of one unit in the last place,
//! so they can use the C library's faster versions.

/// For each listed method of `f64`, defines a wrapper with the C calling convention, so that
/// compiled code can call it.
macro_rules! unary {
    ($($name:ident => $function:ident),*) => {$(
        pub extern "C" fn $name(x: f64) -> f64 {
            x.$function()
        }
    )*};
}

unary!(sin => sin, cos => cos, tan => tan, exp => exp, log => ln, log10 => log10);

/// Implements `Math.pow`. Squaring is common, and a multiplication does it faster.
pub extern "C" fn pow(x: f64, y: f64) -> f64 {
    if y == 2.0 {
        x * x
    } else {
        as_in_java(x, y, f64::powf)
    }
}

/// Computes `x` to the power `y` by Java's rules, given a function `pow` that follows C's rules.
/// The rules differ for `pow(±1, ±infinity)` and `pow(1, NaN)`, which are 1 in C but NaN in Java.
#[inline]
pub fn as_in_java(x: f64, y: f64, pow: impl Fn(f64, f64) -> f64) -> f64 {
    if x.abs() == 1.0 && !y.is_finite() {
        f64::NAN
    } else {
        pow(x, y)
    }
}

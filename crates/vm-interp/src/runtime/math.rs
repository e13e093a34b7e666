//! `Math`'s transcendental functions, in one place so that interpreted and compiled code get the same bits.
//!
//! Unlike `StrictMath`'s they may be off by one unit in the last place, so the C library's faster ones will do.

macro_rules! unary {
    ($($name:ident => $function:ident),*) => {$(
        pub extern "C" fn $name(x: f64) -> f64 {
            x.$function()
        }
    )*};
}

unary!(sin => sin, cos => cos, tan => tan, exp => exp, log => ln, log10 => log10);

pub extern "C" fn pow(x: f64, y: f64) -> f64 {
    if y == 2.0 {
        x * x
    } else {
        as_in_java(x, y, f64::powf)
    }
}

/// A power by one of C's functions, which give 1 where Java has NaN.
#[inline]
pub fn as_in_java(x: f64, y: f64, pow: impl Fn(f64, f64) -> f64) -> f64 {
    if x.abs() == 1.0 && !y.is_finite() {
        f64::NAN
    } else {
        pow(x, y)
    }
}

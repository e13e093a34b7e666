//! The functions of `java.lang.Math` that the overlay (our patches to the class library) declares
//! as native. In the JDK they call the slower versions in `StrictMath`.

use vm_interp::api::{ClassNatives, Env, math, natives};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Math" {
        "sin" => |_: Env, x: f64| math::sin(x),
        "cos" => |_: Env, x: f64| math::cos(x),
        "tan" => |_: Env, x: f64| math::tan(x),
        "exp" => |_: Env, x: f64| math::exp(x),
        "log" => |_: Env, x: f64| math::log(x),
        "log10" => |_: Env, x: f64| math::log10(x),
        "pow" => |_: Env, x: f64, y: f64| math::pow(x, y),
    }
};

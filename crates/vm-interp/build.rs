//! Chooses the interpreter's dispatch. Rust does not promise tail calls: it makes them in optimised builds without
//! debug assertions, so only those get them, and the others get the trampoline.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tail_calls)");
    let optimised = env::var("OPT_LEVEL").is_ok_and(|level| level != "0");
    if optimised && env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none() {
        println!("cargo::rustc-cfg=tail_calls");
    }
}

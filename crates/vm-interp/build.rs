//! Chooses how the interpreter gets from one instruction's handler to the next.
//!
//! Rust does not promise tail calls, but makes them in optimised builds without debug assertions.
//! Those builds get the `tail_calls` setting. In all others, each handler returns to a loop that
//! calls the next, which is known as a trampoline.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tail_calls)");
    let optimised = env::var("OPT_LEVEL").is_ok_and(|level| level != "0");
    if optimised && env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none() {
        println!("cargo::rustc-cfg=tail_calls");
    }
}

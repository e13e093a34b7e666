//! The ways in which a program ends the process.
//!
//! Each function calls the function of the same name in `vm_library`. The function in `vm_library`
//! returns if the embedder lets the process outlive the Java program. This executable's embedder
//! always ends the process, so the functions here can have the return type `!`.

use vm_interp::api::{Env, Thrown};

/// Waits for the program's non-daemon threads, runs its shutdown hooks, and ends the process.
pub fn shut_down(env: Env, status: i32) -> ! {
    never_returned(vm_library::shut_down(env, status))
}

/// Runs the program's shutdown hooks, and ends the process.
pub fn exit(env: Env, status: i32) -> ! {
    never_returned(vm_library::exit(env, status))
}

/// Ends the process without running any more of the program.
pub fn halt(env: Env, status: i32) -> ! {
    never_returned(vm_library::halt(env, status))
}

fn never_returned(_: Thrown) -> ! {
    unreachable!("the embedder ends the process")
}

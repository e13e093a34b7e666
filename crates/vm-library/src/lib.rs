//! Boots the embedded class library and implements its native methods. This crate is internal to
//! minidvm.
//!
//! The *class library* is OpenJDK's, converted to dex, together with the *overlay*: our own Java
//! patches and classes. `docs/internals/class-library.md` describes both. To run a program, call
//! [`new_vm`], [`boot`], [`start_program`], [`run_main`] and [`shut_down`], in that order.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Starting and ending | `launch`, `program`, `hooks`, `properties`, `host`, `fork` |
//! | Where classes come from | `class_path` |
//! | What natives share | `os`, `racy_slice` |
//! | Natives | One module for each family of Java classes; `register` lists them |
//!
//! A *native* is a Rust function that implements a Java method. It takes the `Env`, then the
//! receiver if the Java method has one, and then the method's arguments. It may leave out trailing
//! parameters that it does not use.

/// Wraps an `unsafe fn` in a closure, so that a table of natives can list it. The names after the
/// semicolon are its parameters.
///
/// Such a native acts on an address or a length that it cannot check. Its `# Safety` section says
/// what the Java caller must guarantee.
macro_rules! unchecked {
    ($native:expr; $($parameter:ident),*) => {
        |$($parameter),*| {
            // SAFETY: only the VM calls this closure, with the arguments of the Java method. The
            // native's `SAFETY` comments name the Java code that vouches for them.
            unsafe { $native($($parameter),*) }
        }
    };
}

mod channels;
mod class_path;
mod fork;
mod heap;
mod hooks;
mod host;
mod intrinsics;
mod invoke;
mod io;
mod lang;
mod launch;
mod locale;
mod misc;
mod net;
mod nio_fs;
mod os;
mod process;
mod program;
mod properties;
mod racy_slice;
mod random;
mod reflect;
mod stack_walker;
mod strict_math;
mod time_zone;
mod zip;

use vm_interp::api::{Env, Natives, Obj};

pub use class_path::{OpenError, PathEntry, Setting, open_container, with_dependencies};
pub use fork::preload;
pub use hooks::{Hooks, hooks};
pub use host::capture_host_settings;
pub use launch::{boot, exit, halt, main_method, new_vm, run_main, shut_down, start_program};
pub use program::Program;
pub use reflect::{field_of, method_of, reflect_field, reflect_method};

/// Registers the tables of every family of natives.
fn register(natives: &Natives) {
    channels::register(natives);
    class_path::register(natives);
    heap::register(natives);
    intrinsics::register(natives);
    invoke::register(natives);
    io::register(natives);
    lang::register(natives);
    misc::register(natives);
    net::register(natives);
    nio_fs::register(natives);
    process::register(natives);
    random::register(natives);
    reflect::register(natives);
    stack_walker::register(natives);
    strict_math::register(natives);
    time_zone::register(natives);
    zip::register(natives);
}

/// Implements a native that has no work to do in this VM, such as `registerNatives`.
fn nothing(_: Env) {}

/// Implements a native that always returns null, because this VM lacks what it asks for.
fn null(_: Env<'_>) -> Option<Obj<'_>> {
    None
}

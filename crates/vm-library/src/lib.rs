//! Boots the embedded class library, and implements its native methods. Internal to minidvm.
//!
//! A program's life is [`new_vm`], [`boot`], [`start_program`], [`run_main`] and [`shut_down`].
//!
//! | Part | Modules |
//! | --- | --- |
//! | Starting and ending | `launch`, `program`, `properties`, `fork` |
//! | Where classes come from | `class_path` |
//! | Natives | one module for each family of Java classes; `register` lists them |

mod channels;
mod class_path;
mod fork;
mod heap;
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
mod random;
mod reflect;
mod stack_walker;
mod strict_math;
mod time_zone;
mod zip;

use vm_interp::{Env, Natives, Obj};

pub use class_path::{OpenError, PathEntry, Setting, open_container, with_dependencies};
pub use fork::preload;
pub use host::capture_host_settings;
pub use launch::{boot, exit, halt, main_method, new_vm, run_main, shut_down, start_program};
pub use program::{Hooks, Program, hooks};
pub use reflect::{field_of, method_of, reflect_field, reflect_method};

/// Each family adds its own tables.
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

/// For a native whose job in the JDK does not arise here, such as `registerNatives`.
fn nothing(_: Env) {}

/// For a native that asks for something of which this VM has none.
fn null(_: Env<'_>) -> Option<Obj<'_>> {
    None
}

//! Boots the embedded class library, and implements its native methods. Internal to minidvm.
//!
//! A program's life is [`new_vm`], [`boot`], [`start_program`], [`run_main`] and [`shut_down`].
//!
//! | Part | Modules |
//! | --- | --- |
//! | Starting and ending | `launch`, `properties` |
//! | Where classes come from | `class_path` |
//! | Natives | one module for each family of Java classes; `register` lists them |

mod class_path;
mod launch;
mod properties;

use vm_interp::Natives;

pub use class_path::{OpenError, PathEntry, open_container};
pub use launch::{Hooks, Program, boot, halt, hooks, main_method, new_vm, run_main, shut_down, start_program};

/// Each family adds its own tables.
fn register(natives: &Natives) {
    let families: &[fn(&Natives)] = &[
        class_path::register,
        // One a line, in alphabetical order.
    ];
    families.iter().for_each(|register| register(natives));
}

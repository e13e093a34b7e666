//! Tiering: how a method passes from the interpreter to a compiler.
//!
//! The interpreter takes [`samples`] of which method is running, and records a [`profile`] of the
//! receivers at each call. When a method has enough samples it is *hot*, and the interpreter hands
//! it to the implementation of [`Compiler`]. The states that a method goes through are described in
//! `interp/entry.rs`, and `interp/compiled.rs` describes how control passes between interpreted and
//! compiled code.

mod compiler;
pub mod intrinsic;
mod profile;
mod samples;

pub use self::compiler::{Compiler, Enter, LastJavaFrame, MAX_DEOPTIMIZED_BYTES, Outcome};
pub use self::profile::Receivers;

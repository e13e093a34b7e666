//! Tiering: how a method passes from the interpreter to a compiler.
//!
//! The interpreter takes [`samples`] and records a [`profile`] of each call site. When a method is
//! hot, it hands the method to whatever implements [`Compiler`]. The transitions between the two
//! kinds of frame need the interpreter's registers, and are in `interp::compiled`.

mod compiler;
pub mod intrinsic;
mod profile;
mod samples;

pub use self::compiler::{Compiler, Enter, LastJavaFrame, MAX_DEOPTIMIZED_BYTES, Outcome};
pub use self::profile::Receivers;

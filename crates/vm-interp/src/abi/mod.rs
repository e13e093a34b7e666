//! The surface for a compiler: everything that compiled code assumes about the VM.
//!
//! A compiler implements [`Compiler`], and learns what the interpreter has linked from [`Code`].
//! Its code reads the VM's records at the offsets in [`layout`], takes thin locks as [`lock_word`]
//! describes, and hands its frames back to the interpreter as [`DeoptimizedFrame`]s.

pub mod layout;

pub use crate::interp::slot_listing;
pub use crate::interp::{Callee, Code, DeoptimizedFrame, HandleCall, Link, needs_link};
pub use crate::invoke::{AccessMode, Variable, VariableSite};
pub use crate::runtime::{HandleLayout, TICK_PERIOD};
pub use crate::thread::lock_word;
pub use crate::tiering::{
    Compiler, Enter, LastJavaFrame, MAX_DEOPTIMIZED_BYTES, Outcome, Receivers,
};

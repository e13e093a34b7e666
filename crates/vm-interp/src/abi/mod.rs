//! The interface that the VM offers a compiler: everything that compiled code assumes about the VM.
//!
//! A compiler implements [`Compiler`]. It learns from [`Code::links`] what the interpreter has
//! resolved, and from [`Intrinsic`] which methods it may implement itself. Its code reads the VM's
//! records at the offsets in [`layout`], and hands its frames back to the interpreter as
//! [`DeoptimizedFrame`]s.
//!
//! Compiled code also repeats three of the VM's fast paths. The modules [`subtype`],
//! [`interface_cache`] and [`thin_lock`] each describe one of them, and hold its constants.

pub mod interface_cache;
pub mod layout;
pub mod subtype;
pub mod thin_lock;

pub use crate::interp::{Callee, Code, DeoptimizedFrame, Link, needs_link, slot_listing};
pub use crate::invoke::{AccessMode, HandleCall, Variable, VariableSite};
pub use crate::runtime::{HandleLayout, TICK_PERIOD};
pub use crate::tiering::intrinsic::{self, Intrinsic};
pub use crate::tiering::{
    Compiler, Enter, LastJavaFrame, MAX_DEOPTIMIZED_BYTES, Outcome, Receivers,
};

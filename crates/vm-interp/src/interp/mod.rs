//! The interpreter. Start reading at [`machine`], which explains how it works.
//!
//! The first call of a method ([`entry`]) verifies it and translates it ([`translate`]) into
//! *slots*, which are pre-decoded instructions ([`code`]). Each slot names the function that
//! executes it, its *handler* ([`handlers`]), and each handler ends by jumping to the next. A slot
//! that names a class or a member starts out with a handler that resolves the name and rewrites the
//! slot ([`link`]).
//!
//! [`run`] is the way in from the rest of the VM, and [`unwind`] finds the `catch` block for an
//! exception. [`native`] calls Rust functions, [`compiled`] calls compiled code, and [`deoptimize`]
//! takes frames back from compiled code.

mod code;
mod compiled;
mod deoptimize;
mod engine;
mod entry;
mod fork;
mod handlers;
mod link;
mod link_dynamic;
mod linked;
mod machine;
mod native;
mod probe;
mod run;
mod translate;
mod unwind;

pub use self::code::Code;
pub use self::deoptimize::DeoptimizedFrame;
pub use self::linked::{Callee, Link, needs_link};
pub use self::translate::slot_listing;

/// How this build gets from one handler to the next.
pub const DISPATCH: &str = if cfg!(tail_calls) {
    "tail calls"
} else {
    "trampoline"
};

//! The interpreter.
//!
//! A method's first call verifies it and translates it ([`translate`]) into pre-decoded instructions ([`code`]). Each
//! names its handler ([`handlers`]), and each handler ends by jumping to the next ([`machine`]). An instruction that
//! names a class or a member starts out with the handler that resolves it and rewrites it ([`link`]).

mod code;
mod compiled;
mod engine;
mod entry;
mod fork;
mod handlers;
mod link;
mod link_dynamic;
mod linked;
mod machine;
mod method;
mod probe;
mod run;
mod translate;
mod unwind;

pub use self::code::Code;
pub use self::compiled::DeoptimizedFrame;
pub use self::linked::{Callee, Link, needs_link};
pub use self::translate::slot_listing;

/// How this build gets from one handler to the next.
pub const DISPATCH: &str = if cfg!(tail_calls) {
    "tail calls"
} else {
    "trampoline"
};

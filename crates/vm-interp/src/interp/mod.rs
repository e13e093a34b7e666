//! The interpreter.
//!
//! A method's first call verifies it and translates it ([`translate`]) into pre-decoded instructions ([`code`]). Each
//! names its handler ([`handlers`]), and each handler ends by jumping to the next ([`machine`]). An instruction that
//! names a class or a member starts out with the handler that resolves it and rewrites it ([`link`]).

mod code;
pub(crate) mod compiled;
mod entry;
mod handlers;
mod link;
mod link_dynamic;
pub(crate) mod linked;
mod machine;
mod probe;
mod run;
mod translate;
mod unwind;
pub(crate) mod var_handle;

pub use self::code::{Code, Receivers};
pub(crate) use self::code::{Insn, Ip};
pub(crate) use self::entry::{FIRST_CALL, first_frame_bytes};
pub(crate) use self::handlers::intrinsic::TextLayout;
pub(crate) use self::link_dynamic::Linked;
pub use self::link_dynamic::ReferenceKind;
pub(crate) use self::machine::Saved;
pub(crate) use self::probe::PROBED;
pub(crate) use self::run::invoke;

/// How this build gets from one handler to the next.
pub const DISPATCH: &str = if cfg!(tail_calls) {
    "tail calls"
} else {
    "trampoline"
};

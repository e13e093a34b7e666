//! The dex format: the opcode table, and a lazy reader over borrowed bytes. Internal to minidvm.
//!
//! Nothing here runs code, and no input makes it panic.

#![forbid(unsafe_code)]

pub mod container;

mod access_flags;
mod error;
mod index;
mod instruction;
mod op;
mod opcode;
mod payload;

pub use access_flags::AccessFlags;
pub use error::{CodeError, CodeProblem, DexError, Result};
pub use index::*;
pub use instruction::{Args, Bytecode, Instruction, Instructions};
pub use op::*;
pub use opcode::{Flow, Format, IndexKind, Opcode};
pub use payload::*;

//! The errors that reading a dex file can give.
//!
//! A [`DexError`] is a fault in the structure of the file. A [`CodeError`] is a fault in one
//! method's instructions, and carries its pc (its position in the method's code) so that the
//! verifier can report the place.

use crate::DexPc;

/// The result of reading a part of a dex file.
pub type Result<T, E = DexError> = std::result::Result<T, E>;

/// The reason why a dex file, or an item in it, cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DexError {
    #[error("not a dex file: wrong magic number")]
    Magic,
    #[error("dex version {0} is not supported (035 to 041 are)")]
    Version(String),
    #[error("the dex file is cut short: it has {actual} bytes and needs {expected}")]
    Truncated { expected: usize, actual: usize },
    #[error("wrong checksum: the header says {stored:08x}, the contents give {computed:08x}")]
    Checksum { stored: u32, computed: u32 },
    #[error("{what} at offset {offset:#x} runs past the end of the file")]
    OutOfBounds { what: &'static str, offset: usize },
    #[error("{what} index {index} is out of range (there are {count})")]
    Index {
        what: &'static str,
        index: u32,
        count: u32,
    },
    /// The file breaks some other rule of the format, which the message names.
    #[error("{0}")]
    Malformed(String),
}

/// The error for an instruction, or a payload (a table of switch cases or array elements), that
/// cannot be decoded. It holds the place in the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct CodeError {
    pub pc: DexPc,
    pub problem: CodeProblem,
}

/// The reason why an instruction or payload cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeProblem {
    #[error("unused opcode {0:#04x}")]
    UnusedOpcode(u8),
    #[error("the instruction runs past the end of the code")]
    Truncated,
    #[error("invalid argument count ({0}): a list holds at most 5 registers")]
    TooManyArguments(u8),
    #[error("the argument range runs past register 65535")]
    RangeOverflow,
    #[error("the payload runs past the end of the code")]
    TruncatedPayload,
    #[error("no payload of the right kind is at the offset given")]
    WrongPayload,
}

impl From<CodeError> for DexError {
    fn from(error: CodeError) -> DexError {
        DexError::Malformed(format!("{error} at {:#06x}", error.pc))
    }
}

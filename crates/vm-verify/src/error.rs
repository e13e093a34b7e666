//! The error that says why a method is rejected.

use vm_dex::{CodeError, DexPc};

/// Says which rule a method breaks, and at which instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("[{pc:#06x}] {message}")]
pub struct VerifyError {
    /// The offset of the offending instruction in 16-bit code units, or 0 if the error concerns the
    /// method as a whole.
    pub pc: DexPc,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, VerifyError>;

impl VerifyError {
    #[cold]
    pub(crate) fn new(pc: DexPc, message: impl ToString) -> VerifyError {
        VerifyError {
            pc,
            message: message.to_string(),
        }
    }
}

impl From<CodeError> for VerifyError {
    fn from(error: CodeError) -> VerifyError {
        VerifyError::new(error.pc, error.problem)
    }
}

/// Returns from the enclosing function with a [`VerifyError`] that has the given pc and a formatted
/// message.
macro_rules! reject {
    ($pc:expr, $($message:tt)+) => {
        return Err($crate::VerifyError::new($pc, format_args!($($message)+)))
    };
}
pub(crate) use reject;

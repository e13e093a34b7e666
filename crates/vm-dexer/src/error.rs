//! The error that says why a class file could not be converted.

use std::fmt;

/// A failed conversion: the kind of fault, where it is, and a description of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub kind: ErrorKind,
    /// The class and member at fault, once they are known.
    pub place: Option<String>,
    pub message: String,
}

/// The kind of a fault, which decides the `LinkageError` that the VM throws for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The file is damaged. A JVM throws `ClassFormatError`.
    Format,
    /// The file's version is not supported. A JVM throws `UnsupportedClassVersionError`.
    Version,
    /// A method's code is inconsistent. A JVM throws `VerifyError`.
    Verify,
    /// The class file may be valid, but dex cannot express it, or it exceeds a limit of the
    /// converter.
    Unsupported,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error {
            kind,
            place: None,
            message: message.into(),
        }
    }

    pub(crate) fn format(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Format, message)
    }

    pub(crate) fn verify(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Verify, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unsupported, message)
    }

    /// Records where the fault is. An earlier call takes precedence, because it names a more
    /// precise place.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Error {
        self.place.get_or_insert_with(|| place.to_string());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

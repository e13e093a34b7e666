//! The strings in the classes that are given to the dex writer, and the parsing of the descriptors
//! that they hold.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Mutf8, descriptor};

/// A string in modified UTF-8 that is cheap to clone. Unlike a `String`, it can hold an unpaired
/// surrogate.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<[u8]>);

impl Text {
    /// Copies bytes that are already in modified UTF-8.
    pub fn from_mutf8(bytes: &[u8]) -> Text {
        Text(bytes.into())
    }

    /// Joins pieces of modified UTF-8.
    pub fn concat(pieces: &[&[u8]]) -> Text {
        Text(pieces.concat().into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text::from_mutf8(Mutf8::encode(text).as_bytes())
    }
}

impl From<&Mutf8> for Text {
    fn from(text: &Mutf8) -> Text {
        Text::from_mutf8(text.as_bytes())
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        Mutf8::new(self) == other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(Mutf8::new(self), f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(Mutf8::new(self), f)
    }
}

/// The parts of a method descriptor. `(I[J)V` has the parameters `I` and `[J`, and the result `V`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature<'a> {
    pub parameters: Vec<&'a [u8]>,
    pub result: &'a [u8],
}

impl<'a> Signature<'a> {
    /// Splits a method descriptor into its types. Returns `None` if it is malformed.
    pub fn parse(descriptor: &'a [u8]) -> Option<Signature<'a>> {
        let mut rest = descriptor.strip_prefix(b"(")?;
        let mut parameters = Vec::new();
        while *rest.first()? != b')' {
            let (parameter, tail) = rest.split_at(type_length(rest)?);
            parameters.push(parameter);
            rest = tail;
        }
        let result = &rest[1..];
        if result != b"V" && !is_field_type(result) {
            return None;
        }
        Some(Signature { parameters, result })
    }

    /// Returns the method's shorty: one character for the result and then one for each parameter,
    /// with `L` for every reference type. `(I[J)V` gives `VIL`.
    pub fn shorty(&self) -> Vec<u8> {
        let types = [&self.result].into_iter().chain(&self.parameters);
        types
            .map(|ty| descriptor::shorty_letter(Mutf8::new(ty)))
            .collect()
    }
}

/// Returns whether `descriptor` is exactly one type other than `void`.
pub fn is_field_type(descriptor: &[u8]) -> bool {
    type_length(descriptor) == Some(descriptor.len())
}

/// Returns the length of the type descriptor at the start of `text`, or `None` if there is none.
fn type_length(text: &[u8]) -> Option<usize> {
    let dimensions = text.iter().position(|&byte| byte != b'[')?;
    match text[dimensions] {
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => Some(dimensions + 1),
        b'L' => {
            let semicolon = text.iter().position(|&byte| byte == b';')?;
            let has_name = semicolon > dimensions + 1;
            if has_name { Some(semicolon + 1) } else { None }
        }
        _ => None,
    }
}

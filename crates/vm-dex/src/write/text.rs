//! Names, descriptors and string constants, as the model holds them.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::Mutf8;

/// A string in modified UTF-8 that is cheap to clone. Unlike a `String`, it can hold a lone surrogate.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<[u8]>);

impl Text {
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

/// A method descriptor, such as `(I[J)V`, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature<'a> {
    pub parameters: Vec<&'a [u8]>,
    pub result: &'a [u8],
}

impl<'a> Signature<'a> {
    /// `None` if the descriptor is malformed.
    pub fn parse(descriptor: &'a [u8]) -> Option<Signature<'a>> {
        let mut rest = descriptor.strip_prefix(b"(")?;
        let mut parameters = Vec::new();
        while *rest.first()? != b')' {
            let (parameter, tail) = rest.split_at(type_length(rest)?);
            parameters.push(parameter);
            rest = tail;
        }
        let result = &rest[1..];
        (result == b"V" || is_field_type(result)).then_some(Signature { parameters, result })
    }

    /// One letter a type, the result first, with `L` for every reference.
    pub fn shorty(&self) -> Vec<u8> {
        let types = [&self.result].into_iter().chain(&self.parameters);
        types
            .map(|descriptor| {
                if descriptor[0] == b'[' {
                    b'L'
                } else {
                    descriptor[0]
                }
            })
            .collect()
    }
}

/// Whether `descriptor` is exactly one type, and not `void`.
pub fn is_field_type(descriptor: &[u8]) -> bool {
    type_length(descriptor) == Some(descriptor.len())
}

/// The length of the type that `text` starts with.
fn type_length(text: &[u8]) -> Option<usize> {
    let dimensions = text.iter().position(|&byte| byte != b'[')?;
    match text[dimensions] {
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => Some(dimensions + 1),
        b'L' => text
            .iter()
            .position(|&byte| byte == b';')
            .filter(|&end| end > dimensions + 1)
            .map(|end| end + 1),
        _ => None,
    }
}

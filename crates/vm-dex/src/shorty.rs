//! The short form of a type, which tells the primitive types apart and treats all references alike.
//!
//! The dex format writes it as one letter. A method's *shorty descriptor* has one such letter for
//! its result and one for each parameter: `VIL` for `void f(int, String)`.

use std::fmt;

use crate::mutf8::Mutf8;
use crate::op::{Access, Kind};

/// A primitive type, `void`, or any reference type. Its value is its letter in the dex format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Shorty {
    Void = b'V',
    Boolean = b'Z',
    Byte = b'B',
    Short = b'S',
    Char = b'C',
    Int = b'I',
    Long = b'J',
    Float = b'F',
    Double = b'D',
    Object = b'L',
}

impl Shorty {
    /// Returns the type that a letter of a shorty descriptor stands for.
    #[inline]
    pub const fn from_byte(letter: u8) -> Option<Shorty> {
        Some(match letter {
            b'V' => Shorty::Void,
            b'Z' => Shorty::Boolean,
            b'B' => Shorty::Byte,
            b'S' => Shorty::Short,
            b'C' => Shorty::Char,
            b'I' => Shorty::Int,
            b'J' => Shorty::Long,
            b'F' => Shorty::Float,
            b'D' => Shorty::Double,
            b'L' => Shorty::Object,
            _ => return None,
        })
    }

    /// Returns the short form of a type. `first` is either the first byte of a valid type
    /// descriptor, or one letter of a valid shorty descriptor. Any byte that is not the letter of a
    /// primitive type or `void`, such as the `[` of an array, gives [`Shorty::Object`].
    #[inline]
    pub const fn from_first_byte(first: u8) -> Shorty {
        match Shorty::from_byte(first) {
            Some(shorty) => shorty,
            None => Shorty::Object,
        }
    }

    /// Returns the short form of a valid type descriptor.
    #[inline]
    pub fn of(descriptor: &Mutf8) -> Shorty {
        Shorty::from_first_byte(descriptor.first())
    }

    /// Returns the letter that the dex format writes for this type.
    #[inline]
    pub const fn as_byte(self) -> u8 {
        self as u8
    }

    /// Returns how registers hold a value of this type, or `None` for `void`.
    #[inline]
    pub const fn kind(self) -> Option<Kind> {
        Kind::of(self.as_byte())
    }

    /// Returns how a field or an array element holds a value of this type, or `None` for `void`.
    #[inline]
    pub const fn access(self) -> Option<Access> {
        Access::of(self.as_byte())
    }
}

/// Writes the type's letter.
impl fmt::Display for Shorty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", char::from(self.as_byte()))
    }
}

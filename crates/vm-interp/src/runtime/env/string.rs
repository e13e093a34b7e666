//! Between Java's strings and Rust's.

use std::borrow::Cow;

use vm_dex::{Mutf8, Mutf8Buf};

use crate::runtime::{Env, Obj, ObjArray, Result};

/// The native memory that one byte of a string may come to need. It takes up to two bytes in UTF-8, a growing buffer
/// doubles that, and a native may hold a second copy, such as the message of an exception.
const BYTES_TO_COPY_A_BYTE: usize = 8;

/// A string's characters as `java.lang.String` keeps them: in Latin-1 whenever they fit, or `equals` would fail.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Chars<'a> {
    bytes: Cow<'a, [u8]>,
    is_utf16: bool,
}

impl<'a> Chars<'a> {
    fn latin1(bytes: &'a [u8]) -> Chars<'a> {
        Chars {
            bytes: bytes.into(),
            is_utf16: false,
        }
    }

    fn from_utf16(units: impl Iterator<Item = u16> + Clone) -> Chars<'a> {
        let is_utf16 = units.clone().any(|unit| unit > 0xff);
        let bytes = if is_utf16 {
            units.flat_map(u16::to_ne_bytes).collect()
        } else {
            units.map(|unit| unit as u8).collect()
        };
        Chars { bytes, is_utf16 }
    }

    pub fn from_mutf8(text: &'a Mutf8) -> Chars<'a> {
        if text.as_bytes().is_ascii() {
            Chars::latin1(text.as_bytes())
        } else {
            Chars::from_utf16(text.utf16())
        }
    }
}

impl<'e> Env<'e> {
    pub fn string(self, text: &str) -> Result<Obj<'e>> {
        let chars = if text.is_ascii() {
            Chars::latin1(text.as_bytes())
        } else {
            Chars::from_utf16(text.encode_utf16())
        };
        self.string_from_chars(&chars)
    }

    pub fn string_from_utf16(self, units: &[u16]) -> Result<Obj<'e>> {
        self.string_from_chars(&Chars::from_utf16(units.iter().copied()))
    }

    pub fn string_from_mutf8(self, text: &Mutf8) -> Result<Obj<'e>> {
        self.string_from_chars(&Chars::from_mutf8(text))
    }

    /// A `String[]`.
    pub fn strings(self, texts: &[impl AsRef<str>]) -> Result<ObjArray<'e>> {
        self.object_array_from(self.well_known().string, texts, |env, text| {
            env.string(text.as_ref())
        })
    }

    pub(crate) fn string_from_chars(self, chars: &Chars) -> Result<Obj<'e>> {
        let known = self.well_known();
        let value = self.array_from(&chars.bytes)?;
        let string = self.allocate_uninitialized(known.string)?;
        // SAFETY: these are the `byte[]` and the `byte` field of the new `String`.
        unsafe {
            string.set_field_unchecked(known.string_value, value);
            string.set_field_unchecked(known.string_coder, i8::from(chars.is_utf16));
        }
        Ok(string)
    }
}

/// These panic on what is no `String`.
impl<'e> Obj<'e> {
    /// Returns `None` for a string that no constructor has given an array.
    #[track_caller]
    fn string_bytes(self) -> Option<&'e [u8]> {
        let value = self
            .get_field(self.env().well_known().string_value)
            .object()?
            .as_array::<u8>()?;
        // SAFETY: the array's handle lives as long as the slice. Only reflection writes a string's array, and that
        // changes no length.
        Some(unsafe { std::slice::from_raw_parts(value.as_ptr(), value.len()) })
    }

    fn is_utf16(self) -> bool {
        self.get_field(self.env().well_known().string_coder).byte() != 0
    }

    #[track_caller]
    pub(crate) fn chars(self) -> Chars<'e> {
        Chars {
            bytes: self.string_bytes().unwrap_or_default().into(),
            is_utf16: self.is_utf16(),
        }
    }

    /// Throws `NullPointerException` if no constructor has run on this string. Otherwise it would read as empty.
    #[track_caller]
    pub fn constructed_string(self) -> Result<Obj<'e>> {
        self.string_bytes()
            .map(|_| self)
            .ok_or_else(|| self.env().throw_null_pointer())
    }

    /// Checks a program's string before a native copies it: it must be constructed, and there must be memory for the
    /// copies.
    #[track_caller]
    pub fn copyable_string(self) -> Result<Obj<'e>> {
        let bytes = self
            .string_bytes()
            .ok_or_else(|| self.env().throw_null_pointer())?;
        self.env()
            .check_native_memory(bytes.len() * BYTES_TO_COPY_A_BYTE)?;
        Ok(self)
    }

    /// Iterates over the UTF-16 code units, without copying them.
    #[track_caller]
    pub fn code_units(self) -> impl Iterator<Item = u16> + Clone + use<'e> {
        let bytes = self.string_bytes().unwrap_or_default();
        bytes
            .chunks_exact(1 + usize::from(self.is_utf16()))
            .map(|unit| match *unit {
                [first, second] => u16::from_ne_bytes([first, second]),
                _ => unit[0].into(),
            })
    }

    /// The characters, if the string keeps them in Latin-1.
    #[track_caller]
    pub fn latin1(self) -> Option<&'e [u8]> {
        match self.chars() {
            Chars {
                bytes: Cow::Borrowed(bytes),
                is_utf16: false,
            } => Some(bytes),
            _ => None,
        }
    }

    /// An unpaired surrogate becomes U+FFFD.
    #[track_caller]
    pub fn text(self) -> String {
        char::decode_utf16(self.code_units())
            .map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect()
    }

    #[track_caller]
    pub fn utf16(self) -> Vec<u16> {
        self.code_units().collect()
    }

    #[track_caller]
    pub fn mutf8(self) -> Mutf8Buf {
        Mutf8Buf::from_utf16(self.code_units())
    }
}

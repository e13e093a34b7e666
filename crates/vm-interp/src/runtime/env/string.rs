//! Conversions between Java's strings and Rust's.
//!
//! A `java.lang.String` keeps its characters in a `byte[]`, as Latin-1 if they all fit, and
//! otherwise as UTF-16. Java code can write to that array by reflection, and the contents of a Rust
//! slice must not change while it is borrowed, so no public function here returns a slice of the
//! array.

use std::borrow::Cow;

use vm_dex::{Mutf8, Mutf8Buf};

use crate::runtime::{Array, Env, Obj, ObjArray, Result};

/// An upper bound on the memory that a native method needs to copy a Java string, in bytes for each
/// byte of the string's array. It is 2 * 2 * 2: a Latin-1 character takes up to two bytes in UTF-8,
/// a growing buffer may be twice as large as its contents, and the method may hold two copies, for
/// example if it puts the text in an exception's message.
const BYTES_TO_COPY_A_BYTE: usize = 8;

/// The characters of a string, encoded as `java.lang.String` keeps them. They must be in Latin-1
/// whenever they fit, because `String.equals` takes strings with different encodings to be unequal.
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

    /// Returns a `String[]` that holds `texts`.
    pub fn strings(self, texts: &[impl AsRef<str>]) -> Result<ObjArray<'e>> {
        self.object_array_from(self.well_known().string, texts, |env, text| {
            env.string(text.as_ref())
        })
    }

    pub(crate) fn string_from_chars(self, chars: &Chars) -> Result<Obj<'e>> {
        let known = self.well_known();
        let value = self.array_from(&chars.bytes)?;
        let string = self.allocate_uninitialized(known.string)?;
        // SAFETY: the new `String` has both fields: `value` is a `byte[]`, and `coder` is a `byte`.
        unsafe {
            string.set_field_unchecked(known.string_value, value);
            string.set_field_unchecked(known.string_coder, i8::from(chars.is_utf16));
        }
        Ok(string)
    }
}

/// The methods for reading a string. They panic if the object is not a `String`.
impl<'e> Obj<'e> {
    /// Returns the array that holds the characters, or `None` if no constructor has run on this
    /// string.
    #[track_caller]
    fn string_bytes(self) -> Option<Array<'e, u8>> {
        self.get_field(self.env().well_known().string_value)
            .object()?
            .as_array()
    }

    fn is_utf16(self) -> bool {
        self.get_field(self.env().well_known().string_coder).byte() != 0
    }

    /// Borrows the characters, without copying them.
    ///
    /// # Safety
    /// The result must be dropped before this thread next runs Java code, which could write to the
    /// string's array by reflection.
    #[track_caller]
    pub(crate) unsafe fn chars(self) -> Chars<'e> {
        let bytes: &[u8] = match self.string_bytes() {
            // SAFETY: the array's handle lives as long as the slice, and the caller has promised to
            // run no Java code while it holds the slice.
            Some(array) => unsafe { std::slice::from_raw_parts(array.as_ptr(), array.len()) },
            None => &[],
        };
        Chars {
            bytes: bytes.into(),
            is_utf16: self.is_utf16(),
        }
    }

    /// Returns this string, or throws `NullPointerException` if no constructor has run on it.
    /// Without this check, such a string reads as empty.
    #[track_caller]
    pub fn constructed_string(self) -> Result<Obj<'e>> {
        if self.string_bytes().is_none() {
            return Err(self.env().throw_null_pointer());
        }
        Ok(self)
    }

    /// Checks a string from the Java program before a native method copies it. It throws if no
    /// constructor has run on the string, or if there is not enough memory for the copies.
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
        let bytes = self.string_bytes();
        let is_utf16 = self.is_utf16();
        let byte_count = bytes.map_or(0, Array::len);
        let unit_count = if is_utf16 { byte_count / 2 } else { byte_count };

        (0..unit_count).map(move |index| {
            let bytes = bytes.expect("a string that has characters has an array");
            if is_utf16 {
                u16::from_ne_bytes([bytes.get(2 * index), bytes.get(2 * index + 1)])
            } else {
                bytes.get(index).into()
            }
        })
    }

    /// Returns the string's own array if it holds Latin-1. The caller must not modify it.
    #[track_caller]
    pub fn latin1(self) -> Option<Array<'e, u8>> {
        if self.is_utf16() {
            return None;
        }
        self.string_bytes()
    }

    /// Copies the string as UTF-8. An unpaired surrogate becomes U+FFFD.
    #[track_caller]
    pub fn text(self) -> String {
        char::decode_utf16(self.code_units())
            .map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect()
    }

    /// Copies the string as UTF-16 code units.
    #[track_caller]
    pub fn utf16(self) -> Vec<u16> {
        self.code_units().collect()
    }

    /// Copies the string as modified UTF-8, the encoding of dex files and JNI.
    #[track_caller]
    pub fn mutf8(self) -> Mutf8Buf {
        Mutf8Buf::from_utf16(self.code_units())
    }
}

//! Modified UTF-8, the encoding of every string in dex and class files.
//!
//! A Java string is a sequence of UTF-16 code units. Modified UTF-8 encodes each unit on its own in
//! one to three bytes, and never uses a zero byte. It differs from UTF-8 in two cases:
//!
//! | Character | UTF-8 | Modified UTF-8 |
//! |---|---|---|
//! | NUL | `00` | `C0 80` |
//! | One above U+FFFF, such as U+1F600 | `F0 9F 98 80` | two surrogates: `ED A0 BD ED B8 80` |
//!
//! It can also hold an unpaired surrogate, which a Rust `str` cannot.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;

use ref_cast::{RefCastCustom, ref_cast_custom};

/// The code unit that stands in for a malformed byte.
const REPLACEMENT_UNIT: u16 = 0xfffd;
/// The first of the two bytes that encode NUL. No other code unit starts with it.
const NUL_LEAD_BYTE: u8 = 0xc0;

/// A borrowed string in modified UTF-8. It may hold malformed bytes, which read as U+FFFD.
#[derive(PartialEq, Eq, Hash, RefCastCustom)]
#[repr(transparent)]
pub struct Mutf8([u8]);

impl Mutf8 {
    pub const EMPTY: &Mutf8 = Mutf8::new(b"");

    /// Wraps bytes that are already encoded, without checking them.
    #[ref_cast_custom]
    #[inline]
    pub const fn new(bytes: &[u8]) -> &Mutf8;

    /// Encodes `text`. The result borrows `text`, unless `text` holds a NUL or a character above
    /// U+FFFF.
    pub fn encode(text: &str) -> Cow<'_, Mutf8> {
        if text.bytes().all(|byte| byte != 0 && byte < 0xf0) {
            Cow::Borrowed(Mutf8::new(text.as_bytes()))
        } else {
            Cow::Owned(Mutf8Buf::from_utf16(text.encode_utf16()))
        }
    }

    #[inline]
    pub const fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns the length in bytes.
    #[inline]
    pub const fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the first byte, or 0 if the string is empty. In a type descriptor, this byte tells
    /// the kind of type.
    #[inline]
    pub const fn first(&self) -> u8 {
        match self.0 {
            [first, ..] => first,
            [] => 0,
        }
    }

    /// Returns the string's UTF-16 code units.
    pub fn utf16(&self) -> impl Iterator<Item = u16> + Clone + '_ {
        let mut rest = &self.0;
        std::iter::from_fn(move || {
            let (unit, length) = decode_unit(rest).unwrap_or((REPLACEMENT_UNIT, 1));
            rest = rest.get(length..)?;
            Some(unit)
        })
    }

    /// Returns the length in UTF-16 code units, which is the length that Java reports.
    pub fn utf16_len(&self) -> usize {
        if self.0.is_ascii() {
            self.len()
        } else {
            self.utf16().count()
        }
    }

    /// Returns whether the bytes are a sequence of whole code units, each in its shortest form.
    pub fn is_well_formed(&self) -> bool {
        let mut rest = &self.0;
        while let Some((_, length)) = decode_unit(rest) {
            rest = &rest[length..];
        }
        rest.is_empty()
    }

    /// Converts the string to UTF-8. An unpaired surrogate becomes U+FFFD.
    pub fn to_str(&self) -> Cow<'_, str> {
        match std::str::from_utf8(&self.0) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => char::decode_utf16(self.utf16())
                .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
        }
    }
}

/// Decodes the first code unit of `bytes`, and returns it with the number of bytes that it takes.
/// Returns `None` if `bytes` is empty or starts with a malformed sequence.
#[inline]
fn decode_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let bits = |byte: u8, mask: u8| u16::from(byte & mask);
    match *bytes {
        [a @ 1..0x80, ..] => Some((a.into(), 1)),
        [NUL_LEAD_BYTE, 0x80, ..] => Some((0, 2)),
        [a @ 0xc2..0xe0, b @ 0x80..0xc0, ..] => Some((bits(a, 0x1f) << 6 | bits(b, 0x3f), 2)),
        // This is an overlong form of a unit that fits in two bytes.
        [0xe0, 0x80..0xa0, ..] => None,
        [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
            Some((bits(a, 0x0f) << 12 | bits(b, 0x3f) << 6 | bits(c, 0x3f), 3))
        }
        _ => None,
    }
}

/// Strings are ordered by their UTF-16 code units, as in a dex file's table of strings.
impl Ord for Mutf8 {
    fn cmp(&self, other: &Mutf8) -> Ordering {
        // Encoded bytes sort in the same order as their code units, except that NUL must come
        // first. Its lead byte therefore ranks as `None`, which is less than any `Some`.
        let rank = |byte: u8| (byte != NUL_LEAD_BYTE).then_some(byte);
        match self.0.iter().zip(&other.0).find(|(a, b)| a != b) {
            Some((&a, &b)) => rank(a).cmp(&rank(b)),
            None => self.len().cmp(&other.len()),
        }
    }
}

impl PartialOrd for Mutf8 {
    fn partial_cmp(&self, other: &Mutf8) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<str> for Mutf8 {
    #[inline]
    fn eq(&self, text: &str) -> bool {
        if self.len() == text.len() {
            self.0 == *text.as_bytes()
        } else {
            // The strings may still be equal, because NUL and characters above U+FFFF take more
            // bytes in modified UTF-8. No character takes fewer.
            self.len() > text.len() && self.utf16().eq(text.encode_utf16())
        }
    }
}

impl fmt::Display for Mutf8 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_str())
    }
}

impl fmt::Debug for Mutf8 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_str(), f)
    }
}

impl Default for &Mutf8 {
    fn default() -> Self {
        Mutf8::EMPTY
    }
}

impl AsRef<[u8]> for Mutf8 {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl ToOwned for Mutf8 {
    type Owned = Mutf8Buf;

    fn to_owned(&self) -> Mutf8Buf {
        Mutf8Buf(self.0.to_vec())
    }
}

/// An owned [`Mutf8`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Mutf8Buf(Vec<u8>);

impl Mutf8Buf {
    /// Encodes UTF-16 code units, which may include unpaired surrogates.
    pub fn from_utf16(units: impl IntoIterator<Item = u16>) -> Mutf8Buf {
        let mut bytes = Vec::new();
        for unit in units {
            let continuation = |shift: u32| 0x80 | (unit >> shift & 0x3f) as u8;
            match unit {
                1..0x80 => bytes.push(unit as u8),
                0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(0)]),
                _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
            }
        }
        Mutf8Buf(bytes)
    }

    /// Appends `text`.
    pub fn push(&mut self, text: &Mutf8) {
        self.0.extend_from_slice(&text.0);
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl Deref for Mutf8Buf {
    type Target = Mutf8;

    #[inline]
    fn deref(&self) -> &Mutf8 {
        Mutf8::new(&self.0)
    }
}

impl Borrow<Mutf8> for Mutf8Buf {
    #[inline]
    fn borrow(&self) -> &Mutf8 {
        self
    }
}

impl From<&str> for Mutf8Buf {
    fn from(text: &str) -> Mutf8Buf {
        Mutf8::encode(text).into_owned()
    }
}

impl From<&Mutf8> for Mutf8Buf {
    fn from(text: &Mutf8) -> Mutf8Buf {
        text.to_owned()
    }
}

/// Takes bytes that are already encoded.
impl From<Vec<u8>> for Mutf8Buf {
    fn from(bytes: Vec<u8>) -> Mutf8Buf {
        Mutf8Buf(bytes)
    }
}

impl Ord for Mutf8Buf {
    fn cmp(&self, other: &Mutf8Buf) -> Ordering {
        (**self).cmp(other)
    }
}

impl PartialOrd for Mutf8Buf {
    fn partial_cmp(&self, other: &Mutf8Buf) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Mutf8Buf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Mutf8Buf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_unit_survives_a_round_trip() {
        let text = Mutf8Buf::from_utf16(0..=u16::MAX);
        assert!(text.is_well_formed());
        assert!(text.utf16().eq(0..=u16::MAX));
    }

    #[test]
    fn strings_sort_by_code_unit() {
        let sorted = ["", "\0", "\0a", "\u{1}", "a", "é", "😀", "\u{ffff}"].map(Mutf8Buf::from);
        assert!(sorted.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn nul_and_surrogate_pairs_convert_to_and_from_rust() {
        let text = Mutf8::encode("\0😀");
        assert_eq!(text.as_bytes(), b"\xc0\x80\xed\xa0\xbd\xed\xb8\x80");
        assert_eq!(text.to_str(), "\0😀");
        assert!(*text == *"\0😀");
    }

    #[test]
    fn overlong_and_cut_sequences_are_malformed() {
        for bytes in [
            &b"\xc1\x81"[..],
            b"\xe0\x80\x80",
            b"\xe4\xb8",
            b"\x80",
            b"\0",
            b"\xf0\x9f\x98\x80",
        ] {
            assert!(!Mutf8::new(bytes).is_well_formed(), "{bytes:x?}");
        }
    }
}

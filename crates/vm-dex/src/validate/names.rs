//! The rules for the names of classes, fields and methods.
//!
//! - A simple name is not empty. It may hold ASCII letters and digits, `$`, `-`, `_`, spaces, and
//!   most characters from U+00A0 up. It may not hold unpaired surrogates, or characters in the
//!   ranges U+200B to U+200F, U+2028 to U+202E (both invisible) and U+FFF0 to U+FFFF.
//! - A class's name is simple names joined by `/`.
//! - A member's name is a simple name, or a simple name between `<` and `>`, such as `<init>`.
//!   Android also accepts `<>`.
//!
//! The format allows spaces from version 040 on, but Android accepts them in every version.

use crate::{Mutf8, descriptor};

/// The set of rules that a file's names must follow.
#[derive(Clone, Copy)]
pub(super) enum Names {
    /// The rules at the top of this module apply.
    Android,
    /// A member may have any name, and a class may have any name that can be written in a type
    /// descriptor. This is for dex that was converted from class files.
    Jvm,
}

impl Names {
    pub fn allows_descriptor(self, text: &Mutf8) -> bool {
        match (self, descriptor::element(text).as_bytes()) {
            (Names::Android, [b'L', name @ .., b';']) => {
                descriptor::dimensions(text) <= descriptor::MAX_DIMENSIONS
                    && name.split(|&byte| byte == b'/').all(is_simple_name)
            }
            _ => descriptor::is_valid(text),
        }
    }

    pub fn allows_member_name(self, text: &Mutf8) -> bool {
        match (self, text.as_bytes()) {
            (Names::Jvm, _) => true,
            (Names::Android, [b'<', inside @ .., b'>']) => {
                inside.is_empty() || is_simple_name(inside)
            }
            (Names::Android, name) => is_simple_name(name),
        }
    }
}

/// Returns whether `name` is a simple name, as the top of this module defines it.
#[inline]
fn is_simple_name(name: &[u8]) -> bool {
    if name
        .iter()
        .all(|&byte| IS_ASCII_NAME_BYTE[usize::from(byte)])
    {
        return !name.is_empty();
    }
    char::decode_utf16(Mutf8::new(name).utf16()).all(|decoded| decoded.is_ok_and(is_name_character))
}

/// Says for each byte whether it is an ASCII character that a name may hold. Nearly all names are
/// ASCII, and this table checks them without decoding.
static IS_ASCII_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte: u8 = 0;
    while byte.is_ascii() {
        table[byte as usize] = is_name_character(byte as char);
        byte += 1;
    }
    table
};

const fn is_name_character(character: char) -> bool {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '$' | '-' | '_' | ' ' => true,
        '\0'..='\u{9f}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{fff0}'..='\u{ffff}' => false,
        _ => true,
    }
}

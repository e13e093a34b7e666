//! Makes text from a program harmless to a terminal.
//!
//! Control characters can retitle a window, set the clipboard or hide earlier lines, and direction characters make
//! text read differently from what it is. Each becomes Java's escape, and a byte that is not UTF-8 becomes `\xNN`.
//! Tabs and line ends pass.

use std::fmt::Write;

/// Escapes a stream that comes in pieces, which may split a character or a CR LF.
#[derive(Default)]
pub struct Escaper {
    /// The end of the last piece, whose meaning depends on what follows.
    held: Vec<u8>,
}

impl Escaper {
    pub fn push(&mut self, piece: &[u8]) -> String {
        self.held.extend_from_slice(piece);
        let undecided = match self
            .held
            .utf8_chunks()
            .last()
            .map_or(&[][..], |chunk| chunk.invalid())
        {
            [] => usize::from(self.held.ends_with(b"\r")),
            tail if str::from_utf8(tail).is_err_and(|error| error.error_len().is_none()) => {
                tail.len()
            }
            _ => 0,
        };
        let rest = self.held.split_off(self.held.len() - undecided);
        for_terminal(&std::mem::replace(&mut self.held, rest))
    }

    /// Returns what was held back.
    pub fn flush(&mut self) -> String {
        for_terminal(&std::mem::take(&mut self.held))
    }
}

/// Escapes a whole text.
pub fn for_terminal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for (at, character) in chunk.valid().char_indices() {
            if is_harmless(character) || chunk.valid()[at..].starts_with("\r\n") {
                text.push(character);
            } else {
                let _ = write!(text, "\\u{:04x}", u32::from(character));
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

fn is_harmless(character: char) -> bool {
    match character {
        '\n' | '\t' => true,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            false
        }
        _ => !character.is_control(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_does_not_depend_on_where_the_stream_is_cut() {
        let stream = [
            "é\r\n\t\u{1b}[2J\u{9b}\u{202e}😀\r".as_bytes(),
            b"\x9b\xe2\x80",
        ]
        .concat();
        for cut in 0..stream.len() {
            let mut escaper = Escaper::default();
            let text =
                escaper.push(&stream[..cut]) + &escaper.push(&stream[cut..]) + &escaper.flush();
            assert_eq!(
                text,
                "é\r\n\t\\u001b[2J\\u009b\\u202e😀\\u000d\\x9b\\xe2\\x80"
            );
        }
    }
}

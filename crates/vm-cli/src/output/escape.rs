//! Escapes a program's text so that it is safe to show on a terminal.
//!
//! Control characters can change a window's title, set the clipboard or hide earlier lines.
//! Unicode's bidirectional controls can reorder the text on the screen. Each of these becomes a
//! Java escape, `\uNNNN`, and a byte that is not valid UTF-8 becomes `\xNN`. Tabs and line ends are
//! left as they are.

use std::fmt::Write;

/// Escapes a stream that arrives in pieces. A piece may end inside a character or between CR and
/// LF.
#[derive(Default)]
pub struct Escaper {
    /// The bytes at the end of the last piece that cannot be escaped until more bytes arrive.
    held: Vec<u8>,
}

impl Escaper {
    /// Adds a piece of the stream, and returns as much escaped text as is certain so far.
    pub fn push(&mut self, piece: &[u8]) -> String {
        self.held.extend_from_slice(piece);

        // Hold back the bytes whose meaning depends on the next piece: an incomplete UTF-8
        // character, or a final CR, which is left unescaped only if LF follows it.
        let last_chunk = self.held.utf8_chunks().last();
        let undecided = match last_chunk.map_or(&[][..], |chunk| chunk.invalid()) {
            [] => usize::from(self.held.ends_with(b"\r")),
            tail if str::from_utf8(tail).is_err_and(|error| error.error_len().is_none()) => {
                tail.len()
            }
            _ => 0,
        };

        let rest = self.held.split_off(self.held.len() - undecided);
        for_terminal(&std::mem::replace(&mut self.held, rest))
    }

    /// Escapes and returns the bytes that were held back.
    pub fn flush(&mut self) -> String {
        for_terminal(&std::mem::take(&mut self.held))
    }
}

/// Escapes a complete text.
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
        // Unicode's bidirectional controls.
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

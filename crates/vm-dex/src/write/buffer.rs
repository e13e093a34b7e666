//! Appends numbers to a vector of bytes, in the encodings that `crate::cursor` reads.

/// A buffer to which numbers can be appended. Numbers of fixed size are little-endian.
pub(super) trait Buffer {
    fn u16(&mut self, value: u16);
    fn u32(&mut self, value: u32);
    /// Appends an unsigned LEB128 number: seven bits in each byte, lowest first, with the top bit
    /// set in every byte but the last.
    fn uleb(&mut self, value: u32);
    /// Appends a signed LEB128 number.
    fn sleb(&mut self, value: i32);
    /// Pads with zeros to a multiple of `alignment`, and returns the new length.
    fn align(&mut self, alignment: usize) -> u32;
}

impl Buffer for Vec<u8> {
    fn u16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn uleb(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn sleb(&mut self, mut value: i32) {
        // Continue until the rest fits in the last byte, which holds a signed number of seven bits.
        while !(-0x40..0x40).contains(&value) {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8 & 0x7f);
    }

    fn align(&mut self, alignment: usize) -> u32 {
        self.resize(self.len().next_multiple_of(alignment), 0);
        self.len() as u32
    }
}

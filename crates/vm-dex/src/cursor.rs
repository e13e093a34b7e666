//! Bounds-checked reading of the numbers and tables that a dex file is made of.
//!
//! Numbers of fixed size are little-endian. Most others are in *LEB128*, which takes one to five
//! bytes. Each byte holds seven bits of the number, lowest first, and its top bit says whether
//! another byte follows. The unsigned form is ULEB128, and the sign-extended form is SLEB128:
//!
//! ```text
//! bytes    ULEB128   SLEB128
//! 01             1         1
//! 7f           127        -1
//! 80 01        128       128
//! ```

use crate::{DexError, Result};

/// The most items for which [`Cursor::repeat`] reserves room before it has read them.
const MAX_RESERVED_ITEMS: u32 = 1024;

/// A reader that moves forward through one item of the file, and names that item in its errors.
#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    /// The bytes from the current position to the end of the file.
    pub rest: &'a [u8],
    /// What error messages call the item, such as "a type list".
    what: &'static str,
    /// The offset of the item in the file.
    start: usize,
}

impl<'a> Cursor<'a> {
    /// Starts to read at offset `start`. If that is outside the file, the first read fails.
    #[inline]
    pub fn new(file: &'a [u8], start: usize, what: &'static str) -> Cursor<'a> {
        Cursor {
            rest: file.get(start..).unwrap_or_default(),
            what,
            start,
        }
    }

    /// Returns the error for an item that runs past the end of the file.
    #[inline]
    fn overrun(&self) -> DexError {
        DexError::OutOfBounds {
            what: self.what,
            offset: self.start,
        }
    }

    /// Returns an error that names the item, its offset and `problem`.
    #[cold]
    pub fn malformed(&self, problem: impl std::fmt::Display) -> DexError {
        DexError::Malformed(format!(
            "{} at offset {:#x}: {problem}",
            self.what, self.start
        ))
    }

    /// Reads the next `count` bytes.
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| self.overrun())
    }

    /// Reads a table of `count` rows, each of `N` bytes.
    #[inline]
    pub fn table<const N: usize>(&mut self, count: u32) -> Result<&'a [[u8; N]]> {
        let bytes = self.bytes((count as usize).saturating_mul(N))?;
        let (rows, _) = bytes.as_chunks();
        Ok(rows)
    }

    /// Reads a 32-bit count, and then a table of that many rows.
    pub fn counted_table<const N: usize>(&mut self) -> Result<&'a [[u8; N]]> {
        let count = self.u32()?;
        self.table(count)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.rest
            .split_off_first()
            .copied()
            .ok_or_else(|| self.overrun())
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        Ok(u32_at(self.bytes(4)?, 0))
    }

    /// Reads a LEB128 number. Returns its value without sign extension, and its width: seven bits
    /// for each byte read, up to 32.
    #[inline]
    fn leb128(&mut self) -> Result<(u32, u32)> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.u8()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((value, shift + 7));
            }
        }
        // As on Android, the fifth byte ends the number whatever its upper bits are.
        Ok((value | u32::from(self.u8()?) << 28, 32))
    }

    /// Reads an unsigned LEB128 number.
    #[inline]
    pub fn uleb(&mut self) -> Result<u32> {
        Ok(self.leb128()?.0)
    }

    /// Reads a signed LEB128 number.
    pub fn sleb(&mut self) -> Result<i32> {
        let (value, bits) = self.leb128()?;
        // Shifting left and back again copies the highest encoded bit into the bits above it.
        Ok((value << (32 - bits)) as i32 >> (32 - bits))
    }

    /// Reads an index that may be absent. The file stores the index plus one, and 0 for none.
    pub fn optional_index(&mut self) -> Result<Option<u32>> {
        Ok(self.uleb()?.checked_sub(1))
    }

    /// Reads the lengths of the four lists that class data starts with: static fields, instance
    /// fields, direct methods and virtual methods.
    #[inline]
    pub fn member_counts(&mut self) -> Result<[u32; 4]> {
        Ok([self.uleb()?, self.uleb()?, self.uleb()?, self.uleb()?])
    }

    /// Reads `count` items by calling `read`, which must consume at least one byte each time.
    ///
    /// The count comes from the file, so it is not trusted: a forged count cannot make this
    /// function reserve much memory.
    #[inline]
    pub fn repeat<T>(
        &mut self,
        count: u32,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if count as usize > self.rest.len() {
            return Err(self.overrun());
        }
        let mut items = Vec::with_capacity(count.min(MAX_RESERVED_ITEMS) as usize);
        for _ in 0..count {
            items.push(read(self)?);
        }
        Ok(items)
    }
}

/// Returns the 16-bit number at byte `at` of a row. Panics if the row is too short.
#[inline]
pub(crate) fn u16_at(row: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([row[at], row[at + 1]])
}

/// Returns the 32-bit number at byte `at` of a row. Panics if the row is too short.
#[inline]
pub(crate) fn u32_at(row: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([row[at], row[at + 1], row[at + 2], row[at + 3]])
}

/// Returns `index` if it lies inside a table of `count` rows. `what` names the table in the error.
#[inline]
pub(crate) fn check_index(what: &'static str, index: u32, count: u32) -> Result<u32> {
    if index < count {
        Ok(index)
    } else {
        Err(DexError::Index { what, index, count })
    }
}

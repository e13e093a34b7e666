//! Checked reads of the numbers and tables that a dex file is made of.

use crate::{DexError, Result};

/// A position inside one item of the file.
#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    what: &'static str,
    start: usize,
}

impl<'a> Cursor<'a> {
    /// `what` names the item in errors.
    #[inline]
    pub fn new(file: &'a [u8], start: usize, what: &'static str) -> Cursor<'a> {
        Cursor {
            rest: file.get(start..).unwrap_or_default(),
            what,
            start,
        }
    }

    #[inline]
    fn overrun(&self) -> DexError {
        DexError::OutOfBounds {
            what: self.what,
            offset: self.start,
        }
    }

    #[cold]
    pub fn malformed(&self, problem: impl std::fmt::Display) -> DexError {
        DexError::Malformed(format!(
            "{} at offset {:#x}: {problem}",
            self.what, self.start
        ))
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| self.overrun())
    }

    /// `count` rows of `N` bytes.
    #[inline]
    pub fn table<const N: usize>(&mut self, count: u32) -> Result<&'a [[u8; N]]> {
        Ok(self
            .bytes((count as usize).saturating_mul(N))?
            .as_chunks()
            .0)
    }

    /// A table that follows its 32-bit count.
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

    /// The bits of a LEB128 number, and how many there are.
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

    #[inline]
    pub fn uleb(&mut self) -> Result<u32> {
        Ok(self.leb128()?.0)
    }

    pub fn sleb(&mut self) -> Result<i32> {
        let (value, bits) = self.leb128()?;
        Ok((value << (32 - bits)) as i32 >> (32 - bits))
    }

    /// An index stored plus one, so that zero means none.
    pub fn optional_index(&mut self) -> Result<Option<u32>> {
        Ok(self.uleb()?.checked_sub(1))
    }

    /// Reads the lengths of the four lists that class data starts with.
    #[inline]
    pub fn member_counts(&mut self) -> Result<[u32; 4]> {
        Ok([self.uleb()?, self.uleb()?, self.uleb()?, self.uleb()?])
    }

    /// Reads `count` items, each of at least one byte, so that a forged count reserves nothing.
    #[inline]
    pub fn repeat<T>(
        &mut self,
        count: u32,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if count as usize > self.rest.len() {
            return Err(self.overrun());
        }
        let mut items = Vec::with_capacity(count.min(1024) as usize);
        for _ in 0..count {
            items.push(read(self)?);
        }
        Ok(items)
    }
}

/// A column of a row whose size is known.
#[inline]
pub(crate) fn u16_at(row: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([row[at], row[at + 1]])
}

#[inline]
pub(crate) fn u32_at(row: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([row[at], row[at + 1], row[at + 2], row[at + 3]])
}

#[inline]
pub(crate) fn check_index(what: &'static str, index: u32, count: u32) -> Result<u32> {
    if index < count {
        Ok(index)
    } else {
        Err(DexError::Index { what, index, count })
    }
}

//! Bit sets of registers, and tables that hold one such set for each instruction.
//!
//! A set is a slice of 32-bit words. Register `r` is bit `r % 32` of word `r / 32`.

use vm_dex::Reg;

/// The number of registers that one word of a set covers.
const WORD_BITS: usize = u32::BITS as usize;

/// A set of registers, borrowed from the analysis that computed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet<'a>(pub(crate) &'a [u32]);

impl<'a> RegSet<'a> {
    #[inline]
    pub fn contains(self, register: Reg) -> bool {
        let register = usize::from(register);
        self.0
            .get(register / WORD_BITS)
            .is_some_and(|word| (word >> (register % WORD_BITS)) & 1 != 0)
    }

    /// Iterates over the registers in ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> + 'a {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                if rest == 0 {
                    return None;
                }
                let bit = rest.trailing_zeros();
                // Clear the lowest bit that is set.
                rest &= rest - 1;
                Some((WORD_BITS * index + bit as usize) as Reg)
            })
        })
    }
}

/// A table in which each row is a set of registers. All rows share one allocation.
#[derive(Clone, Debug)]
pub(crate) struct RegSetTable {
    words: Vec<u32>,
    /// The number of words in each row.
    row_words: usize,
}

impl RegSetTable {
    /// Creates a table of empty sets.
    pub fn new(rows: usize, registers: usize) -> RegSetTable {
        let row_words = registers.div_ceil(WORD_BITS);
        RegSetTable {
            words: vec![0; rows * row_words],
            row_words,
        }
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.words[row * self.row_words..][..self.row_words]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [u32] {
        &mut self.words[row * self.row_words..][..self.row_words]
    }
}

/// Adds `register` to the set `row` if `member` is true, and removes it otherwise.
#[inline]
pub(crate) fn assign(row: &mut [u32], register: usize, member: bool) {
    let word = &mut row[register / WORD_BITS];
    let bit = register % WORD_BITS;
    *word = (*word & !(1 << bit)) | (u32::from(member) << bit);
}

/// Replaces `row` with its union with `other`.
#[inline]
pub(crate) fn add_all(row: &mut [u32], other: &[u32]) {
    for (word, other) in row.iter_mut().zip(other) {
        *word |= other;
    }
}

/// Replaces `row` with its intersection with `other`.
#[inline]
pub(crate) fn keep_only(row: &mut [u32], other: &[u32]) {
    for (word, other) in row.iter_mut().zip(other) {
        *word &= other;
    }
}

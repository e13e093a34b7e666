//! Sets of registers, and tables of them.

use vm_dex::Reg;

/// A set of registers, borrowed from the analysis that found it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet<'a>(pub(crate) &'a [u32]);

impl<'a> RegSet<'a> {
    #[inline]
    pub fn contains(self, register: Reg) -> bool {
        self.0
            .get(usize::from(register / 32))
            .is_some_and(|word| word >> (register % 32) & 1 != 0)
    }

    /// In ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> + 'a {
        self.0.iter().enumerate().flat_map(|(n, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| rest.trailing_zeros())?;
                rest &= rest - 1;
                Some((32 * n as u32 + bit) as Reg)
            })
        })
    }
}

/// Rows of one bit for each register.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    words: Vec<u32>,
    row_words: usize,
}

impl Table {
    pub fn new(rows: usize, registers: usize) -> Table {
        let row_words = registers.div_ceil(32);
        Table {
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

#[inline]
pub(crate) fn assign(row: &mut [u32], register: usize, member: bool) {
    let (word, bit) = (&mut row[register / 32], register % 32);
    *word = *word & !(1 << bit) | u32::from(member) << bit;
}

#[inline]
pub(crate) fn add_all(row: &mut [u32], other: &[u32]) {
    row.iter_mut()
        .zip(other)
        .for_each(|(word, other)| *word |= other);
}

#[inline]
pub(crate) fn keep_only(row: &mut [u32], other: &[u32]) {
    row.iter_mut()
        .zip(other)
        .for_each(|(word, other)| *word &= other);
}

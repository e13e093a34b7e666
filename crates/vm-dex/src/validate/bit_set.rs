//! A compact set of offsets or indices, which the validator uses to remember what it has seen.

const WORD_BITS: usize = u64::BITS as usize;

/// A set of small numbers, with one bit for each. It grows as numbers are inserted.
#[derive(Default)]
pub(super) struct BitSet(Vec<u64>);

impl BitSet {
    /// Adds a number, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, number: usize) -> bool {
        let is_new = !self.contains(number);
        if number / WORD_BITS >= self.0.len() {
            self.0.resize(number / WORD_BITS + 1, 0);
        }
        self.0[number / WORD_BITS] |= 1 << (number % WORD_BITS);
        is_new
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0
            .get(number / WORD_BITS)
            .is_some_and(|word| word >> (number % WORD_BITS) & 1 == 1)
    }
}

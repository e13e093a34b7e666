//! A set of small numbers, with one bit for each.

#[derive(Default)]
pub(super) struct BitSet(Vec<u64>);

impl BitSet {
    /// Adds a number, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, number: usize) -> bool {
        let is_new = !self.contains(number);
        if number / 64 >= self.0.len() {
            self.0.resize(number / 64 + 1, 0);
        }
        self.0[number / 64] |= 1 << (number % 64);
        is_new
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0
            .get(number / 64)
            .is_some_and(|word| word >> (number % 64) & 1 == 1)
    }
}

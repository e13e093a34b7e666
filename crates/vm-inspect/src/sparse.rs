//! A large array that takes memory only where it is used, and is read without a lock.

use std::sync::OnceLock;

/// Its elements are made `CHUNK` at a time.
pub struct Sparse<T, const CHUNK: usize>(Box<[OnceLock<Box<[T]>>]>);

impl<T: Default, const CHUNK: usize> Sparse<T, CHUNK> {
    pub fn new(length: usize) -> Self {
        Sparse(
            (0..length.div_ceil(CHUNK))
                .map(|_| OnceLock::new())
                .collect(),
        )
    }

    pub fn at(&self, index: usize) -> &T {
        &self.0[index / CHUNK].get_or_init(|| (0..CHUNK).map(|_| T::default()).collect())
            [index % CHUNK]
    }

    /// `None` stands for an element that still has its default.
    pub fn get(&self, index: usize) -> Option<&T> {
        Some(&self.0[index / CHUNK].get()?[index % CHUNK])
    }

    /// The elements made so far.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(OnceLock::get).flatten()
    }
}

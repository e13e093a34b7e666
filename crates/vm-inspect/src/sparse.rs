//! A large array that takes memory only where it is used, and that can be read without a lock.

use std::sync::OnceLock;

/// An array whose elements are created on first use, `CHUNK` at a time, with their default value.
pub struct Sparse<T, const CHUNK: usize>(Box<[OnceLock<Box<[T]>>]>);

impl<T: Default, const CHUNK: usize> Sparse<T, CHUNK> {
    pub fn new(length: usize) -> Self {
        Sparse(
            (0..length.div_ceil(CHUNK))
                .map(|_| OnceLock::new())
                .collect(),
        )
    }

    /// Returns the element at `index`, and creates its chunk if necessary.
    pub fn at(&self, index: usize) -> &T {
        &self.0[index / CHUNK].get_or_init(|| (0..CHUNK).map(|_| T::default()).collect())
            [index % CHUNK]
    }

    /// Returns the element at `index`, or `None` if its chunk has not been created.
    pub fn get(&self, index: usize) -> Option<&T> {
        Some(&self.0[index / CHUNK].get()?[index % CHUNK])
    }

    /// Returns the elements of the chunks that have been created.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(OnceLock::get).flatten()
    }
}

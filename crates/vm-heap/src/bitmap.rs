//! One bit for each place where an object can start.
//!
//! Any thread may read, but a word has one writer at a time, so no write needs a locked instruction. The marker alone
//! writes marks. A word of live bits belongs to the thread that claimed its addresses, or else to the sweeper.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::object::{ALIGNMENT, ObjRef};

/// The bytes of heap that one word describes.
pub(crate) const BYTES_PER_WORD: u32 = u64::BITS * ALIGNMENT;

/// Entry n has every nth bit set, from bit 0.
static STRIDES: [u64; u64::BITS as usize] = {
    let mut patterns = [0; _];
    let mut stride = 1;
    while stride < patterns.len() {
        let mut bit = 0;
        while bit < patterns.len() {
            patterns[stride] |= 1 << bit;
            bit += stride;
        }
        stride += 1;
    }
    patterns
};

#[derive(Clone, Copy)]
pub(crate) struct Bitmap<'a>(&'a [AtomicU64]);

#[inline(always)]
fn bit_of(at: u32) -> u32 {
    at / ALIGNMENT % u64::BITS
}

impl<'a> Bitmap<'a> {
    #[inline(always)]
    pub fn new(words: &'a [AtomicU64]) -> Bitmap<'a> {
        Bitmap(words)
    }

    #[inline(always)]
    fn word(self, at: u32) -> &'a AtomicU64 {
        &self.0[(at / BYTES_PER_WORD) as usize]
    }

    #[inline(always)]
    fn add(self, at: u32, bits: u64) {
        let word = self.word(at);
        word.store(word.load(Relaxed) | bits, Relaxed);
    }

    /// The words that describe `range`, which is whole pages.
    #[inline(always)]
    pub fn words(self, range: Range<u32>) -> &'a [AtomicU64] {
        &self.0[(range.start / BYTES_PER_WORD) as usize..(range.end / BYTES_PER_WORD) as usize]
    }

    #[inline(always)]
    pub fn get(self, at: u32) -> bool {
        self.word(at).load(Relaxed) >> bit_of(at) & 1 != 0
    }

    /// Sets a bit, and says whether it was clear.
    #[inline(always)]
    pub fn set(self, at: u32) -> bool {
        let word = self.word(at);
        let (old, bit) = (word.load(Relaxed), 1 << bit_of(at));
        if old & bit == 0 {
            word.store(old | bit, Relaxed);
        }
        old & bit == 0
    }

    /// Sets the bit of each `size`-byte cell in `cells`, a word at a time.
    #[inline]
    pub fn set_cells(self, cells: Range<u32>, size: u32) {
        let pattern = STRIDES
            .get((size / ALIGNMENT) as usize)
            .copied()
            .unwrap_or(1);
        let mut at = cells.start;
        while at < cells.end {
            let word_start = at - at % BYTES_PER_WORD;
            let mut bits = pattern << bit_of(at);
            if cells.end - word_start < BYTES_PER_WORD {
                bits &= !(u64::MAX << bit_of(cells.end));
            }
            self.add(at, bits);
            at = word_start + bits.ilog2() * ALIGNMENT + size;
        }
    }

    /// Clears whole pages, without dirtying a page of the bitmap that is clear already.
    pub fn clear(self, pages: Range<u32>) {
        self.words(pages)
            .iter()
            .filter(|word| word.load(Relaxed) != 0)
            .for_each(|word| word.store(0, Relaxed));
    }

    /// Each word that overlaps `range`, with its first address, and without the bits outside the range.
    #[inline(always)]
    fn clipped(self, range: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
        (range.start / BYTES_PER_WORD..range.end.div_ceil(BYTES_PER_WORD)).map(move |index| {
            let start = index * BYTES_PER_WORD;
            let mut bits = self.word(start).load(Relaxed);
            if start < range.start {
                bits &= u64::MAX << bit_of(range.start);
            }
            if range.end - start < BYTES_PER_WORD {
                bits &= !(u64::MAX << bit_of(range.end));
            }
            (start, bits)
        })
    }

    #[inline]
    pub fn count(self, range: Range<u32>) -> u32 {
        self.clipped(range)
            .filter(|&(_, bits)| bits != 0)
            .map(|(_, bits)| bits.count_ones())
            .sum()
    }

    #[inline]
    pub fn first(self, range: Range<u32>) -> Option<u32> {
        self.clipped(range)
            .find(|&(_, bits)| bits != 0)
            .map(|(start, bits)| start + bits.trailing_zeros() * ALIGNMENT)
    }

    /// Visits the objects that start in `range`, in address order.
    #[inline]
    pub fn for_each(self, range: Range<u32>, mut visit: impl FnMut(ObjRef)) {
        self.clipped(range)
            .for_each(|(start, bits)| for_each_bit(start, bits, &mut visit));
    }
}

/// Visits the objects named by `bits`, a word that describes the heap from `start`.
#[inline(always)]
pub(crate) fn for_each_bit(start: u32, mut bits: u64, mut visit: impl FnMut(ObjRef)) {
    while bits != 0 {
        visit(ObjRef::at(start + bits.trailing_zeros() * ALIGNMENT));
        bits &= bits - 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SizeClass;

    #[test]
    fn setting_a_run_sets_its_cells_and_nothing_else() {
        for size in (0..SizeClass::COUNT).map(|index| SizeClass::from_index(index).cell_size()) {
            for (first, count) in [(0, 1), (1, 0), (3, 2), (5, 64), (7, 131)] {
                let words: Vec<AtomicU64> = (0..5000).map(|_| AtomicU64::new(0)).collect();
                let (bitmap, start) = (Bitmap::new(&words), 4096 + first * size);
                bitmap.set_cells(start..start + count * size, size);
                let mut found = Vec::new();
                bitmap.for_each(0..5000 * BYTES_PER_WORD, |object| found.push(object.bits()));
                assert_eq!(
                    found,
                    (0..count)
                        .map(|cell| start + cell * size)
                        .collect::<Vec<_>>()
                );
            }
        }
    }
}

//! A bitmap that is stored apart from the heap, with one bit for each address at which an object
//! can start. The heap has two such bitmaps. The *live bits* say which objects are allocated, and
//! the *marks* say which of them the collector has reached.
//!
//! Any thread may read a bitmap, but each word has only one writer at a time, so no write needs a
//! locked instruction. Marks are written by the thread that holds the marker's mutex. A word of
//! live bits is written by the thread whose allocation buffer covers it, or else by the sweeper.
//!
//! The accesses are relaxed. The right to write a word passes from one thread to the next through
//! the marker's mutex, the allocator's lock or a stop-the-world pause. Each of those makes the
//! first thread's writes visible to the second.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::object::{ALIGNMENT, HeapAddr, ObjRef};

/// The bytes of heap that one word describes.
pub(crate) const BYTES_PER_WORD: u32 = u64::BITS * ALIGNMENT;

/// The patterns that set many cells' bits at once. Entry n has every nth bit set, starting with bit
/// 0.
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

/// A view of the live bitmap or of the mark bitmap, indexed by heap address.
#[derive(Clone, Copy)]
pub(crate) struct Bitmap<'a>(&'a [AtomicU64]);

/// Returns the position of the bit for `at` within its word.
#[inline(always)]
fn bit_of(at: HeapAddr) -> u32 {
    at / ALIGNMENT % u64::BITS
}

impl<'a> Bitmap<'a> {
    #[inline(always)]
    pub fn new(words: &'a [AtomicU64]) -> Bitmap<'a> {
        Bitmap(words)
    }

    #[inline(always)]
    fn word(self, at: HeapAddr) -> &'a AtomicU64 {
        &self.0[(at / BYTES_PER_WORD) as usize]
    }

    /// Sets `bits` in the word that describes `at`.
    #[inline(always)]
    fn add(self, at: HeapAddr, bits: u64) {
        let word = self.word(at);
        word.store(word.load(Relaxed) | bits, Relaxed);
    }

    /// Returns the words that describe `range`, which must be whole pages.
    #[inline(always)]
    pub fn words(self, range: Range<HeapAddr>) -> &'a [AtomicU64] {
        &self.0[(range.start / BYTES_PER_WORD) as usize..(range.end / BYTES_PER_WORD) as usize]
    }

    #[inline(always)]
    pub fn get(self, at: HeapAddr) -> bool {
        self.word(at).load(Relaxed) >> bit_of(at) & 1 != 0
    }

    /// Sets the bit for `at`, and returns whether it was clear before.
    #[inline(always)]
    pub fn set(self, at: HeapAddr) -> bool {
        let word = self.word(at);
        let old = word.load(Relaxed);
        let bit = 1 << bit_of(at);
        if old & bit == 0 {
            word.store(old | bit, Relaxed);
        }
        old & bit == 0
    }

    /// Sets the bit of each `size`-byte cell in `cells`, a word at a time.
    #[inline]
    pub fn set_cells(self, cells: Range<HeapAddr>, size: u32) {
        // A cell that is too large for the table has at most one bit in any word.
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
            // Continue with the cell after the last one that this word holds.
            at = word_start + bits.ilog2() * ALIGNMENT + size;
        }
    }

    /// Clears the bits of whole pages. It does not write to a word that is clear already, so that
    /// untouched pages of the bitmap stay untouched.
    pub fn clear(self, pages: Range<HeapAddr>) {
        for word in self.words(pages) {
            if word.load(Relaxed) != 0 {
                word.store(0, Relaxed);
            }
        }
    }

    /// Yields a pair for each bitmap word that overlaps `range`. The pair holds the first heap
    /// address that the word describes, and the word with the bits outside `range` cleared.
    #[inline(always)]
    fn clipped(self, range: Range<HeapAddr>) -> impl Iterator<Item = (HeapAddr, u64)> {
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

    /// Returns how many bits are set in `range`.
    #[inline]
    pub fn count(self, range: Range<HeapAddr>) -> u32 {
        self.clipped(range)
            .filter(|&(_, bits)| bits != 0)
            .map(|(_, bits)| bits.count_ones())
            .sum()
    }

    /// Returns the lowest address in `range` whose bit is set.
    #[inline]
    pub fn first(self, range: Range<HeapAddr>) -> Option<HeapAddr> {
        self.clipped(range)
            .find(|&(_, bits)| bits != 0)
            .map(|(start, bits)| start + bits.trailing_zeros() * ALIGNMENT)
    }

    /// Visits the objects that start in `range`, in address order.
    #[inline]
    pub fn for_each(self, range: Range<HeapAddr>, mut visit: impl FnMut(ObjRef)) {
        self.clipped(range)
            .for_each(|(start, bits)| for_each_bit(start, bits, &mut visit));
    }
}

/// Visits the object of each set bit in the bitmap word `bits`. Bit 0 stands for the address
/// `start`.
#[inline(always)]
pub(crate) fn for_each_bit(start: HeapAddr, mut bits: u64, mut visit: impl FnMut(ObjRef)) {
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
    fn set_cells_sets_the_bit_of_each_cell_and_no_other() {
        for size in (0..SizeClass::COUNT).map(|index| SizeClass::from_index(index).cell_size()) {
            for (first, count) in [(0, 1), (1, 0), (3, 2), (5, 64), (7, 131)] {
                let words: Vec<AtomicU64> = (0..5000).map(|_| AtomicU64::new(0)).collect();
                let bitmap = Bitmap::new(&words);
                let start = 4096 + first * size;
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

//! Records when each place is occupied, so that the allocator can test whether a place is free
//! throughout a value's live range.
//!
//! A place is a register in the allocator's numbering, and a position is a point in the code as
//! `live_ranges` numbers them. A live range is the set of positions at which a value is still
//! needed.

use std::ops::Range;

use super::live_ranges::LiveRange;
use crate::budget::Budget;
use crate::error::Result;

/// A bit matrix with one row for each place and one bit for each position. It grows as places are
/// reserved.
pub struct Occupancy {
    bits: Vec<u64>,
    /// The number of `u64` words in one row.
    row_words: usize,
}

impl Occupancy {
    /// Returns an empty matrix for the positions below `end`.
    pub fn new(end: u32) -> Occupancy {
        Occupancy {
            bits: Vec::new(),
            row_words: end.div_ceil(64) as usize,
        }
    }

    /// Returns one more than the highest place that has been reserved.
    pub fn place_count(&self) -> usize {
        self.bits.len() / self.row_words
    }

    /// Returns whether all of `places` are unoccupied throughout `live_range`.
    pub fn is_free(&self, mut places: Range<usize>, live_range: &LiveRange) -> bool {
        places.all(|place| {
            let Some(row) = self
                .bits
                .get(place * self.row_words..(place + 1) * self.row_words)
            else {
                return true;
            };
            live_range
                .0
                .iter()
                .all(|interval| masks(interval).all(|(word, mask)| row[word] & mask == 0))
        })
    }

    /// Marks `places` as occupied throughout `live_range`.
    pub fn reserve(
        &mut self,
        places: Range<usize>,
        live_range: &LiveRange,
        budget: &mut Budget,
    ) -> Result<()> {
        let added = (places.end * self.row_words).saturating_sub(self.bits.len());
        // The budget limits the time and memory of a conversion. It is counted in steps, and one
        // step pays for four bytes of memory. Each new eight-byte `u64` costs two steps.
        budget.spend(2 * added)?;
        self.bits.resize(self.bits.len() + added, 0);
        for place in places {
            for (word, mask) in live_range.0.iter().flat_map(masks) {
                self.bits[place * self.row_words + word] |= mask;
            }
        }
        Ok(())
    }
}

/// Splits `interval` over the 64-bit words of a row. For each word that the interval overlaps,
/// returns the word's index in the row and a mask of the bits that lie in the interval.
fn masks(interval: &Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    let first = interval.start as usize;
    let last = interval.end as usize - 1;
    (first / 64..last / 64 + 1).map(move |word| {
        let from = if word == first / 64 {
            u64::MAX << (first % 64)
        } else {
            u64::MAX
        };
        let to = if word == last / 64 {
            u64::MAX >> (63 - last % 64)
        } else {
            u64::MAX
        };
        (word, from & to)
    })
}

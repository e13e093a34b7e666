//! Which registers are taken when.

use std::ops::Range;

use super::lifetimes::Lifetime;
use crate::budget::Budget;
use crate::error::Result;

/// A row of bits for each place, with a bit for each moment.
pub struct Timetable {
    bits: Vec<u64>,
    row: usize,
}

impl Timetable {
    pub fn new(end: u32) -> Timetable {
        Timetable {
            bits: Vec::new(),
            row: end.div_ceil(64) as usize,
        }
    }

    /// One more than the last place that was ever booked.
    pub fn len(&self) -> usize {
        self.bits.len() / self.row
    }

    pub fn is_free(&self, mut places: Range<usize>, lifetime: &Lifetime) -> bool {
        places.all(|place| {
            let Some(row) = self.bits.get(place * self.row..(place + 1) * self.row) else {
                return true;
            };
            lifetime
                .0
                .iter()
                .all(|span| masks(span).all(|(word, mask)| row[word] & mask == 0))
        })
    }

    pub fn book(
        &mut self,
        places: Range<usize>,
        lifetime: &Lifetime,
        budget: &mut Budget,
    ) -> Result<()> {
        let added = (places.end * self.row).saturating_sub(self.bits.len());
        budget.spend(2 * added)?;
        self.bits.resize(self.bits.len() + added, 0);
        for place in places {
            for (word, mask) in lifetime.0.iter().flat_map(masks) {
                self.bits[place * self.row + word] |= mask;
            }
        }
        Ok(())
    }
}

/// The words that a span touches, with its bits in each.
fn masks(span: &Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (span.start as usize, span.end as usize - 1);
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

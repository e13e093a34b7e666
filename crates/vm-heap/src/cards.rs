//! The collector's side of the card table, and the mod-union table.
//!
//! The rule, whenever threads are at safepoints and the mark stack is empty: a marked object that refers to an unmarked
//! one is on a card that is not clean, or on a mod-union card. So whoever cleans a card while threads run must then
//! scan it. Cards are read and changed eight at a time, and handled by the page.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::memory::{CARD_DIRTY, CARD_SHIFT};
use crate::size_class::PAGE_SIZE;

/// A card that was dirty when a young collection began.
const CARD_AGED: u8 = CARD_DIRTY - 1;
/// The low bit of each of a word's cards.
const LOW_BITS: u64 = u64::from_ne_bytes([1; 8]);
// The word-wide tests below rest on these bits.
const _: () = assert!(CARD_DIRTY & 0x51 == 0x50 && CARD_AGED & 0x51 == 0x41);
const WORDS_PER_PAGE: usize = (PAGE_SIZE as usize >> CARD_SHIFT) / 8;

/// Some of the 32 cards of one page.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageCards {
    pub page: u32,
    mask: u32,
}

impl PageCards {
    /// The heap addresses of each group of neighbouring cards.
    pub fn ranges(self) -> impl Iterator<Item = Range<u32>> {
        let mut mask = u64::from(self.mask);
        std::iter::from_fn(move || {
            let first = (mask != 0).then(|| mask.trailing_zeros())?;
            let end = first + (mask >> first).trailing_ones();
            mask &= u64::MAX << end;
            Some(self.page + (first << CARD_SHIFT)..self.page + (end << CARD_SHIFT))
        })
    }
}

/// One bit for each card of `word` that is dirty or aged.
fn unclean(word: u64) -> u32 {
    ((word.to_le() >> 6 & LOW_BITS).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32
}

#[derive(Clone, Copy)]
pub(crate) struct CardTable<'a>(&'a [[AtomicU64; WORDS_PER_PAGE]]);

impl<'a> CardTable<'a> {
    pub fn new(words: &'a [AtomicU64]) -> CardTable<'a> {
        CardTable(words.as_chunks().0)
    }

    pub fn is_clean(self, at: u32) -> bool {
        let card = (at % PAGE_SIZE) >> CARD_SHIFT;
        unclean(self.0[(at / PAGE_SIZE) as usize][card as usize / 8].load(Relaxed)) >> (card % 8)
            & 1
            == 0
    }

    /// Visits each page below `end` that has an unclean card. Most have none, so that test is what must be quick.
    #[inline(always)]
    fn for_each_unclean(self, end: u32, mut visit: impl FnMut(u32, &[AtomicU64; WORDS_PER_PAGE])) {
        const GROUP: usize = 8;
        let any_unclean =
            |words: &[AtomicU64]| words.iter().fold(0, |all, word| all | word.load(Relaxed)) != 0;
        let groups = &self.0.as_chunks::<GROUP>().0[..((end / PAGE_SIZE) as usize).div_ceil(GROUP)];
        for (index, group) in groups
            .iter()
            .enumerate()
            .filter(|(_, group)| any_unclean(group.as_flattened()))
        {
            for (page, words) in (index * GROUP..)
                .zip(group)
                .filter(|(_, words)| any_unclean(*words))
            {
                visit(page as u32 * PAGE_SIZE, words);
            }
        }
    }

    /// Applies `change`, which returns what it found, to each word of a page. Returns the cards that were unclean.
    #[inline(always)]
    fn update(page: u32, words: &[AtomicU64], change: impl Fn(&AtomicU64) -> u64) -> PageCards {
        PageCards {
            page,
            mask: (0..).zip(words).fold(0, |mask, (index, word)| {
                mask | unclean(change(word)) << (8 * index)
            }),
        }
    }

    /// With threads suspended: ages the dirty cards of each page that `needs_scan`, and cleans those of the rest.
    pub fn age(
        self,
        end: u32,
        needs_scan: impl Fn(u32) -> bool,
        mut found: impl FnMut(PageCards, bool),
    ) {
        self.for_each_unclean(end, |page, words| {
            let keep = needs_scan(page);
            let cards = Self::update(page, words, |word| {
                let old = word.load(Relaxed);
                word.store(if keep { old - (old >> 4 & LOW_BITS) } else { 0 }, Relaxed);
                old
            });
            found(cards, keep);
        });
    }

    /// Cleans the cards of `page` that no thread has dirtied since they were aged.
    pub fn clean_aged(self, page: u32) {
        for word in &self.0[(page / PAGE_SIZE) as usize] {
            let without_aged =
                |old: u64| (old & LOW_BITS != 0).then(|| old & !((old & LOW_BITS) * 0xFF));
            let _ = word.fetch_update(SeqCst, Relaxed, without_aged);
        }
    }

    /// Cleans every card while threads run. The swap is a fence, so a scan that follows sees each store whose card
    /// mark it wiped out.
    pub fn preclean(self, end: u32, mut found: impl FnMut(PageCards)) {
        self.for_each_unclean(end, |page, words| {
            found(Self::update(page, words, |word| {
                if word.load(Relaxed) == 0 {
                    0
                } else {
                    word.swap(0, SeqCst)
                }
            }));
        });
    }
}

/// One bit for each card of the zygote space that was ever dirty: where pointers into the app space can be.
#[derive(Default)]
pub(crate) struct ModUnion(Vec<u32>);

impl ModUnion {
    pub fn new(zygote_end: u32) -> ModUnion {
        ModUnion(vec![0; (zygote_end / PAGE_SIZE) as usize])
    }

    /// Notes cards that are being aged or cleaned, if they are in the zygote space.
    #[inline]
    pub fn record(&mut self, cards: PageCards) {
        if let Some(mask) = self.0.get_mut((cards.page / PAGE_SIZE) as usize) {
            *mask |= cards.mask;
        }
    }

    pub fn contains(&self, at: u32) -> bool {
        self.0
            .get((at / PAGE_SIZE) as usize)
            .is_some_and(|mask| mask >> ((at % PAGE_SIZE) >> CARD_SHIFT) & 1 != 0)
    }

    pub fn pages(&self) -> impl Iterator<Item = PageCards> {
        (0..)
            .zip(&self.0)
            .filter(|&(_, &mask)| mask != 0)
            .map(|(index, &mask)| PageCards {
                page: index * PAGE_SIZE,
                mask,
            })
    }

    /// The table's size for a zygote space that ends at `zygote_end`.
    pub fn bytes(zygote_end: u32) -> usize {
        (zygote_end / PAGE_SIZE) as usize * size_of::<u32>()
    }
}

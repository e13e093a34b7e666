//! Card marking: the collector's side of the card table, and the mod-union table.
//!
//! # Definitions
//!
//! A *card* is a byte that stands for 128 bytes of heap. It is in one of three states:
//!
//! - *Clean*: the collector has seen every reference that was stored there.
//! - *Dirty*: the write barrier has recorded a reference store there.
//! - *Aged*: it was dirty when a pause began, and the marker is about to scan it. A new store makes
//!   it dirty again.
//!
//! A card that is dirty or aged is *unclean*. The *mod-union table* remembers each card of the
//! zygote space (the objects made during boot) that has ever been dirty, even after the card is
//! cleaned.
//!
//! # The rule
//!
//! If a marked object refers strongly to an unmarked one, then the card of that slot is unclean or
//! is in the mod-union table. A collection that keeps existing marks therefore has to trace only
//! from the roots and from these cards. That applies to young and partial collections, and to the
//! *remark*, which is the final pause of a concurrent collection.
//!
//! # When it holds
//!
//! - Between collections it holds whenever threads are at safepoints, because the barrier follows
//!   each store before the next safepoint.
//! - During marking it lapses for the objects and cards that the marker has queued. Code that
//!   cleans a card must queue it for scanning, unless no marked object lies on its page.
//! - At the remark it holds again, because threads are stopped and the marker's queues are empty.
//!
//! For example, an old object A is given a new object B, which dirties A's card. The next young
//! collection ages the card, scans A, marks B and cleans the card. If a thread stores to A again in
//! the meantime, the card is dirty instead of aged, and stays so until it is scanned again.
//!
//! For speed, cards are read and changed eight at a time, as one 64-bit word. The marker's queue
//! has one entry for all the queued cards of a page.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::object::HeapAddr;
use crate::object::memory::{CARD_DIRTY, CARD_SHIFT};
use crate::object::size_class::PAGE_SIZE;

/// The bytes of heap that one card stands for.
pub(crate) const CARD_SIZE: usize = 1 << CARD_SHIFT;
const CARDS_PER_WORD: usize = size_of::<u64>();
const WORDS_PER_PAGE: usize = PAGE_SIZE as usize / CARD_SIZE / CARDS_PER_WORD;

/// The value of an aged card. A clean card is 0.
const CARD_AGED: u8 = CARD_DIRTY - 1;
/// The position of a bit that is set in both a dirty and an aged card.
const UNCLEAN_BIT: u32 = 6;
/// The position of a bit that is set only in a dirty card.
const DIRTY_BIT: u32 = 4;
/// The position of a bit that is set only in an aged card.
const AGED_BIT: u32 = 0;

const _: () = {
    let tested = 1 << UNCLEAN_BIT | 1 << DIRTY_BIT | 1 << AGED_BIT;
    assert!(CARD_DIRTY & tested == 1 << UNCLEAN_BIT | 1 << DIRTY_BIT);
    assert!(CARD_AGED & tested == 1 << UNCLEAN_BIT | 1 << AGED_BIT);
};

/// Returns a word in which each byte is 1 if that card of `word` has `bit` set, and 0 if not.
#[inline(always)]
fn cards_with(bit: u32, word: u64) -> u64 {
    word >> bit & u64::from_ne_bytes([1; CARDS_PER_WORD])
}

/// Returns a mask in which bit n is set if card n of `word` is unclean.
fn unclean_mask(word: u64) -> u32 {
    /// Multiplying by this moves the low bit of byte n to bit n of the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    (cards_with(UNCLEAN_BIT, word.to_le()).wrapping_mul(GATHER) >> (u64::BITS - u8::BITS)) as u32
}

/// Returns the number of the page that `at` lies on, and the number of its card within that page.
fn locate(at: HeapAddr) -> (usize, usize) {
    (
        (at / PAGE_SIZE) as usize,
        (at % PAGE_SIZE) as usize / CARD_SIZE,
    )
}

/// A subset of the 32 cards of one page.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageCards {
    /// The address of the page.
    pub page: HeapAddr,
    /// Bit n is set if the page's card n is in the subset.
    mask: u32,
}

impl PageCards {
    /// Returns the heap addresses that each group of adjacent cards stands for.
    pub fn ranges(self) -> impl Iterator<Item = Range<HeapAddr>> {
        let mut mask = u64::from(self.mask);
        std::iter::from_fn(move || {
            if mask == 0 {
                return None;
            }
            let first = mask.trailing_zeros();
            let end = first + (mask >> first).trailing_ones();
            mask &= u64::MAX << end;
            Some(self.page + (first << CARD_SHIFT)..self.page + (end << CARD_SHIFT))
        })
    }
}

/// The cards of one page, eight to a word.
type PageWords = [AtomicU64; WORDS_PER_PAGE];

/// A view of the card table. The methods that run while threads are suspended use relaxed atomics,
/// because suspending and resuming the threads already orders the accesses.
#[derive(Clone, Copy)]
pub(crate) struct CardTable<'a>(&'a [PageWords]);

impl<'a> CardTable<'a> {
    pub fn new(words: &'a [AtomicU64]) -> CardTable<'a> {
        CardTable(words.as_chunks().0)
    }

    /// Returns whether the card that covers `at` is clean.
    pub fn is_clean(self, at: HeapAddr) -> bool {
        let (page, card) = locate(at);
        let word = self.0[page][card / CARDS_PER_WORD].load(Relaxed);
        unclean_mask(word) & 1 << (card % CARDS_PER_WORD) == 0
    }

    /// Visits each page below `end` that has an unclean card. Most pages have none, so they are
    /// first tested a group at a time.
    #[inline(always)]
    fn for_each_unclean(self, end: HeapAddr, mut visit: impl FnMut(HeapAddr, &PageWords)) {
        const PAGES_PER_GROUP: usize = 8;
        let any_unclean =
            |words: &[AtomicU64]| words.iter().fold(0, |all, word| all | word.load(Relaxed)) != 0;

        let group_count = ((end / PAGE_SIZE) as usize).div_ceil(PAGES_PER_GROUP);
        let groups = &self.0.as_chunks::<PAGES_PER_GROUP>().0[..group_count];
        for (index, group) in groups.iter().enumerate() {
            if !any_unclean(group.as_flattened()) {
                continue;
            }
            for (page, words) in (index * PAGES_PER_GROUP..).zip(group) {
                if any_unclean(words) {
                    visit(page as u32 * PAGE_SIZE, words);
                }
            }
        }
    }

    /// Applies `change` to each word of a page, and returns the cards that were unclean before.
    /// `change` returns the word's old value.
    #[inline(always)]
    fn update(page: HeapAddr, words: &PageWords, change: impl Fn(&AtomicU64) -> u64) -> PageCards {
        let mut mask = 0;
        for (index, word) in words.iter().enumerate() {
            mask |= unclean_mask(change(word)) << (CARDS_PER_WORD * index);
        }
        PageCards { page, mask }
    }

    /// Ages the dirty cards of each page for which `needs_scan` is true, and cleans those of the
    /// other pages. `found` is given the cards of each page, and whether they were aged. Threads
    /// must be suspended.
    pub fn age(
        self,
        end: HeapAddr,
        needs_scan: impl Fn(HeapAddr) -> bool,
        mut found: impl FnMut(PageCards, bool),
    ) {
        self.for_each_unclean(end, |page, words| {
            let keep = needs_scan(page);
            let cards = Self::update(page, words, |word| {
                let old = word.load(Relaxed);
                // Subtracting 1 from a dirty card makes it aged.
                let new = if keep {
                    old - cards_with(DIRTY_BIT, old)
                } else {
                    0
                };
                word.store(new, Relaxed);
                old
            });
            found(cards, keep);
        });
    }

    /// Cleans the cards of `page` that no thread has dirtied since they were aged. Threads may be
    /// running, so each word is changed by compare-and-swap, which cannot overwrite a new dirty
    /// card.
    pub fn clean_aged(self, page: HeapAddr) {
        let without_aged = |old: u64| {
            let aged = cards_with(AGED_BIT, old) * u64::from(u8::MAX);
            if aged == 0 { None } else { Some(old & !aged) }
        };
        for word in &self.0[(page / PAGE_SIZE) as usize] {
            // An error means only that the word has no aged card.
            let _ = word.fetch_update(SeqCst, Relaxed, without_aged);
        }
    }

    /// Cleans every card below `end` while threads run, and gives `found` the cards that were
    /// unclean.
    ///
    /// The swap synchronises with the barrier's release store. A scan that follows therefore sees
    /// each reference whose dirty card was cleaned here, and any later store dirties the card anew.
    pub fn preclean(self, end: HeapAddr, mut found: impl FnMut(PageCards)) {
        let clean = |word: &AtomicU64| {
            if word.load(Relaxed) == 0 {
                0
            } else {
                word.swap(0, SeqCst)
            }
        };
        self.for_each_unclean(end, |page, words| found(Self::update(page, words, clean)));
    }

    /// Asks `should_wipe` about each dirty card below `end`, in address order, and cleans the card
    /// if it says so. This deliberately breaks the rule in the module's header, to test the
    /// verifier. Threads must be suspended.
    pub fn wipe_if(self, end: HeapAddr, mut should_wipe: impl FnMut() -> bool) {
        self.for_each_unclean(end, |_, words| {
            for word in words {
                let mut cards = word.load(Relaxed).to_ne_bytes();
                for card in &mut cards {
                    if *card == CARD_DIRTY && should_wipe() {
                        *card = 0;
                    }
                }
                word.store(u64::from_ne_bytes(cards), Relaxed);
            }
        });
    }
}

/// The mod-union table, with one bit for each card of the zygote space that has ever been dirty.
/// Only on those cards can a zygote object refer to the app space. Each element is the mask of one
/// page.
#[derive(Default)]
pub(crate) struct ModUnion(Vec<u32>);

impl ModUnion {
    pub fn new(zygote_end: HeapAddr) -> ModUnion {
        ModUnion(vec![0; (zygote_end / PAGE_SIZE) as usize])
    }

    /// Remembers cards that are being aged or cleaned, if they are in the zygote space.
    #[inline]
    pub fn record(&mut self, cards: PageCards) {
        if let Some(mask) = self.0.get_mut((cards.page / PAGE_SIZE) as usize) {
            *mask |= cards.mask;
        }
    }

    /// Returns whether the card that covers `at` is remembered.
    pub fn contains(&self, at: HeapAddr) -> bool {
        let (page, card) = locate(at);
        self.0.get(page).is_some_and(|mask| mask & 1 << card != 0)
    }

    /// Returns the remembered cards, page by page.
    pub fn pages(&self) -> impl Iterator<Item = PageCards> {
        (0..)
            .zip(&self.0)
            .filter(|&(_, &mask)| mask != 0)
            .map(|(index, &mask)| PageCards {
                page: index * PAGE_SIZE,
                mask,
            })
    }

    /// Returns the table's size for a zygote space that ends at `zygote_end`.
    pub fn bytes(zygote_end: HeapAddr) -> usize {
        (zygote_end / PAGE_SIZE) as usize * size_of::<u32>()
    }
}

//! Fault injection for `--drop-write-barrier N`, which shows that `--verify-heap` notices a lost
//! card mark.
//!
//! Just before the collector checks and reads the card table, this cleans every Nth dirty card
//! without scanning it. The effect is as if the stores on that card had skipped the write barrier,
//! so the code that stores references needs no second path.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::arena::cards::CardTable;
use crate::object::HeapAddr;

/// The state of the fault injection. Relaxed accesses suffice, because no thread relies on the flag
/// to see other data, and only the holder of the GC lock changes the count.
#[derive(Default)]
pub(crate) struct CardWiper {
    started: AtomicBool,
    /// How many dirty cards have been seen since the start, over all collections.
    dirty_cards: AtomicU64,
}

impl CardWiper {
    pub fn start(&self) {
        self.started.store(true, Relaxed);
    }

    /// Cleans one in `interval` of the dirty cards below `end`, once [`start`](Self::start) has
    /// been called. Threads must be suspended.
    pub fn wipe(&self, cards: CardTable<'_>, end: HeapAddr, interval: NonZeroU32) {
        if !self.started.load(Relaxed) {
            return;
        }
        cards.wipe_if(end, || {
            let count = self.dirty_cards.fetch_add(1, Relaxed) + 1;
            count.is_multiple_of(interval.get().into())
        });
    }
}

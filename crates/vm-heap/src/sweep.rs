//! Sweeping, which reads and writes only the bitmaps: a dead object is one with a live bit and no mark.
//!
//! Afterwards the live bits equal the marks, which stay set ("sticky") for the next young collection.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::bitmap::{BYTES_PER_WORD, for_each_bit};
use crate::heap::Heap;
use crate::mutator::Amount;
use crate::object::ObjRef;
use crate::reservation::Reservation;
use crate::size_class::PAGE_SIZE;
use crate::span::Span;

/// The spans swept between two holds of the heap lock: a megabyte of blocks.
const BATCH: usize = 32;
/// A block is allocated from again once one cell in so many is free. Scattered cells are slow to hand out, and new
/// objects among old ones make dirty cards costly.
const REUSE_RATIO: u32 = 4;

impl Heap {
    /// Frees the unmarked objects of `spans`, after showing each to `doomed` with its size. A `thrifty` sweep offers
    /// every free cell for reuse. Threads may be running.
    pub(crate) fn sweep(
        &self,
        spans: &[Span],
        thrifty: bool,
        mut doomed: Option<impl FnMut(ObjRef, usize)>,
    ) -> Amount {
        let mut total = Amount::default();
        for batch in spans.chunks(BATCH) {
            let mut freed = Amount::default();
            let mut survivors = [0; BATCH];
            for (span, survivors) in batch.iter().zip(&mut survivors) {
                let dead;
                (*survivors, dead) = sweep_span(&self.region, *span, doomed.as_mut());
                freed += Amount::cells(dead, span.cell_size());
            }
            total += freed;

            let state = &mut *self.state.lock();
            state.budget.allocated -= freed;
            // Neighbouring blocks tend to die together, and are freed as one.
            let mut empty: Option<Range<u32>> = None;
            for (&span, survivors) in batch.iter().zip(survivors) {
                if survivors > 0 || span.start < state.spaces.zygote_end() {
                    let free = span.cell_count() - survivors;
                    state.spaces.put_swept(
                        span,
                        free * REUSE_RATIO >= span.cell_count() || thrifty && free > 0,
                    );
                } else if let Some(pages) = empty.as_mut().filter(|pages| pages.end == span.start) {
                    pages.end += span.size;
                } else if let Some(pages) = empty.replace(span.pages()) {
                    state.spaces.pages.free(pages);
                }
            }
            empty
                .into_iter()
                .for_each(|pages| state.spaces.pages.free(pages));
        }
        total
    }
}

/// Returns the numbers of surviving and of dead objects.
fn sweep_span(
    region: &Reservation,
    span: Span,
    mut doomed: Option<impl FnMut(ObjRef, usize)>,
) -> (u32, u32) {
    let starts = if span.class.is_some() {
        span.pages()
    } else {
        span.start..span.start + PAGE_SIZE
    };
    let words = region
        .live()
        .words(starts.clone())
        .iter()
        .zip(region.marks().words(starts.clone()));
    let (mut survivors, mut dead) = (0, 0);
    for (start, (live, marks)) in starts.step_by(BYTES_PER_WORD as usize).zip(words) {
        let marked = marks.load(Relaxed);
        let unmarked = live.load(Relaxed) & !marked;
        if marked != 0 {
            survivors += marked.count_ones();
        }
        if unmarked != 0 {
            if let Some(doomed) = &mut doomed {
                for_each_bit(start, unmarked, |object| {
                    doomed(object, span.cell_size() as usize)
                });
            }
            dead += unmarked.count_ones();
            live.store(marked, Relaxed);
        }
    }
    (survivors, dead)
}

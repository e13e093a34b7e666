//! Bitmap sweeping: an object is dead if it has a live bit and no mark.
//!
//! The sweeper reads and writes only the bitmaps, never an object. For example, live bits `1011`
//! and marks `0010` mean that two objects have died, and the live bits become `0010`. The marks
//! stay set ("sticky"), which is how the next young collection tells old objects from new ones.
//!
//! Threads may run meanwhile. That is sound because the spans being swept are on none of the
//! allocator's lists, so no thread allocates in them or writes their live bits.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::allocator::spaces::Spaces;
use crate::allocator::{Allocator, Amount};
use crate::arena::Arena;
use crate::arena::bitmap::{BYTES_PER_WORD, for_each_bit};
use crate::arena::span::Span;
use crate::object::size_class::PAGE_SIZE;
use crate::object::{HeapAddr, ObjRef};

/// How many spans are swept before the allocator's lock is taken to give them back. For blocks of
/// small objects, that is one megabyte of heap.
const BATCH: usize = 32;
/// A swept block is reused for allocation only if at least `1 / REUSE_RATIO` of its cells are free.
/// Scattered cells are slow to hand out, and new objects among old ones make dirty cards costly.
const REUSE_RATIO: u32 = 4;

/// Frees the unmarked objects of `spans`, and returns their amount. Each such object is first
/// passed to `on_dead`, with its size. With `reuse_all`, a block is offered for allocation even if
/// only one of its cells is free.
pub(super) fn sweep(
    arena: &Arena,
    allocator: &Allocator,
    spans: &[Span],
    reuse_all: bool,
    mut on_dead: Option<impl FnMut(ObjRef, usize)>,
) -> Amount {
    let mut total = Amount::default();
    for batch in spans.chunks(BATCH) {
        let mut freed = Amount::default();
        let mut survivors = [0; BATCH];
        for (index, &span) in batch.iter().enumerate() {
            let (surviving, dead) = sweep_span(arena, span, on_dead.as_mut());
            survivors[index] = surviving;
            freed += Amount::cells(dead, span.cell_size());
        }
        total += freed;

        let mut state = allocator.lock();
        state.budget.allocated -= freed;
        return_spans(&mut state.spaces, batch, &survivors, reuse_all);
    }
    total
}

/// Gives swept spans back to the allocator. `survivors` has the number of objects left in each. An
/// empty span of the app space becomes free pages.
fn return_spans(spaces: &mut Spaces, spans: &[Span], survivors: &[u32], reuse_all: bool) {
    // Neighbouring blocks tend to die together, so adjacent empty spans are freed as one range.
    let mut empty: Option<Range<HeapAddr>> = None;
    for (&span, &survivors) in spans.iter().zip(survivors) {
        if survivors > 0 || span.start < spaces.zygote_end() {
            let free = span.cell_count() - survivors;
            let reusable = free * REUSE_RATIO >= span.cell_count() || (reuse_all && free > 0);
            spaces.put_swept(span, reusable);
        } else if let Some(pages) = &mut empty
            && pages.end == span.start
        {
            pages.end += span.size;
        } else if let Some(pages) = empty.replace(span.pages()) {
            spaces.pages.free(pages);
        }
    }
    if let Some(pages) = empty {
        spaces.pages.free(pages);
    }
}

/// Clears the live bits of the dead objects in `span`. Returns the numbers of surviving and of dead
/// objects.
fn sweep_span(
    arena: &Arena,
    span: Span,
    mut on_dead: Option<impl FnMut(ObjRef, usize)>,
) -> (u32, u32) {
    // A large object has only one bit, which lies in its first page.
    let starts = if span.class.is_some() {
        span.pages()
    } else {
        span.start..span.start + PAGE_SIZE
    };
    let live_words = arena.live().words(starts.clone());
    let mark_words = arena.marks().words(starts.clone());
    let words = live_words.iter().zip(mark_words);

    let mut survivors = 0;
    let mut dead = 0;
    for (start, (live, marks)) in starts.step_by(BYTES_PER_WORD as usize).zip(words) {
        let marked = marks.load(Relaxed);
        let unmarked = live.load(Relaxed) & !marked;
        if marked != 0 {
            survivors += marked.count_ones();
        }
        if unmarked != 0 {
            if let Some(on_dead) = &mut on_dead {
                for_each_bit(start, unmarked, |object| {
                    on_dead(object, span.cell_size() as usize)
                });
            }
            dead += unmarked.count_ones();
            live.store(marked, Relaxed);
        }
    }
    (survivors, dead)
}

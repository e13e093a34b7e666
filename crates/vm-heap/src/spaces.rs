//! The zygote space and the app space: which spans exist, and which have room.
//!
//! Each span is on exactly one list, or with the sweeper, or being zeroed for a large object. Threads claim cells only
//! from swept or fresh blocks, and no cell is offered twice between two sweeps of its block.

use std::mem::take;
use std::ops::Range;

use crate::bitmap::BYTES_PER_WORD;
use crate::event::Scope;
use crate::pages::Pages;
use crate::reservation::Reservation;
use crate::size_class::{BLOCK_SIZE, SizeClass};
use crate::span::Span;

/// Part of a block, given to one thread. No two stretches share a word of the live bitmap.
pub(crate) struct Stretch {
    pub cells: Range<u32>,
    /// How many of the cells are free.
    pub free: u32,
}

#[derive(Default)]
struct ClassBlocks {
    /// The unclaimed cells of the block that is being handed out.
    current: Range<u32>,
    /// Swept blocks with room.
    available: Vec<Span>,
}

pub(crate) struct Spaces {
    pub pages: Pages,
    classes: [ClassBlocks; SizeClass::COUNT],
    /// Spans allocated into since their last sweep: all that a young collection sweeps.
    young: Vec<Span>,
    /// Swept spans without room worth using.
    full: Vec<Span>,
    zygote: Vec<Span>,
    /// The zygote space lies below this offset.
    zygote_end: u32,
}

impl Spaces {
    pub fn new(capacity: u32) -> Spaces {
        Spaces {
            pages: Pages::new(capacity),
            classes: std::array::from_fn(|_| ClassBlocks::default()),
            young: Vec::new(),
            full: Vec::new(),
            zygote: Vec::new(),
            zygote_end: 0,
        }
    }

    pub fn zygote_end(&self) -> u32 {
        self.zygote_end
    }

    /// Claims about `wanted` bytes of a block, with at least one free cell and at most `room` bytes of them.
    pub fn claim(
        &mut self,
        region: &Reservation,
        class: SizeClass,
        wanted: u32,
        room: usize,
    ) -> Option<Stretch> {
        let size = class.cell_size();
        // The end is rounded up to a word of the bitmap, then to a cell.
        let wanted = room
            .saturating_sub((BYTES_PER_WORD + size) as usize)
            .min(wanted as usize)
            .max(1) as u32;
        loop {
            if self.classes[class.index()].current.is_empty() {
                self.open_block(region, class)?;
            }
            let current = &mut self.classes[class.index()].current;
            let length = (current.start + wanted).next_multiple_of(BYTES_PER_WORD) - current.start;
            let cells = current.start
                ..current
                    .end
                    .min(current.start + length.next_multiple_of(size));
            let free = cells.len() as u32 / size - region.live().count(cells.clone());
            if (free * size) as usize > room {
                return None;
            }
            current.start = cells.end;
            if free > 0 {
                return Some(Stretch { cells, free });
            }
        }
    }

    fn open_block(&mut self, region: &Reservation, class: SizeClass) -> Option<()> {
        let block = match self.classes[class.index()].available.pop() {
            Some(block) => block,
            None => self.new_span(region, BLOCK_SIZE, Some(class))?.0,
        };
        self.classes[class.index()].current = block.cells();
        self.young.push(block);
        Some(())
    }

    /// Makes a span that is on no list yet. Also returns the part of it that may not be zero.
    pub fn new_span(
        &mut self,
        region: &Reservation,
        size: u32,
        class: Option<SizeClass>,
    ) -> Option<(Span, Range<u32>)> {
        let (start, stale) = self.pages.take(size)?;
        let span = Span { start, size, class };
        region.spans().record(span);
        Some((span, stale))
    }

    pub fn add_young(&mut self, span: Span) {
        self.young.push(span);
    }

    /// Hands the sweeper the spans that `scope` covers. No thread holds a stretch.
    pub fn take_for_sweep(&mut self, scope: Scope) -> Vec<Vec<Span>> {
        self.classes
            .iter_mut()
            .for_each(|blocks| blocks.current = 0..0);
        let mut lists = vec![take(&mut self.young)];
        if scope != Scope::Young {
            lists.push(take(&mut self.full));
            lists.extend(
                self.classes
                    .iter_mut()
                    .map(|blocks| take(&mut blocks.available)),
            );
        }
        if scope == Scope::Full {
            lists.push(take(&mut self.zygote));
        }
        lists
    }

    /// Takes back a swept span, which is empty only if it is in the zygote space.
    pub fn put_swept(&mut self, span: Span, reusable: bool) {
        match span.class {
            _ if span.start < self.zygote_end => self.zygote.push(span),
            Some(class) if reusable => self.classes[class.index()].available.push(span),
            _ => self.full.push(span),
        }
    }

    /// Makes everything allocated so far the zygote space. No thread holds a stretch.
    pub fn freeze(&mut self) {
        self.zygote = self.take_for_sweep(Scope::Full).concat();
        self.zygote_end = self.pages.frontier();
        self.pages.seal();
    }
}

//! The lists of spans that make up the zygote space (the objects made while the VM booted) and the
//! app space (all later objects).
//!
//! A span is a block of small cells or one large object. Each span is on exactly one list, unless
//! the sweeper has it or it is being zeroed for a large object.
//!
//! Thread-local allocation buffers (TLABs) are carved only from swept or fresh blocks, and no cell
//! is offered twice between two sweeps of its block. The sweeper and an allocating thread therefore
//! never share a block.

use std::mem::take;
use std::ops::Range;

use super::pages::Pages;
use crate::arena::Arena;
use crate::arena::bitmap::BYTES_PER_WORD;
use crate::arena::span::Span;
use crate::event::Scope;
use crate::object::HeapAddr;
use crate::object::size_class::{BLOCK_SIZE, SizeClass};

/// The part of a block that one thread gets as its TLAB. The cells of two TLABs never start in the
/// same word of the live bitmap, so each word has one writer.
pub(super) struct NewTlab {
    pub cells: Range<HeapAddr>,
    /// How many of the cells are free. The others hold old objects.
    pub free_cells: u32,
}

/// The blocks of one size class from which TLABs can be carved.
#[derive(Default)]
struct ClassBlocks {
    /// The cells of the current block that no TLAB has had yet.
    current: Range<HeapAddr>,
    /// The swept blocks that have enough free cells to be used again.
    available: Vec<Span>,
}

/// All the spans of the heap, and the free pages between them.
pub(crate) struct Spaces {
    pub pages: Pages,
    classes: [ClassBlocks; SizeClass::COUNT],
    /// The spans that have been allocated into since their last sweep. A young collection sweeps
    /// only these.
    young: Vec<Span>,
    /// The large objects, and the swept blocks that have too few free cells to be worth using.
    full: Vec<Span>,
    zygote: Vec<Span>,
    /// The zygote space lies below this offset.
    zygote_end: HeapAddr,
}

impl Spaces {
    pub fn new(capacity: HeapAddr) -> Spaces {
        Spaces {
            pages: Pages::new(capacity),
            classes: std::array::from_fn(|_| ClassBlocks::default()),
            young: Vec::new(),
            full: Vec::new(),
            zygote: Vec::new(),
            zygote_end: 0,
        }
    }

    pub fn zygote_end(&self) -> HeapAddr {
        self.zygote_end
    }

    /// Carves a TLAB of about `wanted` bytes out of a block. It has at least one free cell, and its
    /// free cells take at most `room` bytes. Returns `None` if there is no such TLAB.
    pub(super) fn carve_tlab(
        &mut self,
        arena: &Arena,
        class: SizeClass,
        wanted: u32,
        room: usize,
    ) -> Option<NewTlab> {
        let size = class.cell_size();
        // The TLAB's end is rounded up twice below: to the boundary between two words of the live
        // bitmap, and then to a whole cell. The bytes that this adds must fit in `room` too.
        let room_before_rounding = room.saturating_sub((BYTES_PER_WORD + size) as usize);
        let wanted = room_before_rounding.min(wanted as usize).max(1) as u32;
        loop {
            if self.classes[class.index()].current.is_empty() {
                self.open_block(arena, class)?;
            }
            let current = &mut self.classes[class.index()].current;
            let length = (current.start + wanted).next_multiple_of(BYTES_PER_WORD) - current.start;
            let end = current
                .end
                .min(current.start + length.next_multiple_of(size));
            let cells = current.start..end;

            let free_cells = cells.len() as u32 / size - arena.live().count(cells.clone());
            if (free_cells * size) as usize > room {
                return None;
            }
            current.start = end;
            if free_cells > 0 {
                return Some(NewTlab { cells, free_cells });
            }
        }
    }

    /// Makes a swept block, or else a fresh one, the current block of `class`. Returns `None` if
    /// the heap has no free pages for a fresh block.
    fn open_block(&mut self, arena: &Arena, class: SizeClass) -> Option<()> {
        let block = match self.classes[class.index()].available.pop() {
            Some(block) => block,
            None => self.new_span(arena, BLOCK_SIZE, Some(class))?.0,
        };
        self.classes[class.index()].current = block.cells();
        self.young.push(block);
        Some(())
    }

    /// Makes a span that is on no list yet. Also returns the range within it that might still hold
    /// old data and needs zeroing.
    pub fn new_span(
        &mut self,
        arena: &Arena,
        size: u32,
        class: Option<SizeClass>,
    ) -> Option<(Span, Range<HeapAddr>)> {
        let (start, stale) = self.pages.take(size)?;
        let span = Span { start, size, class };
        arena.spans().record(span);
        Some((span, stale))
    }

    /// Adds a new span to the young list, so that the next collection sweeps it.
    pub fn add_young(&mut self, span: Span) {
        self.young.push(span);
    }

    /// Removes the spans that `scope` covers from their lists, and returns them for the sweeper.
    /// Every TLAB must have been retired.
    pub fn take_for_sweep(&mut self, scope: Scope) -> Vec<Vec<Span>> {
        for blocks in &mut self.classes {
            blocks.current = 0..0;
        }

        let mut lists = vec![take(&mut self.young)];
        if scope != Scope::Young {
            lists.push(take(&mut self.full));
            for blocks in &mut self.classes {
                lists.push(take(&mut blocks.available));
            }
        }
        if scope == Scope::Full {
            lists.push(take(&mut self.zygote));
        }
        lists
    }

    /// Takes back a swept span that has survivors or lies in the zygote space. If it is a block of
    /// the app space and `reusable` is true, new TLABs may be carved from it.
    pub fn put_swept(&mut self, span: Span, reusable: bool) {
        match span.class {
            _ if span.start < self.zygote_end => self.zygote.push(span),
            Some(class) if reusable => self.classes[class.index()].available.push(span),
            _ => self.full.push(span),
        }
    }

    /// Makes everything allocated so far the zygote space. Every TLAB must have been retired.
    pub fn freeze(&mut self) {
        self.zygote = self.take_for_sweep(Scope::Full).concat();
        self.zygote_end = self.pages.frontier();
        self.pages.seal();
    }
}

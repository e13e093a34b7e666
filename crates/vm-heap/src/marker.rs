//! Tracing.
//!
//! An object is marked when it is first found, and scanned later. Everything that the marker is given comes from a
//! root or from a reference slot of a marked object, so it is a live object: the `unsafe` blocks here rest on that.

use std::ops::Range;

use crate::bitmap::Bitmap;
use crate::cards::{ModUnion, PageCards};
use crate::event::Scope;
use crate::memory::Memory;
use crate::object::{DATA_OFFSET, ObjRef};
use crate::reservation::Reservation;
use crate::shape::{ReferenceKind, ShapeKind};
use crate::size_class::PAGE_SIZE;

/// How many objects wait between their prefetch and their scan: enough to cover a miss to memory.
const PREFETCH_DISTANCE: usize = 32;
/// A long array is scanned this many bytes at a time, which bounds the mark stack and the length of a slice.
const ARRAY_CHUNK: usize = 2048;

/// The state of a trace. One thread at a time works on it.
#[derive(Default)]
pub(crate) struct Marker {
    /// Marked objects that are not scanned yet.
    stack: Vec<ObjRef>,
    /// Long arrays, each with the offset of its first unscanned element.
    arrays: Vec<(ObjRef, usize)>,
    /// Cards that are not scanned yet.
    cards: Vec<PageCards>,
    /// Whether `cards` are aged, and so must be cleaned after their scan.
    cards_are_aged: bool,
    /// The references met whose referents were unmarked, by [`ReferenceKind`]. One may be listed twice.
    discovered: [Vec<ObjRef>; 3],
    pub mod_union: ModUnion,
}

impl Marker {
    #[inline(always)]
    pub fn mark(&mut self, marks: Bitmap<'_>, object: ObjRef) {
        if marks.set(object.bits()) {
            self.stack.push(object);
        }
    }

    pub fn discovered(&mut self, kind: ReferenceKind) -> &mut Vec<ObjRef> {
        &mut self.discovered[kind as usize]
    }

    /// With threads suspended, at the start of a collection: queues the cards that `scope` traces from.
    pub fn age_cards(&mut self, region: &Reservation, end: u32, scope: Scope) {
        self.take_cards(region, end, scope == Scope::Young);
        if scope == Scope::Partial {
            self.cards.extend(self.mod_union.pages());
        }
    }

    /// With threads suspended, at remark: queues the cards that were dirtied since the last precleaning.
    pub fn remark_cards(&mut self, region: &Reservation, end: u32) {
        self.take_cards(region, end, true);
    }

    fn take_cards(&mut self, region: &Reservation, end: u32, queue: bool) {
        // Most dirty cards lie among new objects, where nothing is marked and so nothing needs a scan.
        let needs_scan = |page| queue && has_marked_objects(region, page);
        self.cards_are_aged = queue;
        region.cards().age(end, needs_scan, |cards, aged| {
            self.mod_union.record(cards);
            if aged {
                self.cards.push(cards);
            }
        });
    }

    /// While threads run: cleans the dirty cards, and queues them.
    pub fn preclean_cards(&mut self, region: &Reservation, end: u32) {
        self.cards_are_aged = false;
        region.cards().preclean(end, |cards| {
            self.mod_union.record(cards);
            if has_marked_objects(region, cards.page) {
                self.cards.push(cards);
            }
        });
    }

    pub fn is_done(&self) -> bool {
        self.stack.is_empty() && self.arrays.is_empty() && self.cards.is_empty()
    }

    pub fn finish(&mut self, region: &Reservation) {
        self.trace(region, usize::MAX);
    }

    /// Traces until nothing is left, or about `budget` objects are scanned. Returns how many were.
    pub fn trace(&mut self, region: &Reservation, budget: usize) -> usize {
        let mut work = 0;
        // Cards come first: the fewer objects are marked by then, the fewer are scanned twice.
        while work < budget
            && let Some(cards) = self.cards.pop()
        {
            work += cards
                .ranges()
                .map(|range| self.scan_cards(region, range))
                .sum::<usize>();
            if self.cards_are_aged {
                region.cards().clean_aged(cards.page);
            }
        }
        while work < budget {
            work += self.drain_stack(region, budget - work);
            let Some((array, offset)) = self.arrays.pop() else {
                break;
            };
            self.scan_array(region.memory(), region.marks(), array, offset);
            work += ARRAY_CHUNK / 32;
        }
        work
    }

    fn drain_stack(&mut self, region: &Reservation, budget: usize) -> usize {
        let (memory, marks) = (region.memory(), region.marks());
        let mut queue = [None; PREFETCH_DISTANCE];
        let (mut scanned, mut fetched) = (0, 0);
        loop {
            while fetched - scanned < PREFETCH_DISTANCE
                && fetched < budget
                && let Some(object) = self.stack.pop()
            {
                memory.prefetch(object.bits());
                queue[fetched % PREFETCH_DISTANCE] = Some(object);
                fetched += 1;
            }
            let Some(object) = queue[scanned % PREFETCH_DISTANCE].take() else {
                return scanned;
            };
            scanned += 1;
            self.scan(memory, marks, object);
        }
    }

    #[inline(always)]
    fn mark_slot(&mut self, memory: Memory, marks: Bitmap<'_>, object: ObjRef, offset: usize) {
        // SAFETY: the callers take `offset` from the shape of `object`.
        if let Some(target) = unsafe { memory.load_ref(object, offset) } {
            self.mark(marks, target);
        }
    }

    #[inline(always)]
    fn scan(&mut self, memory: Memory, marks: Bitmap<'_>, object: ObjRef) {
        // SAFETY: `object` is live.
        let shape = unsafe { memory.shape(object) };
        shape.for_each_ref_field(|offset| self.mark_slot(memory, marks, object, offset));
        match shape.kind() {
            ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
            ShapeKind::ReferenceArray => self.scan_array(memory, marks, object, DATA_OFFSET),
            ShapeKind::Reference | ShapeKind::Mirror => self.scan_special(memory, marks, object),
        }
    }

    /// What a `Reference` or a mirror has besides its ordinary fields.
    #[inline(never)]
    fn scan_special(&mut self, memory: Memory, marks: Bitmap<'_>, object: ObjRef) {
        // SAFETY: `object` is live, and a mirror unless it has a referent.
        unsafe {
            let Some((kind, offset)) = memory.shape(object).referent() else {
                return memory
                    .static_refs(object)
                    .for_each(|offset| self.mark_slot(memory, marks, object, offset));
            };
            if memory
                .load_ref(object, offset)
                .is_some_and(|referent| !marks.get(referent.bits()))
            {
                self.discovered(kind).push(object);
            }
        }
    }

    /// Scans one chunk of `array`, and leaves the rest for later.
    #[inline]
    fn scan_array(&mut self, memory: Memory, marks: Bitmap<'_>, array: ObjRef, from: usize) {
        // SAFETY: `array` is a live array.
        let mut end = DATA_OFFSET + 4 * unsafe { memory.array_length(array) } as usize;
        if end - from > ARRAY_CHUNK {
            end = from + ARRAY_CHUNK;
            self.arrays.push((array, end));
        }
        (from..end)
            .step_by(4)
            .for_each(|offset| self.mark_slot(memory, marks, array, offset));
    }

    /// Scans what `cards` stand for: the fields of the marked objects that start on them, and the elements of marked
    /// arrays that lie on them. Returns a measure of the work.
    fn scan_cards(&mut self, region: &Reservation, cards: Range<u32>) -> usize {
        let (memory, marks) = (region.memory(), region.marks());
        let mut work = cards.len() / 128;
        let mut scan = |object: ObjRef| {
            work += 1;
            // SAFETY: `object` is marked.
            let shape = unsafe { memory.shape(object) };
            if shape.kind() == ShapeKind::ReferenceArray {
                let from = DATA_OFFSET.max(cards.start.saturating_sub(object.bits()) as usize);
                // SAFETY: as above.
                let end = shape
                    .array_size(unsafe { memory.array_length(object) })
                    .min((cards.end - object.bits()) as usize);
                (from..end)
                    .step_by(4)
                    .for_each(|offset| self.mark_slot(memory, marks, object, offset));
            } else if object.bits() >= cards.start {
                self.scan(memory, marks, object);
            }
        };
        let first = region.spans().cell_covering(cards.start);
        if first < cards.start && marks.get(first) {
            scan(ObjRef::at(first));
        }
        marks.for_each(cards.clone(), scan);
        work
    }
}

/// Whether a marked object starts on `page`, or reaches into it.
#[inline]
fn has_marked_objects(region: &Reservation, page: u32) -> bool {
    let marks = region.marks();
    marks.first(page..page + PAGE_SIZE).is_some() || marks.get(region.spans().cell_covering(page))
}

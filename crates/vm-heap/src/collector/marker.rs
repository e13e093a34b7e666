//! The marker: tri-colour tracing with an explicit mark stack and a prefetch queue.
//!
//! An object is *white* until it is found, *grey* once it is marked and waits on the stack, and
//! *black* once its references have been scanned. When nothing is grey, every white object is
//! unreachable. For example, scanning A, which refers to a white B and a black C, marks and pushes
//! B and ignores C.
//!
//! A black object that a thread has changed is scanned again through its dirty card; `arena::cards`
//! gives the rule. The marker does not follow the referent of a `Reference`, but *discovers* the
//! reference: it puts it on a list for the `references` module.
//!
//! Every object on the marker's lists is live, because the caller of [`Marker::mark`] must
//! guarantee that, and nothing is swept until the lists are empty.

use std::ops::Range;

use crate::arena::Arena;
use crate::arena::bitmap::Bitmap;
use crate::arena::cards::{CARD_SIZE, ModUnion, PageCards};
use crate::event::Scope;
use crate::object::memory::Memory;
use crate::object::shape::{ReferenceKind, ShapeKind};
use crate::object::size_class::PAGE_SIZE;
use crate::object::{DATA_OFFSET, HeapAddr, ObjRef, REF_SIZE};

/// How many objects wait between their prefetch and their scan: enough to hide the delay of a cache
/// miss.
const PREFETCH_DISTANCE: usize = 32;
/// A long array is scanned this many bytes at a time, which bounds the mark stack and the time for
/// which one thread holds the marker.
const ARRAY_CHUNK: usize = 2048;
/// Scanning one chunk of an array counts as much work as scanning this many ordinary objects.
const ARRAY_CHUNK_WORK: usize = ARRAY_CHUNK / 32;
/// The number of objects in a *slice*, the work that a thread does before it lets another thread
/// take over the marker. A slice takes some tens of microseconds.
pub(super) const SLICE: usize = 8192;

/// The state of a trace. One thread at a time works on it.
#[derive(Default)]
pub(crate) struct Marker {
    /// Marked objects that are not scanned yet.
    stack: Vec<ObjRef>,
    /// Long arrays, each with the offset of its first unscanned element.
    arrays: Vec<(ObjRef, usize)>,
    /// Cards that are not scanned yet.
    cards: Vec<PageCards>,
    /// Whether `cards` are still marked as aged in the card table, and must be cleaned after their
    /// scan. `arena::cards` defines the states of a card.
    cards_are_aged: bool,
    /// The references whose referents were unmarked when they were scanned, indexed by
    /// [`ReferenceKind`]. A reference may be listed twice.
    discovered: [Vec<ObjRef>; 3],
    /// The cards of the zygote space that a partial collection traces from.
    pub mod_union: ModUnion,
}

impl Marker {
    /// Marks `object` and queues it for scanning, unless it is marked already.
    ///
    /// # Safety
    /// `object` must be a live object of the arena that `marks` and later calls use.
    #[inline(always)]
    pub(super) unsafe fn mark(&mut self, marks: Bitmap<'_>, object: ObjRef) {
        if marks.set(object.bits()) {
            self.stack.push(object);
        }
    }

    /// Returns the list of discovered references of one kind. Only references that were taken from
    /// such a list may be put on it.
    pub(super) fn discovered(&mut self, kind: ReferenceKind) -> &mut Vec<ObjRef> {
        &mut self.discovered[kind as usize]
    }

    /// Queues the cards below `end` that a collection of `scope` traces from, and cleans the
    /// others. Threads must be suspended.
    pub fn age_cards(&mut self, arena: &Arena, end: HeapAddr, scope: Scope) {
        self.take_cards(arena, end, scope == Scope::Young);
        if scope == Scope::Partial {
            self.cards.extend(self.mod_union.pages());
        }
    }

    /// Queues the cards that were dirtied since the last call of
    /// [`preclean_cards`](Self::preclean_cards). Threads must be suspended.
    pub fn remark_cards(&mut self, arena: &Arena, end: HeapAddr) {
        self.take_cards(arena, end, true);
    }

    /// If `queue` is set, ages and queues the dirty cards of each page that has a marked object.
    /// Cleans all other dirty cards. Either way the mod-union table remembers those of the zygote
    /// space.
    fn take_cards(&mut self, arena: &Arena, end: HeapAddr, queue: bool) {
        // Most dirty cards lie among new objects, where nothing is marked and so nothing needs a
        // scan.
        let needs_scan = |page| queue && has_marked_objects(arena, page);
        self.cards_are_aged = queue;
        arena.cards().age(end, needs_scan, |cards, aged| {
            self.mod_union.record(cards);
            if aged {
                self.cards.push(cards);
            }
        });
    }

    /// Cleans the dirty cards and queues them, while threads run.
    pub fn preclean_cards(&mut self, arena: &Arena, end: HeapAddr) {
        self.cards_are_aged = false;
        arena.cards().preclean(end, |cards| {
            self.mod_union.record(cards);
            if has_marked_objects(arena, cards.page) {
                self.cards.push(cards);
            }
        });
    }

    /// Returns whether nothing is left to scan.
    pub fn is_done(&self) -> bool {
        self.stack.is_empty() && self.arrays.is_empty() && self.cards.is_empty()
    }

    /// Traces until nothing is left.
    pub fn finish(&mut self, arena: &Arena) {
        self.trace(arena, usize::MAX);
    }

    /// Traces until nothing is left, or about `budget` objects are scanned. Returns how many were.
    pub fn trace(&mut self, arena: &Arena, budget: usize) -> usize {
        let mut work = 0;
        // Cards are scanned before the stack. A card's scan covers every marked object on it, so
        // scanning cards later would scan more objects a second time.
        while work < budget
            && let Some(cards) = self.cards.pop()
        {
            for range in cards.ranges() {
                work += self.scan_cards(arena, range);
            }
            if self.cards_are_aged {
                arena.cards().clean_aged(cards.page);
            }
        }
        while work < budget {
            work += self.drain_stack(arena, budget - work);
            let Some((array, offset)) = self.arrays.pop() else {
                break;
            };
            // SAFETY: only `scan_array` adds to `arrays`, and it adds live reference arrays.
            unsafe { self.scan_array(arena.memory(), arena.marks(), array, offset) };
            work += ARRAY_CHUNK_WORK;
        }
        work
    }

    /// Scans up to `budget` objects from the stack, and returns how many. Each object first waits
    /// in a ring buffer while its memory is prefetched.
    fn drain_stack(&mut self, arena: &Arena, budget: usize) -> usize {
        let memory = arena.memory();
        let marks = arena.marks();
        let mut queue = [None; PREFETCH_DISTANCE];
        let mut scanned = 0;
        let mut fetched = 0;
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
            // SAFETY: every object on the stack is live.
            unsafe { self.scan(memory, marks, object) };
        }
    }

    /// Marks the object in one slot, unless the slot is null.
    ///
    /// # Safety
    /// `object` must be live, and `offset` must name one of its reference slots.
    #[inline(always)]
    unsafe fn mark_slot(
        &mut self,
        memory: Memory,
        marks: Bitmap<'_>,
        object: ObjRef,
        offset: usize,
    ) {
        // SAFETY: the caller promises a reference slot of a live object, whose target is live too.
        unsafe {
            if let Some(target) = memory.load_ref(object, offset) {
                self.mark(marks, target);
            }
        }
    }

    /// Marks the objects to which `object` refers strongly.
    ///
    /// # Safety
    /// `object` must be live.
    #[inline(always)]
    unsafe fn scan(&mut self, memory: Memory, marks: Bitmap<'_>, object: ObjRef) {
        // SAFETY: `object` is live, and its own shape gives the offsets and the kind.
        unsafe {
            let shape = memory.shape(object);
            shape.for_each_ref_field(|offset| self.mark_slot(memory, marks, object, offset));
            match shape.kind() {
                ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
                ShapeKind::ReferenceArray => self.scan_array(memory, marks, object, DATA_OFFSET),
                ShapeKind::Reference | ShapeKind::Mirror => {
                    self.scan_special(memory, marks, object)
                }
            }
        }
    }

    /// Discovers a `Reference`, or scans the static fields of a mirror (a `java.lang.Class`
    /// object).
    ///
    /// # Safety
    /// `object` must be a live `Reference` or mirror.
    #[inline(never)]
    unsafe fn scan_special(&mut self, memory: Memory, marks: Bitmap<'_>, object: ObjRef) {
        // SAFETY: `object` is live, and it is a mirror unless its shape has a referent.
        unsafe {
            if let Some((kind, offset)) = memory.shape(object).referent() {
                let referent = memory.load_ref(object, offset);
                if referent.is_some_and(|referent| !marks.get(referent.bits())) {
                    self.discovered(kind).push(object);
                }
            } else {
                for offset in memory.static_refs(object) {
                    self.mark_slot(memory, marks, object, offset);
                }
            }
        }
    }

    /// Scans one chunk of `array`, starting at the byte offset `from`, and leaves the rest for
    /// later.
    ///
    /// # Safety
    /// `array` must be a live reference array, and `from` the offset of an element or of its end.
    #[inline]
    unsafe fn scan_array(&mut self, memory: Memory, marks: Bitmap<'_>, array: ObjRef, from: usize) {
        // SAFETY: the caller promises a live array.
        let mut end = DATA_OFFSET + REF_SIZE * unsafe { memory.array_length(array) } as usize;
        if end - from > ARRAY_CHUNK {
            end = from + ARRAY_CHUNK;
            self.arrays.push((array, end));
        }
        for offset in (from..end).step_by(REF_SIZE) {
            // SAFETY: the offset is that of an element, because it lies below the array's end.
            unsafe { self.mark_slot(memory, marks, array, offset) };
        }
    }

    /// Scans `range`, the addresses that some adjacent cards cover. It scans all the fields of each
    /// marked object that starts in the range. Of a marked array, it scans only the elements that
    /// lie in the range. Returns a measure of the work.
    fn scan_cards(&mut self, arena: &Arena, range: Range<HeapAddr>) -> usize {
        let memory = arena.memory();
        let marks = arena.marks();
        let mut work = range.len() / CARD_SIZE;
        let mut scan = |object: ObjRef| {
            work += 1;
            // SAFETY: the object is marked, and therefore live.
            unsafe { self.scan_on_cards(memory, marks, object, &range) };
        };

        // An array that starts before the range may reach into it.
        let first = arena.spans().cell_covering(range.start);
        if first < range.start && marks.get(first) {
            scan(ObjRef::at(first));
        }
        marks.for_each(range.clone(), scan);
        work
    }

    /// Scans `object` on behalf of the cards that cover `range`. Of an array, it scans the elements
    /// in the range. Any other object is scanned whole if it starts in the range, and is otherwise
    /// skipped.
    ///
    /// # Safety
    /// `object` must be live.
    #[inline(always)]
    unsafe fn scan_on_cards(
        &mut self,
        memory: Memory,
        marks: Bitmap<'_>,
        object: ObjRef,
        range: &Range<HeapAddr>,
    ) {
        // SAFETY: `object` is live, and the offsets of elements are cut to the array's bounds.
        unsafe {
            let shape = memory.shape(object);
            if shape.kind() == ShapeKind::ReferenceArray {
                let from = DATA_OFFSET.max(range.start.saturating_sub(object.bits()) as usize);
                let size = shape.array_size(memory.array_length(object));
                let end = size.min((range.end - object.bits()) as usize);
                for offset in (from..end).step_by(REF_SIZE) {
                    self.mark_slot(memory, marks, object, offset);
                }
            } else if object.bits() >= range.start {
                self.scan(memory, marks, object);
            }
        }
    }
}

/// Returns whether a marked object starts on `page`, or reaches into it.
#[inline]
fn has_marked_objects(arena: &Arena, page: HeapAddr) -> bool {
    let marks = arena.marks();
    marks.first(page..page + PAGE_SIZE).is_some() || marks.get(arena.spans().cell_covering(page))
}

//! The zygote space, which holds the objects that were live when boot ended. In a fork server (a
//! process that forks a child for each program to run), it holds the objects that were live just
//! before the server began to fork.
//!
//! Its objects stay marked through young and partial collections, and nothing more is allocated
//! among them. A forked child therefore writes to one of its pages only to change an object, and
//! shares the rest with its parent.
//!
//! A fork server first runs a copying compaction, the only time that objects move. It copies every
//! object out of the heap, empties the heap, and copies them back side by side. For example, if the
//! first and the ninth cell of a block are live, they become the first and the second. This is
//! sound because the roots are precise, so that every reference can be updated.

use std::ops::Range;

use super::{Plan, Retention, Session};
use crate::allocator::Amount;
use crate::allocator::spaces::Spaces;
use crate::arena::cards::ModUnion;
use crate::event::{Event, Reason, Scope};
use crate::host::{FatalError, FromHeap};
use crate::object::identity::HASH_SIZE;
use crate::object::size_class::{BLOCK_SIZE, PAGE_SIZE, SizeClass, heap_size};
use crate::object::{HeapAddr, ObjRef, RootSlot};

/// An object on its way to a new address.
struct Move {
    from: ObjRef,
    to: ObjRef,
    /// Where its bytes are in the copy of the heap.
    bytes: Range<usize>,
    /// Its identity hash, if that has been asked for. The hash must not change with the address.
    hash: Option<i32>,
}

impl Move {
    /// Returns the bytes that the object needs at its new address.
    fn size(&self) -> usize {
        self.bytes.len() + if self.hash.is_some() { HASH_SIZE } else { 0 }
    }
}

/// Returns the new address of `old`. The `moves` are in the order of their old addresses.
fn forward(moves: &[Move], old: ObjRef) -> ObjRef {
    let moved = &moves[moves.partition_point(|moved| moved.from < old)];
    debug_assert_eq!(moved.from, old, "a reference to a dead object");
    moved.to
}

impl Session<'_> {
    /// Frees the garbage of boot, and makes what is left the zygote space. It clears no reference
    /// and reports nothing.
    pub fn freeze(&self) {
        let plan = Plan {
            reason: Reason::Explicit,
            scope: Scope::Full,
            concurrent: false,
            retention: Retention::Everything,
        };
        self.stop_the_world();
        let mut marker = self.collector.marker.lock();
        self.clear_marks(plan.scope);
        self.start_marking(&mut marker, plan.scope);
        let marked = self.finish_marking(&mut marker, plan);
        drop(marker);

        self.sweep(&marked, plan, None);
        self.seal_zygote_space();
        self.host.resume_all();
    }

    /// Moves all objects next to each other, and makes them the new zygote space.
    ///
    /// # Safety
    /// The world must be stopped, just after a full sweep, and no thread may be inside an
    /// allocation. Every reference outside the heap that is used afterwards must be in a root or in
    /// an entry of a weak table.
    pub unsafe fn compact(&self) {
        let old_end = self.allocator.frontier();
        // SAFETY: the caller has stopped the world.
        let (copy, mut moves) = unsafe { self.copy_out(old_end) };

        let high_water = self.allocator.lock().spaces.pages.high_water();
        // SAFETY: every object is in the copy, and no thread is allocating.
        unsafe { self.arena.release(PAGE_SIZE..high_water.max(PAGE_SIZE)) };
        self.arena.live().clear(0..old_end);
        self.arena.marks().clear(0..old_end);

        self.assign_addresses(&mut moves);
        // SAFETY: each move now has a new cell of its size.
        unsafe { self.copy_in(&copy, &moves) };
        self.forward_outside_references(&moves);
        self.seal_zygote_space();

        if self.options.verify_after {
            self.verify_references();
        }
        if self.options.object_events {
            for moved in moves.iter().filter(|moved| moved.from != moved.to) {
                // SAFETY: the object is now live at its new address.
                let class_word = unsafe { self.arena.memory().shape_word(moved.to) };
                self.host.report(
                    FromHeap::TOKEN,
                    &Event::ObjectMoved {
                        from: moved.from,
                        to: moved.to,
                        class_word,
                        size: heap_size(moved.size()),
                    },
                );
            }
        }
    }

    /// Makes everything allocated so far the zygote space, with an empty mod-union table (the
    /// record of zygote objects that may refer to later objects).
    fn seal_zygote_space(&self) {
        let mut marker = self.collector.marker.lock();
        let spaces = &mut self.allocator.lock().spaces;
        spaces.freeze();
        marker.mod_union = ModUnion::new(spaces.zygote_end());
    }

    /// Copies the objects below `end` into one buffer. Returns it, and a move for each object.
    ///
    /// # Safety
    /// The world must be stopped.
    unsafe fn copy_out(&self, end: HeapAddr) -> (Vec<u8>, Vec<Move>) {
        let memory = self.arena.memory();
        let mut copy = Vec::new();
        let mut moves = Vec::new();
        self.arena.live().for_each(0..end, |from| {
            let start = copy.len();
            // SAFETY: `from` has a live bit, and no thread is running that could change it.
            let hash = unsafe {
                let size = memory.hash_offset(from);
                copy.extend_from_slice(std::slice::from_raw_parts(memory.address(from, 0), size));
                memory.existing_hash(from)
            };
            moves.push(Move {
                from,
                to: from,
                bytes: start..copy.len(),
                hash,
            });
        });
        (copy, moves)
    }

    /// Allocates a cell for each object from a fresh `Spaces`, and sets the cell's live bit and
    /// mark. The fresh `Spaces` then replaces the one in the allocator.
    fn assign_addresses(&self, moves: &mut [Move]) {
        let mut spaces = Spaces::new(self.arena.capacity());
        let mut new_cells = |size, class| {
            let Some((span, _)) = spaces.new_span(self.arena, size, class) else {
                self.host.fatal_error(&FatalError::TooFullToCompact);
            };
            spaces.add_young(span);
            span.cells()
        };

        let mut open_blocks: [Range<HeapAddr>; SizeClass::COUNT] = std::array::from_fn(|_| 0..0);
        let mut allocated = Amount::default();
        for moved in moves {
            let size = heap_size(moved.size()) as u32;
            let address = if let Some(class) = SizeClass::of(moved.size()) {
                let cells = &mut open_blocks[class.index()];
                if cells.start == cells.end {
                    *cells = new_cells(BLOCK_SIZE, Some(class));
                }
                let cell = cells.start;
                cells.start += size;
                cell
            } else {
                new_cells(size, None).start
            };
            moved.to = ObjRef::at(address);
            self.arena.live().set(address);
            self.arena.marks().set(address);
            allocated += Amount::cells(1, size);
        }

        let mut allocator = self.allocator.lock();
        allocator.spaces = spaces;
        allocator.budget.allocated = allocated;
        allocator
            .budget
            .after_collection(Scope::Full, allocated.bytes, 0);
    }

    /// Copies each object to its new address, and updates the references in it.
    ///
    /// # Safety
    /// The `to` address of each `Move` must be an unused cell of at least `Move::size` bytes.
    unsafe fn copy_in(&self, copy: &[u8], moves: &[Move]) {
        let memory = self.arena.memory();
        for moved in moves {
            let bytes = &copy[moved.bytes.clone()];
            // SAFETY: the cell has room for the bytes and the hash, and holds a whole object once
            // the bytes are back. The stores need no barrier, because every object is marked.
            unsafe {
                memory
                    .address(moved.to, 0)
                    .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                if let Some(hash) = moved.hash {
                    memory.store_hash(moved.to, hash);
                }
                memory.for_each_reference(moved.to, |offset, old| {
                    memory.store(moved.to, offset, forward(moves, old).bits());
                });
            }
        }
    }

    /// Updates the roots, the weak tables and the list of finalizable objects.
    fn forward_outside_references(&self, moves: &[Move]) {
        let update = |slot: &RootSlot| slot.set(slot.get().map(|old| forward(moves, old)));
        self.visit_roots(&mut |slot, _| update(slot));
        self.host.sweep_weak_tables(FromHeap::TOKEN, &mut |slot| {
            update(slot);
            true
        });
        for object in &mut self.collector.finalizable.lock().objects {
            *object = forward(moves, *object);
        }
    }
}

//! The zygote space: frozen when boot ends, and compacted by a fork server.
//!
//! Its objects stay marked through young and partial collections, and nothing more is allocated among them, so a
//! forked child writes to one of its pages only to change an object.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::cards::ModUnion;
use crate::collect::Plan;
use crate::event::{Event, Reason, Scope, Space};
use crate::heap::{Heap, History};
use crate::host::Host;
use crate::identity::HASH_STORED;
use crate::mutator::Amount;
use crate::object::{ObjRef, RootSlot};
use crate::options::HeapOptions;
use crate::references::Retention;
use crate::size_class::{BLOCK_SIZE, PAGE_SIZE, SizeClass, heap_size};
use crate::spaces::Spaces;

/// An object on its way to a new address.
struct Move {
    from: ObjRef,
    to: ObjRef,
    /// Where its bytes are in the copy of the heap.
    bytes: Range<usize>,
    hash: Option<i32>,
}

impl Move {
    fn size(&self) -> usize {
        self.bytes.len() + if self.hash.is_some() { 4 } else { 0 }
    }
}

impl Heap {
    pub fn space_of(&self, object: ObjRef) -> Space {
        if object.bits() < self.state.lock().spaces.zygote_end() {
            Space::Zygote
        } else {
            Space::App
        }
    }

    /// Ends boot: what is live becomes the zygote space, and the daemons may start. This is not reported as a
    /// collection, and it clears no reference.
    pub fn freeze(&self, host: &dyn Host) {
        let Some(_turn) = self.take_turn(host) else {
            return;
        };
        let plan = Plan {
            reason: Reason::Explicit,
            scope: Scope::Full,
            concurrent: false,
            retention: Retention::Everything,
        };
        self.stop_the_world(host);
        let mut marker = self.marker.lock();
        self.clear_marks(plan.scope);
        self.start_marking(host, &mut marker, plan.scope);
        let marked = self.finish_marking(host, &mut marker, plan);
        drop(marker);
        self.sweep_all(host, &marked, plan, None);
        self.seal_zygote_space();
        host.resume_all();
        self.allow_daemons();
    }

    fn seal_zygote_space(&self) {
        let mut marker = self.marker.lock();
        let spaces = &mut self.state.lock().spaces;
        spaces.freeze();
        marker.mod_union = ModUnion::new(spaces.zygote_end());
    }

    /// From here until a fork, collections keep no object for a soft reference's sake.
    pub fn become_fork_server(&self) {
        self.state.lock().is_fork_server = true;
    }

    /// Stops the daemons, collects fully, and packs all live objects into a new zygote space.
    ///
    /// # Safety
    /// No other thread may be allocating. Every reference outside the heap that is used afterwards must be in a slot
    /// that the host shows as a root or as a weak table's entry.
    pub unsafe fn compact(&self, host: &dyn Host) {
        self.stop_daemons(host);
        let Some(turn) = self.take_turn(host) else {
            return;
        };
        let plan = Plan {
            concurrent: false,
            ..self.plan(Reason::Explicit, Scope::Full)
        };
        // SAFETY: threads are stopped, the sweep is done, and the caller vouches for the roots.
        self.run_collection(host, &turn, plan, || unsafe { self.move_all_objects(host) });
    }

    /// In a forked child: takes on all of `options` but the sizes, restarts the count of collections, and lets the
    /// daemons start anew.
    pub fn after_fork(&self, host: &dyn Host, options: HeapOptions) {
        let mut state = self.state.lock();
        state.options = HeapOptions {
            start_size: state.options.start_size,
            max_size: state.options.max_size,
            ..options
        };
        state.history = History::default();
        state.is_fork_server = false;
        drop(state);
        self.instruments.configure(&options);
        host.mutator().close_runs();
        self.allow_daemons();
    }

    /// Copies every object out, empties the heap, and copies them back in side by side.
    unsafe fn move_all_objects(&self, host: &dyn Host) {
        let (memory, old_end) = (self.memory(), self.frontier());
        let (mut copy, mut moves) = (Vec::new(), Vec::new());
        self.region.live().for_each(0..old_end, |from| {
            // SAFETY: `from` is live, and no thread is running.
            unsafe {
                let start = copy.len();
                copy.extend_from_slice(std::slice::from_raw_parts(
                    memory.address(from, 0),
                    self.hash_offset(from),
                ));
                moves.push(Move {
                    from,
                    to: from,
                    bytes: start..copy.len(),
                    hash: self.existing_hash(from),
                });
            }
        });

        // SAFETY: every object is in the copy.
        unsafe {
            self.region
                .release(PAGE_SIZE..self.state.lock().spaces.pages.high_water().max(PAGE_SIZE))
        };
        self.region.live().clear(0..old_end);
        self.region.marks().clear(0..old_end);
        if self.place(&mut moves).is_none() {
            host.abort("The heap is too full to compact\n");
        }

        let forward = |old: ObjRef| moves[moves.partition_point(|moved| moved.from < old)].to;
        for moved in &moves {
            // SAFETY: `to` is a new cell of the object's size, which holds a whole object once the bytes are back.
            unsafe {
                let bytes = &copy[moved.bytes.clone()];
                memory
                    .address(moved.to, 0)
                    .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                if let Some(hash) = moved.hash {
                    memory.store(moved.to, bytes.len(), hash);
                    memory.lock_word(moved.to).fetch_or(HASH_STORED, Relaxed);
                }
                memory.for_each_reference(moved.to, |offset, old| {
                    memory.store(moved.to, offset, forward(old).bits())
                });
            }
        }
        let update = |slot: &RootSlot| slot.set(slot.get().map(forward));
        self.visit_roots(host, &mut |slot, _| update(slot));
        host.sweep_weak_tables(&mut |slot| {
            update(slot);
            true
        });
        self.state
            .lock()
            .finalizable
            .objects
            .iter_mut()
            .for_each(|object| *object = forward(*object));
        self.seal_zygote_space();

        let options = self.options();
        if options.verify_after {
            self.verify_references(host);
        }
        for moved in moves
            .iter()
            .filter(|moved| options.object_events && moved.from != moved.to)
        {
            // SAFETY: the object is now live at `to`.
            let class_word = unsafe { memory.shape_word(moved.to) };
            host.report(&Event::ObjectMoved {
                from: moved.from,
                to: moved.to,
                class_word,
                size: heap_size(moved.size()),
            });
        }
    }

    /// Gives each object a live, marked cell in new, empty spaces.
    fn place(&self, moves: &mut [Move]) -> Option<()> {
        let mut spaces = Spaces::new(self.region.capacity());
        let mut open_blocks: [Range<u32>; SizeClass::COUNT] = std::array::from_fn(|_| 0..0);
        let mut allocated = Amount::default();
        for moved in moves {
            let (class, size) = (SizeClass::of(moved.size()), heap_size(moved.size()) as u32);
            let mut own_pages = 0..0;
            let cells = class.map_or(&mut own_pages, |class| &mut open_blocks[class.index()]);
            if Range::is_empty(cells) {
                let (span, _) =
                    spaces.new_span(&self.region, class.map_or(size, |_| BLOCK_SIZE), class)?;
                spaces.add_young(span);
                *cells = span.cells();
            }
            moved.to = ObjRef::at(cells.start);
            cells.start += size;
            self.region.live().set(moved.to.bits());
            self.region.marks().set(moved.to.bits());
            allocated += Amount::cells(1, size);
        }
        let mut state = self.state.lock();
        (state.spaces, state.budget.allocated) = (spaces, allocated);
        state
            .budget
            .after_collection(Scope::Full, allocated.bytes, 0);
        Some(())
    }
}

//! The heap's parts, and its life from creation to shutdown.

use std::alloc::Layout;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::budget::Budget;
use crate::cards::ModUnion;
use crate::counters::Instruments;
use crate::daemon::Schedule;
use crate::event::Usage;
use crate::host::Host;
use crate::marker::Marker;
use crate::memory::Memory;
use crate::mutator::{Amount, Mutator};
use crate::native::NativeMemory;
use crate::options::HeapOptions;
use crate::references::Finalizable;
use crate::reservation::Reservation;
use crate::spaces::Spaces;
use crate::turn::Turns;
use crate::worker::Worker;

pub struct Heap {
    pub(crate) region: Reservation,
    /// The heap lock. It is held briefly and never across a safepoint, so a running thread may wait for it, and it is
    /// free whenever threads are suspended.
    pub(crate) state: Mutex<State>,
    /// Signals the end of a turn to collect.
    pub(crate) turn_ended: Condvar,
    /// Signals a change in `State::schedule`.
    pub(crate) schedule_changed: Condvar,
    /// Held by the collecting thread, which lends it to threads that help. Taken before the heap lock.
    pub(crate) marker: Mutex<Marker>,
    pub(crate) worker: Worker,
    pub(crate) instruments: Instruments,
}

pub(crate) struct State {
    pub options: HeapOptions,
    pub spaces: Spaces,
    pub budget: Budget,
    pub native: NativeMemory,
    pub finalizable: Finalizable,
    pub turns: Turns,
    pub schedule: Schedule,
    pub history: History,
    /// From [`Heap::become_fork_server`] until a fork.
    pub is_fork_server: bool,
}

/// What this process's collections have done so far.
#[derive(Default)]
pub(crate) struct History {
    pub collections: u64,
    pub last_start: Option<Instant>,
    pub objects_verified: usize,
}

impl Heap {
    /// Reserves the heap's addresses. No thread starts before [`freeze`](Self::freeze).
    pub fn new(options: HeapOptions) -> io::Result<Heap> {
        if !(1..=HeapOptions::LARGEST_HEAP).contains(&options.max_size) {
            let message = format!(
                "the heap's maximum must be between 1 byte and {}m",
                HeapOptions::LARGEST_HEAP >> 20
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let region = Reservation::new(&options)?;
        let state = State {
            options,
            spaces: Spaces::new(region.capacity()),
            budget: Budget::new(options.start_size, options.max_size),
            native: NativeMemory::default(),
            finalizable: Finalizable::default(),
            turns: Turns::default(),
            schedule: Schedule::default(),
            history: History::default(),
            is_fork_server: false,
        };
        let heap = Heap {
            region,
            state: Mutex::new(state),
            turn_ended: Condvar::new(),
            schedule_changed: Condvar::new(),
            marker: Mutex::default(),
            worker: Worker::default(),
            instruments: Instruments::default(),
        };
        heap.instruments.configure(&options);
        Ok(heap)
    }

    pub fn options(&self) -> HeapOptions {
        self.state.lock().options
    }

    #[inline(always)]
    pub fn memory(&self) -> Memory {
        self.region.memory()
    }

    /// Zeroed memory that never moves and is never freed. Its [word](Memory::metadata_word) is never 0.
    pub fn allocate_metadata(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.region.allocate_metadata(layout)
    }

    /// Whether `bits` is a reference to an object. It takes no lock, and misses objects whose run is still open.
    pub fn is_valid(&self, bits: u32) -> bool {
        bits.is_multiple_of(crate::object::ALIGNMENT)
            && bits < self.region.capacity()
            && self.region.live().get(bits)
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().budget.usage()
    }

    /// The name and size of each of the heap's mappings and tables.
    pub fn regions(&self) -> Vec<(&'static str, usize)> {
        let mod_union = ModUnion::bytes(self.state.lock().spaces.zygote_end());
        self.region
            .regions()
            .into_iter()
            .chain([("mod_union_table", mod_union)])
            .collect()
    }

    pub fn target_utilization(&self) -> f32 {
        self.state.lock().budget.utilization
    }

    /// Takes effect at the next collection. Returns the old value; `None`, with no change, unless `0 < target < 1`.
    pub fn set_target_utilization(&self, target: f32) -> Option<f32> {
        (0.0 < target && target < 1.0)
            .then(|| std::mem::replace(&mut self.state.lock().budget.utilization, target))
    }

    /// The least footprint.
    pub fn minimum_size(&self) -> usize {
        self.state.lock().budget.floor()
    }

    /// Returns the old value.
    pub fn set_minimum_size(&self, bytes: usize) -> usize {
        let budget = &mut self.state.lock().budget;
        let old = budget.floor();
        budget.set_floor(bytes);
        old
    }

    /// Called by a thread after its last allocation, before it leaves the thread list.
    pub fn detach(&self, host: &dyn Host) {
        self.retire(host.mutator());
    }

    fn retire(&self, mutator: &Mutator) {
        let unused = mutator.retire(&self.region);
        self.state.lock().budget.allocated -= unused;
    }

    /// Suspends all threads, and gives every object its live bit.
    pub(crate) fn stop_the_world(&self, host: &dyn Host) {
        host.suspend_all();
        let mut unused = Amount::default();
        host.visit_mutators(&mut |mutator| unused += mutator.retire(&self.region));
        self.state.lock().budget.allocated -= unused;
    }

    /// Lets a running collection finish, and tells the daemons to end. From here on only the calling thread can
    /// collect; another that needs to waits for the process to exit. Returns the verifier's summary line, if it is on.
    pub fn shut_down(&self, host: &dyn Host) -> Option<String> {
        self.dismiss_daemons();
        let turn = self.take_last_turn(host)?;
        let options = self.options();
        if !(options.verify_before || options.verify_after || options.verify_cards) {
            return None;
        }
        self.stop_the_world(host);
        self.verify_references(host);
        host.resume_all();
        drop(turn);
        let History {
            collections,
            objects_verified,
            ..
        } = self.state.lock().history;
        Some(format!(
            "heap verified: {collections} collections, {objects_verified} objects checked"
        ))
    }

    /// Whether the VM must send reference stores through [`store_ref_dropping`](Self::store_ref_dropping).
    #[inline]
    pub fn drops_barriers(&self) -> bool {
        self.instruments.drop_every.load(Relaxed) != 0
    }
}

//! [`Heap`], the facade through which the VM uses the arena, the allocator, the collector and the
//! daemons.
//!
//! The parts own the state and the locks. This module and its children hold the operations that
//! need several parts, such as an allocation that has to collect.

mod allocate;
mod collect;
mod daemon_threads;
mod external;
mod instruments;

use std::alloc::Layout;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use parking_lot::Mutex;

pub use self::instruments::CounterOwner;
use crate::allocator::Allocator;
use crate::arena::Arena;
use crate::arena::cards::ModUnion;
use crate::collector::Collector;
use crate::daemons::Daemons;
use crate::event::{Space, Usage};
use crate::host::Host;
use crate::object::ObjRef;
use crate::object::memory::Memory;
use crate::options::HeapOptions;

/// A garbage-collected heap, shared by all the threads of one VM.
pub struct Heap {
    arena: Arena,
    allocator: Allocator,
    collector: Collector,
    daemons: Daemons,
    /// The options, which change only in a forked child.
    options: Mutex<HeapOptions>,
}

impl Heap {
    /// Creates an empty heap and reserves its address space. The heap starts neither of its daemon
    /// threads (the GC daemon and the heap worker) until the VM calls [`freeze`](Self::freeze) at
    /// the end of boot.
    pub fn new(options: HeapOptions) -> io::Result<Heap> {
        if !(1..=HeapOptions::LARGEST_HEAP).contains(&options.max_size) {
            let message = format!(
                "the heap's maximum must be between 1 byte and {}m",
                HeapOptions::LARGEST_HEAP >> 20
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }

        let arena = Arena::new(options.arena_layout())?;
        let allocator = Allocator::new(arena.capacity(), &options);
        Ok(Heap {
            arena,
            allocator,
            collector: Collector::default(),
            daemons: Daemons::default(),
            options: Mutex::new(options),
        })
    }

    pub fn options(&self) -> HeapOptions {
        *self.options.lock()
    }

    /// Returns the handle through which objects are read and written.
    #[inline(always)]
    pub fn memory(&self) -> Memory {
        self.arena.memory()
    }

    /// Allocates zeroed memory in the metadata area, which holds the VM's own records, such as
    /// those of classes. The memory never moves and is never freed. Its offset from the start of
    /// the area, which [`Memory::metadata_word`] returns, is never 0, so 0 can mean "no record".
    /// Returns `None` if the area is full.
    pub fn allocate_metadata(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.arena.allocate_metadata(layout)
    }

    /// Returns how many bytes [`allocate_metadata`](Self::allocate_metadata) can hand out in all.
    pub fn metadata_limit(&self) -> usize {
        self.arena.metadata_limit()
    }

    /// Returns whether `bits` is a reference to an object. It only reads the bitmap of live
    /// objects, in which a running thread records its new objects with a delay. It may therefore
    /// return false for an object that was allocated recently.
    pub fn is_valid(&self, bits: u32) -> bool {
        self.arena.is_object(bits)
    }

    /// Returns the space in which `object` lies.
    pub fn space_of(&self, object: ObjRef) -> Space {
        Space::of(object, self.allocator.zygote_end())
    }

    /// Returns the identity hash of `object`, which is never negative.
    ///
    /// # Safety
    /// `object` must be live.
    #[inline]
    pub unsafe fn identity_hash(&self, object: ObjRef) -> i32 {
        // SAFETY: the caller promises that `object` is live.
        unsafe { self.memory().identity_hash(object) }
    }

    /// Returns the bytes of heap that `object` occupies: its whole cell, or its whole pages.
    ///
    /// # Safety
    /// `object` must be live.
    pub unsafe fn size_of(&self, object: ObjRef) -> usize {
        // SAFETY: the caller promises that `object` is live.
        unsafe { self.memory().occupied_size(object) }
    }

    /// Returns the addresses that `space` covers at this moment, as offsets from the heap's base.
    pub fn extent_of(&self, space: Space) -> Range<u32> {
        let zygote_end = self.allocator.zygote_end();
        match space {
            Space::Zygote => 0..zygote_end,
            Space::App => zygote_end..self.allocator.frontier(),
        }
    }

    /// Visits the objects in `extent` that survived the collection that has just ended, in address
    /// order.
    ///
    /// # Safety
    /// `extent` must have come from [`extent_of`](Self::extent_of), and the heap must be reporting
    /// [`Event::Collected`](crate::Event::Collected). The marks are complete then, and no marked
    /// object can be freed.
    pub unsafe fn for_each_survivor(&self, extent: Range<u32>, visit: impl FnMut(ObjRef)) {
        self.arena.marks().for_each(extent, visit);
    }

    /// Returns the heap's totals at this moment.
    pub fn usage(&self) -> Usage {
        self.allocator.budget().usage()
    }

    /// Returns the name and size of each of the heap's mappings and tables.
    pub fn regions(&self) -> Vec<(&'static str, usize)> {
        let mut regions = self.arena.regions().to_vec();
        regions.push((
            "mod_union_table",
            ModUnion::bytes(self.allocator.zygote_end()),
        ));
        regions
    }

    /// Returns the fraction of the footprint (the soft limit on allocated bytes) that should be in
    /// use after a collection.
    pub fn target_utilization(&self) -> f32 {
        self.allocator.budget().utilization
    }

    /// Sets the target utilisation from the next collection on, and returns the old value. Returns
    /// `None` and changes nothing unless `0 < target < 1`.
    pub fn set_target_utilization(&self, target: f32) -> Option<f32> {
        if 0.0 < target && target < 1.0 {
            Some(std::mem::replace(
                &mut self.allocator.budget().utilization,
                target,
            ))
        } else {
            None
        }
    }

    /// Returns the size below which the footprint never falls.
    pub fn minimum_size(&self) -> usize {
        self.allocator.budget().floor()
    }

    /// Sets the size below which the footprint never falls, and returns the old value.
    pub fn set_minimum_size(&self, bytes: usize) -> usize {
        let mut budget = self.allocator.budget();
        let old = budget.floor();
        budget.set_floor(bytes);
        old
    }

    /// Takes back the calling thread's allocation buffers. A thread calls this after its last
    /// allocation, before it leaves the thread list.
    pub fn detach(&self, host: &dyn Host) {
        let unused = host.mutator().retire(&self.arena);
        self.allocator.budget().allocated -= unused;
    }

    /// Marks this process as a fork server, which forks a child for each program to run. Its
    /// collections clear all soft references, so that no child inherits a cache.
    pub fn become_fork_server(&self) {
        self.collector.become_fork_server();
    }

    /// Prepares the heap of a forked child. It adopts all of `options` except the initial and the
    /// maximum size, restarts the count of collections, and lets the daemons start anew.
    pub fn after_fork(&self, host: &dyn Host, options: HeapOptions) {
        let mut current = self.options.lock();
        *current = HeapOptions {
            start_size: current.start_size,
            max_size: current.max_size,
            ..options
        };
        drop(current);

        self.collector.after_fork();
        self.allocator.instruments.configure(&options);
        host.mutator().close_fast_path();
        self.daemons.allow();
    }

    /// Lets a running collection finish, and tells the daemons to end. From here on only the
    /// calling thread can collect; any other thread that needs a collection waits for the process
    /// to exit.
    ///
    /// If verification is on, this verifies the heap once more and returns a summary line.
    pub fn shut_down(&self, host: &dyn Host) -> Option<String> {
        self.dismiss_daemons();
        self.collector.gc_lock.reserve_for(host);
        let session = self.lock_gc(host)?;
        let options = self.options();
        if !(options.verify_before || options.verify_after || options.verify_cards) {
            return None;
        }

        session.stop_the_world();
        session.verify_references();
        host.resume_all();
        drop(session);

        let history = self.collector.history();
        Some(crate::wording::verification_summary(
            history.collections,
            history.objects_verified,
        ))
    }

    /// Starts the fault injection that [`HeapOptions::drop_write_barrier`] asks for, if it is set.
    /// From now on, collections discard some of the write barrier's marks, to test that the heap
    /// verifier notices. The VM calls this just before `main`, so that the faults hit the program's
    /// own stores and not those of boot.
    pub fn start_dropping_barriers(&self) {
        self.collector.card_wiper.start();
    }
}

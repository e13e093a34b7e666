//! What the command line can choose about the heap.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::arena::layout::ArenaLayout;

/// The settings of one heap. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct HeapOptions {
    /// The initial value of the footprint (the soft limit on allocated bytes), and also its
    /// minimum. A value above `max_size` counts as `max_size`.
    pub start_size: usize,
    /// The bound on the bytes in objects plus external memory; at most
    /// [`HeapOptions::LARGEST_HEAP`].
    pub max_size: usize,
    /// Whether the GC daemon collects, and whether threads run during an explicit collection.
    pub concurrent: bool,
    /// Whether every reference is verified before each collection.
    pub verify_before: bool,
    /// Whether every reference is verified after each collection.
    pub verify_after: bool,
    /// Whether the card table is verified each time that a collection relies on it.
    pub verify_cards: bool,
    /// If this is N, every Nth allocation runs a collection first.
    pub stress: Option<NonZeroU32>,
    /// If this is N, every Nth dirty card is cleaned without a scan, as if the write barrier had
    /// been skipped. This tests the heap verifier.
    pub drop_write_barrier: Option<NonZeroU32>,
    /// How long the heap worker may take to run one finalizer or to enqueue one reference.
    pub finalizer_timeout: Option<Duration>,
    /// Whether exceeding `finalizer_timeout` is a fatal error. If it is not, the host must end the
    /// process when it gets the [`SlowWorker`](crate::Event::SlowWorker) event.
    pub abort_if_wedged: bool,
    /// A limit on two kinds of overhead, applied to each separately: the address space that the
    /// heap gets beyond `max_size`, and the metadata of classes and monitors. The extra address
    /// space matters because objects do not move, so the gaps between them may eventually use up
    /// that space.
    pub overhead_limit: Option<usize>,
    /// Whether each object that is swept or moved is reported.
    pub object_events: bool,
    /// How long after the last collection free pages go back to the kernel.
    pub trim_delay: Duration,
}

impl HeapOptions {
    /// The largest `max_size`. References have 32 bits, and some of their range goes to gaps
    /// between objects.
    pub const LARGEST_HEAP: usize = (4 << 30) - (64 << 20);

    /// Returns the bytes of address space that a heap with these options maps.
    pub fn address_space(&self) -> usize {
        self.arena_layout().mapped_size()
    }

    /// Returns the most memory beyond `max_size` that the heap's gaps, its tables and the metadata
    /// can take.
    pub fn greatest_overhead(&self) -> usize {
        self.arena_layout().usable_size() - self.max_size
    }

    pub(crate) fn arena_layout(&self) -> ArenaLayout {
        ArenaLayout::new(self.max_size, self.overhead_limit)
    }
}

impl Default for HeapOptions {
    fn default() -> HeapOptions {
        HeapOptions {
            start_size: 16 << 20,
            max_size: 512 << 20,
            concurrent: true,
            verify_before: false,
            verify_after: false,
            verify_cards: false,
            stress: None,
            drop_write_barrier: None,
            finalizer_timeout: Some(Duration::from_secs(10)),
            abort_if_wedged: true,
            overhead_limit: None,
            object_events: false,
            trim_delay: Duration::from_secs(5),
        }
    }
}

//! What the command line can choose about the heap.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::reservation::Reservation;

#[derive(Clone, Copy, Debug)]
pub struct HeapOptions {
    /// The footprint at first, and its minimum. More than `max_size` counts as `max_size`.
    pub start_size: usize,
    /// The bound on the bytes in objects plus external memory; at most [`HeapOptions::LARGEST_HEAP`].
    pub max_size: usize,
    /// Whether the GC daemon runs, and explicit collections let threads run.
    pub concurrent: bool,
    pub verify_before: bool,
    pub verify_after: bool,
    pub verify_cards: bool,
    /// Collect every so many allocations.
    pub stress: Option<NonZeroU32>,
    /// Skip one card mark in so many, to test the verifier.
    pub drop_write_barrier: Option<NonZeroU32>,
    /// How long the heap worker may spend in one call.
    pub finalizer_timeout: Option<Duration>,
    /// Whether the heap aborts the process past that limit. If not, whoever is told of the wedged worker must.
    pub abort_if_wedged: bool,
    /// Bounds the heap's addresses beyond `max_size`, and likewise the metadata of classes and monitors. Objects do
    /// not move, so the gaps between them can take as much memory as the heap has addresses.
    pub overhead_limit: Option<usize>,
    /// Report each object that is swept or moved.
    pub object_events: bool,
    /// How long after the last collection free pages go back to the kernel.
    pub trim_delay: Duration,
}

impl HeapOptions {
    /// References have 32 bits, and some of their range goes to gaps between objects.
    pub const LARGEST_HEAP: usize = (4 << 30) - (64 << 20);

    /// The bytes of address space that a heap with these options maps.
    pub fn address_space(&self) -> usize {
        Reservation::mapped_size(self)
    }

    /// The most memory beyond `max_size` that the heap's gaps, its tables and the metadata can take.
    pub fn greatest_overhead(&self) -> usize {
        Reservation::usable_size(self) - self.max_size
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

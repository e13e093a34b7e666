//! minidvm's heap and garbage collector. The crate is internal, and has no stable interface.
//!
//! The collector is Dalvik's concurrent mark-sweep with a card table, extended with young
//! collections that use sticky mark bits. It sees the VM only through the [`Host`] trait.
//! `docs/internals/collector.md` describes the design.
//!
//! Each module uses only those above it in this table.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `object` | References, object layout, and raw access with the write barrier. |
//! | `arena` | The reserved addresses, with the bitmaps, the card table and the span table. |
//! | `options`, `event`, `wording` | What the VM chooses, and what the heap tells it. |
//! | `allocator` | Thread-local buffers, blocks, pages and the growth policy. |
//! | `host`, `priority` | What the heap asks of the VM and of the kernel. |
//! | `daemons` | The state of the heap's two threads. |
//! | `collector` | The GC lock, marking, references, sweeping, compaction and verification. |
//! | `heap` | [`Heap`], the facade that coordinates the parts. |
//!
//! # Locks
//!
//! Each part owns its locks. A thread that needs several takes them in this order:
//!
//! 1. The GC lock, which is the right to collect.
//! 2. The marker's mutex.
//! 3. The GC daemon's schedule.
//! 4. Any one of the remaining mutexes. No other lock is taken while one of these is held.
//!
//! Only the first two are held across a safepoint. A running thread may therefore wait for any of
//! the others without holding up a pause for long.

mod allocator;
mod arena;
mod collector;
mod daemons;
mod event;
mod heap;
mod host;
mod object;
mod options;
mod priority;
#[cfg(test)]
#[allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the tests name only objects and slots that they made"
)]
mod tests;
mod wording;

pub use allocator::{AllocError, Counter, Mutator};
pub use collector::HeapView;
pub use event::{Collection, Event, MonitorCounts, Reason, Scope, Space, Usage};
pub use heap::{CounterOwner, Heap};
pub use host::{Daemon, FatalError, FromHeap, Host, RootKind};
pub use object::memory::{
    CARD_DIRTY, CARD_SHIFT, CARDS, METADATA, Memory, NULL_RECORD_SIZE, Primitive,
};
pub use object::shape::{MIRROR_TAIL_SIZE, MIRROR_VM_WORD, ReferenceKind, Shape, ShapeKind};
pub use object::size_class::SizeClass;
pub use object::{
    ALIGNMENT, DATA_OFFSET, HASH_STATE_MASK, HEADER_SIZE, LENGTH_OFFSET, LOCK_OFFSET, ObjRef,
    RootSlot,
};
pub use options::HeapOptions;

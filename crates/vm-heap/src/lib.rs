//! minidvm's heap and collector: Dalvik's card-table mark-sweep, with young collections through sticky marks.
//! Internal, with no stable interface. It sees the VM only through [`Host`]; `docs/collector.md` has the design.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Objects | `object`, `shape`, `memory` (access and the barrier), `identity` |
//! | Tables | `reservation`, `bitmap`, `cards`, `span` |
//! | Allocation | `mutator` (the fast path), `allocate` (the ladder), `size_class`, `spaces`, `pages`, `budget` |
//! | Memory outside the heap | `external`, `native` |
//! | Collection | `collect` (the phases), `turn`, `marker`, `references`, `sweep`, `zygote` |
//! | Threads | `daemon`, `worker`, `priority` |
//! | Diagnostics | `event`, `verify`, `view`, `segments`, `counters` |

mod allocate;
mod bitmap;
mod budget;
mod cards;
mod collect;
mod counters;
mod daemon;
mod event;
mod external;
mod heap;
mod host;
mod identity;
mod mapping;
mod marker;
mod memory;
mod mutator;
mod native;
mod object;
mod options;
mod pages;
mod priority;
mod references;
mod reservation;
mod segments;
mod shape;
mod size_class;
mod spaces;
mod span;
mod sweep;
#[cfg(test)]
#[allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the tests name only objects and slots that they made"
)]
mod tests;
mod turn;
mod verify;
mod view;
mod worker;
mod zygote;

pub use allocate::AllocError;
pub use event::{Collection, Event, MonitorCounts, Reason, Scope, Space, Usage};
pub use heap::Heap;
pub use host::{Daemon, Host, RootKind};
pub use memory::{CARD_DIRTY, CARD_SHIFT, CARDS, METADATA, Memory, NULL_RECORD_SIZE, Primitive};
pub use mutator::Mutator;
pub use object::{
    DATA_OFFSET, HASH_STATE_MASK, HEADER_SIZE, LENGTH_OFFSET, LOCK_OFFSET, ObjRef, RootSlot,
};
pub use options::HeapOptions;
pub use shape::{MIRROR_TAIL_SIZE, MIRROR_VM_WORD, ReferenceKind, Shape, ShapeKind};
pub use size_class::SizeClass;
pub use view::HeapView;

//! minidvm's heap and collector. Internal: no stable interface.
#![allow(dead_code)]

mod event;
mod heap;
mod host;
mod memory;
mod mutator;
mod object;
mod options;
mod shape;
mod size_class;

pub use event::{Collection, Event, MonitorCounts, Reason, Scope, Space, Usage};
pub use heap::{AllocError, Heap};
pub use host::{Daemon, Host, RootKind};
pub use memory::{CARD_DIRTY, CARD_SHIFT, CARDS, METADATA, Memory, Primitive};
pub use mutator::Mutator;
pub use object::{DATA_OFFSET, HASH_STATE_MASK, HEADER_SIZE, LENGTH_OFFSET, LOCK_OFFSET, ObjRef, RootSlot};
pub use options::HeapOptions;
pub use shape::{MIRROR_TAIL_SIZE, MIRROR_VM_WORD, ReferenceKind, Shape, ShapeKind};
pub use size_class::SizeClass;

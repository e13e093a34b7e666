//! The synchronisation primitives that the lock word and the suspension handshake use.
//!
//! Those two modules import them from here so that `tests/loom.rs` can compile the same code
//! against the primitives of `loom`, a model checker.

pub use std::sync::atomic::AtomicU32;

pub use parking_lot::{Condvar, Mutex};

//! The primitives under the lock word and the suspension handshake. `tests/loom.rs` puts loom's in their place.

pub use std::sync::atomic::AtomicU32;

pub use parking_lot::{Condvar, Mutex};

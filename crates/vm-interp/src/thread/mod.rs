//! The low-level mechanisms from which the VM's threads are built. They are a thread's state and
//! the handshake that suspends it, parking (blocking until woken), the memory of its stack, and the
//! lock word of an object.
//!
//! Nothing here touches a Java object's fields or throws. The `Thread` record that puts these parts
//! together belongs to the runtime.

mod event_count;
pub mod lock_word;
mod park;
mod stack;
mod suspend;
mod sync;

pub(crate) use self::event_count::EventCount;
pub(crate) use self::park::{Parker, Wake, deadline_after};
pub(crate) use self::stack::{
    DISCARD_REGISTER, Fp, HEADER_BYTES, Ip, MAX_ARGUMENTS, Position, Saved, Stack,
};
pub use self::suspend::State;
pub(crate) use self::suspend::{Handshake, Status};

/// The VM's number for a thread. It is small enough to fit in a lock word, is never 0, and is
/// reused once its thread has ended. The main thread has the id 1.
pub type ThreadId = u16;

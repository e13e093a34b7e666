//! The offsets in bytes at which compiled code finds the fields of a thread, a method or a class.

use std::mem::offset_of;

use crate::meta::{Method, Slice};
use crate::runtime::Thread;
use crate::thread::Stack;

pub use crate::meta::offsets::{
    CLASS_COMPONENT, CLASS_DISPLAY, CLASS_ID, CLASS_IMPLEMENTATIONS, CLASS_MIRROR,
    CLASS_SECONDARIES, CLASS_SLOT, CLASS_VTABLE,
};

/// The thread's ID, a `u16`, which thin locks hold as their owner.
pub const THREAD_ID: usize = offset_of!(Thread, id);
/// The reference to the thread's `java.lang.Thread` object.
pub const THREAD_PEER: usize = offset_of!(Thread, peer);
/// The thread's `Mutator`, which holds its allocation buffers.
pub const THREAD_MUTATOR: usize = offset_of!(Thread, mutator);
/// An array with a `u64` for each argument of a call that passes into or out of compiled code.
pub const THREAD_ARGUMENTS: usize = offset_of!(Thread, arguments);
/// A `usize`. If the stack pointer is below it, the code must call `Env::check_compiled_stack`.
pub const THREAD_STACK_LIMIT: usize = offset_of!(Thread, stack) + Stack::COMPILED_LIMIT;
/// A `u32`: the offset of the method's compiled code in the code cache, or 0 if it has none.
pub const METHOD_COMPILED: usize = offset_of!(Method, tiering.compiled);
/// The offset of a slice's length from the start of the field that holds the slice.
pub const SLICE_LENGTH: usize = offset_of!(Slice<u8>, length);

//! Where compiled code finds the VM's records' fields, in bytes.

use std::mem::offset_of;

use crate::meta::{Method, Slice};
use crate::runtime::Thread;
use crate::thread::Stack;

pub use crate::meta::offsets::*;

/// A `u16`.
pub const THREAD_ID: usize = offset_of!(Thread, id);
pub const THREAD_PEER: usize = offset_of!(Thread, peer);
pub const THREAD_MUTATOR: usize = offset_of!(Thread, mutator);
/// A `u64` for each argument of a call that passes into or out of compiled code.
pub const THREAD_ARGUMENTS: usize = offset_of!(Thread, arguments);
/// With the stack pointer below this `usize`, code must call `Env::check_compiled_stack`.
pub const THREAD_STACK_LIMIT: usize = offset_of!(Thread, stack) + Stack::COMPILED_LIMIT;
/// A `u32`: the method's entry, or 0.
pub const METHOD_COMPILED: usize = offset_of!(Method, tiering.compiled);
/// The length of a slice, which follows its address.
pub const SLICE_LENGTH: usize = offset_of!(Slice<u8>, length);

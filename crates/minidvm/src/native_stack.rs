//! Measures how much native stack is left to a thread of the program that embeds the VM.
//!
//! The VM throws `StackOverflowError` before a thread's native stack runs out. It chooses the stack
//! sizes of the threads that it starts, but must be told how much stack any other thread has.

use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::error::{Error, Result};

/// The least stack with which a thread may enter the VM. The VM keeps 384 KiB in reserve for
/// throwing `StackOverflowError`, and the rest is room for calls.
const LEAST_STACK: usize = 512 << 10;

thread_local! {
    /// The start and the end of this thread's stack. They are cached, because the C library reads
    /// `/proc/self/maps` to find the stack of a process's first thread.
    static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Returns the bytes of stack that the calling thread has left, or an error if they are too few to
/// run Java code.
pub(crate) fn remaining() -> Result<usize> {
    let stack = bounds().map_err(Error::Thread)?;
    // The address of a local variable shows how far down the stack has grown.
    let local = 0u8;
    let position = (&raw const local).addr();
    if !stack.contains(&position) {
        let reason = "it is running on a stack other than its own, such as that of a coroutine";
        return Err(Error::Thread(io::Error::other(reason)));
    }

    let remaining = position - stack.start;
    if remaining < LEAST_STACK {
        let reason = format!(
            "it has {} KiB of stack left, and needs {} KiB",
            remaining >> 10,
            LEAST_STACK >> 10
        );
        return Err(Error::Thread(io::Error::other(reason)));
    }
    Ok(remaining)
}

/// Returns the addresses of the calling thread's stack.
fn bounds() -> io::Result<Range<usize>> {
    if let Some((start, end)) = BOUNDS.get() {
        return Ok(start..end);
    }

    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the thread is the calling one, and `attributes` has room for the result.
    let status = unsafe { libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) };
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status));
    }

    let mut start = std::ptr::null_mut();
    let mut size = 0;
    // SAFETY: `pthread_getattr_np` has initialised `attributes`, and they are destroyed only once.
    unsafe {
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }

    let stack = start.addr()..start.addr() + size;
    BOUNDS.set(Some((stack.start, stack.end)));
    Ok(stack)
}

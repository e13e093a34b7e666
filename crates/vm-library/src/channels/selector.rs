//! The natives behind `Selector`: `epoll` and `poll`, and the pipes and event counters that wake a
//! thread that waits in them.

use std::mem::offset_of;

use libc::epoll_event;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::unistd::{pipe2, read, write};
use vm_interp::api::{ClassNatives, Env, Result, natives};

use super::call;
use crate::os::{Address, Fd, OrThrow};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/ch/EPoll" {
        "eventSize" => |_: Env| size_of::<epoll_event>() as i32,
        "eventsOffset" => |_: Env| offset_of!(epoll_event, events) as i32,
        "dataOffset" => |_: Env| offset_of!(epoll_event, u64) as i32,
        "create" => new_epoll,
        "ctl" => change_interest,
        "wait" => unchecked!(await_events; env, epoll, events, count, millis),
    }
    "sun/nio/ch/PollSelectorImpl" {
        "poll" => unchecked!(poll; env, entries, count, millis),
    }
    "sun/nio/ch/EventFD" {
        "eventfd0" => new_counter,
        "set0" => |env: Env, counter: Fd| send(env, counter, &1u64.to_ne_bytes()),
    }
    "sun/nio/ch/IOUtil" {
        "makePipe" => new_pipe,
        "write1" => |env: Env, fd: Fd, byte: i8| send(env, fd, &[byte as u8]),
        "drain" => drain,
        "drain1" => drain_byte,
    }
};

/// Implements `EPoll.create`. Returns the descriptor of a new epoll instance.
fn new_epoll(env: Env) -> Result<i32> {
    // SAFETY: the call takes no pointer.
    Errno::result(unsafe { libc::epoll_create1(libc::EPOLL_CLOEXEC) }).or_io_exception(env)
}

/// Implements `EPoll.ctl`, which adds, changes or removes the events that `epoll` watches on `fd`.
/// Returns 0, or the `errno` of a failure.
fn change_interest(_: Env, epoll: Fd, operation: i32, fd: Fd, events: i32) -> i32 {
    let mut event = epoll_event {
        events: events as u32,
        u64: fd.0 as u64,
    };
    // SAFETY: the event outlives the call.
    if unsafe { libc::epoll_ctl(epoll.0, operation, fd.0, &mut event) } == 0 {
        0
    } else {
        Errno::last_raw()
    }
}

/// Implements `EPoll.wait`. Waits up to `millis` for events, stores them, and returns their number
/// or a status.
///
/// # Safety
/// `events` must have room for `count` events.
unsafe fn await_events(
    env: Env,
    epoll: Fd,
    events: Address,
    count: i32,
    millis: i32,
) -> Result<i32> {
    call(env, || {
        // SAFETY: `EPollSelectorImpl` and `EPollPort` pass an array from `EPoll.allocatePollArray`,
        // with its capacity.
        Errno::result(unsafe { libc::epoll_wait(epoll.0, events.as_ptr(), count, millis) })
    })
}

/// Implements `PollSelectorImpl.poll`. Waits up to `millis`, and returns the number of ready
/// descriptors or a status.
///
/// # Safety
/// `entries` must point to `count` writable `pollfd` structures.
unsafe fn poll(env: Env, entries: Address, count: i32, millis: i32) -> Result<i32> {
    call(env, || {
        // SAFETY: `PollSelectorImpl.doSelect` passes its own poll array and the number of entries
        // in use.
        Errno::result(unsafe { libc::poll(entries.as_ptr(), count as libc::nfds_t, millis) })
    })
}

/// Implements `EventFD.eventfd0`. Returns the descriptor of a new event counter.
fn new_counter(env: Env) -> Result<i32> {
    // SAFETY: the call takes no pointer.
    Errno::result(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC) }).or_io_exception(env)
}

/// Implements `IOUtil.makePipe`. Returns both descriptors of a new pipe: the read end in the upper
/// 32 bits, and the write end in the lower 32.
fn new_pipe(env: Env, blocks: bool) -> Result<i64> {
    let flags = if blocks {
        OFlag::O_CLOEXEC
    } else {
        OFlag::O_CLOEXEC | OFlag::O_NONBLOCK
    };
    let (source, sink) = pipe2(flags).or_io_exception(env)?;
    Ok(i64::from(Fd::from(source).0) << 32 | i64::from(Fd::from(sink).0))
}

/// Implements `EventFD.set0` and `IOUtil.write1`, which wake a selector by writing to a descriptor
/// that it watches.
fn send(env: Env, fd: Fd, bytes: &[u8]) -> Result<i32> {
    call(env, || write(fd, bytes).map(|count| count as i32))
}

/// Implements `IOUtil.drain`, which empties a non-blocking descriptor. Returns whether it held any
/// bytes.
fn drain(env: Env, fd: Fd) -> Result<bool> {
    let mut any = false;
    while call(env, || read(fd, &mut [0; 64]).map(|count| count as i32))? > 0 {
        any = true;
    }
    Ok(any)
}

/// Implements `IOUtil.drain1`. Reads at most one byte, and returns how many it read.
fn drain_byte(env: Env, fd: Fd) -> Result<i32> {
    call(env, || match read(fd, &mut [0]) {
        Err(Errno::EAGAIN) => Ok(0),
        result => result.map(|count| count as i32),
    })
}

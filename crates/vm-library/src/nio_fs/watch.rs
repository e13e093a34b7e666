//! The natives of `LinuxWatchService`, which watches folders for changes with inotify.

use std::mem::offset_of;
use std::os::fd::AsFd;

use libc::inotify_event;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use vm_interp::api::{Array, ClassNatives, Env, Result, natives};

use super::call;
use crate::os::{self, Address, Fd};

pub const NATIVES: &[ClassNatives] = natives! {
    "sun/nio/fs/LinuxWatchService" {
        "eventSize" => |_: Env| size_of::<inotify_event>() as i32,
        "eventOffsets" => event_offsets,
        "inotifyInit" => open,
        "inotifyAddWatch" => unchecked!(add; env, fd, path, events),
        "inotifyRmWatch" => remove,
        "configureBlocking" => |env: Env, fd: Fd, blocks: bool| {
            call(env, || fd.set_flag(OFlag::O_NONBLOCK, !blocks))
        },
        "socketpair" => socket_pair,
        "poll" => await_either,
    }
};

/// Implements `LinuxWatchService.eventOffsets`. Returns the offset of each field of an
/// `inotify_event`, so that Java code can parse events.
fn event_offsets(env: Env) -> Result<Array<i32>> {
    // The name directly follows the fixed part of the event.
    let name = size_of::<inotify_event>();
    let offsets = [
        offset_of!(inotify_event, wd),
        offset_of!(inotify_event, mask),
        offset_of!(inotify_event, cookie),
        offset_of!(inotify_event, len),
        name,
    ];
    env.array_from(&offsets.map(|offset| offset as i32))
}

/// Implements `LinuxWatchService.inotifyInit`.
fn open(env: Env) -> Result<i32> {
    call(env, || {
        // SAFETY: the call takes no pointer.
        Errno::result(unsafe { libc::inotify_init1(libc::IN_CLOEXEC) })
    })
}

/// Implements `LinuxWatchService.inotifyAddWatch`. Returns the watch's descriptor.
///
/// # Safety
/// `path` must point to a NUL-terminated string.
unsafe fn add(env: Env, fd: Fd, path: Address, events: i32) -> Result<i32> {
    call(env, || {
        // SAFETY: the Java caller passes a zero-terminated path.
        Errno::result(unsafe { libc::inotify_add_watch(fd.0, path.as_ptr(), events as u32) })
    })
}

/// Implements `LinuxWatchService.inotifyRmWatch`.
fn remove(env: Env, fd: Fd, watch: i32) -> Result<()> {
    call(env, || {
        // SAFETY: the call takes no pointer.
        Errno::result(unsafe { libc::inotify_rm_watch(fd.0, watch) })
    })
    .map(drop)
}

/// Implements `LinuxWatchService.socketpair`. The service's thread is woken through this pair of
/// sockets.
fn socket_pair(env: Env, into: Array<i32>) -> Result<()> {
    let (first, second) = call(env, os::socket_pair)?;
    into.write(0, &[first, second].map(|end| Fd::from(end).0));
    Ok(())
}

/// Implements `LinuxWatchService.poll`. Waits until either descriptor can be read.
fn await_either(env: Env, first: Fd, second: Fd) -> Result<i32> {
    call(env, || {
        poll(
            &mut [&first, &second].map(|fd| PollFd::new(fd.as_fd(), PollFlags::POLLIN)),
            PollTimeout::NONE,
        )
    })
}

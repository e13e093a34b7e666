//! What the kernel and the C library know. Where the sandbox refuses to say, the answer is zero.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use vm_interp::Thread;

/// Prints whole lines in one write, so that the program's output cannot split them.
pub fn log(lines: &str) {
    // A closed stderr is no reason to stop the program.
    let _ = io::stderr().write_all(lines.as_bytes());
}

pub fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// `2025-03-01 14:05:09`
pub fn local_time() -> String {
    // SAFETY: all zeros are a `tm`, and both pointers are valid for the call.
    let libc::tm {
        tm_year,
        tm_mon,
        tm_mday,
        tm_hour,
        tm_min,
        tm_sec,
        ..
    } = unsafe {
        let mut time = std::mem::zeroed();
        libc::localtime_r(&(since_1970().as_secs() as libc::time_t), &mut time);
        time
    };
    format!(
        "{}-{:02}-{tm_mday:02} {tm_hour:02}:{tm_min:02}:{tm_sec:02}",
        tm_year + 1900,
        tm_mon + 1
    )
}

pub fn cpu_time(thread: &Thread) -> Duration {
    cpu_time_of(thread.system_id())
}

/// The processor time of the thread that the kernel knows by this id.
pub fn cpu_time_of(system_id: i32) -> Duration {
    // How Linux names the scheduler's clock of one thread. Unlike a `pthread_t`, the name of a dead one does no harm.
    let clock = !system_id << 3 | 0b110;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub struct Scheduling {
    pub nice: i32,
    pub policy: i32,
    pub priority: i32,
}

pub fn scheduling(thread: &Thread) -> Scheduling {
    let (id, mut parameters) = (thread.system_id(), libc::sched_param { sched_priority: 0 });
    // SAFETY: these only read the kernel's tables, and the pointer is valid for the call.
    let (nice, policy) = unsafe {
        libc::sched_getparam(id, &mut parameters);
        (
            libc::getpriority(libc::PRIO_PROCESS, id as libc::id_t),
            libc::sched_getscheduler(id),
        )
    };
    Scheduling {
        nice,
        policy: policy.max(0),
        priority: parameters.sched_priority,
    }
}

/// The bytes that `malloc` has handed out, and those that it holds free.
pub fn malloc_totals() -> (usize, usize) {
    // SAFETY: it has no preconditions.
    let totals = unsafe { libc::mallinfo2() };
    (totals.uordblks + totals.hblkhd, totals.fordblks)
}

pub fn describe(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}", path.display())
}

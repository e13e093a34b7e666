//! Queries to the kernel and the C library: clocks, scheduling and `malloc` statistics. If the
//! sandbox refuses a query, the result is zero.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use vm_interp::api::{Thread, Vm};

/// Passes whole lines to the VM's log in one piece, so that other output cannot split them.
pub fn log(vm: &Vm, lines: &str) {
    if !lines.is_empty() {
        vm.log(lines.strip_suffix('\n').unwrap_or(lines));
    }
}

pub fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Returns the local date and time, formatted like `2025-03-01 14:05:09`.
pub fn local_time() -> String {
    // SAFETY: all zeros are a valid `tm`, and both pointers are valid during the call.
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

/// Returns the processor time used by the thread with this kernel thread id.
pub fn cpu_time_of(system_id: i32) -> Duration {
    // This is how Linux encodes the id of a thread's CPU clock. `pthread_getcpuclockid` would need
    // a `pthread_t`, which is unsafe to use once the thread has ended.
    const THREAD_SCHEDULER_CLOCK: i32 = 0b110;
    let clock = !system_id << 3 | THREAD_SCHEDULER_CLOCK;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A thread's scheduling parameters, as a thread dump shows them.
pub struct Scheduling {
    pub nice: i32,
    pub policy: i32,
    pub priority: i32,
}

pub fn scheduling(thread: &Thread) -> Scheduling {
    let id = thread.system_id();
    let mut parameters = libc::sched_param { sched_priority: 0 };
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

/// Returns the number of bytes that `malloc` has handed out, and the number that it holds free.
pub fn malloc_totals() -> (usize, usize) {
    // SAFETY: `mallinfo2` has no preconditions.
    let totals = unsafe { libc::mallinfo2() };
    (totals.uordblks + totals.hblkhd, totals.fordblks)
}

/// Formats an I/O error together with the path that it concerns.
pub fn describe(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}", path.display())
}

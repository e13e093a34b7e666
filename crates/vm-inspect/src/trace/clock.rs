//! A cheap clock for a thread's CPU time.
//!
//! Asking the kernel takes a system call, which is too slow for every method entry and exit. The
//! clock asks at intervals, and in between assumes that CPU time advances with wall time.

use std::time::Duration;

use vm_interp::api::Thread;

use crate::system;

/// How long after asking the kernel the clock assumes that the thread kept running. This bounds the
/// error. A thread that sleeps or is preempted nearly always stops for longer than this, so its
/// next reading asks the kernel again.
const TRUSTED_FOR: Duration = Duration::from_micros(50);

/// The CPU clock of one thread.
pub(super) struct CpuClock {
    /// The thread's CPU time when the clock was started.
    origin: Duration,
    /// The wall time at which the kernel was last asked.
    asked_at: Duration,
    /// The kernel's last answer, relative to `origin`.
    answer: Duration,
    /// The last value that was returned.
    latest: Duration,
}

impl CpuClock {
    pub fn start(thread: &Thread, wall: Duration) -> CpuClock {
        CpuClock {
            origin: system::cpu_time(thread),
            asked_at: wall,
            answer: Duration::ZERO,
            latest: Duration::ZERO,
        }
    }

    /// Returns the CPU time since the clock started, given the current wall time. The result never
    /// decreases.
    pub fn read(&mut self, thread: &Thread, wall: Duration) -> Duration {
        if wall - self.asked_at > TRUSTED_FOR {
            self.asked_at = wall;
            self.answer = system::cpu_time(thread).saturating_sub(self.origin);
        }
        self.latest = self.latest.max(self.answer + (wall - self.asked_at));
        self.latest
    }
}

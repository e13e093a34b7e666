//! A thread's CPU time, mostly without a system call.

use std::time::Duration;

use vm_interp::Thread;

use crate::system;

/// For this long after the kernel was asked, the thread is taken to have been running. That bounds the error, and
/// a thread that has slept or lost its processor has all but always been away for longer.
const TRUSTED_FOR: Duration = Duration::from_micros(50);

pub(super) struct CpuClock {
    origin: Duration,
    /// The wall time at which the kernel was last asked, and its answer.
    asked_at: Duration,
    answer: Duration,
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

    /// Since the start. It never runs backwards.
    pub fn read(&mut self, thread: &Thread, wall: Duration) -> Duration {
        if wall - self.asked_at > TRUSTED_FOR {
            (self.asked_at, self.answer) =
                (wall, system::cpu_time(thread).saturating_sub(self.origin));
        }
        self.latest = self.latest.max(self.answer + (wall - self.asked_at));
        self.latest
    }
}

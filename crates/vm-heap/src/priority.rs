//! Nice values, which Linux keeps for each thread.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(libc::id_t);

impl OsThread {
    pub fn current() -> OsThread {
        // SAFETY: a plain query.
        OsThread(unsafe { libc::gettid() } as libc::id_t)
    }

    /// An error reads as -1, which is not in the background.
    pub fn nice(self) -> i32 {
        // SAFETY: a plain query.
        unsafe { libc::getpriority(libc::PRIO_PROCESS, self.0) }
    }

    /// Sets a nice value above 0 to 0, and returns the old one. `None` if it was not above 0 or the kernel refused.
    pub fn promote(self) -> Option<i32> {
        let nice = self.nice();
        (nice > 0 && self.set_nice(0)).then_some(nice)
    }

    pub fn set_nice(self, nice: i32) -> bool {
        // SAFETY: it takes no pointers.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, self.0, nice) == 0 }
    }
}

//! The scheduling priority of a thread, which Linux keeps as a *nice value*. A value above 0 puts
//! the thread in the background, where it may get little processor time.

/// The kernel's id of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(libc::id_t);

impl OsThread {
    pub fn current() -> OsThread {
        // SAFETY: `gettid` takes no arguments and changes nothing.
        OsThread(unsafe { libc::gettid() } as libc::id_t)
    }

    /// Returns the thread's nice value. An error reads as -1, which does not count as background.
    pub fn nice(self) -> i32 {
        // SAFETY: `getpriority` takes no pointer and changes nothing.
        unsafe { libc::getpriority(libc::PRIO_PROCESS, self.0) }
    }

    /// Gives a background thread the normal priority, and returns its old nice value. Returns
    /// `None` if the thread was not in the background or the kernel refused.
    pub fn promote(self) -> Option<i32> {
        let nice = self.nice();
        if nice > 0 && self.set_nice(0) {
            Some(nice)
        } else {
            None
        }
    }

    /// Sets the thread's nice value, and returns whether the kernel allowed it.
    pub fn set_nice(self, nice: i32) -> bool {
        // SAFETY: `setpriority` takes no pointer.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, self.0, nice) == 0 }
    }
}

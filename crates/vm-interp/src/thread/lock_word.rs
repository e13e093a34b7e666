//! The lock word of an object's header.
//!
//! ```text
//! unlocked  hh 0 0000000000000 0000000000000000
//! thin      hh 0 re-entries    owner's id
//! inflated  hh 1 the monitor's id
//! ```
//!
//! `hh` is the heap's identity-hash state, which any thread may change at any time. So every change here is a
//! compare-and-swap, the owner's too, and that in turn lets a contender inflate a lock without the owner's help.

use std::sync::atomic::Ordering;

use super::ThreadId;
use super::sync::AtomicU32;

pub const HASH_BITS: u32 = 0b11 << 30;
const INFLATED: u32 = 1 << 29;
pub const REENTRY: u32 = 1 << 16;
pub const REENTRY_BITS: u32 = INFLATED - REENTRY;

/// Names an inflated monitor by the offset of its record in the metadata arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct MonitorId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    Unlocked,
    Thin { owner: ThreadId, reentries: u32 },
    Inflated { monitor: MonitorId },
}

impl Lock {
    #[inline]
    fn decode(word: u32) -> Lock {
        match word & !HASH_BITS {
            0 => Lock::Unlocked,
            bits if bits & INFLATED != 0 => Lock::Inflated {
                monitor: MonitorId(bits & !INFLATED),
            },
            bits => Lock::Thin {
                owner: bits as ThreadId,
                reentries: bits / REENTRY,
            },
        }
    }
}

#[derive(Clone, Copy)]
pub struct LockWord<'a>(pub &'a AtomicU32);

impl LockWord<'_> {
    #[inline]
    pub fn read(self) -> Lock {
        Lock::decode(self.0.load(Ordering::Acquire))
    }

    /// One attempt at a thin lock. It fails if the lock is another's, inflated or out of re-entries, or on a race.
    #[inline(always)]
    pub fn try_enter(self, thread: ThreadId) -> bool {
        let word = self.0.load(Ordering::Relaxed);
        let locked = if word & !HASH_BITS == 0 {
            word | u32::from(thread)
        } else if is_thin_lock_of(word, thread) && word & REENTRY_BITS != REENTRY_BITS {
            word + REENTRY
        } else {
            return false;
        };
        self.0
            .compare_exchange(word, locked, Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
    }

    /// One attempt to release a thin lock. It fails if this thread holds none, or on a race.
    #[inline(always)]
    pub fn try_exit(self, thread: ThreadId) -> bool {
        let word = self.0.load(Ordering::Relaxed);
        let released = if word & REENTRY_BITS == 0 {
            word & HASH_BITS
        } else {
            word - REENTRY
        };
        is_thin_lock_of(word, thread)
            && self
                .0
                .compare_exchange(word, released, Ordering::Release, Ordering::Relaxed)
                .is_ok()
    }

    /// Replaces the lock, if it is still `seen`, by a monitor that has been set up to stand for it.
    pub fn try_inflate(self, seen: Lock, monitor: MonitorId) -> bool {
        let word = self.0.load(Ordering::Relaxed);
        let inflated = word & HASH_BITS | INFLATED | monitor.0;
        Lock::decode(word) == seen
            && self
                .0
                .compare_exchange(word, inflated, Ordering::AcqRel, Ordering::Relaxed)
                .is_ok()
    }
}

#[inline(always)]
fn is_thin_lock_of(word: u32, thread: ThreadId) -> bool {
    word & !(HASH_BITS | REENTRY_BITS) == u32::from(thread)
}

//! Thin locks (Bacon and others, 1998), which live in the lock word of an object's header.
//!
//! Most locks are never contended. A *thin* lock is therefore only the owner's thread id and a
//! count of *re-entries*: how many times the owner has locked the object again without unlocking
//! it. When a thread must block on the lock, the lock is *inflated*: the word then names a monitor,
//! a separate record with a real mutex. The 32 bits have one of three forms:
//!
//! ```text
//!           31-30  29  28-16       15-0
//! unlocked  hh     0   0           0
//! thin      hh     0   re-entries  the owner's id
//! inflated  hh     1   the monitor's id
//! ```
//!
//! `hh` is the state of the object's identity hash, which any thread may change at any time. Every
//! change here is therefore a compare-and-swap, even one by the owner. Because even the owner uses
//! compare-and-swap, a contending thread can inflate a lock without the owner's help: the owner
//! cannot overwrite the inflated word by accident. A lock is never deflated.
//!
//! For example, thread 3 locks an object twice, and the word holds owner 3 and one re-entry. Thread
//! 4 wants the lock. It prepares a monitor with the same owner and count, and swaps the monitor's
//! id into the word. If thread 3 has unlocked meanwhile, the swap fails and thread 4 starts again.
//! Otherwise thread 3 finds the monitor when it next unlocks.

use std::sync::atomic::Ordering;

use super::ThreadId;
use super::sync::AtomicU32;

/// The bits that hold the state of the identity hash. Locking preserves them.
pub const HASH_BITS: u32 = 0b11 << 30;
/// The bit that is set if the word names a monitor.
const INFLATED: u32 = 1 << 29;
/// The amount that one re-entry adds to a thin lock.
pub const REENTRY: u32 = 1 << 16;
/// The bits that count the re-entries of a thin lock.
pub const REENTRY_BITS: u32 = INFLATED - REENTRY;

/// Names an inflated monitor by the offset of its record in the metadata arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct MonitorId(pub u32);

/// The decoded contents of a lock word.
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

/// A reference to the lock word of one object.
#[derive(Clone, Copy)]
pub struct LockWord<'a>(pub &'a AtomicU32);

impl LockWord<'_> {
    /// Returns the current state of the lock.
    #[inline]
    pub fn read(self) -> Lock {
        Lock::decode(self.0.load(Ordering::Acquire))
    }

    /// Tries once to take or re-enter a thin lock. Returns false if another thread holds the lock,
    /// if it is inflated, if its count of re-entries is full, or if the word changed during the
    /// attempt.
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

    /// Tries once to undo one entry of a thin lock. Returns false if the word is not a thin lock
    /// that `thread` holds, or if it changed during the attempt.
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

    /// Tries once to replace the thin lock `seen` by `monitor`, which must already have the same
    /// owner and re-entries. Returns false if the word has changed.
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

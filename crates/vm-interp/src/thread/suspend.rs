//! Cooperative stop-the-world suspension: the handshake by which one thread, the *stopper*, stops
//! all the others, for example to collect garbage.
//!
//! A thread uses the heap only while it is [`State::Runnable`]. In any other state it already
//! counts as stopped, and it cannot become runnable while a stop is requested. A runnable thread
//! regularly tests for a request at a *safepoint*, a place where the collector can find all its
//! references. Nothing here can stop a runnable thread that never reaches one.
//!
//! The handshake is sound because a thread's state and the request to stop share one atomic word,
//! which both sides change only by read-modify-write operations. Whichever side writes second sees
//! what the other wrote. The stopper therefore waits for exactly those threads that were runnable
//! when it asked, and each of those threads *reports*, exactly once, by decrementing a shared count
//! when it stops.
//!
//! For example, thread A is computing and thread B is in a system call:
//!
//! 1. The stopper sets the request in both words. Only A was runnable, so the stopper waits for one
//!    report.
//! 2. A sees the request at its next safepoint, leaves the runnable state, and reports.
//! 3. B returns from its call, fails to become runnable, and blocks.
//! 4. The stopper does its work, clears the requests, and wakes A and B.

use std::sync::atomic::Ordering;

use super::sync::{AtomicU32, Condvar, Mutex};

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    /// Running Java code or the VM's own code, and free to use the heap.
    Runnable,
    /// Registered with the VM, but not yet running.
    Starting,
    /// Blocked on entering a monitor.
    Monitor,
    /// In `Object.wait`.
    Wait,
    /// In `Object.wait`, with a timeout.
    TimedWait,
    /// In `LockSupport.park`.
    Parked,
    /// In `LockSupport.park`, with a timeout.
    TimedParked,
    /// In `Thread.sleep`.
    Sleeping,
    /// In a system call or in JNI code.
    Native,
    /// Waiting for the VM itself: for the heap, a collection or a class's initialiser.
    VmWait,
    /// Stopped at a safepoint.
    Suspended,
    /// Detached from the VM for good.
    Zombie,
}

impl State {
    /// Every state, indexed by its number.
    const ALL: [State; 12] = {
        use State::*;
        [
            Runnable,
            Starting,
            Monitor,
            Wait,
            TimedWait,
            Parked,
            TimedParked,
            Sleeping,
            Native,
            VmWait,
            Suspended,
            Zombie,
        ]
    };
}

/// The word that holds a thread's state and the request that it stop. The word is zero exactly
/// while the thread may go on running, so a safepoint needs only one test.
#[repr(transparent)]
pub struct Status(AtomicU32);

/// The bits of a [`Status`] that hold the [`State`].
const STATE_MASK: u32 = 0xff;
/// The bit of a [`Status`] that asks the thread to stop.
const STOP_REQUESTED: u32 = 0x100;

impl Status {
    pub fn new(state: State) -> Status {
        Status(AtomicU32::new(state as u32))
    }

    pub fn state(&self) -> State {
        State::ALL[(self.0.load(Ordering::Relaxed) & STATE_MASK) as usize]
    }

    #[inline]
    pub fn stop_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed) & STOP_REQUESTED != 0
    }
}

/// The state that the stopper shares with the threads that it stops. The caller must ensure that
/// there is only one stopper at a time.
#[derive(Default)]
pub struct Handshake {
    /// The number of threads that were runnable when asked to stop, and have not yet reported.
    running: Mutex<usize>,
    /// Wakes the stopper when `running` reaches zero.
    all_stopped: Condvar,
    /// Wakes the stopped threads when the stop ends.
    resumed: Condvar,
}

impl Handshake {
    /// Changes the calling thread's state from runnable to `state`, and reports to the stopper if
    /// one is waiting.
    #[inline]
    pub fn leave(&self, status: &Status, state: State) {
        // `Runnable` is zero, so an OR sets the new state and preserves a request to stop.
        let before = status.0.fetch_or(state as u32, Ordering::AcqRel);
        debug_assert_eq!(before & STATE_MASK, State::Runnable as u32);
        if before & STOP_REQUESTED != 0 {
            self.acknowledge();
        }
    }

    /// Reports to the stopper that one more thread has stopped.
    #[cold]
    fn acknowledge(&self) {
        let mut running = self.running.lock();
        *running -= 1;
        if *running == 0 {
            self.all_stopped.notify_one();
        }
    }

    /// Changes the calling thread's state from `state` to runnable. If a stop is requested, it
    /// first blocks until the stop has ended.
    #[inline]
    pub fn enter(&self, status: &Status, state: State) {
        let runnable = State::Runnable as u32;
        while status
            .0
            .compare_exchange(state as u32, runnable, Ordering::AcqRel, Ordering::Relaxed)
            .is_err()
        {
            self.await_resume(status);
        }
    }

    #[cold]
    fn await_resume(&self, status: &Status) {
        let mut running = self.running.lock();
        while status.stop_requested() {
            self.resumed.wait(&mut running);
        }
    }

    /// Asks `threads` to stop, without waiting. [`Handshake::await_stop`] waits for them.
    pub fn request_stop<'a>(&self, threads: impl Iterator<Item = &'a Status>) {
        let mut running = self.running.lock();
        for status in threads {
            let before = status.0.fetch_or(STOP_REQUESTED, Ordering::AcqRel);
            if before == State::Runnable as u32 {
                *running += 1;
            }
        }
    }

    /// Blocks until every thread that was asked to stop has stopped.
    pub fn await_stop(&self) {
        let mut running = self.running.lock();
        while *running > 0 {
            self.all_stopped.wait(&mut running);
        }
    }

    /// Withdraws the request from `threads`, and wakes those that are blocked on it.
    pub fn resume<'a>(&self, threads: impl Iterator<Item = &'a Status>) {
        let _running = self.running.lock();
        for status in threads {
            status.0.fetch_and(!STOP_REQUESTED, Ordering::AcqRel);
        }
        self.resumed.notify_all();
    }
}

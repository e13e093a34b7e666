//! The handshake that stops every thread.
//!
//! A thread touches the heap only while it is [`State::Runnable`]. In any other state it counts as suspended, and it
//! cannot become runnable again while a stop is requested. State and request share one word, so whichever of the
//! thread and the stopper writes it second sees the other.

use std::sync::atomic::Ordering;

use super::sync::{AtomicU32, Condvar, Mutex};

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    Runnable,
    Starting,
    /// Blocked on entering a monitor.
    Monitor,
    /// In `Object.wait`.
    Wait,
    TimedWait,
    Parked,
    TimedParked,
    Sleeping,
    /// In a system call or in JNI code.
    Native,
    /// Waiting for the VM itself: for the heap, a collection or a class's initialiser.
    VmWait,
    /// Stopped at a safepoint.
    Suspended,
    Zombie,
}

impl State {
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

/// A thread's state, and whether it has been asked to stop. It is zero exactly while the thread may go on running.
#[repr(transparent)]
pub struct Status(AtomicU32);

const STATE_MASK: u32 = 0xff;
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

/// Where a stopper and the threads that it stops meet. There is one stopper at a time.
#[derive(Default)]
pub struct Handshake {
    /// How many threads were runnable when asked to stop, and still are.
    running: Mutex<usize>,
    all_stopped: Condvar,
    resumed: Condvar,
}

impl Handshake {
    /// Takes the calling thread from runnable to `state`.
    #[inline]
    pub fn leave(&self, status: &Status, state: State) {
        let before = status.0.fetch_or(state as u32, Ordering::AcqRel);
        debug_assert_eq!(before & STATE_MASK, State::Runnable as u32);
        if before & STOP_REQUESTED != 0 {
            self.acknowledge();
        }
    }

    #[cold]
    fn acknowledge(&self) {
        let mut running = self.running.lock();
        *running -= 1;
        if *running == 0 {
            self.all_stopped.notify_one();
        }
    }

    /// Takes the calling thread from `state` to runnable, after any stop has ended.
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

    /// Asks threads to stop. [`Handshake::await_stop`] waits for them.
    pub fn request_stop<'a>(&self, threads: impl Iterator<Item = &'a Status>) {
        let mut running = self.running.lock();
        for status in threads {
            let before = status.0.fetch_or(STOP_REQUESTED, Ordering::AcqRel);
            *running += usize::from(before == State::Runnable as u32);
        }
    }

    pub fn await_stop(&self) {
        let mut running = self.running.lock();
        while *running > 0 {
            self.all_stopped.wait(&mut running);
        }
    }

    pub fn resume<'a>(&self, threads: impl Iterator<Item = &'a Status>) {
        let _running = self.running.lock();
        for status in threads {
            status.0.fetch_and(!STOP_REQUESTED, Ordering::AcqRel);
        }
        self.resumed.notify_all();
    }
}

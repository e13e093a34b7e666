//! The schedule of the GC daemon, the thread that runs concurrent collections, returns free pages
//! to the kernel ("trims"), and advances the clock of the finalizer watchdog.
//!
//! This module decides when the daemon wakes and what it does next. `heap::daemon_threads` holds
//! its loop.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::heap_worker::{HeapWorker, WATCHDOG_TICK};
use super::{DaemonState, ensure_started};
use crate::host::{Daemon, Host};

/// What the GC daemon does when it wakes.
pub(crate) enum Task {
    Exit,
    Trim,
    /// Collect, if a collection is still requested.
    Collect,
}

/// The state that the GC daemon shares with the threads that give it work.
#[derive(Default)]
pub(crate) struct GcDaemon {
    schedule: Mutex<Schedule>,
    /// Signals a change in `schedule` or `requested`, or the release of the GC lock.
    changed: Condvar,
    /// Whether a concurrent collection is wanted. Any collection that ends satisfies the request.
    ///
    /// It is written only with `schedule` locked, so the daemon misses no wake-up. It is atomic so
    /// that allocating threads can read it without that lock. The store is a release and the load
    /// an acquire, so a thread that sees a collection clear this flag also sees that the collection
    /// has begun.
    requested: AtomicBool,
}

#[derive(Default)]
struct Schedule {
    state: DaemonState,
    /// When to trim, unless another collection comes first.
    trim_at: Option<Instant>,
}

impl GcDaemon {
    pub fn is_requested(&self) -> bool {
        self.requested.load(Acquire)
    }

    /// Asks for a collection, starting the daemon if necessary. It does nothing if the daemon
    /// cannot run.
    pub fn request_collection(&self, host: &dyn Host) {
        if self.start(host) {
            let _schedule = self.schedule.lock();
            self.requested.store(true, Release);
            self.changed.notify_all();
        }
    }

    /// Withdraws any request, and puts off the next trim until `trim_delay` from now. Each
    /// collection calls this at its end.
    pub fn after_collection(&self, host: &dyn Host, worker: &HeapWorker, trim_delay: Duration) {
        let is_running = self.start(host);
        let mut schedule = self.schedule.lock();
        self.requested.store(false, Release);

        // If a trim was already scheduled, the daemon need not be woken for the new one. It wakes
        // by itself at the old, earlier time, and then reads the new time.
        let is_first_trim = is_running && schedule.trim_at.is_none();
        if is_running {
            schedule.trim_at = Some(Instant::now() + trim_delay);
        }
        if is_first_trim || worker.tick() {
            self.changed.notify_all();
        }
    }

    /// Wakes the daemon if it was waiting for the GC lock, which the caller has just released.
    ///
    /// The daemon holds `schedule` from its test of the GC lock until it sleeps. By the time this
    /// has locked `schedule`, the daemon is either asleep or yet to make that test, so no wake-up
    /// is lost.
    pub fn gc_lock_released(&self) {
        let _schedule = self.schedule.lock();
        if self.is_requested() {
            self.changed.notify_all();
        }
    }

    /// Blocks the daemon until it has a task. `can_collect` says whether the GC lock is free.
    /// `tick_watchdog` advances the watchdog's clock, and says whether it needs another tick.
    pub fn wait_for_work(&self, can_collect: impl Fn() -> bool, tick_watchdog: impl Fn() -> bool) {
        let mut schedule = self.schedule.lock();
        while schedule.state == DaemonState::Running && !(self.is_requested() && can_collect()) {
            let now = Instant::now();
            if schedule.trim_at.is_some_and(|time| time <= now) {
                return;
            }

            let mut wake_at = schedule.trim_at;
            if tick_watchdog() {
                let next_tick = now + WATCHDOG_TICK;
                wake_at = Some(wake_at.map_or(next_tick, |time| time.min(next_tick)));
            }
            match wake_at {
                Some(time) => _ = self.changed.wait_until(&mut schedule, time),
                None => self.changed.wait(&mut schedule),
            }
        }
    }

    /// Takes the daemon's next task off the schedule.
    pub fn next_task(&self) -> Task {
        let mut schedule = self.schedule.lock();
        if schedule.state == DaemonState::Stopping {
            *schedule = Schedule::default();
            self.requested.store(false, Release);
            self.changed.notify_all();
            return Task::Exit;
        }
        match schedule.trim_at.take_if(|time| *time <= Instant::now()) {
            Some(_) => Task::Trim,
            None => Task::Collect,
        }
    }

    fn start(&self, host: &dyn Host) -> bool {
        ensure_started(host, Daemon::Collector, &self.schedule, |schedule| {
            &mut schedule.state
        })
    }

    pub(super) fn allow(&self) {
        self.schedule.lock().state.allow();
    }

    pub(super) fn stop(&self) {
        self.schedule.lock().state.stop();
        self.changed.notify_all();
    }

    pub(super) fn wait_for_exit(&self) {
        self.changed
            .wait_while(&mut self.schedule.lock(), |schedule| {
                schedule.state == DaemonState::Stopping
            });
    }
}

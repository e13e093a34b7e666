//! The GC daemon, which runs concurrent collections, trims, and keeps the finalizer watchdog's clock. Also the starting
//! and stopping of both daemons.

use std::time::Instant;

use parking_lot::Mutex;

use crate::collect::Plan;
use crate::event::{Event, Reason};
use crate::heap::Heap;
use crate::host::{Daemon, Host};
use crate::worker::WATCHDOG_TICK;

/// The addresses trimmed in one hold of the heap lock.
const TRIM_WINDOW: u32 = 4 << 20;

/// The life of a daemon's thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Life {
    /// During boot, in a fork server that is ready, and after shutdown.
    #[default]
    Forbidden,
    /// It starts when it is first needed.
    Unborn,
    Running,
    /// Told to end.
    Dismissed,
}

impl Life {
    pub fn dismiss(&mut self) {
        *self = if matches!(self, Life::Running | Life::Dismissed) {
            Life::Dismissed
        } else {
            Life::Forbidden
        };
    }

    /// Starts the daemon whose `life` lies under `lock`, if it is unborn. Returns whether it runs.
    pub fn ensure_started<T>(
        host: &dyn Host,
        daemon: Daemon,
        lock: &Mutex<T>,
        life: fn(&mut T) -> &mut Life,
    ) -> bool {
        match life(&mut lock.lock()) {
            state @ Life::Unborn => *state = Life::Running,
            state => return *state == Life::Running,
        }
        let started = host.start_daemon(daemon);
        if !started {
            let mut guard = lock.lock();
            let state = life(&mut guard);
            *state = if *state == Life::Running {
                Life::Unborn
            } else {
                Life::Forbidden
            };
        }
        started
    }
}

/// What the GC daemon has to do.
#[derive(Default)]
pub(crate) struct Schedule {
    life: Life,
    /// A concurrent collection is wanted. Any collection that ends satisfies the wish.
    requested: bool,
    trim_at: Option<Instant>,
}

impl Schedule {
    pub fn is_requested(&self) -> bool {
        self.requested
    }
}

impl Heap {
    /// The body of a thread that [`Host::start_daemon`] started. It returns when the daemon is dismissed.
    pub fn run_daemon(&self, host: &dyn Host, daemon: Daemon) {
        match daemon {
            Daemon::Collector => self.run_collector(host),
            Daemon::HeapWorker => self.worker.run(host),
        }
    }

    fn run_collector(&self, host: &dyn Host) {
        loop {
            host.vm_wait(&mut || self.wait_for_work(host.mutator().key()));
            let mut state = self.state.lock();
            if state.schedule.life == Life::Dismissed {
                state.schedule = Schedule::default();
                self.schedule_changed.notify_all();
                return;
            }
            if state
                .schedule
                .trim_at
                .take_if(|at| *at <= Instant::now())
                .is_some()
            {
                drop(state);
                self.trim(host);
                continue;
            }
            drop(state);
            let Some(turn) = self.try_take_turn(host) else {
                continue;
            };
            let state = self.state.lock();
            if state.schedule.requested {
                let plan = Plan::new(Reason::Concurrent, state.budget.next_scope(), &state);
                drop(state);
                self.run_collection(host, &turn, plan, || {});
            }
        }
    }

    fn wait_for_work(&self, thread: usize) {
        let mut state = self.state.lock();
        while state.schedule.life == Life::Running
            && !(state.schedule.requested && state.turns.is_free_for(thread))
        {
            let now = Instant::now();
            if state.schedule.trim_at.is_some_and(|at| at <= now) {
                return;
            }
            let needs_tick = state.options.finalizer_timeout.is_some() && self.worker.tick();
            let next_tick = needs_tick.then(|| now + WATCHDOG_TICK);
            match state.schedule.trim_at.into_iter().chain(next_tick).min() {
                Some(at) => _ = self.schedule_changed.wait_until(&mut state, at),
                None => self.schedule_changed.wait(&mut state),
            }
        }
    }

    fn start_collector(&self, host: &dyn Host) -> bool {
        Life::ensure_started(host, Daemon::Collector, &self.state, |state| {
            &mut state.schedule.life
        })
    }

    /// Asks the GC daemon for a collection, and does not wait. Without concurrent collections it does nothing.
    pub fn request_concurrent_collection(&self, host: &dyn Host) {
        if self.options().concurrent && self.start_collector(host) {
            self.state.lock().schedule.requested = true;
            self.schedule_changed.notify_all();
        }
    }

    /// After a collection: withdraws any request for one, and replaces any pending trim.
    pub(crate) fn reschedule(&self, host: &dyn Host) {
        let running = self.start_collector(host);
        let state = &mut *self.state.lock();
        state.schedule.requested = false;
        // A daemon that sleeps until an earlier trim finds the new time when it wakes.
        let is_first_trim = running
            && state
                .schedule
                .trim_at
                .replace(Instant::now() + state.options.trim_delay)
                .is_none();
        if is_first_trim || self.worker.tick() {
            self.schedule_changed.notify_all();
        }
    }

    /// Returns whole free pages to the kernel.
    fn trim(&self, host: &dyn Host) {
        let mut released_bytes = 0;
        host.vm_wait(&mut || {
            let end = self.state.lock().spaces.pages.high_water();
            for start in (0..end).step_by(TRIM_WINDOW as usize) {
                // SAFETY: the pages are free, and the heap lock keeps them so.
                let release = |pages| unsafe { self.region.release(pages) };
                let mut state = self.state.lock();
                released_bytes += state
                    .spaces
                    .pages
                    .trim(start..start.saturating_add(TRIM_WINDOW), release);
                parking_lot::MutexGuard::unlock_fair(state);
            }
        });
        host.report(&Event::Trimmed { released_bytes });
    }

    /// Lets each daemon start when it is first needed.
    pub(crate) fn allow_daemons(&self) {
        let life = &mut self.state.lock().schedule.life;
        if *life == Life::Forbidden {
            *life = Life::Unborn;
        }
        self.worker.allow();
    }

    /// Tells the daemons to end after their present task, and lets no new ones start.
    pub fn dismiss_daemons(&self) {
        self.state.lock().schedule.life.dismiss();
        self.schedule_changed.notify_all();
        self.worker.dismiss();
    }

    /// Dismisses the daemons, and waits until `run_daemon` is returning on both.
    pub(crate) fn stop_daemons(&self, host: &dyn Host) {
        self.dismiss_daemons();
        host.vm_wait(&mut || {
            self.schedule_changed
                .wait_while(&mut self.state.lock(), |state| {
                    state.schedule.life == Life::Dismissed
                });
            self.worker.wait_for_exit();
        });
    }
}

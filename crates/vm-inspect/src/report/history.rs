//! The history that is recorded during a run for the report: heap sizes, collections, waits for
//! monitors, and threads that have ended. Its times count from the start of the VM.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use vm_heap::{Collection, Usage};
use vm_interp::api::{Env, Obj, Thread, ThreadId};

use super::units::Time;
use crate::locks::{Sample, Stall, class_of_lock};
use crate::site::Site;
use crate::system;
use crate::thread_dump::state_name;

/// The report lists at most this many collections, and at most this many lock samples (waits for a
/// monitor that were chosen to be logged). Its totals and charts also cover the unlisted ones.
pub const MAX_LISTED: usize = 1000;

/// The heap's size in bytes at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Duration,
    pub allocated: usize,
    pub footprint: usize,
}

/// A finished collection.
pub struct Collected {
    /// The time at which the collection ended.
    pub at: Duration,
    pub gc: Collection,
}

/// The key by which waits to enter a monitor are grouped. Its parts are the name of the monitor's
/// class, the code location at which the thread waited, and the code location at which the owner
/// had taken the monitor.
pub type Contention = (String, Site, Option<Site>);

/// The count, total and maximum of some durations, which are waits for a monitor or GC pauses.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub count: usize,
    pub total: Duration,
    pub longest: Duration,
}

impl Waits {
    pub fn add(&mut self, wait: Duration) {
        self.count += 1;
        self.total += wait;
        self.longest = self.longest.max(wait);
    }
}

/// One row of the report's table of threads.
#[derive(Clone)]
pub struct ThreadRow {
    pub name: String,
    pub id: ThreadId,
    pub is_daemon: bool,
    pub cpu: Time,
    pub state: &'static str,
}

impl ThreadRow {
    /// Describes `thread`, whose `java.lang.Thread` object is `peer`. Returns `None` for an
    /// internal thread of the VM, which has no such object.
    pub fn new(env: Env, thread: &Thread, peer: Option<Obj>) -> Option<ThreadRow> {
        Some(ThreadRow {
            is_daemon: peer?.get("daemon").boolean(),
            name: env.name_of(thread),
            id: thread.id(),
            cpu: Time(system::cpu_time(thread)),
            state: state_name(thread.state()),
        })
    }
}

/// Everything that has been recorded so far.
pub struct History {
    pub start: Instant,
    pub readings: Vec<Reading>,
    pub collections: Vec<Collected>,
    pub contentions: FxHashMap<Contention, Waits>,
    /// The first [`MAX_LISTED`] lock samples, each with its time.
    pub samples: Vec<(Time, Sample)>,
    /// The number of lock samples, including those that were not kept.
    pub sample_count: usize,
    pub ended_threads: Vec<ThreadRow>,
}

impl History {
    pub fn new(start: Instant) -> History {
        History {
            start,
            readings: Vec::new(),
            collections: Vec::new(),
            contentions: FxHashMap::default(),
            samples: Vec::new(),
            sample_count: 0,
            ended_threads: Vec::new(),
        }
    }

    /// Records the heap's current size.
    pub fn read_heap(&mut self, usage: Usage) {
        self.readings.push(Reading {
            at: self.start.elapsed(),
            allocated: usage.allocated_bytes,
            footprint: usage.footprint_bytes,
        });
    }

    pub fn collected(&mut self, gc: &Collection) {
        self.collections.push(Collected {
            at: self.start.elapsed(),
            gc: gc.clone(),
        });
    }

    /// Records a wait for `monitor`. `sample` is present if the wait was chosen to be logged.
    pub fn stalled(&mut self, monitor: Obj, stall: Stall, sample: Option<Sample>) {
        self.contentions
            .entry((class_of_lock(monitor), stall.site, stall.owner_site))
            .or_default()
            .add(stall.wait);
        if let Some(sample) = sample {
            self.sample_count += 1;
            if self.sample_count <= MAX_LISTED {
                self.samples.push((Time(self.start.elapsed()), sample));
            }
        }
    }

    /// Records the calling thread, which is about to end.
    pub fn thread_ending(&mut self, env: Env) {
        let row = ThreadRow::new(env, env.thread(), env.current_thread());
        self.ended_threads.extend(row.map(|row| ThreadRow {
            state: "ended",
            ..row
        }));
    }
}

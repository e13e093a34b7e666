//! What the report remembers of a run.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use vm_heap::{Collection, Usage};
use vm_interp::{Env, Obj, Thread, ThreadId};

use super::units::Time;
use crate::locks::{Sample, Stall, class_of_lock};
use crate::site::Site;
use crate::system;
use crate::thread_dump::state_name;

/// Of lock samples, and of collections, the page lists no more than this. Its totals and charts cover them all.
pub const MAX_LISTED: usize = 1000;

#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Duration,
    pub allocated: usize,
    pub footprint: usize,
}

pub struct Collected {
    /// When it ended.
    pub at: Duration,
    pub gc: Collection,
}

/// A class of monitor, where a thread waited for it, and where its owner had taken it.
pub type Contention = (String, Site, Option<Site>);

#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub count: usize,
    pub total: Duration,
    pub longest: Duration,
}

impl Waits {
    pub fn add(&mut self, wait: Duration) {
        *self = Waits {
            count: self.count + 1,
            total: self.total + wait,
            longest: self.longest.max(wait),
        };
    }
}

#[derive(Clone)]
pub struct ThreadRow {
    pub name: String,
    pub id: ThreadId,
    pub is_daemon: bool,
    pub cpu: Time,
    pub state: &'static str,
}

impl ThreadRow {
    /// `None` for a thread of the VM's own, which Java does not see.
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

pub struct History {
    pub start: Instant,
    pub readings: Vec<Reading>,
    pub collections: Vec<Collected>,
    pub contentions: FxHashMap<Contention, Waits>,
    pub samples: Vec<(Time, Sample)>,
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

    pub fn read_heap(&mut self, usage: Usage) {
        let (allocated, footprint) = (usage.allocated_bytes, usage.footprint_bytes);
        self.readings.push(Reading {
            at: self.start.elapsed(),
            allocated,
            footprint,
        });
    }

    pub fn collected(&mut self, gc: &Collection) {
        self.collections.push(Collected {
            at: self.start.elapsed(),
            gc: gc.clone(),
        });
    }

    pub fn stalled(&mut self, monitor: Obj, stall: Stall, sample: Option<Sample>) {
        self.contentions
            .entry((class_of_lock(monitor), stall.site, stall.owner_site))
            .or_default()
            .add(stall.wait);
        self.sample_count += usize::from(sample.is_some());
        let at = Time(self.start.elapsed());
        self.samples.extend(
            sample
                .filter(|_| self.sample_count <= MAX_LISTED)
                .map(|sample| (at, sample)),
        );
    }

    pub fn thread_ending(&mut self, env: Env) {
        let row = ThreadRow::new(env, env.thread(), env.current_thread());
        self.ended_threads.extend(row.map(|row| ThreadRow {
            state: "ended",
            ..row
        }));
    }
}

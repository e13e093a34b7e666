//! One trace, in version 3 of the format that `dmtracedump` and Android Studio read.
//!
//! The file's tables come before its records, so the records wait in memory. On each thread they nest: the end of a
//! frame whose entry was not seen is left out.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::disassemble::printable;
use vm_interp::{CallStep, Env, Method, ThreadId};

use super::clock::CpuClock;
use crate::site::Site;
use crate::system;

const VERSION: u16 = 3;
const HEADER_SIZE: usize = 32;
const RECORD_SIZE: usize = 14;
/// `dmtracedump` refuses a greater thread id.
const MAX_THREAD: ThreadId = i16::MAX as ThreadId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    Method(&'static Method),
    /// The pseudo-method that stands for a collection.
    Collector,
}

impl Callee {
    /// Its two low bits are free for the action.
    fn id(self) -> u32 {
        match self {
            Callee::Method(method) => method.word(),
            // A method's word is a multiple of 8.
            Callee::Collector => 4,
        }
    }

    fn describe(self) -> [String; 5] {
        let Callee::Method(method) = self else {
            return [
                "dalvik/system/VMDebug",
                "startGC",
                "()V",
                "VMDebug.java",
                "-1",
            ]
            .map(str::to_owned);
        };
        let (descriptor, start) = (method.class().descriptor().to_str(), Site::start_of(method));
        let (class, file) = (
            &descriptor[1..descriptor.len() - 1],
            start.file().unwrap_or_default(),
        );
        let fields: [&str; 5] = [
            class,
            &method.name().to_str(),
            &method.signature(),
            &file,
            &start.line().to_string(),
        ];
        fields.map(|field| printable(field).to_string())
    }
}

/// A thread that is alive.
struct Lane {
    /// In the trace.
    id: ThreadId,
    clock: CpuClock,
    open: Vec<Callee>,
}

pub struct Trace {
    start: Instant,
    start_since_1970: Duration,
    elapsed: Duration,
    records: Vec<u8>,
    buffer_size: usize,
    has_overflowed: bool,
    callees: FxHashSet<Callee>,
    /// By the VM's id.
    lanes: FxHashMap<ThreadId, Lane>,
    /// By the trace's id.
    names: BTreeMap<ThreadId, String>,
}

impl Trace {
    pub(super) fn new(buffer_size: usize) -> Trace {
        Trace {
            start: Instant::now(),
            start_since_1970: system::since_1970(),
            elapsed: Duration::ZERO,
            records: Vec::new(),
            buffer_size,
            has_overflowed: false,
            callees: FxHashSet::default(),
            lanes: FxHashMap::default(),
            names: BTreeMap::new(),
        }
    }

    /// Whether recording stopped early, because the buffer was full.
    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    pub(super) fn record(&mut self, env: Env, callee: Callee, step: CallStep) {
        if HEADER_SIZE + self.records.len() + RECORD_SIZE > self.buffer_size {
            self.has_overflowed = true;
            return;
        }
        let (thread, wall) = (env.thread(), self.start.elapsed());
        let lane = self.lanes.entry(thread.id()).or_insert_with(|| {
            let id = unused_id(&self.names, thread.id());
            self.names.insert(id, env.name_of(thread));
            Lane {
                id,
                clock: CpuClock::start(thread, wall),
                open: Vec::new(),
            }
        });
        if step == CallStep::Entered {
            lane.open.push(callee);
            self.callees.insert(callee);
        } else if lane.open.pop_if(|open| *open == callee).is_none() {
            return;
        }
        let action = match step {
            CallStep::Entered => 0,
            CallStep::Returned => 1,
            CallStep::Unwound => 2,
        };
        let words = [
            callee.id() | action,
            lane.clock.read(thread, wall).as_micros() as u32,
            wall.as_micros() as u32,
        ];
        self.records.extend(lane.id.to_le_bytes());
        self.records
            .extend(words.map(u32::to_le_bytes).as_flattened());
    }

    /// A thread is listed under its last name, and a later one with its id is another.
    pub(super) fn retire(&mut self, env: Env, thread: ThreadId) {
        if let (Some(lane), Some(thread)) =
            (self.lanes.remove(&thread), env.vm().threads.get(thread))
        {
            self.names.insert(lane.id, env.name_of(&thread));
        }
    }

    pub(super) fn finish(mut self, env: Env) -> Trace {
        env.vm()
            .threads
            .snapshot()
            .iter()
            .for_each(|thread| self.retire(env, thread.id()));
        Trace {
            elapsed: self.start.elapsed(),
            ..self
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            "*version\n{VERSION}\ndata-file-overflow={}\nclock=dual",
            self.has_overflowed
        )?;
        writeln!(out, "elapsed-time-usec={}", self.elapsed.as_micros())?;
        writeln!(out, "num-method-calls={}", self.records.len() / RECORD_SIZE)?;
        writeln!(
            out,
            "clock-call-overhead-nsec={}\nvm=dalvik\n*threads",
            clock_overhead().as_nanos()
        )?;
        self.names
            .iter()
            .try_for_each(|(id, name)| writeln!(out, "{id}\t{}", printable(name)))?;
        writeln!(out, "*methods")?;
        let callees = BTreeMap::from_iter(self.callees.iter().map(|&callee| (callee.id(), callee)));
        callees.iter().try_for_each(|(id, callee)| {
            writeln!(out, "{id:#010x}\t{}", callee.describe().join("\t"))
        })?;
        writeln!(out, "*end")?;

        let mut header = b"SLOW".to_vec();
        header.extend(
            [VERSION, HEADER_SIZE as u16]
                .map(u16::to_le_bytes)
                .as_flattened(),
        );
        header.extend((self.start_since_1970.as_micros() as u64).to_le_bytes());
        header.extend((RECORD_SIZE as u16).to_le_bytes());
        header.resize(HEADER_SIZE, 0);
        out.write_all(&header)?;
        out.write_all(&self.records)
    }
}

/// The VM's id, unless an earlier thread had it: the VM uses ids again, and a trace must tell threads apart.
fn unused_id(names: &BTreeMap<ThreadId, String>, own: ThreadId) -> ThreadId {
    match names.last_key_value() {
        Some((&highest, _)) if names.contains_key(&own) && highest < MAX_THREAD => highest + 1,
        _ => own,
    }
}

fn clock_overhead() -> Duration {
    const READINGS: u32 = 1000;
    let start = Instant::now();
    (0..READINGS)
        .map(|_| start.elapsed())
        .max()
        .unwrap_or_default()
        / READINGS
}

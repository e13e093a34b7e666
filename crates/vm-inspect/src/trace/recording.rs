//! One method trace, in version 3 of the format that `dmtracedump` and Android Studio read.
//!
//! The file starts with tables of threads and methods, which are known only at the end, so the
//! records are kept in memory until then. Each thread's entries and exits must nest. An exit is
//! therefore left out if its frame was entered before the trace started.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::disassemble::printable;
use vm_interp::api::{CallStep, Env, Method, ThreadId};

use super::clock::CpuClock;
use crate::site::Site;
use crate::system;

const VERSION: u16 = 3;
const HEADER_SIZE: usize = 32;
const RECORD_SIZE: usize = 14;
/// The highest thread id that `dmtracedump` accepts.
const MAX_THREAD: ThreadId = i16::MAX as ThreadId;

/// The method that a trace record says was entered or left.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    Method(&'static Method),
    /// The pseudo-method that stands for a collection.
    Collector,
}

impl Callee {
    /// Returns the callee's id in the trace. Its two low bits are zero, because a record stores the
    /// action (entry, return or unwinding) there.
    fn id(self) -> u32 {
        match self {
            Callee::Method(method) => method.id().bits(),
            // Method ids are multiples of 8, so no method has this id.
            Callee::Collector => 4,
        }
    }

    /// Returns the callee's row in the table of methods: class, name, signature, file and line.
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
        let descriptor = method.class().descriptor().to_str();
        let class = &descriptor[1..descriptor.len() - 1];
        let start = Site::start_of(method);
        let file = start.file().unwrap_or_default();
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

/// The state of a live thread that has appeared in the trace.
struct TracedThread {
    /// The thread's id in the trace, which may differ from its id in the VM.
    id: ThreadId,
    clock: CpuClock,
    /// The calls that the thread has entered and not yet left, innermost last.
    open: Vec<Callee>,
}

/// A method trace that is being recorded or has been finished.
pub struct Trace {
    start: Instant,
    start_since_1970: Duration,
    elapsed: Duration,
    /// The records, already in the file's format.
    records: Vec<u8>,
    buffer_size: usize,
    has_overflowed: bool,
    callees: FxHashSet<Callee>,
    /// The live threads, keyed by their id in the VM.
    threads: FxHashMap<ThreadId, TracedThread>,
    /// The name of every thread that has appeared, keyed by its id in the trace.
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
            threads: FxHashMap::default(),
            names: BTreeMap::new(),
        }
    }

    /// Returns whether recording stopped early because the buffer was full.
    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    /// Appends a record for the calling thread, with its CPU time and the wall time.
    pub(super) fn record(&mut self, env: Env, callee: Callee, step: CallStep) {
        if HEADER_SIZE + self.records.len() + RECORD_SIZE > self.buffer_size {
            self.has_overflowed = true;
            return;
        }

        let thread = env.thread();
        let wall = self.start.elapsed();
        let traced = self.threads.entry(thread.id()).or_insert_with(|| {
            let id = unused_id(&self.names, thread.id());
            self.names.insert(id, env.name_of(thread));
            TracedThread {
                id,
                clock: CpuClock::start(thread, wall),
                open: Vec::new(),
            }
        });
        if step == CallStep::Entered {
            traced.open.push(callee);
            self.callees.insert(callee);
        } else if traced.open.pop_if(|open| *open == callee).is_none() {
            return;
        }

        let action = match step {
            CallStep::Entered => 0,
            CallStep::Returned => 1,
            CallStep::Unwound => 2,
        };
        let words = [
            callee.id() | action,
            traced.clock.read(thread, wall).as_micros() as u32,
            wall.as_micros() as u32,
        ];
        self.records.extend(traced.id.to_le_bytes());
        self.records
            .extend(words.map(u32::to_le_bytes).as_flattened());
    }

    /// Notes a thread's final name, and forgets its state, so that a later thread with the same id
    /// is listed separately.
    pub(super) fn retire(&mut self, env: Env, thread: ThreadId) {
        if let (Some(traced), Some(thread)) =
            (self.threads.remove(&thread), env.vm().threads.get(thread))
        {
            self.names.insert(traced.id, env.name_of(&thread));
        }
    }

    /// Ends the recording, and notes the names of the threads that are still alive.
    pub(super) fn finish(mut self, env: Env) -> Trace {
        for thread in env.vm().threads.snapshot() {
            self.retire(env, thread.id());
        }
        Trace {
            elapsed: self.start.elapsed(),
            ..self
        }
    }

    /// Writes the trace: the tables as text, then the binary header and the records.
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
        for (id, name) in &self.names {
            writeln!(out, "{id}\t{}", printable(name))?;
        }
        writeln!(out, "*methods")?;
        let callees = BTreeMap::from_iter(self.callees.iter().map(|&callee| (callee.id(), callee)));
        for (id, callee) in callees {
            writeln!(out, "{id:#010x}\t{}", callee.describe().join("\t"))?;
        }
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

/// Chooses a thread's id in the trace. It is the thread's id in the VM, `own`, unless an earlier
/// thread in the trace had that id: the VM reuses ids, but a trace must tell the threads apart.
fn unused_id(names: &BTreeMap<ThreadId, String>, own: ThreadId) -> ThreadId {
    match names.last_key_value() {
        Some((&highest, _)) if names.contains_key(&own) && highest < MAX_THREAD => highest + 1,
        _ => own,
    }
}

/// Measures how long one reading of the wall clock takes. The trace file's header includes this
/// figure.
fn clock_overhead() -> Duration {
    const READINGS: u32 = 1000;
    let start = Instant::now();
    (0..READINGS)
        .map(|_| start.elapsed())
        .max()
        .unwrap_or_default()
        / READINGS
}

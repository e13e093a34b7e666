//! The event sink, which hands each event to the diagnostics that are on.

use std::any::Any;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use vm_heap::Event;
use vm_interp::{CallStep, Env, EventSink, LockStep, Method, Obj, Probes, Vm};

use crate::allocations::AllocationStacks;
use crate::event_log::EventLog;
use crate::hprof::{self, HprofFormat};
use crate::locks::Locks;
use crate::report::{self, History};
use crate::system::{describe, log};
use crate::thread_dump::{self, ThreadDump};
use crate::trace::{Callee, Client, Trace, Tracer};

/// Readings of the heap's size thin out as the run goes on, but stay this dense on its chart.
const READINGS_PER_CHART: u32 = 400;
const SHORTEST_READING_INTERVAL: Duration = Duration::from_millis(2);

/// Produces a file's bytes.
pub type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// The files that the program itself names, through `VMDebug`.
pub trait Files: Sync {
    /// Fails if `path` could not be written.
    fn check(&self, path: &Path) -> io::Result<()>;

    /// Replaces the file whole, or not at all.
    fn write(&self, path: &Path, fill: Fill) -> io::Result<()>;
}

pub struct Settings {
    /// The main class.
    pub process: String,
    pub command_line: String,
    /// What events count their time from.
    pub start: Instant,
    pub log_gc: bool,
    /// A stream that fails must tell the user itself. It is not used again.
    pub events: Option<Box<dyn Write + Send>>,
    pub lock_threshold_ms: Option<NonZeroU64>,
    pub predict_deadlocks: bool,
    pub allocation_stacks: bool,
    /// Whether to keep what a report needs.
    pub report: bool,
    pub hprof_format: HprofFormat,
    /// Called at the first failure to allocate, before anything unwinds.
    pub on_out_of_memory: Option<OutOfMemoryAction>,
    /// Called once the finalizer watchdog has given up on the heap worker. Threads are suspended.
    pub on_wedged_worker: fn(),
    pub files: &'static dyn Files,
}

pub struct Inspector {
    process: String,
    command_line: String,
    log_gc: bool,
    events: Option<EventLog>,
    lock_threshold_ms: Option<NonZeroU64>,
    locks: Option<Locks>,
    allocation_stacks: Option<AllocationStacks>,
    history: Option<Mutex<History>>,
    hprof_format: HprofFormat,
    on_out_of_memory: Mutex<Option<OutOfMemoryAction>>,
    on_wedged_worker: fn(),
    pub(crate) files: &'static dyn Files,
    pub(crate) tracer: Tracer,
    /// Where the trace that the program has started is to go.
    pub(crate) program_trace: Mutex<Option<PathBuf>>,
}

pub type OutOfMemoryAction = Box<dyn FnOnce(Env, &Inspector) + Send>;

impl Inspector {
    pub(crate) fn install(env: Env, settings: Settings) -> &'static Inspector {
        let Settings {
            process,
            command_line,
            start,
            log_gc,
            lock_threshold_ms,
            ..
        } = settings;
        let vm = env.vm();
        let mut probes = Probes::empty();
        probes.set(
            Probes::LOCKS,
            lock_threshold_ms.is_some() || settings.predict_deadlocks,
        );
        probes.set(Probes::ALLOCATIONS, settings.allocation_stacks);
        // Waits for a monitor need no probe.
        let watches_locks = probes.contains(Probes::LOCKS) || settings.report;
        let inspector: &Inspector = Box::leak(Box::new(Inspector {
            process,
            command_line,
            log_gc,
            events: settings.events.map(|stream| EventLog::new(stream, start)),
            lock_threshold_ms,
            locks: watches_locks.then(|| Locks::new(settings.predict_deadlocks)),
            history: settings.report.then(|| Mutex::new(History::new(start))),
            allocation_stacks: settings.allocation_stacks.then(AllocationStacks::new),
            hprof_format: settings.hprof_format,
            on_out_of_memory: Mutex::new(settings.on_out_of_memory),
            on_wedged_worker: settings.on_wedged_worker,
            files: settings.files,
            tracer: Tracer::default(),
            program_trace: Mutex::default(),
        }));
        inspector
            .locks
            .iter()
            .for_each(|locks| vm.add_root_table(locks));
        vm.set_sink(inspector);
        for (probes, on) in [(vm.probes() - probes, false), (probes - vm.probes(), true)] {
            if !probes.is_empty() {
                env.set_probes(probes, on);
            }
        }
        inspector
    }

    pub(crate) fn of(env: Env) -> Option<&'static Inspector> {
        (env.vm().sink()? as &dyn Any).downcast_ref()
    }

    pub fn print_thread_dump(&self, env: Env) {
        let dump = ThreadDump::take(env, &self.command_line);
        env.blocking(|| log(&dump.to_string()));
    }

    /// Collects, and writes the survivors.
    pub fn write_heap_dump(&self, env: Env, out: &mut dyn Write) -> io::Result<()> {
        hprof::write(env, self.hprof_format, self.allocation_stacks.as_ref(), out)
    }

    /// Records every call from now on, in at most `buffer_size` bytes.
    pub fn start_trace(&self, env: Env, buffer_size: usize) {
        self.tracer.start(env, Client::User, buffer_size);
    }

    pub fn stop_trace(&self, env: Env) -> Option<Trace> {
        self.tracer.stop(env, Client::User)
    }

    /// Writes the trace that the program has started, if there is one. The error names the file.
    pub fn finish_program_trace(&self, env: Env) -> io::Result<()> {
        let path = self.program_trace.lock().take();
        let Some((path, trace)) = path.zip(self.tracer.stop(env, Client::Program)) else {
            return Ok(());
        };
        let written = env.blocking(|| self.files.write(&path, &|out| trace.write(out)));
        written.map_err(|error| io::Error::new(error.kind(), describe(&path, &error)))
    }

    /// Notes the heap's size for the report, from any OS thread. Returns how soon to do so again; `None` is never.
    pub fn read_heap(&self, vm: &Vm) -> Option<Duration> {
        let (history, usage) = (self.history.as_ref()?, vm.heap.usage());
        let mut history = history.lock();
        history.read_heap(usage);
        Some((history.start.elapsed() / READINGS_PER_CHART).max(SHORTEST_READING_INTERVAL))
    }

    /// # Panics
    /// Unless [`Settings::report`] was set.
    pub fn write_report(&self, env: Env, out: &mut dyn Write) -> io::Result<()> {
        let history = self
            .history
            .as_ref()
            .expect("the settings ask for a report");
        report::write(env, &self.process, &self.command_line, history, out)
    }

    fn remember(&self, note: impl FnOnce(&mut History)) {
        if let Some(history) = &self.history {
            note(&mut history.lock());
        }
    }
}

impl EventSink for Inspector {
    fn heap_event(&self, env: Env, event: &Event<'_>) {
        self.events
            .iter()
            .for_each(|events| events.heap_event(env, event));
        match event {
            Event::Collected(collection) => self.remember(|history| history.collected(collection)),
            Event::CollectionEntered => {
                self.tracer
                    .record(env, Callee::Collector, CallStep::Entered)
            }
            Event::CollectionLeft => self
                .tracer
                .record(env, Callee::Collector, CallStep::Returned),
            Event::OutOfMemory { .. } => {
                if self.log_gc {
                    log(&thread_dump::current_entry(env));
                }
                let first_time = self.on_out_of_memory.lock().take();
                first_time.into_iter().for_each(|action| action(env, self));
            }
            Event::SlowWorker { wedged: true, .. } => {
                // SAFETY: the heap reports this with the other threads suspended.
                log(&unsafe { ThreadDump::of_suspended(env, &self.command_line) }.to_string());
                (self.on_wedged_worker)();
            }
            _ => {}
        }
    }

    fn call(&self, env: Env, method: &'static Method, step: CallStep) {
        self.tracer.record(env, Callee::Method(method), step);
    }

    fn lock(&self, monitor: Obj, step: LockStep) {
        let Some(stall) = self
            .locks
            .as_ref()
            .and_then(|locks| locks.step(monitor, step))
        else {
            return;
        };
        let sample = self
            .lock_threshold_ms
            .and_then(|threshold| stall.sample(monitor.env(), &self.process, threshold));
        if let Some(sample) = &sample {
            log(&sample.to_string());
            self.events
                .iter()
                .for_each(|events| events.lock_sample(sample));
        }
        self.remember(|history| history.stalled(monitor, stall, sample));
    }

    fn allocated(&self, object: Obj) {
        self.allocation_stacks
            .iter()
            .for_each(|stacks| stacks.record(object));
    }

    fn thread_ending(&self, env: Env) {
        self.remember(|history| history.thread_ending(env));
        self.tracer.thread_ending(env);
        self.locks.iter().for_each(|locks| locks.thread_ending(env));
    }
}

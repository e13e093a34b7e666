//! The [`Inspector`], which receives the VM's events and passes each to the diagnostics that are
//! switched on.

use std::any::Any;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use vm_heap::Event;
use vm_interp::api::{CallStep, Env, EventSink, LockStep, Method, Obj, Probes, Vm};

use crate::allocations::AllocationStacks;
use crate::event_log::EventLog;
use crate::hprof::{self, HprofFormat};
use crate::locks::Locks;
use crate::report::{self, History};
use crate::system::{describe, log};
use crate::thread_dump::{self, ThreadDump};
use crate::trace::{Callee, Client, Trace, Tracer};

/// The report's chart of the heap's size should have at least this many points. The interval
/// between two readings of the size is therefore the elapsed time divided by this number.
const READINGS_PER_CHART: u32 = 400;
const SHORTEST_READING_INTERVAL: Duration = Duration::from_millis(2);

/// A function that writes a file's contents to the stream that it is given.
pub type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Gives access to the files that the running program names in calls to `VMDebug`. The embedder
/// (the code that hosts the VM) implements it, because this crate opens no files itself.
pub trait Files: Sync {
    /// Returns an error if a file could not be written at `path`.
    fn check(&self, path: &Path) -> io::Result<()>;

    /// Writes a file with the contents that `fill` produces. If that fails, an existing file at
    /// `path` is left as it was.
    fn write(&self, path: &Path, fill: Fill) -> io::Result<()>;
}

/// Selects the diagnostics that an [`Inspector`] runs.
pub struct Settings {
    /// The name that reports and lock samples give the program, usually that of its main class.
    pub process: String,
    pub command_line: String,
    /// The moment from which the times of events count.
    pub start: Instant,
    /// Whether the GC log is on. If so, a thread that runs out of memory prints its stack.
    pub log_gc: bool,
    /// The destination of the event log. The stream must report its own failure to the user; after
    /// a failure it is not used again.
    pub events: Option<Box<dyn Write + Send>>,
    /// If set, waits to enter a monitor are logged. A wait of this many milliseconds or more is
    /// always logged, and shorter ones are sampled at random.
    pub lock_threshold_ms: Option<NonZeroU64>,
    /// Whether to report monitors that are taken in conflicting orders.
    pub predict_deadlocks: bool,
    /// Whether to record each object's allocation stack, for heap dumps.
    pub allocation_stacks: bool,
    /// Whether to record the history that [`Inspector::write_report`] needs.
    pub report: bool,
    pub hprof_format: HprofFormat,
    /// Called when an allocation first fails, before the `OutOfMemoryError` unwinds any frame.
    pub on_out_of_memory: Option<OutOfMemoryAction>,
    /// Called when the finalizer watchdog finds that the thread that runs finalizers is stuck. The
    /// other threads are suspended during the call.
    pub on_wedged_worker: fn(),
    pub files: &'static dyn Files,
}

/// The VM's event sink, and the state of all diagnostics. A diagnostic that is off is `None`.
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
    /// The path for the method trace that the program has started through `VMDebug`, if any.
    pub(crate) program_trace: Mutex<Option<PathBuf>>,
}

/// The action to take when an allocation first fails.
pub type OutOfMemoryAction = Box<dyn FnOnce(Env, &Inspector) + Send>;

impl Inspector {
    /// Creates an inspector, makes it the VM's event sink, and switches on exactly the probes that
    /// it needs. A *probe* is a kind of event that the VM reports only on request.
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
        // The report needs only the waits for monitors, which the VM reports without a probe.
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

        if let Some(locks) = &inspector.locks {
            vm.add_root_table(locks);
        }
        vm.set_sink(inspector);
        let unwanted = vm.probes() - probes;
        let missing = probes - vm.probes();
        if !unwanted.is_empty() {
            env.set_probes(unwanted, false);
        }
        if !missing.is_empty() {
            env.set_probes(missing, true);
        }
        inspector
    }

    /// Returns the VM's event sink, if that is an inspector.
    pub(crate) fn of(env: Env) -> Option<&'static Inspector> {
        (env.vm().sink()? as &dyn Any).downcast_ref()
    }

    /// Prints the state and the stack of every thread to stderr.
    pub fn print_thread_dump(&self, env: Env) {
        let dump = ThreadDump::take(env, &self.command_line);
        let vm = env.vm();
        env.blocking(|| log(vm, &dump.to_string()));
    }

    /// Runs a full collection, and writes the surviving objects as an HPROF file.
    pub fn write_heap_dump(&self, env: Env, out: &mut dyn Write) -> io::Result<()> {
        hprof::write(env, self.hprof_format, self.allocation_stacks.as_ref(), out)
    }

    /// Starts a method trace, which records every call until it has used `buffer_size` bytes.
    pub fn start_trace(&self, env: Env, buffer_size: usize) {
        self.tracer.start(env, Client::User, buffer_size);
    }

    /// Stops and returns the trace that [`Inspector::start_trace`] started, if there is one.
    pub fn stop_trace(&self, env: Env) -> Option<Trace> {
        self.tracer.stop(env, Client::User)
    }

    /// Stops and writes the trace that the program started through `VMDebug`, if there is one. An
    /// error's message names the file.
    pub fn finish_program_trace(&self, env: Env) -> io::Result<()> {
        let path = self.program_trace.lock().take();
        let Some((path, trace)) = path.zip(self.tracer.stop(env, Client::Program)) else {
            return Ok(());
        };
        let written = env.blocking(|| self.files.write(&path, &|out| trace.write(out)));
        written.map_err(|error| io::Error::new(error.kind(), describe(&path, &error)))
    }

    /// Records the heap's size for the report. Any OS thread may call it. Returns how long to wait
    /// before the next call, or `None` if no report is wanted.
    pub fn read_heap(&self, vm: &Vm) -> Option<Duration> {
        let (history, usage) = (self.history.as_ref()?, vm.heap.usage());
        let mut history = history.lock();
        history.read_heap(usage);
        Some((history.start.elapsed() / READINGS_PER_CHART).max(SHORTEST_READING_INTERVAL))
    }

    /// Writes the HTML report.
    ///
    /// # Panics
    /// Panics unless [`Settings::report`] was set.
    pub fn write_report(&self, env: Env, out: &mut dyn Write) -> io::Result<()> {
        let history = self
            .history
            .as_ref()
            .expect("the settings ask for a report");
        report::write(env, &self.process, &self.command_line, history, out)
    }

    /// Updates the report's history, if one is being kept.
    fn remember(&self, note: impl FnOnce(&mut History)) {
        if let Some(history) = &self.history {
            note(&mut history.lock());
        }
    }
}

impl EventSink for Inspector {
    unsafe fn heap_event(&self, env: Env, event: &Event<'_>) {
        if let Some(events) = &self.events {
            // SAFETY: the caller has promised that the heap is reporting this event now.
            unsafe { events.heap_event(env, event) };
        }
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
                    log(env.vm(), &thread_dump::current_entry(env));
                }
                let action = self.on_out_of_memory.lock().take();
                if let Some(action) = action {
                    action(env, self);
                }
            }
            Event::SlowWorker { wedged: true, .. } => {
                // SAFETY: the heap reports a stuck worker while it has the other threads suspended.
                log(
                    env.vm(),
                    &unsafe { ThreadDump::of_suspended(env, &self.command_line) }.to_string(),
                );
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
            log(monitor.env().vm(), &sample.to_string());
            if let Some(events) = &self.events {
                events.lock_sample(sample);
            }
        }
        self.remember(|history| history.stalled(monitor, stall, sample));
    }

    fn allocated(&self, object: Obj) {
        if let Some(stacks) = &self.allocation_stacks {
            stacks.record(object);
        }
    }

    fn thread_ending(&self, env: Env) {
        self.remember(|history| history.thread_ending(env));
        self.tracer.thread_ending(env);
        if let Some(locks) = &self.locks {
            locks.thread_ending(env);
        }
    }
}

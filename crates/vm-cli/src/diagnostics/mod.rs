//! Connects the diagnostic options to `vm-inspect`, and writes the files that they ask for, no
//! matter how the program ends.

mod files;
mod out_of_memory;
mod stalls;
pub mod startup;
mod supervisor;

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use vm_heap::Reason;
use vm_inspect::{Files, Inspector, OutOfMemoryAction, Settings};
use vm_interp::api::{Env, Vm};

use self::files::{EventStream, Failures, ProgramFiles};
pub use self::out_of_memory::out_of_memory_advice;
use self::startup::Signals;
use self::supervisor::Supervisor;
use crate::options::{DiagnosticFlags, VmFlags};
use crate::output::{Destination, Outputs};
use crate::{messages, sandbox};

/// The diagnostic files that the options ask for. They have been checked, but not yet written.
pub struct Requested {
    /// The time from which `--timeout` and timestamps are measured.
    start: Instant,
    events: Option<Destination>,
    dump_on_oom: Option<Destination>,
    at_exit: AtExit,
}

/// The files that are written when the process ends.
struct AtExit {
    trace: Option<Destination>,
    report: Option<Destination>,
    heap_dump: Option<Destination>,
}

/// The diagnostics of a running VM.
pub struct Diagnostics {
    inspector: &'static Inspector,
    at_exit: AtExit,
    failures: Failures,
    /// The kernel's id of the thread that has entered [`Self::finish`], or 0 if none has.
    finisher: AtomicI32,
    /// The number of heap dumps that `SIGUSR2` has asked for. It numbers their files.
    heap_dumps: AtomicU32,
}

impl Requested {
    /// Declares each file that `flags` asks for as a destination in `outputs`.
    pub fn declare(flags: &DiagnosticFlags, outputs: &mut Outputs) -> Result<Requested> {
        let events = flags
            .events
            .as_deref()
            .map(|path| outputs.log(path))
            .transpose()?;
        let [dump_on_oom, trace, report, heap_dump] = [
            &flags.heap_dump_on_oom,
            &flags.trace,
            &flags.report,
            &flags.heap_dump,
        ]
        .map(|path| path.as_deref().map(|path| outputs.file(path)).transpose());
        let at_exit = AtExit {
            trace: trace?,
            report: report?,
            heap_dump: heap_dump?,
        };
        Ok(Requested {
            start: Instant::now(),
            events,
            dump_on_oom: dump_on_oom?,
            at_exit,
        })
    }

    /// Starts the diagnostics and the *supervisor*, the thread that receives signals and enforces
    /// `--timeout`. It then acts on the signals that arrived during start-up. This is the last step
    /// before the program's code runs.
    pub fn watch_program(
        self,
        env: Env,
        flags: &VmFlags,
        process: &str,
        signals: Signals,
    ) -> Result<()> {
        let supervisor = Supervisor::start(env.vm(), signals.taken, &flags.diagnostics, self.start)
            .context("cannot start the thread that takes signals")?;
        let diagnostics = self.start(env, flags, process)?;
        vm_library::hooks(env.vm())
            .exit
            .get_or_init(|| Box::new(|env, status| diagnostics.finish(env, status)));

        if diagnostics.at_exit.report.is_some() {
            diagnostics
                .sample_heap(env.vm())
                .context("cannot start the thread that measures the heap")?;
        }
        if diagnostics.at_exit.trace.is_some() {
            diagnostics
                .inspector
                .start_trace(env, flags.diagnostics.trace_buffer);
        }
        supervisor.diagnostics.get_or_init(|| diagnostics);

        let (ending, others): (Vec<_>, Vec<_>) = signals
            .deferred
            .iter()
            .partition(|signal| startup::ENDING.contains(signal));
        for signal in others {
            diagnostics.act_on(env, signal);
        }
        if let Some(&signal) = ending.first() {
            // Send the signal again, now that the supervisor can receive it. The supervisor ends
            // the process while this thread waits, so the program never starts.
            kill(Pid::this(), signal)?;
            loop {
                env.blocking(std::thread::park);
            }
        }
        Ok(())
    }

    /// Installs the [`Inspector`], which gathers the data for all diagnostics, in a VM that has
    /// booted. This starts no thread, so the fork server can call it too.
    pub fn start(self, env: Env, flags: &VmFlags, process: &str) -> Result<&'static Diagnostics> {
        let Requested {
            start,
            events,
            dump_on_oom,
            at_exit,
        } = self;
        let options = &flags.diagnostics;
        let failures = Failures::default();

        let events = events
            .map(|destination| EventStream::open(destination, failures.clone()))
            .transpose()?;
        let on_out_of_memory = dump_on_oom.map(|destination| -> OutOfMemoryAction {
            let failures = failures.clone();
            Box::new(move |env, inspector| {
                failures.note(destination.write(|out| inspector.write_heap_dump(env, out)))
            })
        });

        let words: Vec<_> = std::env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let settings = Settings {
            process: process.to_owned(),
            command_line: words.join(" "),
            start,
            log_gc: flags.heap.log_gc,
            events: events.map(|stream| Box::new(stream) as Box<dyn Write + Send>),
            lock_threshold_ms: options
                .lock_threshold
                .and_then(|threshold| NonZeroU64::new(threshold.into())),
            predict_deadlocks: options.predict_deadlocks,
            allocation_stacks: options.alloc_stacks,
            report: at_exit.report.is_some(),
            hprof_format: options.hprof_format.into(),
            on_out_of_memory,
            on_wedged_worker: supervisor::report_wedged_worker,
            files: &ProgramFiles,
        };

        let inspector = vm_inspect::install(env, settings);
        Ok(Box::leak(Box::new(Diagnostics {
            inspector,
            at_exit,
            failures,
            finisher: AtomicI32::new(0),
            heap_dumps: AtomicU32::new(0),
        })))
    }
}

impl Diagnostics {
    /// Acts on a signal that does not end the program: prints a thread dump, collects garbage, or
    /// writes a heap dump.
    fn act_on(&self, env: Env, signal: Signal) {
        match signal {
            Signal::SIGQUIT => self.inspector.print_thread_dump(env),
            Signal::SIGUSR1 => env.vm().heap.collect(env.thread(), Reason::Explicit),
            Signal::SIGUSR2 => {
                let number = self.heap_dumps.fetch_add(1, Relaxed) + 1;
                let name = format!("heap-dump-{}-{number}.hprof", std::process::id());
                let written = ProgramFiles.write(name.as_ref(), &|out| {
                    self.inspector.write_heap_dump(env, out)
                });
                self.failures.note(written.context(name));
            }
            _ => {}
        }
    }

    /// Starts the thread that reads the heap's size for the report's chart.
    fn sample_heap(&'static self, vm: &'static Vm) -> io::Result<()> {
        let sample = || {
            while let Some(pause) = self.inspector.read_heap(vm) {
                std::thread::sleep(pause);
            }
        };
        std::thread::Builder::new()
            .name("Heap Sampler".into())
            .stack_size(supervisor::SMALL_STACK)
            .spawn(sample)
            .map(drop)
    }

    /// Returns the kernel's id of the thread that has entered [`Self::finish`], if any has.
    fn finisher(&self) -> Option<i32> {
        Some(self.finisher.load(Relaxed)).filter(|&id| id != 0)
    }

    /// Writes the files that were requested for the end of the run, and returns the exit status. If
    /// several threads try to end the process, only the first does this, and the others block for
    /// ever.
    pub fn finish(&self, env: Env, status: i32) -> i32 {
        while self
            .finisher
            .compare_exchange(0, env.thread().system_id(), Relaxed, Relaxed)
            .is_err()
        {
            env.blocking(std::thread::park);
        }

        self.write_files(env);
        if supervisor::is_wedged() {
            sandbox::flush_terminals();
            std::process::abort();
        }
        self.failures.exit_status(status)
    }

    /// Writes the method trace, the report and the heap dump.
    fn write_files(&self, env: Env) {
        let Diagnostics {
            inspector,
            at_exit:
                AtExit {
                    trace,
                    report,
                    heap_dump,
                },
            failures,
            ..
        } = self;
        let recorded = trace.as_ref().zip(inspector.stop_trace(env));
        failures.note(inspector.finish_program_trace(env));

        // Write the regular files first, and then the pipes and devices. If nobody is reading a
        // pipe, a write to it blocks for ever.
        for streams in [false, true] {
            let is_due = |destination: &&Destination| destination.is_stream() == streams;
            if let Some((destination, trace)) = recorded
                .as_ref()
                .filter(|(destination, _)| is_due(destination))
            {
                failures.note(env.blocking(|| destination.write(|out| trace.write(out))));
                if trace.has_overflowed() {
                    let path = destination.path().display();
                    messages::complain(format_args!(
                        "{path}: the trace stops early; --trace-buffer gives it more room"
                    ));
                }
            }
            // Write the report before the heap dump. The dump runs a collection, which should not
            // appear in the report as one of the program's.
            if let Some(file) = report.as_ref().filter(is_due) {
                failures.note(file.write(|out| inspector.write_report(env, out)));
            }
            if let Some(file) = heap_dump.as_ref().filter(is_due) {
                failures.note(file.write(|out| inspector.write_heap_dump(env, out)));
            }
        }
    }
}

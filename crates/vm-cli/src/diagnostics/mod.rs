//! Connects the diagnostic options to `vm-inspect`, and writes their files however the program ends.

mod files;
mod signals;

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result};
use vm_inspect::{Inspector, OutOfMemoryAction, Settings};
use vm_interp::Env;

use self::files::{EventStream, Failures, ProgramFiles};
pub use self::signals::block as block_signals;
use crate::messages;
use crate::options::{DiagnosticFlags, VmFlags};
use crate::output::{Destination, Outputs};

/// The files that the options ask for, checked but not yet touched.
pub struct Requested {
    start: Instant,
    events: Option<Destination>,
    dump_on_oom: Option<Destination>,
    at_exit: AtExit,
}

struct AtExit {
    trace: Option<Destination>,
    report: Option<Destination>,
    heap_dump: Option<Destination>,
}

pub struct Diagnostics {
    inspector: &'static Inspector,
    start: Instant,
    at_exit: AtExit,
    failures: Failures,
    is_finishing: AtomicBool,
}

impl Requested {
    pub fn declare(flags: &DiagnosticFlags, outputs: &mut Outputs) -> Result<Requested> {
        let events = flags.events.as_deref().map(|path| outputs.log(path)).transpose()?;
        let [dump_on_oom, trace, report, heap_dump] =
            [&flags.heap_dump_on_oom, &flags.trace, &flags.report, &flags.heap_dump]
                .map(|path| path.as_deref().map(|path| outputs.file(path)).transpose());
        let at_exit = AtExit { trace: trace?, report: report?, heap_dump: heap_dump? };
        Ok(Requested { start: Instant::now(), events, dump_on_oom: dump_on_oom?, at_exit })
    }

    /// Starts watching a VM that has booted. It starts no thread, so a fork server may do this too.
    pub fn start(self, env: Env, flags: &VmFlags, process: &str) -> Result<&'static Diagnostics> {
        let Requested { start, events, dump_on_oom, at_exit } = self;
        let (options, failures) = (&flags.diagnostics, Failures::default());
        let events = events.map(|destination| EventStream::open(destination, failures.clone())).transpose()?;
        let on_out_of_memory = dump_on_oom.map(|destination| -> OutOfMemoryAction {
            let failures = failures.clone();
            Box::new(move |env, inspector| failures.note(destination.write(|out| inspector.write_heap_dump(env, out))))
        });
        let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let settings = Settings {
            process: process.to_owned(),
            command_line: words.join(" "),
            start,
            log_gc: flags.heap.log_gc,
            events: events.map(|stream| Box::new(stream) as Box<dyn Write + Send>),
            lock_threshold_ms: options.lock_threshold.and_then(|threshold| NonZeroU64::new(threshold.into())),
            predict_deadlocks: options.predict_deadlocks,
            allocation_stacks: options.alloc_stacks,
            report: at_exit.report.is_some(),
            hprof_format: options.hprof_format.into(),
            on_out_of_memory,
            files: &ProgramFiles,
        };
        let inspector = vm_inspect::install(env, settings);
        Ok(Box::leak(Box::new(Diagnostics {
            inspector,
            start,
            at_exit,
            failures,
            is_finishing: AtomicBool::new(false),
        })))
    }
}

impl Diagnostics {
    /// The last step before the program's code runs. [`block_signals`] has come before any thread.
    pub fn watch_program(&'static self, env: Env, flags: &DiagnosticFlags) -> Result<()> {
        vm_library::hooks(env.vm()).exit.get_or_init(|| Box::new(|env, status| self.finish(env, status)));
        let deadline = flags.timeout.and_then(|timeout| self.start.checked_add(timeout));
        signals::watch(env.vm(), self, deadline).context("cannot start the thread that takes signals")?;
        if self.at_exit.trace.is_some() {
            self.inspector.start_trace(env, flags.trace_buffer);
        }
        Ok(())
    }

    /// Writes every file that is due, and returns the exit status. Of threads that end the process at once, the first
    /// does so, and the others never return.
    pub fn finish(&self, env: Env, status: i32) -> i32 {
        while self.is_finishing.swap(true, Relaxed) {
            env.blocking(std::thread::park);
        }
        let Diagnostics { inspector, at_exit: AtExit { trace, report, heap_dump }, failures, .. } = self;
        if let Some((destination, trace)) = trace.as_ref().zip(inspector.stop_trace(env)) {
            failures.note(env.blocking(|| destination.write(|out| trace.write(out))));
            if trace.has_overflowed() {
                let path = destination.path().display();
                messages::complain(format_args!("{path}: the trace stops early; --trace-buffer gives it more room"));
            }
        }
        failures.note(inspector.finish_program_trace(env));
        // The report comes first, for a heap dump's collection is not the program's.
        let write = |destination: &Option<Destination>, fill: fn(&Inspector, Env, &mut dyn Write) -> io::Result<()>| {
            destination.iter().for_each(|file| failures.note(file.write(|out| fill(inspector, env, out))));
        };
        write(report, Inspector::write_report);
        write(heap_dump, Inspector::write_heap_dump);
        failures.exit_status(status)
    }
}

//! The supervisor: the thread that receives signals and enforces the time limit.
//!
//! Every thread blocks the signals, and the supervisor waits for them with `sigtimedwait`. No
//! handler runs, so the program's system calls are never interrupted. The supervisor must always be
//! able to end the process, so it never waits for the VM or for output. It starts other threads for
//! any work that might block, and [`Stalls`] detects and removes whatever keeps those threads from
//! finishing.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::time::TimeSpec;
use nix::unistd::{Pid, gettid};
use vm_interp::api::{Env, Vm, args};

use super::Diagnostics;
use super::stalls::{Stalls, TICK, exit_at_once};
use super::startup::ENDING;
use crate::options::DiagnosticFlags;
use crate::{allocator, messages};

/// The exit status after `--timeout`, which is the one that `timeout(1)` uses.
pub(super) const TIMEOUT_STATUS: i32 = 124;
/// The signal that makes the supervisor check [`IS_WEDGED`]. It is ignored by default, so it does
/// no harm if another process sends it.
pub(super) const WAKE_UP: Signal = Signal::SIGURG;
/// A second request to end within this time is taken as a duplicate of the first. `timeout(1)`, for
/// example, signals its child and then its whole process group.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_secs(1);
/// The stack size of the helper threads that attach to the VM.
const NATIVE_STACK: usize = 2 << 20;
/// The stack size of the helper threads that never attach to the VM.
pub(super) const SMALL_STACK: usize = 256 << 10;

/// Whether the VM is *wedged*: the finalizer watchdog has found that a finalizer has exceeded its
/// time limit. The process then writes its files and aborts.
static IS_WEDGED: AtomicBool = AtomicBool::new(false);

/// Tells the supervisor that a finalizer is stuck. The finalizer watchdog calls this.
pub(super) fn report_wedged_worker() {
    IS_WEDGED.store(true, Relaxed);
    let _ = kill(Pid::this(), WAKE_UP);
}

pub(super) fn is_wedged() -> bool {
    IS_WEDGED.load(Relaxed)
}

/// Returns the status that a shell reports for a process that `signal` has killed.
pub fn status_for(signal: Signal) -> i32 {
    128 + signal as i32
}

/// The state that the supervisor shares with the helper threads that it starts.
#[derive(Default)]
pub(super) struct Shared {
    /// The diagnostics. This field is set just before the program starts. The supervisor is already
    /// running by then, because opening a diagnostic's output file can block, and a signal must
    /// still be able to end the process.
    pub diagnostics: OnceLock<&'static Diagnostics>,
    /// The kernel's id of the thread that the supervisor has started to end the process, or 0.
    ending_thread: AtomicI32,
}

/// Why the process ends without waiting for shutdown hooks.
#[derive(Clone, Copy)]
enum Cause {
    /// The time limit has passed.
    Timeout,
    /// The shutdown hooks have run for longer than this limit.
    SlowHooks(Duration),
    /// A cause for which no message needs to be printed.
    Other,
}

/// How far the process has got towards its end.
#[derive(Clone, Copy)]
enum Phase {
    /// Nothing has asked the process to end.
    Running,
    /// A signal has started the shutdown hooks, which have been running for the time `spent`.
    Hooks { status: i32, spent: Duration },
    /// The requested files are being written, and the process will then exit with `status`.
    Ending { status: i32 },
}

/// The state of the supervisor thread.
pub(super) struct Supervisor {
    vm: &'static Vm,
    shared: &'static Shared,
    /// The signals to wait for.
    taken: SigSet,
    /// The time at which `--timeout` expires.
    deadline: Option<Instant>,
    /// How long the shutdown hooks may run, if there is a limit.
    hook_limit: Option<Duration>,
    phase: Phase,
    stalls: Stalls,
    /// The channel to the thread that acts on signals which do not end the process. That thread is
    /// started when the first such signal arrives.
    requests: Option<mpsc::Sender<Signal>>,
}

impl Supervisor {
    /// Starts the supervisor thread. The time limit is counted from `start`.
    pub fn start(
        vm: &'static Vm,
        taken: SigSet,
        flags: &DiagnosticFlags,
        start: Instant,
    ) -> io::Result<&'static Shared> {
        let shared: &Shared = Box::leak(Box::default());
        let supervisor = Supervisor {
            vm,
            shared,
            taken: taken | WAKE_UP,
            deadline: flags.timeout.and_then(|timeout| start.checked_add(timeout)),
            hook_limit: Some(flags.shutdown_timeout).filter(|limit| !limit.is_zero()),
            phase: Phase::Running,
            stalls: Stalls::new(vm),
            requests: None,
        };

        std::thread::Builder::new()
            .name("Supervisor".into())
            .stack_size(SMALL_STACK)
            .spawn(|| supervisor.run())?;
        Ok(shared)
    }

    /// The thread's main loop. Once the process is ending, it also wakes for every [`TICK`].
    fn run(mut self) {
        let mut last_tick = Instant::now();
        loop {
            let is_running = matches!(self.phase, Phase::Running);
            let time_left = self
                .deadline
                .map(|deadline| deadline.saturating_duration_since(Instant::now()));
            match next_signal(&self.taken, if is_running { time_left } else { Some(TICK) }) {
                Some(WAKE_UP) | None => {}
                Some(signal) if ENDING.contains(&signal) => self.request_end(signal),
                Some(signal) => self.pass_on(signal),
            }

            if is_wedged() {
                self.end(status_for(Signal::SIGABRT), Cause::Other);
            }
            if self
                .deadline
                .is_some_and(|deadline| deadline <= Instant::now())
            {
                self.end(TIMEOUT_STATUS, Cause::Timeout);
            }

            // Count time in ticks instead of reading the clock, so that time during which the
            // process was suspended (as by Ctrl-Z) does not count.
            if is_running {
                last_tick = Instant::now();
            } else if last_tick.elapsed() >= TICK {
                last_tick = Instant::now();
                self.tick();
            }
        }
    }

    /// Runs once in each [`TICK`] while the process is ending. It cuts short shutdown hooks that
    /// have exceeded their time limit, and exits at once if writing the requested files makes no
    /// progress.
    fn tick(&mut self) {
        self.stalls.check_stderr();
        // The thread, if any, that has begun to write the requested files.
        let finisher = self
            .shared
            .diagnostics
            .get()
            .and_then(|diagnostics| diagnostics.finisher());
        match self.phase {
            Phase::Running => {}
            Phase::Hooks { status, .. } if finisher.is_some() => {
                self.phase = Phase::Ending { status }
            }
            Phase::Hooks { status, spent } => match self.hook_limit {
                Some(limit) if spent >= limit => self.end(status, Cause::SlowHooks(limit)),
                _ => {
                    self.phase = Phase::Hooks {
                        status,
                        spent: spent + TICK,
                    }
                }
            },
            Phase::Ending { status } => {
                let ending_thread =
                    Some(self.shared.ending_thread.load(Relaxed)).filter(|&id| id != 0);
                self.stalls.check_safepoints();
                if !self
                    .stalls
                    .is_progressing(finisher.into_iter().chain(ending_thread))
                {
                    exit_at_once(
                        status,
                        "the program cannot be stopped in order, so requested files may be missing",
                    );
                }
            }
        }
    }

    /// Handles a signal that asks the process to end. The first such signal starts the shutdown
    /// hooks. They run on another thread, so that a later signal can print a thread dump or cut
    /// them short.
    fn request_end(&mut self, signal: Signal) {
        match self.phase {
            Phase::Running => {
                let status = status_for(signal);
                self.phase = Phase::Hooks {
                    status,
                    spent: Duration::ZERO,
                };
                let name = format!("{signal} handler");
                let run_hooks = {
                    let name = name.clone();
                    move |env: Env| run_hooks_and_halt(env, &name, status)
                };
                let has_started = self.shared.diagnostics.get().is_some()
                    && self.vm.spawn(&name, run_hooks).is_ok();
                if !has_started {
                    self.end(status, Cause::Other);
                }
            }
            Phase::Hooks { spent, .. } if spent >= DUPLICATE_SIGNAL_WINDOW => {
                self.end(status_for(signal), Cause::Other)
            }
            Phase::Hooks { .. } | Phase::Ending { .. } => {}
        }
    }

    /// Starts a thread that writes the requested files and ends the process. It does nothing if the
    /// files are already being written.
    fn end(&mut self, status: i32, cause: Cause) {
        if matches!(self.phase, Phase::Ending { .. }) {
            return;
        }
        self.phase = Phase::Ending { status };

        let Supervisor { vm, shared, .. } = *self;
        let started = spawn(move || {
            shared.ending_thread.store(gettid().as_raw(), Relaxed);
            let inspector = shared.diagnostics.wait().inspector;
            let attached = with_env(vm, |env| {
                match cause {
                    Cause::Timeout => inspector.print_thread_dump(env),
                    Cause::SlowHooks(limit) => env.blocking(|| complain_of_hooks(limit)),
                    Cause::Other => {}
                }
                crate::ending::halt(env, status)
            });
            attached.unwrap_or_else(|_| {
                exit_at_once(
                    status,
                    "there is no memory left to write the requested files",
                )
            });
        });
        if started.is_err() {
            exit_at_once(
                status,
                "no thread can be started to write the requested files",
            );
        }
    }

    /// Hands a signal that does not end the process to a helper thread, which acts on one signal at
    /// a time.
    fn pass_on(&mut self, signal: Signal) {
        if self.requests.is_none() {
            let (sender, receiver) = mpsc::channel();
            let Supervisor { vm, shared, .. } = *self;
            let receiver = parking_lot::Mutex::new(receiver);
            let started = spawn(move || {
                for signal in receiver.lock().iter() {
                    let diagnostics = shared.diagnostics.wait();
                    let acted = with_env(vm, |env| diagnostics.act_on(env, signal));
                    diagnostics
                        .failures
                        .note(acted.with_context(|| format!("cannot act on {signal}")));
                }
            });
            self.requests = started.ok().map(|()| sender);
        }
        if let Some(requests) = &self.requests {
            let _ = requests.send(signal);
        }
    }
}

/// Starts a thread that may attach to the VM. If memory is short, it releases some of the memory
/// that [`allocator`] keeps in reserve, so it works even if the program has used all the memory
/// that the sandbox allows.
fn spawn(body: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    let body = Arc::new(body);
    allocator::drawing_on_reserve(|| {
        // Make a trial mapping first, to check that there is enough memory for the thread. Rust's
        // standard library aborts if a new thread cannot map its signal stack.
        drop(memmap2::MmapMut::map_anon(2 * NATIVE_STACK)?);
        let body = body.clone();
        std::thread::Builder::new()
            .name("Signal Catcher".into())
            .stack_size(NATIVE_STACK)
            .spawn(move || body())
    })
    .map(drop)
}

/// Attaches the calling thread to the VM while `action` runs.
fn with_env(vm: &'static Vm, action: impl FnOnce(Env)) -> io::Result<()> {
    allocator::drawing_on_reserve(|| vm.attach(NATIVE_STACK)).map(|thread| thread.with_env(action))
}

fn complain_of_hooks(limit: Duration) {
    let seconds = limit.as_secs_f64();
    messages::complain(format_args!(
        "the shutdown hooks did not finish in {seconds} s; --shutdown-timeout gives them longer"
    ));
}

/// Runs the program's shutdown hooks, and ends the process with `status`.
fn run_hooks_and_halt(env: Env, thread_name: &str, status: i32) {
    let exit = |_| env.call_static("java/lang/Shutdown", "exit", "(I)V", args![status]);
    // `Shutdown.exit` returns only if it fails, for example because the heap is full.
    let _ = env.create_peer(thread_name, None, true).and_then(exit);
    env.take_exception();
    crate::ending::halt(env, status)
}

/// Waits for one of `signals`. Returns `None` if `timeout` passes first.
fn next_signal(signals: &SigSet, timeout: Option<Duration>) -> Option<Signal> {
    let timeout = timeout.map(TimeSpec::from);
    let timeout = timeout.as_ref().map_or(std::ptr::null(), |timeout| {
        timeout.as_ref() as *const libc::timespec
    });
    // SAFETY: `signals` and `timeout` outlive the call, and the second and third arguments may be
    // null.
    Signal::try_from(unsafe { libc::sigtimedwait(signals.as_ref(), std::ptr::null_mut(), timeout) })
        .ok()
}

//! The supervisor: the thread that takes signals and keeps the time limit.
//!
//! Every thread blocks the signals, and this one takes them as it would input. So no handler runs, and no system call
//! of the program's is interrupted. The supervisor must always be able to end the process, so it never waits for the VM
//! or for output. It starts other threads for whatever might, and [`Stalls`] deals with what holds those up.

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

/// As `timeout(1)` has it.
pub(super) const TIMEOUT_STATUS: i32 = 124;
/// Makes the supervisor look at [`IS_WEDGED`]. Its default effect is none, so one from elsewhere does no harm.
pub(super) const WAKE_UP: Signal = Signal::SIGURG;
/// One request to end often arrives twice: `timeout(1)` sends it to its child, and again to its group.
const ECHO_TIME: Duration = Duration::from_secs(1);
/// For the threads that enter the VM, and for those that do not.
const NATIVE_STACK: usize = 2 << 20;
pub(super) const SMALL_STACK: usize = 256 << 10;

/// Whether the finalizer watchdog has given up. The process then aborts, once its files are written.
static IS_WEDGED: AtomicBool = AtomicBool::new(false);

pub(super) fn report_wedged_worker() {
    IS_WEDGED.store(true, Relaxed);
    let _ = kill(Pid::this(), WAKE_UP);
}

pub(super) fn is_wedged() -> bool {
    IS_WEDGED.load(Relaxed)
}

/// The status that a shell gives a process which this signal has ended.
pub fn status_for(signal: Signal) -> i32 {
    128 + signal as i32
}

/// What the supervisor shares with the threads that work for it.
#[derive(Default)]
pub(super) struct Shared {
    /// Set once the program may start. Opening the files can block, so the supervisor starts before that.
    pub diagnostics: OnceLock<&'static Diagnostics>,
    /// The kernel's id of the thread that the supervisor has started to end the process, or 0.
    ender: AtomicI32,
}

/// Why the process ends without waiting for shutdown hooks.
#[derive(Clone, Copy)]
enum Cause {
    Timeout,
    SlowHooks(Duration),
    /// Needs no explanation, or has had one.
    Other,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// A signal has started the shutdown hooks, this long ago.
    Hooks {
        status: i32,
        spent: Duration,
    },
    /// The files are being written.
    Ending {
        status: i32,
    },
}

pub(super) struct Supervisor {
    vm: &'static Vm,
    shared: &'static Shared,
    taken: SigSet,
    deadline: Option<Instant>,
    hook_limit: Option<Duration>,
    phase: Phase,
    stalls: Stalls,
    /// Leads to the thread that acts on the signals which end nothing, once there is one.
    requests: Option<mpsc::Sender<Signal>>,
}

impl Supervisor {
    /// `start` is what the time limit counts from.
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
            // Time is counted in ticks, which leaves out any for which the process was stopped.
            if is_running {
                last_tick = Instant::now();
            } else if last_tick.elapsed() >= TICK {
                last_tick = Instant::now();
                self.tick();
            }
        }
    }

    fn tick(&mut self) {
        self.stalls.check_stderr();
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
                let ender = Some(self.shared.ender.load(Relaxed)).filter(|&id| id != 0);
                self.stalls.check_safepoints();
                if !self
                    .stalls
                    .is_progressing(finisher.into_iter().chain(ender))
                {
                    exit_at_once(
                        status,
                        "the program cannot be stopped in order, so requested files may be missing",
                    );
                }
            }
        }
    }

    /// The shutdown hooks run on another thread, so that a later signal can show why they hang, or cut them short.
    fn request_end(&mut self, signal: Signal) {
        match self.phase {
            Phase::Running => {
                let status = status_for(signal);
                self.phase = Phase::Hooks {
                    status,
                    spent: Duration::ZERO,
                };
                let name = format!("{signal} handler");
                let has_started = self.shared.diagnostics.get().is_some()
                    && self
                        .vm
                        .spawn(&name.clone(), move |env| {
                            run_hooks_and_halt(env, &name, status)
                        })
                        .is_ok();
                if !has_started {
                    self.end(status, Cause::Other);
                }
            }
            Phase::Hooks { spent, .. } if spent >= ECHO_TIME => {
                self.end(status_for(signal), Cause::Other)
            }
            Phase::Hooks { .. } | Phase::Ending { .. } => {}
        }
    }

    /// Has another thread write the files and end the process, unless that has begun.
    fn end(&mut self, status: i32, cause: Cause) {
        if matches!(self.phase, Phase::Ending { .. }) {
            return;
        }
        self.phase = Phase::Ending { status };
        let Supervisor { vm, shared, .. } = *self;
        let started = spawn(move || {
            shared.ender.store(gettid().as_raw(), Relaxed);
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

    /// Has another thread act on a signal that ends nothing. It takes them one after another.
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

/// Starts a thread that may enter the VM, even if the program has taken all the memory that it can.
fn spawn(body: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    let body = Arc::new(body);
    allocator::drawing_on_reserve(|| {
        // The standard library aborts if a thread that has started then finds no room for its signal stack.
        drop(memmap2::MmapMut::map_anon(2 * NATIVE_STACK)?);
        let body = body.clone();
        std::thread::Builder::new()
            .name("Signal Catcher".into())
            .stack_size(NATIVE_STACK)
            .spawn(move || body())
    })
    .map(drop)
}

/// Makes the calling thread one of the VM's for the time of `action`.
fn with_env(vm: &'static Vm, action: impl FnOnce(Env)) -> io::Result<()> {
    allocator::drawing_on_reserve(|| vm.attach(NATIVE_STACK)).map(|thread| thread.with_env(action))
}

fn complain_of_hooks(limit: Duration) {
    let seconds = limit.as_secs_f64();
    messages::complain(format_args!(
        "the shutdown hooks did not finish in {seconds} s; --shutdown-timeout gives them longer"
    ));
}

fn run_hooks_and_halt(env: Env, thread_name: &str, status: i32) {
    let exit = |_| env.call_static("java/lang/Shutdown", "exit", "(I)V", args![status]);
    // It returns only if it fails, as with a full heap.
    let _ = env.create_peer(thread_name, None, true).and_then(exit);
    env.take_exception();
    crate::ending::halt(env, status)
}

/// `None` if none comes in time.
fn next_signal(signals: &SigSet, timeout: Option<Duration>) -> Option<Signal> {
    let timeout = timeout.map(TimeSpec::from);
    let timeout = timeout.as_ref().map_or(std::ptr::null(), |timeout| {
        timeout.as_ref() as *const libc::timespec
    });
    // SAFETY: each pointer is valid for the call, or null where that is allowed.
    Signal::try_from(unsafe { libc::sigtimedwait(signals.as_ref(), std::ptr::null_mut(), timeout) })
        .ok()
}

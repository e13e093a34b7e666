//! Handles the signals that arrive before there is a VM to act on them.
//!
//! Signals go through three stages. They are blocked while the command line is parsed. Then `run`
//! or `call` opens its files, which can be slow or block for ever; during this stage a handler
//! *defers* each signal, that is, records it for later. Finally they are blocked again, and the
//! supervisor thread receives them.
//!
//! If a deferred signal asks the process to end, start-up gets a moment to finish, so that the
//! files that options such as `--heap-dump` ask for can still be written. An alarm ends the process
//! if start-up takes longer.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, sigaction};

use super::supervisor::{TIMEOUT_STATUS, WAKE_UP, status_for};

/// The signals that ask a program to end.
pub const ENDING: [Signal; 3] = [SIGHUP, SIGINT, SIGTERM];
/// All the signals that the VM acts on.
pub const HANDLED: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// How long start-up may continue after a signal has asked the process to end.
const SECONDS_AFTER_SIGNAL: u32 = 2;
/// Start-up is abandoned if it exceeds the value of `--timeout` by this many seconds. The program's
/// own time limit is counted separately, and begins once its files are open.
const SECONDS_AFTER_TIMEOUT: u32 = 5;

/// The signals that have been deferred. Bit N stands for signal number N.
static ARRIVED: AtomicU32 = AtomicU32::new(0);
/// The signals that were ignored when the process started. Bit N stands for signal number N.
static IGNORED_AT_START: AtomicU32 = AtomicU32::new(0);
static IS_ALARM_SET: AtomicBool = AtomicBool::new(false);

/// The state that start-up hands to the thread that receives signals from then on.
pub struct Signals {
    /// The signals to act on. The rest of [`HANDLED`] were ignored when the process started, and
    /// stay ignored.
    pub taken: SigSet,
    /// The signals that arrived during start-up.
    pub deferred: Vec<Signal>,
}

/// Blocks the [`HANDLED`] signals on this thread, so that any that arrive stay pending.
pub fn hold_signals() {
    SigSet::from_iter(HANDLED)
        .thread_block()
        .expect("the signals are valid");
}

/// Unblocks `signals` on this thread. Unless a handler has been installed, they then have the
/// effect that the process inherited.
pub fn release_signals(signals: &[Signal]) {
    SigSet::from_iter(signals.iter().copied())
        .thread_unblock()
        .expect("the signals are valid");
}

/// Restores the default action of the [`HANDLED`] signals, even if they were inherited as ignored.
pub fn forget_ignored_signals() {
    for signal in HANDLED {
        set_handler(signal, SigHandler::SigDfl);
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zero is a valid `sigaction`, and without a new action the call only reads the present
    // one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as c_int, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Starts recording the signals that arrive, until [`block_signals`] is called. With a `timeout`,
/// it also sets an alarm that ends a start-up which hangs.
pub fn defer_signals(timeout: Option<Duration>) {
    for signal in HANDLED {
        if is_ignored(signal) {
            IGNORED_AT_START.fetch_or(bit(signal), Relaxed);
        }
        if is_taken(signal) {
            set_handler(signal, SigHandler::Handler(note));
        }
    }
    if let Some(timeout) = timeout {
        set_alarm((timeout.as_secs_f64().ceil() as u32).saturating_add(SECONDS_AFTER_TIMEOUT));
    }
    release_signals(&HANDLED);
}

/// Blocks the signals permanently, and returns those that were deferred. New threads inherit the
/// mask, so this must be called before any thread starts.
pub fn block_signals() -> Signals {
    let taken = SigSet::from_iter(HANDLED.into_iter().filter(|&signal| is_taken(signal)));
    // With `SIGXFSZ` blocked, a write past the file size limit fails instead of killing the
    // process.
    (taken | WAKE_UP | Signal::SIGXFSZ)
        .thread_block()
        .expect("the signals are valid");

    if IS_ALARM_SET.load(Relaxed) {
        nix::unistd::alarm::cancel();
        set_handler(Signal::SIGALRM, SigHandler::SigDfl);
    }

    // Ignore `SIGQUIT` again, so that child processes inherit it as ignored. The supervisor still
    // receives it, because the kernel queues a blocked signal even if it is ignored.
    if contains(&IGNORED_AT_START, SIGQUIT) {
        set_handler(SIGQUIT, SigHandler::SigIgn);
    }

    Signals {
        taken,
        deferred: HANDLED
            .into_iter()
            .filter(|&signal| contains(&ARRIVED, signal))
            .collect(),
    }
}

/// Returns the exit status for a deferred signal that asks the process to end, if one has arrived.
pub fn deferred_exit_status() -> Option<i32> {
    ENDING
        .into_iter()
        .find(|&signal| contains(&ARRIVED, signal))
        .map(status_for)
}

/// Whether the VM acts on `signal`. A signal that was inherited as ignored stays ignored, except
/// for `SIGQUIT`. A shell starts every background job of a script with `SIGQUIT` ignored, yet
/// scripts use `kill -QUIT` to ask for a thread dump. Acting on it is harmless, because a thread
/// dump does not end the process.
fn is_taken(signal: Signal) -> bool {
    signal == SIGQUIT || !contains(&IGNORED_AT_START, signal)
}

/// The signal handler that defers a signal. The first request to end also sets the alarm.
extern "C" fn note(number: c_int) {
    let was_ending = deferred_exit_status().is_some();
    ARRIVED.fetch_or(1 << number, Relaxed);
    if !was_ending && deferred_exit_status().is_some() {
        set_alarm(SECONDS_AFTER_SIGNAL);
    }
}

/// Makes the process exit after `seconds`, unless [`block_signals`] is called first.
fn set_alarm(seconds: u32) {
    IS_ALARM_SET.store(true, Relaxed);
    set_handler(Signal::SIGALRM, SigHandler::Handler(give_up));
    nix::unistd::alarm::set(seconds);
}

/// The handler of the alarm, which ends a start-up that has taken too long.
extern "C" fn give_up(_: c_int) {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(deferred_exit_status().unwrap_or(TIMEOUT_STATUS)) }
}

fn set_handler(signal: Signal, handler: SigHandler) {
    // SAFETY: this module's handlers use only atomics and async-signal-safe calls.
    let _ = unsafe {
        sigaction(
            signal,
            &SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty()),
        )
    };
}

fn bit(signal: Signal) -> u32 {
    1 << signal as u32
}

fn contains(set: &AtomicU32, signal: Signal) -> bool {
    set.load(Relaxed) & bit(signal) != 0
}

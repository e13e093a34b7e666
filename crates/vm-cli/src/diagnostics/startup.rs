//! Signals that arrive before there is a VM to act on them.
//!
//! They are blocked while the command line is read. While `run` or `call` opens its files, which can take long or
//! block for ever, a handler notes each for later. A request to end then gives start-up a moment to finish, so that the
//! requested files can be written, and an alarm ends the process if it does not.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, sigaction};

use super::supervisor::{TIMEOUT_STATUS, WAKE_UP, status_for};

/// The signals that ask a program to end.
pub const ENDING: [Signal; 3] = [SIGHUP, SIGINT, SIGTERM];
/// All the signals that mean something to a VM.
pub const HANDLED: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// How long start-up may go on after a request to end.
const SECONDS_AFTER_SIGNAL: u32 = 2;
/// How much longer than `--timeout` start-up may take. The program's own time starts after it.
const SECONDS_AFTER_TIMEOUT: u32 = 5;

/// Sets of signals, with a bit for each number.
static ARRIVED: AtomicU32 = AtomicU32::new(0);
static IGNORED_AT_START: AtomicU32 = AtomicU32::new(0);
static IS_ALARM_SET: AtomicBool = AtomicBool::new(false);

/// What start-up hands over to whoever takes signals from then on.
pub struct Signals {
    /// The signals to act on. The others were ignored when the process started, and stay so.
    pub taken: SigSet,
    /// Those of them that have arrived already.
    pub deferred: Vec<Signal>,
}

pub fn hold_signals() {
    SigSet::from_iter(HANDLED)
        .thread_block()
        .expect("the signals are valid");
}

/// Lets these signals have the effect that the process inherited for them.
pub fn release_signals(signals: &[Signal]) {
    SigSet::from_iter(signals.iter().copied())
        .thread_unblock()
        .expect("the signals are valid");
}

/// Gives the signals their default effect, whatever the process inherited.
pub fn forget_ignored_signals() {
    for signal in HANDLED {
        set_handler(signal, SigHandler::SigDfl);
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zero is a valid `sigaction`, and without a new action the call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as c_int, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Notes the signals that arrive from now until [`block_signals`].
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

/// Blocks the signals for good. Threads inherit that, so it must come before the first of them.
pub fn block_signals() -> Signals {
    let taken = SigSet::from_iter(HANDLED.into_iter().filter(|&signal| is_taken(signal)));
    // Without its signal, a write past the limit on a file's size fails like one to a full disk.
    (taken | WAKE_UP | Signal::SIGXFSZ)
        .thread_block()
        .expect("the signals are valid");
    if IS_ALARM_SET.load(Relaxed) {
        nix::unistd::alarm::cancel();
        set_handler(Signal::SIGALRM, SigHandler::SigDfl);
    }
    // A blocked signal is queued even if it is ignored, and programs that this one starts inherit the ignoring.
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

/// The exit status that a deferred request to end calls for.
pub fn deferred_exit_status() -> Option<i32> {
    ENDING
        .into_iter()
        .find(|&signal| contains(&ARRIVED, signal))
        .map(status_for)
}

/// A shell ignores SIGQUIT in every background job of a script, so that Ctrl-\ does not kill it. A thread dump kills
/// nothing, and scripts ask for one with `kill -QUIT`, so that signal is always taken.
fn is_taken(signal: Signal) -> bool {
    signal == SIGQUIT || !contains(&IGNORED_AT_START, signal)
}

extern "C" fn note(number: c_int) {
    let was_ending = deferred_exit_status().is_some();
    ARRIVED.fetch_or(1 << number, Relaxed);
    if !was_ending && deferred_exit_status().is_some() {
        set_alarm(SECONDS_AFTER_SIGNAL);
    }
}

fn set_alarm(seconds: u32) {
    IS_ALARM_SET.store(true, Relaxed);
    set_handler(Signal::SIGALRM, SigHandler::Handler(give_up));
    nix::unistd::alarm::set(seconds);
}

extern "C" fn give_up(_: c_int) {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(deferred_exit_status().unwrap_or(TIMEOUT_STATUS)) }
}

fn set_handler(signal: Signal, handler: SigHandler) {
    // SAFETY: this module's handlers use only atomics and calls that are safe in a handler.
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

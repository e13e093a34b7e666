//! Signals, and the time limit.
//!
//! Every thread blocks the signals, and one takes them as it would input. So no handler runs, and no system call of
//! the program's is interrupted. That thread belongs to the VM only while it acts.

use std::io;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::TimeSpec;
use vm_heap::Reason;
use vm_inspect::Files;
use vm_interp::{Env, Vm, args};

use super::Diagnostics;
use super::files::ProgramFiles;
use crate::messages;

const TAKEN: [Signal; 5] = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];
/// As `timeout(1)` has it.
const TIMEOUT_STATUS: i32 = 124;
const SIGNAL_STATUS_BASE: i32 = 128;
/// One request to end often arrives twice: `timeout(1)` sends it to its child, and again to its group.
const ECHO_TIME: Duration = Duration::from_secs(1);
const NATIVE_STACK: usize = 2 << 20;

/// Threads inherit this, so it must come before the first of them.
pub fn block() -> nix::Result<()> {
    // Without its signal, a write past the limit on a file's size fails like one to a full disk.
    (SigSet::from_iter(TAKEN) | Signal::SIGXFSZ).thread_block()
}

pub fn watch(vm: &'static Vm, diagnostics: &'static Diagnostics, deadline: Option<Instant>) -> io::Result<()> {
    let watcher = Watcher { vm, diagnostics, deadline, heap_dumps: 0, first_request_to_end: None };
    std::thread::Builder::new().name("Signal Catcher".into()).stack_size(NATIVE_STACK).spawn(|| watcher.run()).map(drop)
}

struct Watcher {
    vm: &'static Vm,
    diagnostics: &'static Diagnostics,
    deadline: Option<Instant>,
    heap_dumps: u32,
    first_request_to_end: Option<Instant>,
}

impl Watcher {
    fn run(mut self) {
        let inspector = self.diagnostics.inspector;
        loop {
            let time_left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if time_left.is_some_and(|left| left.is_zero()) {
                return self.attached(|_, env| {
                    inspector.print_thread_dump(env);
                    vm_library::halt(env, TIMEOUT_STATUS)
                });
            }
            let Some(signal) = next_signal(time_left.into_iter().chain(inspector.read_heap(self.vm)).min()) else {
                continue;
            };
            self.attached(|watcher, env| match signal {
                Signal::SIGQUIT => inspector.print_thread_dump(env),
                Signal::SIGUSR1 => env.vm().heap.collect(env.thread(), Reason::Explicit),
                Signal::SIGUSR2 => watcher.dump_heap(env),
                _ => watcher.end(env, signal),
            });
        }
    }

    fn attached(&mut self, action: impl FnOnce(&mut Watcher, Env)) {
        match self.vm.attach(NATIVE_STACK) {
            Ok(thread) => thread.with_env(|env| action(self, env)),
            // A program that can be neither looked at nor told to end is better ended.
            Err(error) => std::process::exit(messages::status_of(Err(error).context("cannot act on a signal"))),
        }
    }

    fn dump_heap(&mut self, env: Env) {
        self.heap_dumps += 1;
        let name = format!("heap-dump-{}-{}.hprof", std::process::id(), self.heap_dumps);
        let written = ProgramFiles.write(name.as_ref(), &|out| self.diagnostics.inspector.write_heap_dump(env, out));
        self.diagnostics.failures.note(written.context(name));
    }

    /// The shutdown hooks run on another thread, so that a later signal can show why they hang, or cut them short.
    fn end(&mut self, env: Env, signal: Signal) {
        let status = SIGNAL_STATUS_BASE + signal as i32;
        let is_in_hand = match self.first_request_to_end {
            Some(first) => first.elapsed() < ECHO_TIME,
            None => {
                self.first_request_to_end = Some(Instant::now());
                let name = format!("{signal} handler");
                self.vm.spawn(&name.clone(), move |env| run_hooks_and_halt(env, &name, status)).is_ok()
            }
        };
        if !is_in_hand {
            vm_library::halt(env, status);
        }
    }
}

fn run_hooks_and_halt(env: Env, thread_name: &str, status: i32) {
    let exit = |_| env.call_static("java/lang/Shutdown", "exit", "(I)V", args![status]);
    // It returns only if it fails, as with a full heap.
    let _ = env.create_peer(thread_name, None, true).and_then(exit);
    env.take_exception();
    vm_library::halt(env, status)
}

/// `None` if none comes in time.
fn next_signal(timeout: Option<Duration>) -> Option<Signal> {
    let (signals, timeout) = (SigSet::from_iter(TAKEN), timeout.map(TimeSpec::from));
    let timeout = timeout.as_ref().map_or(std::ptr::null(), |timeout| timeout.as_ref() as *const libc::timespec);
    // SAFETY: each pointer is valid for the call, or null where that is allowed.
    Signal::try_from(unsafe { libc::sigtimedwait(signals.as_ref(), std::ptr::null_mut(), timeout) }).ok()
}

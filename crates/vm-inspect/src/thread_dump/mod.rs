//! Thread dumps, in Dalvik's format.
//!
//! Threads are suspended only while their stacks are copied. The dump is formatted and printed
//! after they have resumed.

mod deadlock;
mod entry;

use std::fmt::{self, Display};

use vm_dex::disassemble::printable;
use vm_interp::api::Env;

use self::entry::Entry;
pub use self::entry::state_name;
use crate::system;

/// The state of all threads at one moment. Its `Display` form is the dump, including any deadlocks.
pub struct ThreadDump<'a> {
    command_line: &'a str,
    /// One entry for each thread, sorted by thread id.
    entries: Vec<Entry>,
}

impl<'a> ThreadDump<'a> {
    /// Suspends the other threads, records all threads, and resumes them.
    pub fn take(env: Env, command_line: &'a str) -> ThreadDump<'a> {
        env.thread().suspend_all();
        // SAFETY: the calling thread has just suspended all the others.
        let dump = unsafe { ThreadDump::of_suspended(env, command_line) };
        env.thread().resume_all();
        dump
    }

    /// Records all threads, for a caller that has already stopped them.
    ///
    /// # Safety
    /// The calling thread must have suspended all the others.
    pub unsafe fn of_suspended(env: Env, command_line: &'a str) -> ThreadDump<'a> {
        let threads = env.vm().threads.snapshot();
        // SAFETY: each thread is the calling one, or the caller has suspended it.
        let entries = threads
            .iter()
            .map(|thread| env.scope(|env| unsafe { Entry::of(env, thread) }))
            .collect();
        ThreadDump {
            command_line,
            entries,
        }
    }
}

/// Returns the text of the calling thread's entry, without the rest of a dump.
pub fn current_entry(env: Env) -> String {
    // SAFETY: the thread that is passed is the calling thread.
    unsafe { Entry::of(env, env.thread()) }.to_string()
}

impl Display for ThreadDump<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pid = std::process::id();
        writeln!(f, "\n----- pid {pid} at {} -----", system::local_time())?;
        writeln!(
            f,
            "Cmd line: {}\n\nDALVIK THREADS:",
            printable(self.command_line)
        )?;
        for entry in &self.entries {
            entry.fmt(f)?;
        }

        let index_of = |id| {
            self.entries
                .binary_search_by_key(&id, |entry| entry.label.id)
                .ok()
        };
        let waits_for: Vec<Option<usize>> = self
            .entries
            .iter()
            .map(|entry| index_of(entry.blocker()?))
            .collect();
        for cycle in deadlock::cycles(&waits_for) {
            let members = cycle
                .iter()
                .chain(cycle.first())
                .map(|&index| &self.entries[index].label);
            let names: Vec<String> = members
                .map(|label| format!("\"{}\" (tid={})", label.name, label.id))
                .collect();
            writeln!(f, "Deadlock: {}", names.join(" -> "))?;
        }
        writeln!(f, "----- end {pid} -----")
    }
}

//! Thread dumps, in Dalvik's format. Threads stay suspended only while their frames are noted, not while it is printed.

mod deadlock;
mod entry;

use std::fmt::{self, Display};

use vm_dex::disassemble::printable;
use vm_interp::Env;

use self::entry::Entry;
pub use self::entry::state_name;
use crate::system;

pub struct ThreadDump<'a> {
    command_line: &'a str,
    /// In order of id.
    entries: Vec<Entry>,
}

impl<'a> ThreadDump<'a> {
    pub fn take(env: Env, command_line: &'a str) -> ThreadDump<'a> {
        let threads = &env.vm().threads;
        threads.suspend_all(env.thread());
        // SAFETY: they have just been suspended.
        let dump = unsafe { ThreadDump::of_suspended(env, command_line) };
        threads.resume_all();
        dump
    }

    /// # Safety
    /// The calling thread must have suspended all the others.
    pub unsafe fn of_suspended(env: Env, command_line: &'a str) -> ThreadDump<'a> {
        let threads = env.vm().threads.snapshot();
        // SAFETY: by the contract.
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

/// The calling thread's entry alone.
pub fn current_entry(env: Env) -> String {
    // SAFETY: it is the calling thread.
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
        self.entries.iter().try_for_each(|entry| entry.fmt(f))?;

        let index_of = |id| {
            self.entries
                .binary_search_by_key(&id, |entry| entry.who.id)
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
                .map(|&index| &self.entries[index].who);
            let names: Vec<String> = members
                .map(|who| format!("\"{}\" (tid={})", who.name, who.id))
                .collect();
            writeln!(f, "Deadlock: {}", names.join(" -> "))?;
        }
        writeln!(f, "----- end {pid} -----")
    }
}

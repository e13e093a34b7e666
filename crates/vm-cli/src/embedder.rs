//! The executable's [`Embedder`], which the VM calls to print, to exit and to get the hints that
//! are added to some error messages.
//!
//! The VM's log goes to stderr, and the end of the Java program ends the process.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use vm_dex::DexPc;
use vm_interp::api::{ClassRef, Embedder, Env, Method, Obj, ThreadId, VmOptions};

use crate::analysis::stand_ins;
use crate::{diagnostics, messages};

/// The embedder of the one VM that this process has.
pub static EMBEDDER: CommandLine = CommandLine {
    is_sandboxed: OnceLock::new(),
    forked_options: OnceLock::new(),
    callers: Mutex::new(Vec::new()),
    has_advised_on_memory: AtomicBool::new(false),
};

/// The executable's implementation of [`Embedder`], with what it must know about the running
/// command.
pub struct CommandLine {
    /// Whether the program runs in the sandbox. It is unset until the VM has booted.
    is_sandboxed: OnceLock<bool>,
    /// In a child of the fork server, the options that replace those of the server.
    forked_options: OnceLock<VmOptions>,
    /// The frames that `--caller` has added, innermost last. A collection reads them while threads
    /// are suspended, so the lock must never be held at a safepoint.
    callers: Mutex<Vec<PretendedCall>>,
    /// Whether the advice on `OutOfMemoryError` has been printed. It is printed only once.
    has_advised_on_memory: AtomicBool,
}

/// A frame that `--caller` puts at the bottom of a thread's stack.
struct PretendedCall {
    thread: ThreadId,
    method: &'static Method,
    pc: DexPc,
}

impl CommandLine {
    /// Records that the VM has booted, and that the program is about to start. From now on, errors
    /// come with advice for the user.
    pub fn start_program(&self, is_sandboxed: bool) {
        self.is_sandboxed.get_or_init(|| is_sandboxed);
    }

    /// Gives a child of the fork server its own options.
    pub fn set_forked_options(&self, options: VmOptions) {
        let is_first = self.forked_options.set(options).is_ok();
        assert!(is_first, "the options of a forked child are set only once");
    }

    /// Runs `body` with one more frame at the bottom of the stack, as if `method` had made the
    /// calls of `body` from its instruction at `pc`. Only the main thread calls this.
    pub fn pretend_caller<R>(
        &self,
        env: Env,
        method: &'static Method,
        pc: DexPc,
        body: impl FnOnce() -> R,
    ) -> R {
        let thread = env.thread().id();
        self.callers
            .lock()
            .unwrap()
            .push(PretendedCall { thread, method, pc });
        let result = body();
        self.callers.lock().unwrap().pop();
        result
    }
}

impl Embedder for CommandLine {
    fn log(&self, line: &str) {
        // The line is written in one call, so that the program's own output cannot split it. An
        // error is ignored, because the program can go on when stderr is closed.
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
    }

    fn fatal(&self, message: &str) -> ! {
        if !message.is_empty() {
            self.log(message);
        }
        std::process::abort()
    }

    fn exit(&self, status: i32) {
        std::process::exit(status)
    }

    fn caller_frame(&self, thread: ThreadId) -> Option<(&'static Method, DexPc)> {
        let callers = self.callers.lock().unwrap();
        let call = callers.iter().rfind(|call| call.thread == thread)?;
        Some((call.method, call.pc))
    }

    fn missing_member_advice(&self, class: ClassRef, member: &str) -> Option<String> {
        // The advice is about the program's classes, so there is none during boot.
        self.is_sandboxed.get()?;
        stand_ins::advise(class, member)
    }

    fn uncaught_exception(&self, exception: Obj) {
        if let Some(&is_sandboxed) = self.is_sandboxed.get()
            && let Some(advice) = diagnostics::out_of_memory_advice(exception, is_sandboxed)
            && !self.has_advised_on_memory.swap(true, Relaxed)
        {
            exception.env().blocking(|| messages::complain(advice));
        }
    }

    fn forked_options(&self) -> Option<&VmOptions> {
        self.forked_options.get()
    }
}

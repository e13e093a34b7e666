//! What the VM asks of the program that it is embedded in.
//!
//! The VM never prints, aborts or exits by itself. For each of those it calls its [`Embedder`],
//! which also answers the few questions that depend on how the VM is being used.

use std::fmt::Display;

use vm_dex::DexPc;

use crate::meta::{ClassRef, Method};
use crate::runtime::{Env, Obj, Thrown, Vm, VmOptions, errors};
use crate::thread::ThreadId;

/// The program that a VM is embedded in. Any thread of the VM may call it, and the other threads
/// may be suspended meanwhile.
pub trait Embedder: Sync {
    /// Shows one line of the VM's own output, such as the GC log. `line` has no final line break.
    fn log(&self, line: &str);

    /// Reports that the VM cannot go on. `message` has no final line break. It is empty if the
    /// cause has been logged already.
    fn fatal(&self, message: &str) -> !;

    /// Called when the Java program halts, after its shutdown hooks. If this returns, the calling
    /// thread unwinds with an error: see [`Env::exit`].
    fn exit(&self, status: i32);

    /// Returns a method and instruction that are to appear as the outermost frame of a thread, as
    /// if that instruction had called the thread's first method. The VM also calls this during
    /// collections, so it must not block.
    fn caller_frame(&self, _thread: ThreadId) -> Option<(&'static Method, DexPc)> {
        None
    }

    /// Explains why a class lacks a member, which is given as `name(I)V` or `name:I`. The answer is
    /// appended to the message of the `NoSuchMethodError` or `NoSuchFieldError`.
    fn missing_member_advice(&self, _class: ClassRef, _member: &str) -> Option<String> {
        None
    }

    /// Called with each uncaught exception, after the thread's uncaught-exception handler has run.
    fn uncaught_exception(&self, _exception: Obj) {}

    /// Returns the options to use instead of the VM's own, if this process was forked from a *fork
    /// server*: a process that boots one VM and then forks a child for each program.
    fn forked_options(&self) -> Option<&VmOptions> {
        None
    }
}

/// An embedder that drops the log, panics on a fatal error, and lets the process outlive the Java
/// program.
pub struct QuietEmbedder;

impl Embedder for QuietEmbedder {
    fn log(&self, _line: &str) {}

    fn fatal(&self, message: &str) -> ! {
        panic!("{message}")
    }

    fn exit(&self, _status: i32) {}
}

impl Vm {
    pub fn embedder(&self) -> &'static dyn Embedder {
        self.embedder
    }

    /// Passes one line of output to the embedder.
    pub fn log(&self, line: &str) {
        self.embedder.log(line);
    }

    /// Tells the embedder that the VM cannot go on, and why.
    #[cold]
    pub fn fatal(&self, cause: impl Display) -> ! {
        self.embedder.fatal(&format!("minidvm: {cause}"))
    }

    /// Returns the status of the first [`Env::exit`], if there has been one.
    pub fn exit_status(&self) -> Option<i32> {
        self.exit_status.get().copied()
    }
}

impl Env<'_> {
    /// Tells the embedder that the program has ended. If the embedder lets the process go on, this
    /// throws an `Error` to unwind the calling thread. Java code can catch that, so an embedder
    /// learns of the exit from [`Vm::exit_status`] and not from the exception.
    pub fn exit(self, status: i32) -> Thrown {
        let vm = self.vm();
        vm.exit_status.get_or_init(|| status);
        vm.embedder.exit(status);
        self.throw(
            errors::ERROR,
            format_args!("the program has exited with status {status}"),
        )
    }
}

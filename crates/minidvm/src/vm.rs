//! A running VM, and how a *host thread*, which is a thread of the embedding program, enters it.

use std::fmt;

use vm_interp::api::{self, Loader, Root, native_stack_size};

use crate::env::Env;
use crate::error::{self, Error, Outcome, Result};
use crate::thread::HostThread;
use crate::{members, native_stack};

/// A running virtual machine. Any number of threads may use it at once, and a clone refers to the
/// same VM.
///
/// Dropping a `Vm` frees nothing and runs no shutdown hook. The VM's memory and its threads remain
/// until the process ends.
#[derive(Clone)]
pub struct Vm {
    vm: &'static api::Vm,
    /// The system class loader, which searches the class path.
    loader: &'static Loader,
    /// The `ThreadGroup` named `main`, which host threads join.
    main_group: &'static Root,
}

impl Vm {
    /// Wraps a VM that has started its program. `env` belongs to the thread that booted it.
    pub(crate) fn new(env: api::Env, loader: &'static Loader) -> Vm {
        let main_thread = env.current_thread().expect("boot made the main thread");
        Vm {
            vm: env.vm(),
            loader,
            main_group: env.vm().permanent_root(main_thread.get("group").object()),
        }
    }

    /// Attaches the calling thread to the VM, runs `body`, and detaches the thread.
    ///
    /// Java sees a new `Thread` each time, so a `ThreadLocal` keeps its value only within one
    /// `body`. It is also faster to make many calls in one `body` than to attach for each call.
    /// `body` may block for as long as it likes without stalling the garbage collector.
    ///
    /// Java code runs on the calling thread's own stack. Recursion that is too deep for that stack
    /// throws `StackOverflowError`, and a thread with less than 512 KiB of stack left gets
    /// [`Error::Thread`]. Rust's default of 2 MiB is ample.
    pub fn with<R>(&self, body: impl FnOnce(&Env) -> Result<R>) -> Result<R> {
        error::check_not_exited(self.vm)?;

        // Let the VM use no more native stack than it gives its own threads. After
        // `ulimit -s unlimited`, endless recursion would otherwise use up all memory.
        let usual_stack = native_stack_size(self.vm.options().stack_size);
        let native_stack = native_stack::remaining()?.min(usual_stack);
        let attached = self.vm.attach(native_stack).map_err(Error::Thread)?;

        let env = Env::new(HostThread::new(attached), self.loader);
        env.run(|env| self.create_java_thread(env))?;
        body(&env)
    }

    /// Calls the `public static void main(String[])` of `class`, on the calling thread.
    ///
    /// This returns when `main` does. Unlike the executable, it does not wait for threads that the
    /// program has started, and it leaves the VM running.
    pub fn run_main(&self, class: &str, arguments: &[&str]) -> Result<()> {
        let call_main = |env: api::Env| {
            let class = members::find_class(env, self.loader, class)?;
            let main = vm_library::main_method(class).ok_or_else(|| {
                Error::Lookup(format!("{class} has no public static void main(String[])"))
            })?;
            Ok(vm_library::run_main(env, class, main, arguments)?)
        };
        self.with(|env| env.run(call_main))
    }

    /// Gives the calling thread a `java.lang.Thread` like that of a program's main thread.
    fn create_java_thread(&self, env: api::Env) -> Outcome<()> {
        let rust_thread = std::thread::current();
        let name = rust_thread.name().unwrap_or("host");
        let java_thread = env.create_peer(name, self.main_group.get(env), false)?;
        java_thread.set("contextClassLoader", self.loader.object(env));
        Ok(())
    }
}

impl fmt::Debug for Vm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Vm").finish_non_exhaustive()
    }
}

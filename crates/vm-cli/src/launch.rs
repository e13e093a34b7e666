//! Starts the VM for the commands `run` and `call`, given their options and a class path.
//!
//! The crate `minidvm` boots the VM and connects its parts. This module adds what only the command
//! line has: output files, signals, the sandbox, stubs and diagnostics.
//!
//! The order of the steps matters. Output files are *declared* first, which means that they are
//! added to an [`Outputs`]. The sandbox lets the process write no other files. The sandbox is
//! entered before any thread starts, so that every thread inherits it.

use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use minidvm::internal;
use nix::sys::resource::{Resource, getrlimit};
use vm_interp::api::{Attached, Env, Loader, Vm, VmOptions, native_stack_size};
use vm_library::{PathEntry, Program};

use crate::analysis::catalog::Catalog;
use crate::analysis::stand_ins::StandIns;
use crate::analysis::stubs::{self, Stub};
use crate::diagnostics::Requested;
use crate::diagnostics::startup::{self, Signals};
use crate::embedder::EMBEDDER;
use crate::options::VmFlags;
use crate::output::{Destination, Outputs};
use crate::sandbox::Descriptors;
use crate::{messages, sandbox};

/// A program that is about to run, with the settings of its VM.
pub struct Launch<'a> {
    flags: &'a VmFlags,
    /// The name of the program in diagnostics.
    name: String,
    class_path: Vec<&'static PathEntry>,
    sandboxed: bool,
    /// The methods that are to return a fixed result instead of running.
    pub stubs: Vec<Stub>,
    /// The file descriptors that must stay open in the sandbox.
    pub descriptors: Descriptors,
    /// Whether a method that fails verification makes its whole class unusable. If not, the method
    /// fails only when it is called.
    pub verify_whole_classes: bool,
}

/// The output files and the signals, which are set up before the VM starts.
struct Prepared {
    /// The folder of `--save-loaded-dex`.
    loaded_dex: Option<Destination>,
    diagnostics: Requested,
    signals: Signals,
}

impl<'a> Launch<'a> {
    pub fn new(
        flags: &'a VmFlags,
        name: String,
        class_path: Vec<&'static PathEntry>,
        sandboxed: bool,
    ) -> Launch<'a> {
        Launch {
            flags,
            name,
            class_path,
            sandboxed,
            stubs: Vec::new(),
            descriptors: Descriptors::standard(),
            verify_whole_classes: true,
        }
    }

    /// Parses the `--stub` options, and appends the stand-ins to the class path. A stand-in is an
    /// empty class that replaces a missing one; a stub may add a method to it.
    pub fn add_stubs(&mut self, catalog: &Catalog, mut stand_ins: StandIns) -> Result<()> {
        for rule in &self.flags.stubs {
            self.stubs.push(Stub::parse(rule, catalog, &mut stand_ins)?);
        }
        self.class_path.extend(stand_ins.into_entry()?);
        Ok(())
    }

    /// Boots a VM, and runs `body` on its main thread with the system class loader.
    ///
    /// The process ends when `body` does, if not before. This function returns only with an error,
    /// if the VM could not be booted.
    pub fn run(self, body: impl FnOnce(Env, &'static Loader) -> Result<i32> + Send) -> Result<i32> {
        let (options, prepared) = self.prepare(None)?;
        let native_stack = native_stack_size(options.stack_size);
        with_native_stack(native_stack, || {
            self.run_on(&boot(options)?, prepared, body)
        })
    }

    /// Runs `body` like [`Launch::run`], but in the VM that a child of a fork server has inherited.
    pub fn run_forked(
        self,
        main: &Attached,
        body: impl FnOnce(Env, &'static Loader) -> Result<i32>,
    ) -> Result<i32> {
        let (options, prepared) = self.prepare(Some(main.thread().vm()))?;
        EMBEDDER.set_forked_options(options);
        main.after_fork();
        self.run_on(main, prepared, body)
    }

    /// Declares the output files, blocks the signals and enters the sandbox, if there is to be one.
    /// In a child of a fork server, `inherited` is the VM that the child already has.
    fn prepare(&self, inherited: Option<&Vm>) -> Result<(VmOptions, Prepared)> {
        if self.flags.show_version {
            eprintln!("minidvm {}", *messages::VERSION);
        }

        let mut options = self.flags.vm_options(&self.class_path)?;
        options.verify_whole_classes = self.verify_whole_classes;
        // The heap can abort the process when a finalizer is stuck. Turn that off. The diagnostics
        // abort the process instead, after they have written the reports that the user asked for.
        options.heap.abort_if_wedged = false;

        // No output may overwrite a file of the class path.
        let mut outputs = Outputs::sparing(self.class_path.iter().filter_map(|entry| entry.path()));
        let loaded_dex = match &self.flags.save_loaded_dex {
            Some(folder) => Some(outputs.by_hash(folder, "dex")?),
            None => None,
        };
        let prepared = Prepared {
            loaded_dex,
            diagnostics: Requested::declare(&self.flags.diagnostics, &mut outputs)?,
            signals: startup::block_signals(),
        };

        if self.sandboxed {
            options.heap.overhead_limit = Some(self.flags.sandboxed_heap_overhead());
            self.enter_sandbox(outputs, &mut options, inherited)?;
        }
        Ok((options, prepared))
    }

    /// Confines the process to its declared files, and limits its memory.
    fn enter_sandbox(
        &self,
        outputs: Outputs,
        options: &mut VmOptions,
        inherited: Option<&Vm>,
    ) -> Result<()> {
        // An inherited heap is mapped already, and keeps the size that the fork server gave it.
        let mut heap_to_map = options.heap.address_space();
        if let Some(vm) = inherited {
            options.heap.max_size = vm.heap.options().max_size;
            heap_to_map = 0;
        }

        let mut descriptors = self.descriptors.clone();
        descriptors
            .outputs
            .extend(self.flags.compiler.open_perf_map()?);

        // Read settings such as the time zone now, while their files can still be opened.
        vm_library::capture_host_settings();
        let memory = self.flags.memory_cap(options, heap_to_map);
        // SAFETY: no other thread is running. `run` has not booted the VM yet, and `run_forked` has
        // not restarted the VM's threads in the forked child. The threads that translated class
        // files have ended.
        unsafe { sandbox::enter(outputs, &self.class_path, &descriptors, &memory) }
    }

    /// Starts the program in a VM that has booted, runs `body`, and ends the process.
    fn run_on(
        self,
        main: &Attached,
        prepared: Prepared,
        body: impl FnOnce(Env, &'static Loader) -> Result<i32>,
    ) -> ! {
        let outcome = main.with_env(|env| {
            self.start(env, prepared)
                .and_then(|loader| body(env, loader))
        });
        // Other threads may be running Java code by now. The process therefore exits here, while
        // the main thread is still attached to the VM.
        std::process::exit(messages::status_of(outcome))
    }

    /// Makes a VM that has booted ready to run the program. Returns the system class loader.
    fn start(self, env: Env, prepared: Prepared) -> Result<&'static Loader> {
        EMBEDDER.start_program(self.sandboxed);
        stubs::install(env, self.stubs);
        if let Some(folder) = prepared.loaded_dex {
            save_loaded_dex(env, folder);
        }

        let program = Program {
            class_path: self.class_path,
            properties: self.flags.properties(),
            assertions: self.flags.ea,
        };
        let loader = internal::start_program(env, program, self.flags.compiler.settings()?)?;

        prepared
            .diagnostics
            .watch_program(env, self.flags, &self.name, prepared.signals)?;
        Ok(loader)
    }
}

/// Makes the class library save a copy of each dex file that the program loads, in `folder`.
fn save_loaded_dex(env: Env, folder: Destination) {
    let save = move |env: Env, bytes: &[u8]| {
        let written = env.blocking(|| folder.write(|file| file.write_all(bytes)));
        if let Err(error) = written {
            messages::complain(format_args!("{error:#}"));
        }
    };
    vm_library::hooks(env.vm())
        .dex_opened
        .get_or_init(|| Box::new(save));
}

/// Boots a VM whose main thread is the calling thread. That thread must have the native stack that
/// [`native_stack_size`] gives for the Java stack in `options`.
fn boot(options: VmOptions) -> Result<Attached> {
    let native_stack = native_stack_size(options.stack_size);
    Ok(internal::boot(options, &EMBEDDER, native_stack)?)
}

/// Boots a VM on the process's first thread, or fails if that thread's stack is too small. A fork
/// server boots this way. Only the thread that calls `fork` exists in the child, so the server must
/// not start another thread to get a larger stack.
pub fn boot_on_this_thread(options: VmOptions) -> Result<Attached> {
    ensure!(
        own_stack_holds(native_stack_size(options.stack_size)),
        "--stack-size is too large for this 'ulimit -s'"
    );
    boot(options)
}

/// Tells whether the stack of the process's first thread has room for `size` bytes.
fn own_stack_holds(size: usize) -> bool {
    // The process's arguments and environment are on this stack too, and Linux lets them take a
    // quarter of the limit. Counting only half of the limit leaves room for them.
    getrlimit(Resource::RLIMIT_STACK).is_ok_and(|(limit, _)| limit / 2 >= size as u64)
}

/// Runs `body` on a thread with at least `size` bytes of stack. The calling thread is used if its
/// stack is large enough, which saves the time of starting another thread.
fn with_native_stack<T: Send>(size: usize, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if own_stack_holds(size) {
        return body();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("main".into())
            .stack_size(size)
            .spawn_scoped(scope, body);
        thread
            .context("cannot start the main thread")?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Takes the thread's pending exception, and returns an error that describes it and its causes.
pub fn pending_error(env: Env) -> anyhow::Error {
    anyhow!(internal::describe_pending_exception(env))
}

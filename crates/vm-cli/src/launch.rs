//! What `run` and `call` share: from options and a class path to a VM that is ready for the program.
//!
//! The order matters. Output files are declared, then the sandbox is entered, and only then may a thread start.

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::resource::{Resource, getrlimit};
use vm_interp::api::{Attached, Env, Loader, Vm, VmOptions, native_stack_size};
use vm_library::{PathEntry, Program};

use crate::analysis::catalog::Catalog;
use crate::analysis::stand_ins::StandIns;
use crate::analysis::stubs::{self, Stub};
use crate::diagnostics::startup::{self, Signals};
use crate::diagnostics::{Requested, causes};
use crate::embedder::EMBEDDER;
use crate::options::VmFlags;
use crate::output::{Destination, Outputs};
use crate::sandbox::Descriptors;
use crate::{messages, sandbox};

pub struct Launch<'a> {
    flags: &'a VmFlags,
    /// What diagnostics call the program.
    name: String,
    class_path: Vec<&'static PathEntry>,
    sandboxed: bool,
    pub stubs: Vec<Stub>,
    /// Those that the sandbox must not close.
    pub descriptors: Descriptors,
    pub verify_whole_classes: bool,
}

/// What is settled before the VM starts: the files that the options ask for, and the signals.
struct Prepared {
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

    /// Reads the `--stub` options, and puts the stand-ins, with what those add to them, on the class path.
    pub fn add_stubs(&mut self, catalog: &Catalog, mut stand_ins: StandIns) -> Result<()> {
        for rule in &self.flags.stubs {
            self.stubs.push(Stub::parse(rule, catalog, &mut stand_ins)?);
        }
        self.class_path.extend(stand_ins.into_entry()?);
        Ok(())
    }

    /// Runs `body` on the main thread of a new VM, with the system class loader. It ends the process itself, through
    /// `vm_library`, and returns only to refuse the program.
    pub fn run(self, body: impl FnOnce(Env, &'static Loader) -> Result<i32> + Send) -> Result<i32> {
        let (options, prepared) = self.prepare(None)?;
        let native_stack = native_stack_size(options.stack_size);
        with_native_stack(native_stack, || {
            self.run_on(&boot(options)?, prepared, body)
        })
    }

    /// The same, in the VM that a fork server's child has inherited.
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

    /// `inherited` is the VM that a fork server's child has already.
    fn prepare(&self, inherited: Option<&Vm>) -> Result<(VmOptions, Prepared)> {
        if self.flags.show_version {
            eprintln!("minidvm {}", *messages::VERSION);
        }
        let mut options = self.flags.vm_options(&self.class_path)?;
        options.verify_whole_classes = self.verify_whole_classes;
        // The supervisor aborts, once the requested files are written.
        options.heap.abort_if_wedged = false;

        let mut outputs = Outputs::sparing(self.class_path.iter().filter_map(|entry| entry.path()));
        let loaded_dex = self
            .flags
            .save_loaded_dex
            .as_deref()
            .map(|folder| outputs.by_hash(folder, "dex"));
        let prepared = Prepared {
            loaded_dex: loaded_dex.transpose()?,
            diagnostics: Requested::declare(&self.flags.diagnostics, &mut outputs)?,
            signals: startup::block_signals(),
        };
        if self.sandboxed {
            options.heap.overhead_limit = Some(self.flags.sandboxed_heap_overhead());
            self.confine(outputs, &mut options, inherited)?;
        }
        Ok((options, prepared))
    }

    fn confine(
        &self,
        outputs: Outputs,
        options: &mut VmOptions,
        inherited: Option<&Vm>,
    ) -> Result<()> {
        let mut heap_to_map = options.heap.address_space();
        if let Some(vm) = inherited {
            options.heap.max_size = vm.heap.options().max_size;
            heap_to_map = 0;
        }
        let mut descriptors = self.descriptors.clone();
        descriptors
            .outputs
            .extend(self.flags.compiler.open_perf_map()?);
        vm_library::capture_host_settings();
        sandbox::enter(
            outputs,
            &self.class_path,
            &descriptors,
            &self.flags.memory_cap(options, heap_to_map),
        )
    }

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
        // Other threads may be running by now, so this one does not unwind and leave the VM.
        std::process::exit(messages::status_of(outcome))
    }

    /// Everything between a booted VM and the program's first instruction.
    fn start(self, env: Env, prepared: Prepared) -> Result<&'static Loader> {
        EMBEDDER.start_program(self.sandboxed);
        stubs::install(env, self.stubs);
        vm_jni::install(env.vm());
        self.flags.compiler.install(env.vm())?;

        if let Some(folder) = prepared.loaded_dex {
            save_loaded_dex(env, folder);
        }
        let (class_path, properties) = (self.class_path, self.flags.properties());
        let program = Program {
            class_path,
            properties,
            assertions: self.flags.ea,
        };
        let loader = vm_library::start_program(env, program).map_err(|_| pending_error(env))?;
        prepared
            .diagnostics
            .watch_program(env, self.flags, &self.name, prepared.signals)?;
        Ok(loader)
    }
}

fn save_loaded_dex(env: Env, folder: Destination) {
    let save = move |env: Env, bytes: &[u8]| {
        if let Err(error) =
            env.blocking(|| folder.write(|file| std::io::Write::write_all(file, bytes)))
        {
            messages::complain(format_args!("{error:#}"));
        }
    };
    vm_library::hooks(env.vm())
        .dex_opened
        .get_or_init(|| Box::new(save));
}

/// Makes a VM whose main thread is the calling one, which has the native stack for it.
fn boot(options: VmOptions) -> Result<Attached> {
    let native_stack = native_stack_size(options.stack_size);
    let vm =
        vm_library::new_vm(options, &EMBEDDER).context("cannot reserve memory for the heap")?;
    let main = vm
        .attach(native_stack)
        .context("cannot make the main thread's stack")?;
    main.with_env(|env| vm_library::boot(env).map_err(|_| pending_error(env)))
        .context("the class library did not start")?;
    Ok(main)
}

/// For a fork server, which cannot start a thread with a larger stack.
pub fn boot_on_this_thread(options: VmOptions) -> Result<Attached> {
    ensure!(
        own_stack_holds(native_stack_size(options.stack_size)),
        "--stack-size is too large for this 'ulimit -s'"
    );
    boot(options)
}

fn own_stack_holds(size: usize) -> bool {
    // The arguments and the environment may take a quarter of the limit.
    getrlimit(Resource::RLIMIT_STACK).is_ok_and(|(limit, _)| limit / 2 >= size as u64)
}

/// The process's own thread does if its stack is large enough, which saves starting another.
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

/// Takes the pending exception, and describes it and its causes without running Java code.
pub fn pending_error(env: Env) -> anyhow::Error {
    let described = env
        .take_exception()
        .into_iter()
        .flat_map(causes)
        .map(|thrown| match thrown.get("detailMessage").object() {
            Some(message) => format!("{}: {}", thrown.class(), message.text()),
            None => thrown.class().to_string(),
        });
    anyhow!(described.collect::<Vec<_>>().join(", caused by "))
}

//! `minidvm zygote`: a fork server, like Android's Zygote. It boots a VM and preloads classes once,
//! and then forks a copy of that VM for each client. `docs/users/zygote.md` describes it.
//!
//! A fork copies only the calling thread. The server therefore ends all its other threads before it
//! compacts the heap and starts to listen.

mod client;
mod listener;
mod open_files;
mod request;
mod watcher;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use vm_heap::Reason;
use vm_interp::api::{Attached, Env};
use vm_library::{PathEntry, Program};

pub use self::client::run_remotely;
use self::listener::Listener;
use self::open_files::OpenFiles;
use crate::diagnostics::Requested;
use crate::input::{entry_in_memory, name_of, open_program};
use crate::launch::{self, pending_error};
use crate::options::VmFlags;
use crate::output::Outputs;
use crate::{javac, messages};

/// How long the server waits for pending finalizers, and then for the threads that class
/// initialisers started, before it forks.
const THREAD_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Zygote {
    /// Where to listen for 'minidvm run --zygote'
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// Load and initialise every class of this program first
    #[arg(long, value_name = "FILE")]
    preload: Option<PathBuf>,
    #[command(flatten)]
    flags: VmFlags,
}

/// The state of a forked child, which is about to run a client's program.
pub struct Forked {
    /// The child's only thread, which is attached to the preloaded VM.
    pub main: Attached,
    /// The client's command line.
    pub words: Vec<std::ffi::OsString>,
}

impl Zygote {
    /// Boots the VM and serves clients. Apart from errors, this returns only in a forked child; the
    /// server exits when a signal tells it to stop.
    pub fn serve(self) -> Result<Forked> {
        self.refuse_options_of_clients()?;
        let mut preloaded = Vec::new();
        if let Some(path) = &self.preload {
            preloaded.push(self.open_preloaded(path)?);
        }
        let requested = Requested::declare(
            &self.flags.diagnostics,
            &mut Outputs::sparing(&self.preload),
        )?;

        let mut main = launch::boot_on_this_thread(self.flags.vm_options(&preloaded)?)?;
        let diagnostics = main.with_env(|env| {
            let diagnostics = requested.start(env, &self.flags, "zygote")?;
            self.preload(env, &preloaded)?;
            become_the_only_thread(env).map(|()| diagnostics)
        })?;
        main.compact();
        let open_files = OpenFiles::find().context("/proc/self/fd")?;

        let socket_name = || name_of(&self.socket);
        let listener = Listener::bind(&self.socket).with_context(socket_name)?;
        eprintln!("zygote ready");

        // SAFETY: `become_the_only_thread` has checked that the process has one thread.
        let client = unsafe { listener.fork_for_clients() }.with_context(socket_name)?;
        let Some(client) = client else {
            return main.with_env(|env| crate::ending::halt(env, diagnostics.finish(env, 0)));
        };

        // SAFETY: this process has just been forked, so it has one thread.
        let words = unsafe { watcher::serve_client(client) };
        open_files
            .reopen()
            .context("cannot open again a file that a preloaded class holds")?;
        Ok(Forked { main, words })
    }

    /// Fails if the server was given an option that only makes sense for one run of a program.
    fn refuse_options_of_clients(&self) -> Result<()> {
        let VmFlags {
            stubs,
            save_loaded_dex,
            diagnostics,
            ..
        } = &self.flags;
        let options = [
            ("--sandbox", self.flags.is_sandboxed(false)),
            ("--stub", !stubs.is_empty()),
            ("--save-loaded-dex", save_loaded_dex.is_some()),
            ("--timeout", diagnostics.timeout.is_some()),
            ("--trace", diagnostics.trace.is_some()),
        ];
        match options.into_iter().find(|&(_, is_given)| is_given) {
            Some((option, _)) => {
                bail!("{option} does not apply to a fork server; give it to 'minidvm run --zygote'")
            }
            None => Ok(()),
        }
    }

    /// Opens the file of `--preload`. Java source and the contents of a pipe are held in memory
    /// once they have been opened. An ordinary file or folder is opened a second time, with
    /// [`open_for_server`].
    fn open_preloaded(&self, path: &Path) -> Result<&'static PathEntry> {
        let entry = open_program(path, &self.flags.class_path)?;
        if javac::is_source(path) || !(path.is_file() || path.is_dir()) {
            Ok(entry)
        } else {
            open_for_server(path)
        }
    }

    /// Creates the program's class loader, and loads and initialises every class of `preloaded`. A
    /// class that fails is reported and skipped.
    fn preload(&self, env: Env, preloaded: &[&'static PathEntry]) -> Result<()> {
        env.vm().heap.become_fork_server();
        let libraries: Result<Vec<_>> = self
            .flags
            .class_path
            .paths()
            .iter()
            .map(|path| open_for_server(path))
            .collect();
        let class_path = [preloaded, &libraries?].concat();
        let class_path = vm_library::with_dependencies(class_path, vm_library::Setting::ForkServer);
        let program = Program {
            class_path,
            properties: self.flags.properties(),
            assertions: self.flags.ea,
        };

        let failed = |env: Env, class: &str| {
            messages::complain(format_args!(
                "cannot preload {class}: {}",
                pending_error(env)
            ));
        };
        let outcome = vm_library::start_program(env, program)
            .and_then(|loader| vm_library::preload(env, loader, preloaded, failed));
        outcome
            .map_err(|_| pending_error(env))
            .context("cannot prepare the class library")
    }
}

/// Opens a class path entry for a long-lived server. A file is read into memory instead of being
/// mapped, because the user may rebuild it while the server runs. The path is made absolute,
/// because each child has its client's working folder.
fn open_for_server(path: &Path) -> Result<&'static PathEntry> {
    let open = || {
        let path = std::path::absolute(path)?;
        if path.is_dir() {
            Ok(PathEntry::open(&path)?)
        } else {
            entry_in_memory(Some(&path), fs::read(&path)?)
        }
    };
    open().with_context(|| name_of(path))
}

/// Prepares to fork. It runs the pending finalizers, which every child would otherwise run, stops
/// the collector's daemon threads, and waits until the kernel lists no other thread.
fn become_the_only_thread(env: Env) -> Result<()> {
    let heap = &env.vm().heap;
    heap.collect(env.thread(), Reason::Explicit);
    heap.run_finalization(env.thread(), Some(THREAD_TIMEOUT));
    heap.dismiss_daemons();

    let deadline = Instant::now() + THREAD_TIMEOUT;
    loop {
        let Some(other) = another_thread(env.thread().system_id()).context("/proc/self/task")?
        else {
            return Ok(());
        };
        ensure!(
            Instant::now() < deadline,
            "preloading left the thread \"{other}\" running, and a fork would lose it"
        );
        env.blocking(|| std::thread::sleep(Duration::from_millis(1)));
    }
}

/// Returns the name of any thread of this process other than `own_id`, or `None` if there is none.
fn another_thread(own_id: i32) -> std::io::Result<Option<String>> {
    let other = fs::read_dir("/proc/self/task")?
        .flatten()
        .find(|task| task.file_name() != *own_id.to_string());
    Ok(other.map(|task| {
        fs::read_to_string(task.path().join("comm"))
            .unwrap_or_default()
            .trim_end()
            .to_owned()
    }))
}

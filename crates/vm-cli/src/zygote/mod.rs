//! `minidvm zygote`: a VM that boots and preloads once, and forks for each client. `docs/zygote.md` has the design.
//!
//! A fork copies only the calling thread, so the server has no other from its compaction on.

mod client;
mod keeper;
mod listener;
mod open_files;
mod request;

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

/// How long the threads that initialisers have started get to end.
const THREAD_PATIENCE: Duration = Duration::from_secs(3);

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

/// A child of the server, which stands in for a client.
pub struct Forked {
    pub main: Attached,
    /// The client's command line.
    pub words: Vec<std::ffi::OsString>,
}

impl Zygote {
    /// Returns only in a child. The server ends its process when it is told to stop.
    pub fn serve(self) -> Result<Forked> {
        self.refuse_options_of_clients()?;
        let preloaded = Vec::from_iter(
            self.preload
                .as_deref()
                .map(|path| self.open_preloaded(path))
                .transpose()?,
        );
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
        // SAFETY: the process has one thread, and so has each fork of it.
        match unsafe {
            listener
                .fork_for_clients()
                .with_context(socket_name)?
                .map(|client| keeper::keep(client))
        } {
            Some(words) => {
                open_files
                    .reopen()
                    .context("cannot open again a file that a preloaded class holds")?;
                Ok(Forked { main, words })
            }
            None => main.with_env(|env| crate::ending::halt(env, diagnostics.finish(env, 0))),
        }
    }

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

    fn open_preloaded(&self, path: &Path) -> Result<&'static PathEntry> {
        let entry = open_program(path, &self.flags.class_path)?;
        if javac::is_source(path) || !(path.is_file() || path.is_dir()) {
            Ok(entry)
        } else {
            open_for_good(path)
        }
    }

    fn preload(&self, env: Env, preloaded: &[&'static PathEntry]) -> Result<()> {
        env.vm().heap.become_fork_server();
        let libraries: Result<Vec<_>> = self
            .flags
            .class_path
            .paths()
            .iter()
            .map(|path| open_for_good(path))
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

/// A server outlives rebuilds of its files, so it maps none; and its children work in other folders.
fn open_for_good(path: &Path) -> Result<&'static PathEntry> {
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

/// Runs the finalizers that are due, which every child would otherwise run, and waits until the kernel sees one thread.
fn become_the_only_thread(env: Env) -> Result<()> {
    let heap = &env.vm().heap;
    heap.collect(env.thread(), Reason::Explicit);
    heap.run_finalization(env.thread(), Some(THREAD_PATIENCE));
    heap.dismiss_daemons();
    let deadline = Instant::now() + THREAD_PATIENCE;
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

/// The name of some thread of this process other than the one with this id.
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

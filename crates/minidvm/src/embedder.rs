//! The hooks through which a VM logs, exits and writes files when it runs inside a *host*: a Rust
//! program that uses this crate. Unlike the `minidvm` executable's hooks, these never print a log
//! line or exit the process.

use std::io::{self, BufWriter, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::time::Instant;

use vm_inspect::{Files, Fill, HprofFormat, Settings};
use vm_interp::api::{self, Embedder, Method, RawNative, Returned};

/// A function that receives the lines of a VM's log.
pub(crate) type LogSink = Box<dyn Fn(&str) + Send + Sync>;

/// The embedder of a VM that [`Builder`](crate::Builder) has made.
pub(crate) struct Host {
    pub log: Option<LogSink>,
}

impl Embedder for Host {
    fn log(&self, line: &str) {
        if let Some(sink) = &self.log {
            // The caller may be in the middle of a collection, which a panic must not abandon.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| sink(line)));
        }
    }

    fn fatal(&self, message: &str) -> ! {
        if !message.is_empty() {
            self.log(message);
        }
        panic!("the VM cannot go on: {message}")
    }

    /// Lets the process go on. The VM has recorded the status, which becomes `Error::Exit`.
    fn exit(&self, _status: i32) {}
}

/// Returns this module's [`halt`] if `method` is `Shutdown.halt0`, and `None` for any other native
/// method. `System.exit` calls `halt0` as its last step.
///
/// The class library's own `halt0` shuts the heap down, after which any other thread that needs a
/// collection waits for the process to end. A host's threads must be able to return instead.
pub(crate) fn bind_halt(_: api::Env, method: &'static Method) -> api::Result<Option<RawNative>> {
    if method.name() == "halt0" && method.class().is_boot_class("java/lang/Shutdown") {
        return Ok(Some(halt));
    }
    Ok(None)
}

/// Implements `Shutdown.halt0(int status)`.
fn halt<'f>(env: api::Env<'f>, arguments: api::Arguments<'f>) -> api::Result<Returned<'f>> {
    let status = arguments.values(env).next().expect("halt0 takes a status");
    Err(env.exit(status.int()))
}

/// Returns the settings for the inspector (the crate `vm_inspect`, which makes heap dumps and
/// traces). With these settings, the inspector records nothing unless the Java program asks for it
/// by calling `dalvik.system.VMDebug`.
pub(crate) fn inspector_settings() -> Settings {
    Settings {
        process: "minidvm".to_owned(),
        command_line: String::new(),
        start: Instant::now(),
        log_gc: false,
        events: None,
        lock_threshold_ms: None,
        predict_deadlocks: false,
        allocation_stacks: false,
        report: false,
        hprof_format: HprofFormat::Standard,
        on_out_of_memory: None,
        on_wedged_worker: || {},
        files: &HostFiles,
    }
}

/// Writes the heap dumps and traces that a program asks for. Each is written under a temporary name
/// and then renamed, so that a failure leaves an existing file as it was.
struct HostFiles;

impl Files for HostFiles {
    fn check(&self, path: &Path) -> io::Result<()> {
        temporary_file_beside(path).map(drop)
    }

    fn write(&self, path: &Path, fill: Fill) -> io::Result<()> {
        let file = temporary_file_beside(path)?;
        let mut writer = BufWriter::new(file.as_file());
        fill(&mut writer)?;
        writer.flush()?;
        drop(writer);

        file.persist(path)?;
        Ok(())
    }
}

/// Creates a temporary file in the folder of `path`, so that it can later be renamed to `path`.
fn temporary_file_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    // The rename would replace a device or a pipe, instead of writing to it.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("not a regular file"));
    }
    let path = std::path::absolute(path)?;
    tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))
}

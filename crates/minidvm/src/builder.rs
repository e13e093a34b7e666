//! Collects the settings of a VM, and starts it.

use std::path::PathBuf;

use vm_heap::HeapOptions;
use vm_interp::api::{VmOptions, native_stack_size};
use vm_library::{PathEntry, Program, Setting};

use crate::embedder::{self, Host, LogSink};
use crate::error::{Error, Result};
use crate::internal::{self, HEAP_SIZES, JitSettings, STACK_SIZES};
use crate::native_stack;
use crate::vm::Vm;

/// The settings of a VM that has not yet started. [`Vm::builder`] returns the defaults.
#[must_use]
pub struct Builder {
    class_path: Vec<PathBuf>,
    properties: Vec<(String, String)>,
    options: VmOptions,
    jit: bool,
    log: Option<LogSink>,
}

impl Vm {
    /// Returns a builder with the default settings and an empty class path.
    pub fn builder() -> Builder {
        let mut options = VmOptions::default();
        // Android aborts the process when a finalizer runs for too long. This crate must not abort
        // the program that embeds it, so it sets no time limit.
        options.heap.finalizer_timeout = None;
        Builder {
            class_path: Vec::new(),
            properties: Vec::new(),
            options,
            jit: true,
            log: None,
        }
    }
}

impl Builder {
    /// Appends a dex file, APK, jar or folder to the class path. Call it once for each entry.
    pub fn class_path(mut self, entry: impl Into<PathBuf>) -> Builder {
        self.class_path.push(entry.into());
        self
    }

    /// Sets a system property.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Builder {
        self.properties.push((key.into(), value.into()));
        self
    }

    /// Sets the size to which the heap may fill before it is collected. The default is 16 MiB.
    pub fn heap_start(mut self, bytes: usize) -> Builder {
        self.options.heap.start_size = bytes;
        self
    }

    /// Sets the greatest size of the heap, from 1 MiB to 4 GiB. The default is 512 MiB.
    pub fn heap_max(mut self, bytes: usize) -> Builder {
        self.options.heap.max_size = bytes;
        self
    }

    /// Sets the size of each thread's Java stack, from 32 KiB to 1 GiB. The default is 1 MiB. A
    /// thread that Rust code has started is also limited by its native stack: see [`Vm::with`].
    pub fn stack_size(mut self, bytes: usize) -> Builder {
        self.options.stack_size = bytes;
        self
    }

    /// Chooses whether hot methods are compiled to machine code, as they are by default. Without
    /// the feature `jit`, or on a processor other than x86-64, the VM always interprets.
    pub fn jit(mut self, enabled: bool) -> Builder {
        self.jit = enabled;
        self
    }

    /// Sends each line of the VM's own log to `sink`. By default the lines are dropped. The log
    /// does not include what Java code writes to `System.out` and `System.err`.
    ///
    /// Any thread may call `sink`, even while the others are suspended for a collection. It must
    /// therefore return promptly, and must not use the VM.
    pub fn log(mut self, sink: impl Fn(&str) + Send + Sync + 'static) -> Builder {
        self.log = Some(Box::new(sink));
        self
    }

    /// Chooses whether the [log](Builder::log) gets a line for each garbage collection.
    pub fn log_gc(mut self, enabled: bool) -> Builder {
        self.options.log_gc = enabled;
        self
    }

    /// Opens the class path and starts the VM, on the calling thread.
    pub fn build(self) -> Result<Vm> {
        let options = checked(self.options)?;
        let program = Program {
            class_path: open_class_path(self.class_path)?,
            properties: self.properties,
            assertions: false,
        };
        let jit = self.jit.then(JitSettings::default);

        let native_stack = native_stack::remaining()?.min(native_stack_size(options.stack_size));
        // A VM lasts as long as the process, and so must its embedder.
        let host = Box::leak(Box::new(Host { log: self.log }));
        let main = internal::boot(options, host, native_stack)?;
        main.with_env(|env| {
            env.vm().natives.add_binder(&embedder::bind_halt);
            let loader = internal::start_program(env, program, jit)?;
            vm_inspect::install(env, embedder::inspector_settings());
            Ok(Vm::new(env, loader))
        })
    }
}

/// Refuses a stack or heap size with which a VM cannot run, and caps the heap's size at the largest
/// that the heap supports.
fn checked(mut options: VmOptions) -> Result<VmOptions> {
    if !STACK_SIZES.contains(&options.stack_size) {
        let message = "stack_size must be from 32 KiB to 1 GiB";
        return Err(Error::Start(message.to_owned()));
    }
    if !HEAP_SIZES.contains(&options.heap.max_size) {
        let message = "heap_max must be from 1 MiB to 4 GiB";
        return Err(Error::Start(message.to_owned()));
    }

    options.heap.max_size = options.heap.max_size.min(HeapOptions::LARGEST_HEAP);
    Ok(options)
}

/// Opens the entries, and adds the jars that their manifests name.
fn open_class_path(paths: Vec<PathBuf>) -> Result<Vec<&'static PathEntry>> {
    let mut entries = Vec::new();
    for path in paths {
        let entry = PathEntry::open(&path).map_err(|error| Error::ClassPath {
            path,
            reason: error.to_string(),
        })?;
        entries.push(entry);
    }
    Ok(vm_library::with_dependencies(entries, Setting::Unconfined))
}

//! The options that `run`, `call` and `zygote` share. Each group of options has its own file.

mod class_path;
mod compiler;
mod diagnostics;
mod heap;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use minidvm::internal::STACK_SIZES;
use vm_heap::HeapOptions;
use vm_interp::api::VmOptions;
use vm_library::PathEntry;

pub use class_path::ClassPathOption;
use compiler::CompilerFlags;
pub use diagnostics::DiagnosticFlags;
use heap::HeapFlags;

use crate::sandbox::MemoryCap;

#[derive(Args)]
pub struct VmFlags {
    #[command(flatten)]
    pub class_path: ClassPathOption,
    /// Set a system property
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    properties: Vec<String>,
    /// Enable the program's assertions
    #[arg(long)]
    pub ea: bool,
    /// Each thread's stack; sizes take k, m or g [default: 1m]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    stack_size: Option<usize>,
    /// Print the version on stderr first
    #[arg(long, hide = true)]
    pub show_version: bool,

    /// Deny the program the host's files, sockets and processes [default for call]
    #[arg(long, overrides_with = "no_sandbox", help_heading = "Analysis")]
    sandbox: bool,
    /// Allow them [default for run]
    #[arg(long, help_heading = "Analysis")]
    no_sandbox: bool,
    /// The memory that a sandboxed process may take beyond --heap-max
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "512m", help_heading = "Analysis")]
    sandbox_memory: usize,
    /// Make METHOD return VALUE without running; repeatable
    #[arg(long = "stub", value_name = "METHOD=VALUE", help_heading = "Analysis")]
    pub stubs: Vec<String>,
    /// Save each dex file that the program loads, as DIR/SHA1.dex
    #[arg(long, value_name = "DIR", help_heading = "Analysis")]
    pub save_loaded_dex: Option<PathBuf>,

    #[command(flatten)]
    pub heap: HeapFlags,
    #[command(flatten)]
    pub compiler: CompilerFlags,
    #[command(flatten)]
    pub diagnostics: DiagnosticFlags,
}

/// The smallest value of `--sandbox-memory`. The Java heap's overhead and the input files may use
/// up three quarters of that value. The last quarter must still hold the VM's own threads, and the
/// memory that `allocator` reserves for emergencies.
const LEAST_SANDBOX_MEMORY: usize = 256 << 20;

impl VmFlags {
    /// Checks the flags, and returns the VM's options. The first entry of `class_path` is the
    /// program.
    pub fn vm_options(&self, class_path: &[&PathEntry]) -> Result<VmOptions> {
        let is_dex = class_path
            .first()
            .is_none_or(|program| !program.dex_files().is_empty());
        ensure!(
            self.sandbox_memory >= LEAST_SANDBOX_MEMORY,
            "--sandbox-memory must be at least 256m"
        );

        let defaults = VmOptions::default();
        let stack_size = self.stack_size.unwrap_or(defaults.stack_size);
        ensure!(
            STACK_SIZES.contains(&stack_size),
            "--stack-size must be from 32k to 1g"
        );

        Ok(VmOptions {
            heap: HeapOptions {
                object_events: self.diagnostics.object_events,
                ..self.heap.options(is_dex)?
            },
            stack_size,
            log_gc: self.heap.log_gc,
            log_classes: self.diagnostics.log_classes,
            ..defaults
        })
    }

    /// Returns how much of `--sandbox-memory` the heap may lose to fragmentation. The heap's
    /// metadata may take the same amount again.
    pub fn sandboxed_heap_overhead(&self) -> usize {
        self.sandbox_memory / 10
    }

    /// Returns the sandbox's memory cap, with room for the options that need extra memory.
    /// `heap_to_map` is the size of the heap's mapping, or 0 if the heap exists already.
    pub fn memory_cap(&self, options: &VmOptions, heap_to_map: usize) -> MemoryCap {
        let DiagnosticFlags {
            trace,
            trace_buffer,
            alloc_stacks,
            report,
            object_events,
            ..
        } = &self.diagnostics;
        let heap = options.heap.max_size;

        // Each byte by which `--stack-size` exceeds its default needs five bytes of memory: one in
        // the main thread's Java stack, two in its native stack, and two in the Java stacks of the
        // threads that act on signals.
        let default_stack_size = VmOptions::default().stack_size;
        let mut extra = 5 * options.stack_size.saturating_sub(default_stack_size);
        if trace.is_some() {
            // While the trace buffer grows, its old and new copies both exist.
            extra = extra.saturating_add(trace_buffer.saturating_mul(2));
        }
        if *alloc_stacks {
            extra = extra.saturating_add(heap);
        }
        if *object_events {
            extra = extra.saturating_add(heap);
        }
        if report.is_some() {
            // The report's dominator tree takes several machine words for each object.
            extra = extra.saturating_add(3 * heap);
        }

        MemoryCap {
            margin: self.sandbox_memory,
            heap_overhead: options.heap.greatest_overhead(),
            heap_to_map,
            extra,
        }
    }

    /// Returns the system properties set with `-D`. As with `java`, a key without `=` gets an empty
    /// value.
    pub fn properties(&self) -> Vec<(String, String)> {
        let pairs = self
            .properties
            .iter()
            .map(|text| text.split_once('=').unwrap_or((text, "")));
        pairs
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }

    /// Whether to use the sandbox. `by_default` is the command's choice when neither flag is given.
    pub fn is_sandboxed(&self, by_default: bool) -> bool {
        self.sandbox || by_default && !self.no_sandbox
    }
}

/// Parses a number of bytes, with an optional suffix `k`, `m` or `g`.
fn parse_size(text: &str) -> Result<usize> {
    let (digits, unit) = match text.as_bytes().last().map(u8::to_ascii_lowercase) {
        Some(b'k') => (&text[..text.len() - 1], 1 << 10),
        Some(b'm') => (&text[..text.len() - 1], 1 << 20),
        Some(b'g') => (&text[..text.len() - 1], 1 << 30),
        _ => (text, 1),
    };
    let size = digits
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_mul(unit));
    size.context("expected a whole number of bytes, or one with k, m or g, such as 64m")
}

//! The options that `run` and `call` share, a file for each group.

mod class_path;
mod compiler;
mod diagnostics;
mod heap;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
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

/// Less does not boot the library, and more is past what a frame's offset can reach.
const STACK_SIZES: std::ops::RangeInclusive<usize> = 32 << 10..=1 << 30;
/// A quarter of it must hold the VM's own reserve and threads.
const LEAST_SANDBOX_MEMORY: usize = 256 << 20;

impl VmFlags {
    /// The program is the first entry of `class_path`.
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

    /// The part of `--sandbox-memory` that the gaps in the heap may take, and likewise its metadata.
    pub fn sandboxed_heap_overhead(&self) -> usize {
        self.sandbox_memory / 10
    }

    /// `heap_to_map` is 0 if the heap exists already.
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
        let needs = [
            // Both stacks of the main thread, and the Java stacks of the threads that act on signals.
            (
                true,
                5 * options
                    .stack_size
                    .saturating_sub(VmOptions::default().stack_size),
            ),
            // A buffer that grows is copied.
            (trace.is_some(), trace_buffer.saturating_mul(2)),
            (*alloc_stacks, heap),
            (*object_events, heap),
            // The dominator tree takes several words for each object.
            (report.is_some(), 3 * heap),
        ];
        let extra = needs
            .into_iter()
            .filter(|&(is_on, _)| is_on)
            .map(|(_, bytes)| bytes)
            .fold(0, usize::saturating_add);
        MemoryCap {
            margin: self.sandbox_memory,
            heap_overhead: options.heap.greatest_overhead(),
            heap_to_map,
            extra,
        }
    }

    /// As for `java`, a key without a value gets the empty one.
    pub fn properties(&self) -> Vec<(String, String)> {
        let pairs = self
            .properties
            .iter()
            .map(|text| text.split_once('=').unwrap_or((text, "")));
        pairs
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }

    pub fn is_sandboxed(&self, by_default: bool) -> bool {
        self.sandbox || by_default && !self.no_sandbox
    }
}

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

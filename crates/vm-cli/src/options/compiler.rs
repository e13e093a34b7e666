//! The options of the JIT compiler.

use std::os::fd::RawFd;

use anyhow::{Result, ensure};
use clap::Args;
use minidvm::internal::{self, HAS_JIT, JitSettings};

// The doc comments of the fields are the text of `--help`.
#[derive(Args)]
#[command(next_help_heading = "Compiler")]
pub struct CompilerFlags {
    /// Only interpret
    #[arg(long)]
    pub no_jit: bool,
    /// Compile a method after N calls or loop rounds; 0 compiles each before it first runs
    #[arg(long, value_name = "N")]
    pub jit_threshold: Option<u32>,
    /// Write the names of compiled methods for Linux's perf
    #[arg(long)]
    pub perf_map: bool,
}

impl CompilerFlags {
    /// Creates the map file for `perf` if `--perf-map` asks for one, and returns its descriptor.
    /// The file is created early, because the sandbox would not let the compiler create it.
    pub fn open_perf_map(&self) -> Result<Option<RawFd>> {
        if self.perf_map && !self.no_jit {
            return Ok(internal::open_perf_map()?);
        }
        Ok(None)
    }

    /// Returns the settings of the compiler, or `None` if the VM is only to interpret.
    pub fn settings(&self) -> Result<Option<JitSettings>> {
        if self.no_jit {
            return Ok(None);
        }

        let needs_jit = self.jit_threshold.is_some() || self.perf_map;
        ensure!(
            HAS_JIT || !needs_jit,
            "--jit-threshold and --perf-map need the JIT, and this build has none"
        );
        Ok(Some(JitSettings {
            threshold: self.jit_threshold,
            perf_map: self.perf_map,
        }))
    }
}

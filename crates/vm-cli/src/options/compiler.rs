//! The options of the JIT compiler.

use std::os::fd::RawFd;

use anyhow::Result;
use clap::Args;
use vm_interp::api::Vm;

#[derive(Args)]
#[command(next_help_heading = "Compiler")]
pub struct CompilerFlags {
    /// Only interpret
    #[arg(long)]
    pub no_jit: bool,
    /// Compile a method after N calls or loop rounds; 0 compiles each before it first runs
    #[arg(long, value_name = "N")]
    pub jit_threshold: Option<u32>,
    /// Name compiled code for Linux's perf
    #[arg(long)]
    pub perf_map: bool,
}

impl CompilerFlags {
    /// Creates the perf map if one is wanted, and returns its descriptor. The sandbox would deny that later.
    pub fn open_perf_map(&self) -> Result<Option<RawFd>> {
        #[cfg(feature = "jit")]
        if self.perf_map && !self.no_jit {
            return Ok(Some(std::os::fd::AsRawFd::as_raw_fd(
                vm_jit::open_perf_map()?,
            )));
        }
        Ok(None)
    }

    #[cfg(feature = "jit")]
    pub fn install(&self, vm: &'static Vm) -> Result<()> {
        if !self.no_jit {
            vm_jit::install(
                vm,
                vm_jit::JitOptions {
                    threshold: self.jit_threshold,
                    perf_map: self.perf_map,
                },
            )?;
        }
        Ok(())
    }

    #[cfg(not(feature = "jit"))]
    pub fn install(&self, _: &'static Vm) -> Result<()> {
        let is_wanted = !self.no_jit && (self.jit_threshold.is_some() || self.perf_map);
        anyhow::ensure!(
            !is_wanted,
            "--jit-threshold and --perf-map need the JIT, and this build has none"
        );
        Ok(())
    }
}

//! The options of the JIT compiler.

use anyhow::Result;
use clap::Args;
use vm_interp::Vm;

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
    #[cfg(feature = "jit")]
    pub fn install(&self, vm: &'static Vm) -> Result<()> {
        if !self.no_jit {
            vm_jit::install(vm, vm_jit::JitOptions { threshold: self.jit_threshold, perf_map: self.perf_map })?;
        }
        Ok(())
    }

    #[cfg(not(feature = "jit"))]
    pub fn install(&self, _: &'static Vm) -> Result<()> {
        let is_wanted = !self.no_jit && (self.jit_threshold.is_some() || self.perf_map);
        anyhow::ensure!(!is_wanted, "--jit-threshold and --perf-map need the JIT, and this build has none");
        Ok(())
    }
}

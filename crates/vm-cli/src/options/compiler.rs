//! The options of the JIT compiler.

use clap::Args;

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

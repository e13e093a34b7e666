//! The options that look inside a running program.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

#[derive(Args)]
#[command(next_help_heading = "Diagnostics")]
pub struct DiagnosticFlags {
    /// Print a thread dump, write every requested file and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// How long shutdown hooks may take after SIGHUP, SIGINT or SIGTERM; 0 sets no limit
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds_or_zero, default_value = "10")]
    pub shutdown_timeout: Duration,
    /// Log waits for a monitor: all of MS or longer, and a sample of the rest
    #[arg(long, value_name = "MS")]
    pub lock_threshold: Option<u32>,
    /// Warn when monitors are taken in conflicting orders
    #[arg(long)]
    pub predict_deadlocks: bool,
    /// Write an HPROF heap dump at exit
    #[arg(long, value_name = "FILE")]
    pub heap_dump: Option<PathBuf>,
    /// Write one at the first OutOfMemoryError
    #[arg(long, value_name = "FILE")]
    pub heap_dump_on_oom: Option<PathBuf>,
    /// The dialect of heap dumps
    #[arg(long, value_name = "FORMAT", default_value = "standard")]
    pub hprof_format: HprofFormat,
    /// Record in heap dumps where each object was allocated
    #[arg(long)]
    pub alloc_stacks: bool,
    /// Write the VM's events as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Add an event for each object that is freed or moved
    #[arg(long)]
    pub object_events: bool,
    /// Write a method trace, for dmtracedump or Android Studio
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// The most that the trace may take, at 14 bytes for each entry and exit
    #[arg(long, value_name = "SIZE", value_parser = super::parse_size, default_value = "128m")]
    pub trace_buffer: usize,
    /// Write an HTML page on the heap, collections and locks at exit
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Name each class on stderr as it is loaded
    #[arg(long)]
    pub log_classes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum HprofFormat {
    Standard,
    Android,
}

impl From<HprofFormat> for vm_inspect::HprofFormat {
    fn from(format: HprofFormat) -> Self {
        match format {
            HprofFormat::Standard => Self::Standard,
            HprofFormat::Android => Self::Android,
        }
    }
}

/// Parses a positive number of seconds, which may have a fraction.
fn parse_seconds(text: &str) -> Result<Duration> {
    let duration = parse_seconds_or_zero(text).ok();
    duration
        .filter(|duration| !duration.is_zero())
        .context("expected a positive number of seconds")
}

fn parse_seconds_or_zero(text: &str) -> Result<Duration> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.context("expected a number of seconds")
}

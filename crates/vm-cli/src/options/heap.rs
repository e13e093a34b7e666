//! The options of the heap and the collector.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use minidvm::internal::HEAP_SIZES;
use vm_heap::HeapOptions;

use super::parse_size;

#[derive(Args)]
#[command(next_help_heading = "Heap")]
pub struct HeapFlags {
    /// The heap's first and least size [default: 16m]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    heap_start: Option<usize>,
    /// The heap's greatest size [default: 512m]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    heap_max: Option<usize>,
    /// The collector
    #[arg(long, value_name = "MODE", default_value = "concurrent")]
    gc: Collector,
    /// Print a line on stderr for each collection
    #[arg(long)]
    pub log_gc: bool,
    /// Abort if a finalizer runs this long; 0 never does [default: 10000 for dex, 0 for class
    /// files]
    #[arg(long, value_name = "MS")]
    finalizer_timeout: Option<u64>,
    /// Check the heap at every collection
    #[arg(long)]
    verify_heap: bool,
    /// Collect every N allocations
    #[arg(long, value_name = "N")]
    gc_stress: Option<NonZeroU32>,
    /// Wipes every Nth dirty card, to test --verify-heap
    #[arg(long, value_name = "N")]
    drop_write_barrier: Option<NonZeroU32>,

    // The parts of `--verify-heap`, which `-Xgc:` turns on and off one by one.
    #[arg(long, hide = true)]
    verify_before: Option<bool>,
    #[arg(long, hide = true)]
    verify_after: Option<bool>,
    #[arg(long, hide = true)]
    verify_cards: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Collector {
    Concurrent,
    StopTheWorld,
}

impl HeapFlags {
    /// Returns the heap's options. `is_dex` says whether the program is dex rather than class
    /// files. Only dex gets a finalizer timeout by default, because Android has one and the JDK
    /// does not.
    pub fn options(&self, is_dex: bool) -> Result<HeapOptions> {
        let defaults = HeapOptions::default();
        let max_size = self
            .heap_max
            .unwrap_or(defaults.max_size.max(self.heap_start.unwrap_or(0)));
        // Accept up to 4 GB, because `-Xmx4g` is a common setting. The VM's largest heap is
        // smaller, so the size is reduced to that limit further down.
        ensure!(
            HEAP_SIZES.contains(&max_size),
            "--heap-max must be from 1m to 4g"
        );

        let usual_timeout = if is_dex {
            defaults.finalizer_timeout
        } else {
            None
        };
        let finalizer_timeout = self
            .finalizer_timeout
            .map(Duration::from_millis)
            .or(usual_timeout);

        Ok(HeapOptions {
            start_size: self.heap_start.unwrap_or(defaults.start_size),
            max_size: max_size.min(HeapOptions::LARGEST_HEAP),
            concurrent: self.gc == Collector::Concurrent,
            verify_before: self.verify_before.unwrap_or(self.verify_heap),
            verify_after: self.verify_after.unwrap_or(self.verify_heap),
            verify_cards: self.verify_cards.unwrap_or(self.verify_heap),
            stress: self.gc_stress,
            drop_write_barrier: self.drop_write_barrier,
            finalizer_timeout: finalizer_timeout.filter(|timeout| !timeout.is_zero()),
            ..defaults
        })
    }
}

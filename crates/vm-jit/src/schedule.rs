//! What is compiled, and when.
//!
//! The interpreter samples calls and backward branches. A method that has had enough samples is compiled when it is
//! next called. If samples keep coming from one of its loops instead, the rest of the method is compiled from there.

use rustc_hash::FxHashMap;
use vm_dex::DexPc;
use vm_interp::Method;

use crate::compiled::Unit;
use crate::ir::Id;

/// Code that still keeps leaving for the interpreter after so many compilations does so for some lasting reason.
const MOST_COMPILATIONS: u32 = 12;

#[derive(Default)]
struct Progress {
    /// Waiting, or being compiled.
    pending: bool,
    compilations: u32,
    /// The offset of its latest code in the cache.
    entry: Option<u32>,
    /// For a loop, the samples that it has had while its method was hot.
    samples: u32,
}

#[derive(Default)]
pub struct Schedule {
    units: FxHashMap<Unit, Progress>,
    queue: Vec<Unit>,
}

impl Schedule {
    /// Queues the unit if it has never been.
    pub fn want(&mut self, unit: Unit) {
        if self.units.entry(unit).or_default().compilations == 0 {
            self.want_again(unit);
        }
    }

    pub fn want_again(&mut self, unit: Unit) {
        let progress = self.units.entry(unit).or_default();
        if !progress.pending && progress.compilations < MOST_COMPILATIONS {
            progress.pending = true;
            self.queue.push(unit);
        }
    }

    /// Counts a sample in a loop of a hot method, and queues the loop at the `enough`th.
    pub fn sample_loop(&mut self, method: &'static Method, pc: DexPc, enough: u32) {
        // Calls that began before their method's code was there will soon be over.
        if !self.is_pending(Unit {
            method: Id(method),
            loop_pc: None,
        }) {
            let unit = Unit {
                method: Id(method),
                loop_pc: Some(pc),
            };
            let progress = self.units.entry(unit).or_default();
            progress.samples = progress.samples.saturating_add(1);
            if progress.samples >= enough {
                self.want(unit);
            }
        }
    }

    pub fn is_pending(&self, unit: Unit) -> bool {
        self.units
            .get(&unit)
            .is_some_and(|progress| progress.pending)
    }

    pub fn has_work(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn entry(&self, unit: Unit) -> Option<u32> {
        self.units.get(&unit)?.entry
    }

    /// The hottest unit, if it has so many samples, and how often it has been compiled.
    pub fn take(&mut self, least_samples: u32) -> Option<(Unit, u32)> {
        let samples = |&index: &usize| self.queue[index].method.samples();
        let hottest = (0..self.queue.len())
            .max_by_key(samples)
            .filter(|index| samples(index) >= least_samples)?;
        let unit = self.queue.swap_remove(hottest);
        Some((unit, self.units[&unit].compilations))
    }

    /// `None`: it cannot be compiled.
    pub fn finish(&mut self, unit: Unit, entry: Option<u32>) {
        let progress = self.units.entry(unit).or_default();
        progress.pending = false;
        progress.compilations = if entry.is_some() {
            progress.compilations + 1
        } else {
            MOST_COMPILATIONS
        };
        progress.entry = entry.or(progress.entry);
    }
}

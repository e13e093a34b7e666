//! The compilation queue, and the record of what has been compiled.
//!
//! A *unit* is what one compilation covers: a whole method, or the rest of a method from one of its
//! loops.
//!
//! At regular intervals of calls and backward branches, the interpreter counts a *sample* for the
//! running method. A method that has had enough samples is queued when it is next called. If
//! samples keep coming from one of its loops instead, the rest of the method is queued for on-stack
//! replacement, which lets a running call switch to compiled code at that loop.

use rustc_hash::FxHashMap;
use vm_dex::DexPc;
use vm_interp::api::Method;

use crate::compiled::CompilationUnit;
use crate::ir::Id;

/// The most times that a unit is compiled. If its code still deoptimises after that, another
/// compilation is unlikely to help.
const MAX_COMPILATIONS: u32 = 12;

/// The compilation state of one unit.
#[derive(Default)]
struct Progress {
    /// Whether the unit is in the queue or is being compiled.
    pending: bool,
    /// How often it has been compiled. A failure sets this to the maximum, so that it is not tried
    /// again.
    compilations: u32,
    /// The offset of its latest code in the code cache.
    entry: Option<u32>,
    /// For on-stack replacement, the samples that the loop has had since its method became hot.
    samples: u32,
}

/// The state of every unit that has been hot, and the queue of those that wait to be compiled.
#[derive(Default)]
pub struct Schedule {
    units: FxHashMap<CompilationUnit, Progress>,
    queue: Vec<CompilationUnit>,
}

impl Schedule {
    /// Queues the unit, unless it has been compiled before.
    pub fn enqueue_once(&mut self, unit: CompilationUnit) {
        if self.units.entry(unit).or_default().compilations == 0 {
            self.enqueue(unit);
        }
    }

    /// Queues the unit, unless it is already pending or has been compiled too often.
    pub fn enqueue(&mut self, unit: CompilationUnit) {
        let progress = self.units.entry(unit).or_default();
        if !progress.pending && progress.compilations < MAX_COMPILATIONS {
            progress.pending = true;
            self.queue.push(unit);
        }
    }

    /// Counts a sample in a loop of a hot method, and queues the loop once it has had `enough`
    /// samples.
    pub fn sample_loop(&mut self, method: &'static Method, pc: DexPc, enough: u32) {
        // While the whole method is being compiled, its loops are not counted. Most calls that are
        // running now will end soon, and later calls get the compiled code.
        let whole = CompilationUnit {
            method: Id(method),
            osr_pc: None,
        };
        if self.is_pending(whole) {
            return;
        }

        let unit = CompilationUnit {
            osr_pc: Some(pc),
            ..whole
        };
        let progress = self.units.entry(unit).or_default();
        progress.samples = progress.samples.saturating_add(1);
        if progress.samples >= enough {
            self.enqueue_once(unit);
        }
    }

    pub fn is_pending(&self, unit: CompilationUnit) -> bool {
        self.units
            .get(&unit)
            .is_some_and(|progress| progress.pending)
    }

    pub fn has_work(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Returns the offset in the code cache of the unit's latest code, if it has any.
    pub fn entry(&self, unit: CompilationUnit) -> Option<u32> {
        self.units.get(&unit)?.entry
    }

    /// Removes the hottest unit from the queue, if its method has at least `least_samples` samples.
    /// Returns it, with the number of times that it has been compiled before.
    pub fn take(&mut self, least_samples: u32) -> Option<(CompilationUnit, u32)> {
        let samples = |&index: &usize| self.queue[index].method.samples();
        let hottest = (0..self.queue.len())
            .max_by_key(samples)
            .filter(|index| samples(index) >= least_samples)?;
        let unit = self.queue.swap_remove(hottest);
        Some((unit, self.units[&unit].compilations))
    }

    /// Records the end of a compilation. `entry` is the offset of the new code, or `None` if the
    /// unit cannot be compiled; any older code then stays in use.
    pub fn finish(&mut self, unit: CompilationUnit, entry: Option<u32>) {
        let progress = self.units.entry(unit).or_default();
        progress.pending = false;
        progress.compilations = if entry.is_some() {
            progress.compilations + 1
        } else {
            MAX_COMPILATIONS
        };
        progress.entry = entry.or(progress.entry);
    }
}

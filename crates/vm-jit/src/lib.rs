//! The just-in-time compiler. Internal to minidvm; `docs/jit.md` explains the design.
//!
//! | Part | Modules |
//! | --- | --- |
//! | What to compile | this one, `schedule`, `feedback`, `worker`, `panics`, `method_traces` |
//! | Dex to machine code | `build`, `ir`, `optimize`, `flow`, `lower`, `backend` |
//! | Running it | `code_cache`, `compiled`, `folded`, `runtime`, `perf_map` |

mod backend;
mod build;
mod code_cache;
mod compiled;
mod feedback;
mod flow;
mod folded;
mod ir;
mod lower;
mod method_traces;
mod optimize;
mod panics;
mod perf_map;
mod runtime;
mod schedule;
mod worker;

use std::any::Any;
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use vm_dex::DexPc;
use vm_interp::compiler::{Anchor, Compiler, Enter, TICK_PERIOD};
use vm_interp::{Env, Frame, Method, State, Vm};

use crate::code_cache::CodeCache;
use crate::compiled::{Compiled, Unit};
use crate::feedback::Feedback;
use crate::folded::FoldedObjects;
use crate::ir::Id;
use crate::perf_map::PerfMap;
pub use crate::perf_map::open_perf_map;
use crate::schedule::Schedule;
use crate::worker::Machinery;

/// So many ticks take the interpreter about a tenth of the time that a typical compilation takes the other processor.
const DEFAULT_THRESHOLD: u32 = 10_000;
/// While the program keeps every processor busy, compiling takes its time from the program. A method must then be this
/// much hotter, so that it has already cost about what compiling it will.
const CROWDED_FACTOR: u32 = 10;
const CROWDED_PAUSE: Duration = Duration::from_millis(2);
/// How many exits code gets away with at first. After one from a loop, the interpreter runs until its next sample.
const PATIENCE: u32 = 200;
const LOOP_PATIENCE: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct JitOptions {
    /// The calls and backward branches that make a method hot. Below a thousand they are counted exactly, and a thread
    /// waits for the code that it has asked for.
    pub threshold: Option<u32>,
    pub perf_map: bool,
}

/// Counts of compilations, from which a test can tell that it has exercised the compiler and that nothing failed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub compiled: u64,
    /// Those whose optimised graph has a cycle with several entries.
    pub irreducible: u64,
    /// Those of the irreducible ones that were for on-stack replacement.
    pub irreducible_osr: u64,
    /// The compilations that a fault in the compiler has ended.
    pub failed: u64,
}

/// What the VM's compiler has done so far.
///
/// # Panics
/// If the VM has no compiler.
pub fn statistics(vm: &Vm) -> Statistics {
    *Jit::of(vm).statistics.lock()
}

/// Gives the VM its compiler, which takes no thread and no memory until a method is hot. No object may move from now
/// on. On a processor other than x86-64 this does nothing, for the code counts on that one's ordering of memory.
pub fn install(vm: &'static Vm, options: JitOptions) -> io::Result<()> {
    if !cfg!(target_arch = "x86_64") {
        return Ok(());
    }
    let threshold = options.threshold.unwrap_or(DEFAULT_THRESHOLD);
    let is_eager = threshold < 1000;
    let jit = Jit {
        vm,
        is_eager,
        hot_samples: if is_eager {
            threshold
        } else {
            threshold.div_ceil(TICK_PERIOD)
        },
        processors: LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from)),
        enabled: AtomicBool::new(true),
        perf_map: options.perf_map.then(PerfMap::create).transpose()?,
        feedback: Feedback::default(),
        folded: FoldedObjects::install(vm),
        statistics: Mutex::default(),
        schedule: Mutex::default(),
        changed: Condvar::new(),
        started: Once::new(),
        machinery: OnceLock::new(),
    };
    panics::exempt_compiler();
    vm.set_compiler(Box::leak(Box::new(jit)), is_eager);
    Ok(())
}

struct Jit {
    vm: &'static Vm,
    is_eager: bool,
    hot_samples: u32,
    processors: LazyLock<usize>,
    enabled: AtomicBool,
    perf_map: Option<PerfMap>,
    feedback: Feedback,
    folded: &'static FoldedObjects,
    statistics: Mutex<Statistics>,
    schedule: Mutex<Schedule>,
    /// Signalled when a unit is queued or finished.
    changed: Condvar,
    started: Once,
    machinery: OnceLock<Machinery>,
}

impl Jit {
    fn of(vm: &Vm) -> &'static Jit {
        let compiler = vm.compiler().expect("compiled code is running") as &dyn Any;
        compiler
            .downcast_ref()
            .expect("there is one kind of compiler")
    }

    fn cache(&self) -> &CodeCache {
        &self
            .machinery
            .get()
            .expect("compiled code is running")
            .cache
    }

    fn patience(&self, unit: Unit) -> u32 {
        match unit.loop_pc {
            _ if self.is_eager => 2,
            Some(_) => LOOP_PATIENCE,
            None => PATIENCE,
        }
    }

    /// Changes the schedule, and returns the entry that `unit` then has.
    fn request(
        &'static self,
        env: Env,
        unit: Unit,
        change: impl FnOnce(&mut Schedule),
    ) -> Option<u32> {
        let mut schedule = self.schedule.lock();
        if self.enabled.load(Ordering::Relaxed) {
            change(&mut schedule);
        }
        if !schedule.is_pending(unit) {
            return schedule.entry(unit);
        }
        let entry = schedule.entry(unit);
        drop(schedule);
        self.started
            .call_once(|| worker::start(self).unwrap_or_else(|error| self.give_up(&error)));
        self.changed.notify_all();
        if self.is_eager {
            env.thread()
                .blocked(State::VmWait, || self.await_code(unit))
        } else {
            entry
        }
    }

    fn await_code(&self, unit: Unit) -> Option<u32> {
        let mut schedule = self.schedule.lock();
        self.changed.wait_while(&mut schedule, |it| {
            it.is_pending(unit) && self.enabled.load(Ordering::Relaxed)
        });
        schedule.entry(unit)
    }

    /// Notes that the code has had to leave, or to ask for what it could now do itself.
    fn note_setback(&'static self, env: Env, compiled: &Compiled) {
        if compiled
            .patience
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                left.checked_sub(1)
            })
            == Ok(1)
        {
            self.request(env, compiled.unit, |schedule| {
                schedule.want_again(compiled.unit)
            });
        }
    }

    fn next_unit(&self) -> (Unit, u32) {
        loop {
            self.changed
                .wait_while(&mut self.schedule.lock(), |schedule| !schedule.has_work());
            let is_free = self.is_eager || self.has_a_free_processor();
            let least_samples = if is_free {
                0
            } else {
                self.hot_samples.saturating_mul(CROWDED_FACTOR)
            };
            if let Some(next) = self.schedule.lock().take(least_samples) {
                return next;
            }
            std::thread::sleep(CROWDED_PAUSE);
        }
    }

    fn has_a_free_processor(&self) -> bool {
        let running = self
            .vm
            .threads
            .snapshot()
            .iter()
            .filter(|thread| thread.state() == State::Runnable)
            .count();
        running < *self.processors
    }

    fn finish(&self, unit: Unit, entry: Option<u32>) {
        if let (Some(entry), None) = (entry, unit.loop_pc) {
            // SAFETY: the code was compiled from this method.
            unsafe { unit.method.set_compiled(entry) };
        }
        self.schedule.lock().finish(unit, entry);
        self.changed.notify_all();
    }

    fn give_up(&self, error: &io::Error) {
        eprintln!("minidvm: going on without the JIT: {error}");
        self.set_enabled(false);
    }
}

// SAFETY: entries come from the cache, and its frames are walked by the tables that were made with the code.
unsafe impl Compiler for Jit {
    fn hot_samples(&self) -> u32 {
        self.hot_samples
    }

    fn hot_call(&'static self, env: Env, method: &'static Method) {
        let unit = Unit {
            method: Id(method),
            loop_pc: None,
        };
        if let Some(entry) = self.request(env, unit, |schedule| schedule.want(unit)) {
            // SAFETY: the code was compiled from this method. A probe may have taken it away since.
            unsafe { method.set_compiled(entry) };
        }
    }

    fn hot_loop(&'static self, env: Env, method: &'static Method, pc: DexPc) -> Option<u32> {
        let unit = Unit {
            method: Id(method),
            loop_pc: Some(pc),
        };
        self.request(env, unit, |schedule| {
            schedule.sample_loop(method, pc, self.hot_samples)
        })
    }

    fn set_enabled(&self, enabled: bool) {
        let _schedule = self.schedule.lock();
        self.enabled.store(enabled, Ordering::Relaxed);
        self.changed.notify_all();
    }

    fn enter(&self) -> Enter {
        self.machinery
            .get()
            .expect("there is compiled code")
            .stubs
            .enter
    }

    unsafe fn walk(
        &self,
        anchor: Anchor,
        visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        // SAFETY: by the trait's contract.
        unsafe { runtime::walk(self.cache(), anchor, visit) }
    }
}

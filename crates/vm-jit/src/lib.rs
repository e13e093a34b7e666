//! The just-in-time compiler, which compiles hot methods and loops to x86-64 on a background
//! thread. The crate is internal to minidvm; `docs/internals/jit.md` explains the design, and
//! `docs/internals/tour.md` follows one method through it.
//!
//! The compiler *speculates*: it compiles only the paths and receiver classes that the interpreter
//! has seen, and tests those assumptions in the code. When a test fails, the code *deoptimises*:
//! the runtime turns the compiled frame into interpreted frames, and the interpreter finishes the
//! method. Each such event is a *trap*, and code that traps often is compiled again.
//!
//! The interpreter finds hot code by *sampling*: once in every [`TICK_PERIOD`] calls and backward
//! branches, it counts a *sample* for the running method. One compilation covers a *unit*. That is
//! either a whole method or, for on-stack replacement (OSR), the rest of a running method from one
//! of its loops.
//!
//! | Part | Modules |
//! | --- | --- |
//! | Deciding what to compile | this one, `schedule`, `trap_history`, `method_traces` |
//! | The compiler's thread | `worker`, `panics` |
//! | From dex to machine code | `build`, `optimize`, `lower` and `backend`, in that order |
//! | The form that those share | `ir`, `flow` |
//! | Running the code | `code_cache`, `compiled`, `folded`, `runtime`, `perf_map` |
//! | Showing a compilation as text | [`listing`] |

mod backend;
mod build;
mod code_cache;
mod compiled;
mod flow;
mod folded;
mod ir;
pub mod listing;
mod lower;
mod method_traces;
mod optimize;
mod panics;
mod perf_map;
mod runtime;
mod schedule;
mod trap_history;
mod worker;

use std::any::Any;
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use vm_dex::DexPc;
use vm_interp::abi::{Compiler, Enter, LastJavaFrame, TICK_PERIOD};
use vm_interp::api::{Env, Frame, Method, Probes, State, Vm};

use crate::code_cache::CodeCache;
use crate::compiled::{CompilationUnit, Compiled};
use crate::folded::FoldedObjects;
use crate::ir::Id;
use crate::lower::{SizeTable, Target};
use crate::perf_map::PerfMap;
pub use crate::perf_map::open_perf_map;
use crate::runtime::stubs::Stubs;
use crate::schedule::Schedule;
use crate::trap_history::TrapHistory;

/// A method is compiled after this many calls and backward branches. Interpreting that many takes
/// about a tenth of a typical compilation, so little is lost by waiting.
const DEFAULT_THRESHOLD: u32 = 10_000;
/// With a threshold below this, the JIT is *eager*: see [`JitOptions::threshold`].
const EAGER_BELOW: u32 = 1000;
/// While the program keeps every processor busy, a method needs this many times the usual number of
/// samples before it is compiled. Compiling then takes processor time away from the program, so the
/// compiler waits until interpreting the method has cost about as much time as compiling it would.
const CROWDED_FACTOR: u32 = 10;
/// How long the compiler's thread sleeps before it looks again for a free processor or a hot enough
/// method.
const CROWDED_PAUSE: Duration = Duration::from_millis(2);
/// The number of traps after which a method is compiled for the second time. The number doubles
/// with each further compilation.
const RECOMPILE_THRESHOLD: u32 = 200;
/// The recompile threshold of code for on-stack replacement. It is lower because each trap costs
/// more: the loop is then interpreted until its next sample.
const OSR_RECOMPILE_THRESHOLD: u32 = 8;
/// The recompile threshold when the JIT is eager, so that short tests exercise recompilation.
const EAGER_RECOMPILE_THRESHOLD: u32 = 2;

/// The settings for [`install`].
#[derive(Clone, Copy, Debug, Default)]
pub struct JitOptions {
    /// The number of calls and backward branches that make a method hot, or `None` for the default.
    /// Below 1,000 the JIT is *eager*: calls and branches are counted exactly instead of sampled,
    /// and a thread waits for the code that it has asked for. That is meant for tests.
    pub threshold: Option<u32>,
    /// Whether to write the names of compiled code to a file for `perf`.
    pub perf_map: bool,
}

/// Counts of compilations, from which a test can tell that it has exercised the compiler and that
/// nothing failed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// The compilations that produced code.
    pub compiled: u64,
    /// The compilations whose optimised graph has a cycle with several entries.
    pub irreducible: u64,
    /// The irreducible compilations that were for on-stack replacement.
    pub irreducible_osr: u64,
    /// The compilations that ended in a panic of the compiler.
    pub failed: u64,
}

/// Returns the counts of what the VM's compiler has done so far.
///
/// # Panics
/// If the VM has no compiler.
pub fn statistics(vm: &Vm) -> Statistics {
    *Jit::of(vm).statistics.lock()
}

/// Gives the VM its compiler. The compiler's thread and code cache are created only when the first
/// method becomes hot. Objects must not move after this call.
///
/// On a processor other than x86-64 this does nothing, because compiled code relies on the memory
/// ordering of x86-64.
pub fn install(vm: &'static Vm, options: JitOptions) -> io::Result<()> {
    if !cfg!(target_arch = "x86_64") {
        return Ok(());
    }

    let threshold = options.threshold.unwrap_or(DEFAULT_THRESHOLD);
    let is_eager = threshold < EAGER_BELOW;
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
        trap_history: TrapHistory::default(),
        folded: FoldedObjects::install(vm),
        statistics: Mutex::default(),
        schedule: Mutex::default(),
        changed: Condvar::new(),
        started: Once::new(),
        code_space: OnceLock::new(),
    };

    panics::exempt_compiler();
    vm.set_compiler(Box::leak(Box::new(jit)), is_eager);
    Ok(())
}

/// The code cache, with the stubs and the table that all compiled code refers to. The compiler's
/// thread creates it when it starts.
struct CodeSpace {
    cache: CodeCache,
    stubs: Stubs,
    /// The table in which compiled code looks up the allocation buffer for an array's size.
    sizes: SizeTable,
}

impl CodeSpace {
    /// Returns what the module `lower` must know in order to put code for `vm` into this cache.
    fn target(&'static self, vm: &'static Vm) -> Target<'static> {
        Target {
            cache: &self.cache,
            runtime_call_stub: self.stubs.runtime_call,
            sizes: &self.sizes,
            object_array: vm.well_known().object_array.id().bits(),
            reports_locks: vm.probes().contains(Probes::LOCKS),
        }
    }
}

/// The compiler of one VM: the state that its Java threads share with the compiler's thread.
struct Jit {
    vm: &'static Vm,
    /// Whether calls are counted exactly, and threads wait for their code.
    is_eager: bool,
    /// The number of samples that make a method or a loop hot.
    hot_samples: u32,
    /// The number of processors that the process may use.
    processors: LazyLock<usize>,
    /// Whether more units may be queued. It changes only while `schedule` is locked.
    enabled: AtomicBool,
    perf_map: Option<PerfMap>,
    trap_history: TrapHistory,
    folded: &'static FoldedObjects,
    statistics: Mutex<Statistics>,
    schedule: Mutex<Schedule>,
    /// Signalled when a unit is queued or finished.
    changed: Condvar,
    /// Starts the compiler's thread on first use.
    started: Once,
    code_space: OnceLock<CodeSpace>,
}

impl Jit {
    /// Returns the VM's compiler, which must have been installed.
    fn of(vm: &Vm) -> &'static Jit {
        let compiler = vm.compiler().expect("compiled code is running") as &dyn Any;
        compiler
            .downcast_ref()
            .expect("there is one kind of compiler")
    }

    fn cache(&self) -> &CodeCache {
        &self
            .code_space
            .get()
            .expect("compiled code is running")
            .cache
    }

    /// Returns the number of traps after which the unit is compiled for the second time.
    fn recompile_threshold(&self, unit: CompilationUnit) -> u32 {
        match unit.osr_pc {
            _ if self.is_eager => EAGER_RECOMPILE_THRESHOLD,
            Some(_) => OSR_RECOMPILE_THRESHOLD,
            None => RECOMPILE_THRESHOLD,
        }
    }

    /// Applies `change` to the schedule, and wakes the compiler's thread if `unit` is then queued
    /// or being compiled. Returns the offset in the code cache of the unit's latest code, if it has
    /// any. An eager JIT first waits for the compilation.
    fn update_schedule(
        &'static self,
        env: Env,
        unit: CompilationUnit,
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
        self.started.call_once(|| {
            if let Err(error) = worker::start(self) {
                self.give_up(&error);
            }
        });
        self.changed.notify_all();
        if self.is_eager {
            env.thread()
                .blocked(State::VmWait, || self.await_code(unit))
        } else {
            entry
        }
    }

    /// Blocks until the unit has been compiled or the JIT is disabled, and returns the offset of
    /// the unit's code.
    fn await_code(&self, unit: CompilationUnit) -> Option<u32> {
        let mut schedule = self.schedule.lock();
        self.changed.wait_while(&mut schedule, |schedule| {
            schedule.is_pending(unit) && self.enabled.load(Ordering::Relaxed)
        });
        schedule.entry(unit)
    }

    /// Counts a trap against the code, and queues its unit again when the recompile threshold is
    /// reached. A trap is a deoptimisation, or a runtime call that new code would not need.
    fn count_trap(&'static self, env: Env, compiled: &Compiled) {
        let before =
            compiled
                .traps_left
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                    left.checked_sub(1)
                });
        // Only the trap that takes the count to zero queues the unit.
        if before == Ok(1) {
            self.update_schedule(env, compiled.unit, |schedule| {
                schedule.enqueue(compiled.unit)
            });
        }
    }

    /// Blocks until a unit is worth compiling. Returns it, with the number of times that it has
    /// been compiled before.
    fn next_unit(&self) -> (CompilationUnit, u32) {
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

    /// Returns whether fewer Java threads are running than there are processors.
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

    /// Records the outcome of a compilation, and wakes the threads that wait for it. If the unit is
    /// a whole method, later calls of that method run the new code. `entry` is the code's offset in
    /// the cache, or `None` if the unit could not be compiled.
    fn finish(&self, unit: CompilationUnit, entry: Option<u32>) {
        if let (Some(entry), None) = (entry, unit.osr_pc) {
            // SAFETY: `entry` is the offset of code that was compiled from the whole of this
            // method.
            unsafe { unit.method.set_compiled(entry) };
        }
        self.schedule.lock().finish(unit, entry);
        self.changed.notify_all();
    }

    /// Disables the JIT after an error that would affect every compilation, and tells the user.
    fn give_up(&self, error: &io::Error) {
        self.vm
            .log(&format!("minidvm: going on without the JIT: {error}"));
        self.set_enabled(false);
    }
}

// SAFETY: every entry that is handed out is the offset of finished code in the cache, which is
// never freed. `walk` reads that code's frames by the tables that were made with it.
unsafe impl Compiler for Jit {
    fn hot_samples(&self) -> u32 {
        self.hot_samples
    }

    fn hot_call(&'static self, env: Env, method: &'static Method) {
        let unit = CompilationUnit {
            method: Id(method),
            osr_pc: None,
        };
        if let Some(entry) = self.update_schedule(env, unit, |schedule| schedule.enqueue_once(unit))
        {
            // The method may have been compiled earlier, and sent back to the interpreter when a
            // diagnostic tool turned on one of the VM's `Probes`. It gets its code back here.
            // SAFETY: `entry` is the offset of code that was compiled from the whole of this
            // method.
            unsafe { method.set_compiled(entry) };
        }
    }

    fn hot_loop(&'static self, env: Env, method: &'static Method, pc: DexPc) -> Option<u32> {
        let unit = CompilationUnit {
            method: Id(method),
            osr_pc: Some(pc),
        };
        self.update_schedule(env, unit, |schedule| {
            schedule.sample_loop(method, pc, self.hot_samples)
        })
    }

    fn set_enabled(&self, enabled: bool) {
        let _schedule = self.schedule.lock();
        self.enabled.store(enabled, Ordering::Relaxed);
        self.changed.notify_all();
    }

    fn enter(&self) -> Enter {
        self.code_space
            .get()
            .expect("there is compiled code")
            .stubs
            .enter
    }

    unsafe fn walk(
        &self,
        anchor: LastJavaFrame,
        visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        // SAFETY: the trait requires `anchor` to be the last Java frame of the calling thread or of
        // a suspended one, which is what `runtime::walk` needs.
        unsafe { runtime::walk(self.cache(), anchor, visit) }
    }
}

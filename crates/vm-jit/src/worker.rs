//! The compiler's thread, which takes units from the queue in `schedule` and compiles them. A
//! *unit* is a whole method, or the rest of a method from one of its loops.
//!
//! The thread is not attached to the VM, and does not stop for garbage collections. It may
//! therefore look only at objects that never die: permanent roots, and the objects that `folded`
//! has read from their fields.

use std::io;
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use crate::backend::Backend;
use crate::code_cache::CodeCache;
use crate::compiled::{CompilationUnit, Compiled};
use crate::lower::{self, SizeTable};
use crate::method_traces::TraceCallers;
use crate::runtime::stubs;
use crate::{CodeSpace, Jit, build, optimize, panics};

/// The size of the thread's stack. Inlining and bounds-check elimination recurse, but each only to
/// a fixed depth, for which this is ample.
const STACK_SIZE: usize = 16 << 20;

/// Starts the compiler's thread.
pub fn start(jit: &'static Jit) -> io::Result<()> {
    let thread = std::thread::Builder::new()
        .name("Compiler".into())
        .stack_size(STACK_SIZE);
    thread.spawn(move || {
        if let Err(error) = run(jit) {
            jit.give_up(&error);
        }
    })?;
    Ok(())
}

/// Sets up the code cache, and then compiles units for ever. It returns only with an error that
/// rules out all compilation.
fn run(jit: &'static Jit) -> io::Result<()> {
    let mut backend = Backend::new()?;
    let cache = CodeCache::new()?;
    let stubs = stubs::generate(&mut backend, &cache)?;
    if let Some(map) = &jit.perf_map {
        map.add(cache.start()..cache.next_address(), "minidvm stubs");
    }
    let code_space = jit.code_space.get_or_init(|| CodeSpace {
        cache,
        stubs,
        sizes: SizeTable::default(),
    });

    let mut trace_callers = TraceCallers::default();
    loop {
        let (unit, compilations) = jit.next_unit();
        let started = Instant::now();
        let job = Job {
            unit,
            compilations,
            may_be_traced: trace_callers.any_loaded(jit.vm),
        };

        let mut entry = None;
        match panics::catch(|| compile(jit, code_space, &mut backend, job)) {
            Ok(Ok(compiled)) => {
                let micros = started.elapsed().as_micros();
                tracing::debug!(
                    "compiled {unit}: {} bytes in {micros} µs",
                    compiled.code.len()
                );
                if let Some(map) = &jit.perf_map {
                    map.add(compiled.code.clone(), unit);
                }
                entry = Some((compiled.code.start - code_space.cache.start()) as u32);
            }
            Ok(Err(limit)) => tracing::info!("left {unit} to the interpreter: {limit}"),
            Err(panic) => {
                report_failure(jit, unit, &panic);
                // Cranelift keeps state from one function to the next, which the panic may have
                // left half changed.
                backend = Backend::new()?;
            }
        }
        jit.finish(unit, entry);
    }
}

/// Tells the user about a panic in the compiler. A build with debug assertions then aborts, so that
/// no test can overlook it.
fn report_failure(jit: &Jit, unit: CompilationUnit, panic: &str) {
    jit.statistics.lock().failed += 1;
    let message = panic.escape_debug();
    let name = unit.to_string();
    let name = name.escape_debug();
    let line =
        format!("minidvm: the JIT failed on {name}, and will not compile it again: {message}");
    if cfg!(debug_assertions) {
        jit.vm.embedder().fatal(&line);
    }
    jit.vm.log(&line);
}

/// The parameters of one compilation.
#[derive(Clone, Copy)]
struct Job {
    unit: CompilationUnit,
    /// How often the unit has been compiled before.
    compilations: u32,
    /// Whether the program may start a method trace while the code runs.
    may_be_traced: bool,
}

/// Builds, optimises and lowers one unit, and registers its code. An error means that the unit
/// exceeds one of the compiler's limits; a bug in the compiler is a panic.
fn compile(
    jit: &'static Jit,
    code_space: &'static CodeSpace,
    backend: &mut Backend,
    Job {
        unit,
        compilations,
        may_be_traced,
    }: Job,
) -> io::Result<&'static Compiled> {
    let mut graph = build::build(jit.vm, unit, &jit.trap_history, jit.folded, may_be_traced)
        .ok_or_else(|| io::Error::other("it is too large, or has deferred checks"))?;
    let flow = optimize::optimize(&mut graph, |_, _| {});
    tracing::trace!("{unit}\n{graph}");

    let target = code_space.target(jit.vm);
    let (code, tables) = lower::compile(graph, &flow, unit, &target, backend)?;

    let mut statistics = jit.statistics.lock();
    statistics.compiled += 1;
    statistics.irreducible += u64::from(flow.irreducible);
    statistics.irreducible_osr += u64::from(flow.irreducible && unit.osr_pc.is_some());
    // The unit is compiled again after this many *traps*, which are mostly deoptimisations. The
    // number doubles with each compilation of the unit.
    let traps_left = AtomicU32::new(jit.recompile_threshold(unit) << compilations);
    Ok(code_space.cache.register(Compiled {
        unit,
        code,
        tables,
        traps_left,
    }))
}

//! The compiler's thread. It is no thread of the VM, and never stops for a pause. It may therefore look only at objects
//! that never die: permanent roots, and what `folded` has read from their fields.

use std::io::{self, Write};
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use vm_interp::Probes;

use crate::backend::Backend;
use crate::code_cache::CodeCache;
use crate::compiled::{Compiled, Unit};
use crate::lower::{self, SizeTable, Target};
use crate::method_traces::TraceCallers;
use crate::runtime::stubs::{self, Stubs};
use crate::{Jit, build, optimize, panics};

/// The builder and the prover recurse, each to a fixed depth that no input changes. This is ample for both.
const STACK_SIZE: usize = 16 << 20;

/// What exists once there is anything to compile.
pub struct Machinery {
    pub cache: CodeCache,
    pub stubs: Stubs,
    sizes: SizeTable,
}

pub fn start(jit: &'static Jit) -> io::Result<()> {
    let thread = std::thread::Builder::new()
        .name("Compiler".into())
        .stack_size(STACK_SIZE);
    thread
        .spawn(move || run(jit).unwrap_or_else(|error| jit.give_up(&error)))
        .map(drop)
}

fn run(jit: &'static Jit) -> io::Result<()> {
    let (mut backend, cache) = (Backend::new()?, CodeCache::new()?);
    let stubs = stubs::generate(&mut backend, &cache)?;
    jit.perf_map
        .iter()
        .for_each(|map| map.add(cache.start()..cache.next_address(), "minidvm stubs"));
    let machinery = jit.machinery.get_or_init(|| Machinery {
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
        match panics::catch(|| compile(jit, machinery, &mut backend, job)) {
            Ok(Ok(compiled)) => {
                let micros = started.elapsed().as_micros();
                tracing::debug!(
                    "compiled {unit}: {} bytes in {micros} µs",
                    compiled.code.len()
                );
                jit.perf_map
                    .iter()
                    .for_each(|map| map.add(compiled.code.clone(), unit));
                entry = Some((compiled.code.start - machinery.cache.start()) as u32);
            }
            Ok(Err(limit)) => tracing::info!("left {unit} to the interpreter: {limit}"),
            Err(panic) => {
                report_failure(jit, unit, &panic);
                // Cranelift keeps state from one function to the next, which the panic may have left half changed.
                backend = Backend::new()?;
            }
        }
        jit.finish(unit, entry);
    }
}

/// Tells the user of a fault in the compiler. A build with debug assertions stops, so that no test can overlook it.
fn report_failure(jit: &Jit, unit: Unit, panic: &str) {
    jit.statistics.lock().failed += 1;
    let message = panic.escape_debug();
    let name = unit.to_string();
    let _ = writeln!(
        io::stderr(),
        "minidvm: the JIT failed on {}, and will not compile it again: {message}",
        name.escape_debug()
    );
    if cfg!(debug_assertions) {
        std::process::abort();
    }
}

/// One compilation.
#[derive(Clone, Copy)]
struct Job {
    unit: Unit,
    /// How often the unit has been compiled before.
    compilations: u32,
    /// Whether the program may start a method trace while the code runs.
    may_be_traced: bool,
}

/// An error is one of the compiler's limits. A fault in the compiler is a panic.
fn compile(
    jit: &'static Jit,
    machinery: &'static Machinery,
    backend: &mut Backend,
    Job {
        unit,
        compilations,
        may_be_traced,
    }: Job,
) -> io::Result<&'static Compiled> {
    let mut graph = build::build(jit.vm, unit, &jit.feedback, jit.folded, may_be_traced)
        .ok_or_else(|| io::Error::other("it is too large, or has deferred checks"))?;
    let flow = optimize::optimize(&mut graph);
    tracing::trace!("{unit}\n{graph}");
    let target = Target {
        cache: &machinery.cache,
        request_stub: machinery.stubs.request,
        sizes: &machinery.sizes,
        object_array: jit.vm.known().object_array.word(),
        drops_barriers: jit.vm.heap.drops_barriers(),
        reports_locks: jit.vm.probes().contains(Probes::LOCKS),
    };
    let (code, tables) = lower::compile(graph, &flow, unit, &target, backend)?;
    let mut statistics = jit.statistics.lock();
    statistics.compiled += 1;
    statistics.irreducible += u64::from(flow.irreducible);
    statistics.irreducible_osr += u64::from(flow.irreducible && unit.loop_pc.is_some());
    let patience = AtomicU32::new(jit.patience(unit) << compilations);
    Ok(machinery.cache.register(Compiled {
        unit,
        code,
        tables,
        patience,
    }))
}

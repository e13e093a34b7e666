//! The compiler's thread. It is no thread of the VM: it holds no reference that could die, and never stops for a pause.

use std::io;
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use vm_interp::Probes;

use crate::backend::Backend;
use crate::code_cache::CodeCache;
use crate::compiled::{Compiled, Unit};
use crate::lower::{self, SizeTable, Target};
use crate::runtime::stubs::{self, Stubs};
use crate::{Jit, build, optimize};

/// Both the builder and the prover recurse, and so does Cranelift.
const STACK_SIZE: usize = 16 << 20;

/// What exists once there is anything to compile.
pub struct Machinery {
    pub cache: CodeCache,
    pub stubs: Stubs,
    sizes: SizeTable,
}

pub fn start(jit: &'static Jit) -> io::Result<()> {
    let thread = std::thread::Builder::new().name("Compiler".into()).stack_size(STACK_SIZE);
    thread.spawn(move || run(jit).unwrap_or_else(|error| jit.give_up(&error))).map(drop)
}

fn run(jit: &'static Jit) -> io::Result<()> {
    let (mut backend, cache) = (Backend::new()?, CodeCache::new()?);
    let stubs = stubs::generate(&mut backend, &cache)?;
    jit.perf_map.iter().for_each(|map| map.add(cache.start()..cache.next_address(), "minidvm stubs"));
    let machinery = jit.machinery.get_or_init(|| Machinery { cache, stubs, sizes: SizeTable::default() });
    loop {
        let (unit, compilations) = jit.next_unit();
        let started = Instant::now();
        let compiled = compile(jit, machinery, &mut backend, unit, compilations);
        match &compiled {
            Ok(compiled) => {
                tracing::debug!(
                    "compiled {unit}: {} bytes in {} µs",
                    compiled.code.len(),
                    started.elapsed().as_micros()
                );
                jit.perf_map.iter().for_each(|map| map.add(compiled.code.clone(), unit));
            }
            Err(error) => tracing::info!("left {unit} to the interpreter: {error}"),
        }
        jit.finish(unit, compiled.ok().map(|compiled| (compiled.code.start - machinery.cache.start()) as u32));
    }
}

fn compile(
    jit: &'static Jit,
    machinery: &'static Machinery,
    backend: &mut Backend,
    unit: Unit,
    compilations: u32,
) -> io::Result<&'static Compiled> {
    let mut graph = build::build(jit.vm, unit, &jit.feedback)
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
    let patience = AtomicU32::new(jit.patience(unit) << compilations);
    Ok(machinery.cache.register(Compiled { unit, code, tables, patience }))
}

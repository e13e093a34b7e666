//! Shows how a method is compiled: its graph after each pass, and its machine code, as text.
//!
//! The functions here run the same steps as the compiler's thread, but on the calling thread, and
//! the VM never runs the result. Nothing else in the crate calls them. The tests in
//! `tests/listings` use them for the examples of each pass, and for `docs/internals/tour.md`.
//!
//! The compiler translates only code that has run, so a method must run before it is listed.

mod graph;

use std::io;

use vm_interp::api::{Env, Method, State};

use self::graph::Printer;
use crate::backend::Backend;
use crate::code_cache::CodeCache;
use crate::compiled::CompilationUnit;
use crate::ir::{Graph, Id};
use crate::lower::{self, SizeTable};
pub use crate::optimize::Pass;
use crate::runtime::stubs;
use crate::{CodeSpace, Jit, build, optimize};

/// Returns the method's graph after each pass, in the order in which the passes ran. Some passes
/// run more than once. A value or block has the same number in all the graphs.
///
/// # Panics
/// If the VM has no compiler.
pub fn graphs(env: Env, method: &'static Method) -> io::Result<Vec<(Pass, String)>> {
    with_graph(env, method, |jit, _, mut graph| {
        let mut printer = Printer::new(jit.vm);
        let mut graphs = Vec::new();
        optimize::optimize(&mut graph, |pass, graph| {
            graphs.push((pass, printer.print(graph)));
        });
        Ok(graphs)
    })
}

/// Returns Cranelift's listing of the method's machine code, for a processor with no optional
/// extensions. Each call makes a code cache of its own, which is never freed.
///
/// # Panics
/// If the VM has no compiler.
pub fn machine_code(env: Env, method: &'static Method) -> io::Result<String> {
    with_graph(env, method, |jit, unit, mut graph| {
        let mut backend = Backend::baseline()?;
        let cache = CodeCache::new()?;
        let stubs = stubs::generate(&mut backend, &cache)?;
        let code_space = Box::leak(Box::new(CodeSpace {
            cache,
            stubs,
            sizes: SizeTable::default(),
        }));

        let flow = optimize::optimize(&mut graph, |_, _| {});
        lower::compile(graph, &flow, unit, &code_space.target(jit.vm), &mut backend)?;
        backend
            .assembly()
            .ok_or_else(|| io::Error::other("Cranelift made no listing"))
    })
}

/// Builds the method's graph and passes it to `body`. Meanwhile the calling thread counts as
/// blocked, so that a garbage collection does not wait for it. A collection does not wait for the
/// compiler's thread either.
fn with_graph<R>(
    env: Env,
    method: &'static Method,
    body: impl FnOnce(&'static Jit, CompilationUnit, Graph) -> io::Result<R> + Send,
) -> io::Result<R> {
    let jit = Jit::of(env.vm());
    let unit = CompilationUnit {
        method: Id(method),
        osr_pc: None,
    };
    let may_be_traced = false;
    env.thread().blocked(State::VmWait, || {
        let graph = build::build(jit.vm, unit, &jit.trap_history, jit.folded, may_be_traced)
            .ok_or_else(|| io::Error::other(format!("{method} cannot be compiled")))?;
        body(jit, unit, graph)
    })
}

//! **For minidvm's own crates only.** This module is not part of the public API. It exposes types
//! of the internal crates, and may change in any release.
//!
//! It holds the two steps that connect those crates into a VM: [`boot`] and [`start_program`].
//! [`Builder::build`](crate::Builder::build) takes both steps at once. The executable takes them
//! separately, for two reasons. Between the steps it installs the replacement methods that `--stub`
//! asks for. And its fork server boots one VM, and then forks a process that takes the second step
//! for each program. After the second step, each caller installs the inspector (`vm_inspect`) with
//! its own settings.

use std::io;
use std::ops::RangeInclusive;
use std::os::fd::RawFd;

use vm_interp::api::{Attached, Embedder, Env, Loader, Obj, Vm, VmOptions};
use vm_library::Program;

use crate::error::{Error, Result};

/// Whether this build includes the JIT compiler.
pub const HAS_JIT: bool = cfg!(feature = "jit");

/// The sizes that a Java stack may have. The class library does not boot with a smaller stack, and
/// in a larger one the offsets that locate frames could overflow.
pub const STACK_SIZES: RangeInclusive<usize> = 32 << 10..=1 << 30;

/// The limits that a heap may be given. The class library does not boot in a smaller heap, and a
/// 32-bit reference cannot address a larger one.
pub const HEAP_SIZES: RangeInclusive<usize> = 1 << 20..=4 << 30;

/// The greatest number of exceptions that a message lists when it follows a chain of causes. There
/// must be a limit, because the chain may be circular.
const MOST_CAUSES: usize = 8;

/// The settings of the JIT compiler.
#[derive(Clone, Copy, Default)]
pub struct JitSettings {
    /// The number of calls or loop iterations after which a method is compiled, if not the default.
    pub threshold: Option<u32>,
    /// Whether to write the names of compiled methods to the map file that Linux's `perf` reads.
    pub perf_map: bool,
}

/// Creates a VM and starts its class library. The calling thread becomes the VM's thread `main`,
/// and must have `native_stack` bytes of stack left. No other thread is started.
pub fn boot(
    options: VmOptions,
    embedder: &'static dyn Embedder,
    native_stack: usize,
) -> Result<Attached> {
    let vm = vm_library::new_vm(options, embedder)
        .map_err(|error| Error::Start(format!("cannot reserve memory for the heap: {error}")))?;
    let main = vm
        .attach(native_stack)
        .map_err(|error| Error::Start(format!("cannot make the main thread's stack: {error}")))?;

    main.with_env(|env| {
        vm_library::boot(env).map_err(|_| {
            let cause = describe_pending_exception(env);
            Error::Start(format!("the class library did not start: {cause}"))
        })
    })?;
    Ok(main)
}

/// Installs JNI and the JIT compiler in a VM that has booted, and gives the VM its program. Returns
/// the system class loader. The VM only interprets if `jit` is `None` or the build has no compiler.
pub fn start_program(
    env: Env,
    program: Program,
    jit: Option<JitSettings>,
) -> Result<&'static Loader> {
    vm_jni::install(env.vm());
    if let Some(settings) = jit {
        install_jit(env.vm(), settings).map_err(|error| Error::Start(error.to_string()))?;
    }
    vm_library::start_program(env, program)
        .map_err(|_| Error::Start(describe_pending_exception(env)))
}

#[cfg(feature = "jit")]
fn install_jit(vm: &'static Vm, settings: JitSettings) -> io::Result<()> {
    let options = vm_jit::JitOptions {
        threshold: settings.threshold,
        perf_map: settings.perf_map,
    };
    vm_jit::install(vm, options)
}

#[cfg(not(feature = "jit"))]
fn install_jit(_: &'static Vm, _: JitSettings) -> io::Result<()> {
    Ok(())
}

/// Creates the file from which Linux's `perf` reads the names of compiled methods, and returns its
/// file descriptor. Call this before entering a sandbox that forbids creating files. Returns `None`
/// if the build has no JIT compiler.
pub fn open_perf_map() -> io::Result<Option<RawFd>> {
    #[cfg(feature = "jit")]
    return vm_jit::open_perf_map().map(|file| Some(std::os::fd::AsRawFd::as_raw_fd(file)));
    #[cfg(not(feature = "jit"))]
    Ok(None)
}

/// Takes the thread's pending exception, and describes it and its causes on one line. This runs no
/// Java code, and therefore works in a VM that has failed to start.
pub fn describe_pending_exception(env: Env) -> String {
    let chain = env.take_exception().into_iter().flat_map(causes);
    let descriptions: Vec<String> = chain.map(describe).collect();
    descriptions.join(", caused by ")
}

/// Returns `exception` followed by its causes. It reads their fields, and runs no Java code.
pub fn causes(exception: Obj<'_>) -> impl Iterator<Item = Obj<'_>> {
    std::iter::successors(Some(exception), |&exception| cause_of(exception)).take(MOST_CAUSES)
}

fn cause_of(exception: Obj<'_>) -> Option<Obj<'_>> {
    // In an exception that has no cause, the field refers to the exception itself.
    let cause = exception.get("cause").object();
    cause.filter(|&cause| cause != exception)
}

fn describe(exception: Obj) -> String {
    match exception.get("detailMessage").object() {
        Some(message) => format!("{}: {}", exception.class(), message.text()),
        None => exception.class().to_string(),
    }
}

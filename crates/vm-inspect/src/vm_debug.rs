//! The natives of `dalvik.system.VMDebug` with which a program writes heap dumps and method traces.

use std::path::Path;

use vm_interp::api::{ClassNatives, Env, Obj, Result, errors, natives};

use crate::system::{self, describe};
use crate::trace::Client;
use crate::{Inspector, Settings};

const NATIVES: &[ClassNatives] = natives! {
    "dalvik/system/VMDebug" {
        "dumpHprofData" => dump_hprof_data,
        "startMethodTracing" => start_method_tracing,
        "stopMethodTracing" => stop_method_tracing,
        "isMethodTracingActive" => |env: Env| inspector(env).tracer.is_active(),
    }
};

/// The exception that Android throws when a trace cannot be written.
const TRACE_FAILURE: &str = "java/lang/RuntimeException";
/// The buffer size that Android uses when the program passes 0.
const DEFAULT_TRACE_BUFFER: usize = 8 << 20;
const SMALLEST_TRACE_BUFFER: i32 = 1024;
/// The flag `VMDebug.TRACE_COUNT_ALLOCS`, which also starts allocation counting.
const COUNT_ALLOCATIONS: i32 = 1;

/// Installs an inspector on a VM that has booted, in place of any earlier one, and registers the
/// natives of `VMDebug`.
pub fn install(env: Env, settings: Settings) -> &'static Inspector {
    if env.vm().sink().is_none() {
        env.vm().natives.register(NATIVES);
    }
    Inspector::install(env, settings)
}

fn inspector(env: Env) -> &'static Inspector {
    Inspector::of(env).expect("an inspector registers these natives")
}

/// Implements `VMDebug.dumpHprofData`. If `name` is null, the file is named after the current time
/// and the process id.
fn dump_hprof_data(env: Env, name: Option<Obj>) -> Result<()> {
    let by_time = || {
        format!(
            "heap-dump-tm{}-pid{}.hprof",
            system::since_1970().as_secs(),
            std::process::id()
        )
    };
    let name = name.map_or_else(by_time, Obj::text);
    let inspector = inspector(env);
    let written = inspector
        .files
        .write(name.as_ref(), &|out| inspector.write_heap_dump(env, out));
    written.map_err(|error| env.throw(errors::IO, describe(name.as_ref(), &error)))
}

/// Implements `VMDebug.startMethodTracing`. If the program already has a trace running, that one is
/// written first.
fn start_method_tracing(env: Env, name: String, buffer_size: i32, flags: i32) -> Result<()> {
    let buffer_size = match buffer_size {
        0 => DEFAULT_TRACE_BUFFER,
        SMALLEST_TRACE_BUFFER.. => buffer_size as usize,
        _ => {
            let message = format_args!("buffer size < {SMALLEST_TRACE_BUFFER}: {buffer_size}");
            return Err(env.throw(errors::ILLEGAL_ARGUMENT, message));
        }
    };

    let inspector = inspector(env);
    let path = Path::new(&name);
    inspector
        .files
        .check(path)
        .map_err(|error| env.throw(TRACE_FAILURE, describe(path, &error)))?;
    stop_method_tracing(env)?;
    if flags & COUNT_ALLOCATIONS != 0 {
        env.vm().heap.set_allocation_counting(env.thread(), true);
    }
    *inspector.program_trace.lock() = Some(path.to_owned());
    inspector.tracer.start(env, Client::Program, buffer_size);
    Ok(())
}

/// Implements `VMDebug.stopMethodTracing`. Writes the trace to its file.
fn stop_method_tracing(env: Env) -> Result<()> {
    inspector(env)
        .finish_program_trace(env)
        .map_err(|error| env.throw(TRACE_FAILURE, error))
}

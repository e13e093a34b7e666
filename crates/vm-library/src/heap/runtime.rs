//! The heap's methods of `java.lang.Runtime`, and `dalvik.system.VMRuntime`.

use std::time::Duration;

use vm_heap::{DATA_OFFSET, Reason, ShapeKind};
use vm_interp::{ClassNatives, Env, Obj, Result, errors, natives};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "java/lang/Runtime" {
        "gc" => gc,
        "maxMemory" => max_memory,
        "totalMemory" => total_memory,
        "freeMemory" => free_memory,
    }
    "java/lang/ref/ReferenceAccess" {
        "waitForReferenceProcessing" => enqueue_references,
        "runFinalization" => run_finalization,
    }
    "dalvik/system/VMRuntime" {
        "getTargetHeapUtilization" => target_utilization,
        "setTargetHeapUtilization" => set_target_utilization,
        "getMinimumHeapSize" => minimum_size,
        "setMinimumHeapSize" => set_minimum_size,
        "gcSoftReferences" => gc_soft_references,
        "runFinalizationSync" => run_finalization,
        "runFinalization" => run_finalization_for,
        "getFinalizerTimeoutMs" => finalizer_timeout_ms,
        "requestConcurrentGC" => request_concurrent_gc,
        "registerNativeAllocation" "(J)V" => register_native_allocation,
        "registerNativeFree" "(J)V" => register_native_free,
        "addressOf" => address_of,
        "trackExternalAllocation" => track_external_allocation,
        "trackExternalFree" => track_external_free,
        "getExternalBytesAllocated" => external_bytes,
        "startJitCompilation" => start_compilation,
        "disableJitCompilation" => disable_compilation,
    }
};

fn gc(env: Env) {
    env.vm().heap.collect(env.thread(), Reason::Explicit);
}

fn gc_soft_references(env: Env) {
    env.vm().heap.collect(env.thread(), Reason::BeforeOom);
}

fn request_concurrent_gc(env: Env) {
    env.vm().heap.request_concurrent_collection(env.thread());
}

fn max_memory(env: Env) -> i64 {
    env.vm().heap.usage().max_bytes as i64
}

fn total_memory(env: Env) -> i64 {
    env.vm().heap.usage().footprint_bytes as i64
}

fn free_memory(env: Env) -> i64 {
    let usage = env.vm().heap.usage();
    usage.footprint_bytes.saturating_sub(usage.allocated_bytes) as i64
}

fn enqueue_references(env: Env) -> bool {
    env.vm().heap.enqueue_references(env.thread())
}

fn run_finalization(env: Env) {
    env.vm().heap.run_finalization(env.thread(), None);
}

fn finalizer_timeout_ms(env: Env) -> i64 {
    env.vm()
        .heap
        .options()
        .finalizer_timeout
        .map_or(0, |limit| limit.as_millis() as i64)
}

fn run_finalization_for(env: Env, nanoseconds: i64) {
    let timeout = u64::try_from(nanoseconds)
        .ok()
        .filter(|&nanoseconds| nanoseconds > 0)
        .map(Duration::from_nanos);
    env.vm().heap.run_finalization(env.thread(), timeout);
}

fn target_utilization(env: Env) -> f32 {
    env.vm().heap.target_utilization()
}

fn set_target_utilization(env: Env, _: Obj, target: f32) -> Result<f32> {
    let refuse = || {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("utilization {target} is not between 0 and 1"),
        )
    };
    env.vm()
        .heap
        .set_target_utilization(target)
        .ok_or_else(refuse)
}

fn minimum_size(env: Env) -> i64 {
    env.vm().heap.minimum_size() as i64
}

fn set_minimum_size(env: Env, _: Obj, size: i64) -> i64 {
    env.vm().heap.set_minimum_size(size.max(0) as usize) as i64
}

fn track_external_allocation(env: Env, _: Obj, size: i64) -> Result<bool> {
    Ok(env
        .vm()
        .heap
        .track_external_allocation(env.thread(), byte_count(env, size)?))
}

fn track_external_free(env: Env, _: Obj, size: i64) -> Result<()> {
    byte_count(env, size).map(|bytes| env.vm().heap.track_external_free(env.thread(), bytes))
}

fn external_bytes(env: Env) -> i64 {
    env.vm().heap.usage().external_bytes as i64
}

fn register_native_allocation(env: Env, _: Obj, size: i64) -> Result<()> {
    byte_count(env, size).map(|bytes| {
        env.vm()
            .heap
            .register_native_allocation(env.thread(), bytes)
    })
}

fn register_native_free(env: Env, _: Obj, size: i64) -> Result<()> {
    byte_count(env, size).map(|bytes| env.vm().heap.register_native_free(bytes))
}

fn address_of(env: Env, _: Obj, array: Option<Obj>) -> Result<i64> {
    let Some(array) = array else { return Ok(0) };
    if array.class().shape().kind() != ShapeKind::PrimitiveArray {
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, "not a primitive array"));
    }
    // SAFETY: the array is live, and its elements start there.
    Ok(unsafe { env.memory().address(array.raw(), DATA_OFFSET) }.expose_provenance() as i64)
}

fn byte_count(env: Env, size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("negative size: {size}"),
        )
    })
}

fn start_compilation(env: Env) {
    env.vm()
        .compiler()
        .inspect(|compiler| compiler.set_enabled(true));
}

fn disable_compilation(env: Env) {
    env.vm()
        .compiler()
        .inspect(|compiler| compiler.set_enabled(false));
}

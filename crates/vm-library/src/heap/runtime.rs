//! The natives of `dalvik.system.VMRuntime`, and those of `java.lang.Runtime` that concern the
//! heap.

use std::time::Duration;

use vm_heap::{DATA_OFFSET, Reason, ShapeKind};
use vm_interp::api::{ClassNatives, Env, Obj, Result, errors, natives};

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

/// Implements `Runtime.gc`, which runs a collection and waits for it.
fn gc(env: Env) {
    env.vm().heap.collect(env.thread(), Reason::Explicit);
}

/// Implements `VMRuntime.gcSoftReferences`, which runs a collection that also clears soft
/// references.
fn gc_soft_references(env: Env) {
    env.vm().heap.collect(env.thread(), Reason::BeforeOom);
}

/// Implements `VMRuntime.requestConcurrentGC`, which asks for a collection without waiting for it.
fn request_concurrent_gc(env: Env) {
    env.vm().heap.request_concurrent_collection(env.thread());
}

/// Implements `Runtime.maxMemory`. Returns the size in bytes to which the heap may grow.
fn max_memory(env: Env) -> i64 {
    env.vm().heap.usage().max_bytes as i64
}

/// Implements `Runtime.totalMemory`. Returns the heap's current size in bytes.
fn total_memory(env: Env) -> i64 {
    env.vm().heap.usage().footprint_bytes as i64
}

/// Implements `Runtime.freeMemory`. Returns how many bytes of the heap's current size are not
/// allocated.
fn free_memory(env: Env) -> i64 {
    let usage = env.vm().heap.usage();
    usage.footprint_bytes.saturating_sub(usage.allocated_bytes) as i64
}

/// Implements `ReferenceAccess.waitForReferenceProcessing`. Enqueues the references that the
/// collector has cleared, and returns whether there were any.
fn enqueue_references(env: Env) -> bool {
    env.vm().heap.enqueue_references(env.thread())
}

/// Implements `ReferenceAccess.runFinalization` and `VMRuntime.runFinalizationSync`, which wait
/// until the pending finalizers have run.
fn run_finalization(env: Env) {
    env.vm().heap.run_finalization(env.thread(), None);
}

/// Implements `VMRuntime.getFinalizerTimeoutMs`. Returns how long one finalizer may run, or 0 if
/// there is no limit.
fn finalizer_timeout_ms(env: Env) -> i64 {
    env.vm()
        .heap
        .options()
        .finalizer_timeout
        .map_or(0, |limit| limit.as_millis() as i64)
}

/// Implements `VMRuntime.runFinalization`, which waits up to a timeout for the pending finalizers.
/// A timeout that is not positive means no limit.
fn run_finalization_for(env: Env, nanoseconds: i64) {
    let timeout = u64::try_from(nanoseconds)
        .ok()
        .filter(|&nanoseconds| nanoseconds > 0)
        .map(Duration::from_nanos);
    env.vm().heap.run_finalization(env.thread(), timeout);
}

/// Implements `VMRuntime.getTargetHeapUtilization`. Returns the fraction of the heap that live
/// objects should fill after a collection.
fn target_utilization(env: Env) -> f32 {
    env.vm().heap.target_utilization()
}

/// Implements `VMRuntime.setTargetHeapUtilization`. Sets the target fraction, and returns the
/// previous one.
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

/// Implements `VMRuntime.getMinimumHeapSize`. Returns the size in bytes below which the heap does
/// not shrink.
fn minimum_size(env: Env) -> i64 {
    env.vm().heap.minimum_size() as i64
}

/// Implements `VMRuntime.setMinimumHeapSize`. Sets the minimum size, and returns the previous one.
fn set_minimum_size(env: Env, _: Obj, size: i64) -> i64 {
    env.vm().heap.set_minimum_size(size.max(0) as usize) as i64
}

/// Implements `VMRuntime.trackExternalAllocation`. Counts memory outside the heap against the
/// heap's limit, and returns whether it fits.
fn track_external_allocation(env: Env, _: Obj, size: i64) -> Result<bool> {
    let bytes = byte_count(env, size)?;
    Ok(env.vm().heap.track_external_allocation(env.thread(), bytes))
}

/// Implements `VMRuntime.trackExternalFree`, which stops counting that much external memory.
fn track_external_free(env: Env, _: Obj, size: i64) -> Result<()> {
    let bytes = byte_count(env, size)?;
    env.vm().heap.track_external_free(env.thread(), bytes);
    Ok(())
}

/// Implements `VMRuntime.getExternalBytesAllocated`. Returns how much external memory is counted
/// against the heap's limit.
fn external_bytes(env: Env) -> i64 {
    env.vm().heap.usage().external_bytes as i64
}

/// Implements `VMRuntime.registerNativeAllocation`. Tells the collector that Java objects keep this
/// much more native memory alive, which may start a collection.
fn register_native_allocation(env: Env, _: Obj, size: i64) -> Result<()> {
    let bytes = byte_count(env, size)?;
    env.vm()
        .heap
        .register_native_allocation(env.thread(), bytes);
    Ok(())
}

/// Implements `VMRuntime.registerNativeFree`. Tells the collector that registered native memory has
/// been freed.
fn register_native_free(env: Env, _: Obj, size: i64) -> Result<()> {
    let bytes = byte_count(env, size)?;
    env.vm().heap.register_native_free(bytes);
    Ok(())
}

/// Implements `VMRuntime.addressOf`. Returns the address of the first element of a primitive array,
/// or 0 for null.
fn address_of(env: Env, _: Obj, array: Option<Obj>) -> Result<i64> {
    let Some(array) = array else { return Ok(0) };
    if array.class().shape().kind() != ShapeKind::PrimitiveArray {
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, "not a primitive array"));
    }
    // SAFETY: the handle keeps the array alive, and the elements of every array start at
    // `DATA_OFFSET`.
    Ok(unsafe { env.memory().address(array.raw(), DATA_OFFSET) }.expose_provenance() as i64)
}

/// Converts a size from Java code to a `usize`, or throws if it is negative.
fn byte_count(env: Env, size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("negative size: {size}"),
        )
    })
}

/// Implements `VMRuntime.startJitCompilation`, which enables the compiler if the VM has one.
fn start_compilation(env: Env) {
    if let Some(compiler) = env.vm().compiler() {
        compiler.set_enabled(true);
    }
}

/// Implements `VMRuntime.disableJitCompilation`, which disables the compiler if the VM has one.
fn disable_compilation(env: Env) {
    if let Some(compiler) = env.vm().compiler() {
        compiler.set_enabled(false);
    }
}

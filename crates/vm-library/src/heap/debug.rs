//! The allocation counters and limits of `dalvik.system.VMDebug`. The crate `vm-inspect` implements
//! that class's heap dumps and method traces.
//!
//! `VMDebug` names each counter by one bit of an `int`, its `KIND_*` constant. The low 16 bits name
//! global counters, and the high 16 bits name the same counters of the calling thread.

use std::time::Duration;

use nix::time::ClockId;
use vm_heap::{Counter, CounterOwner};
use vm_interp::api::{ClassNatives, ClassRef, Env, Result, errors, natives};

pub(super) const NATIVES: &[ClassNatives] = natives! {
    "dalvik/system/VMDebug" {
        "startAllocCounting" => start_counting,
        "stopAllocCounting" => stop_counting,
        "getAllocCount" => count,
        "resetAllocCount" => reset_counts,
        "setAllocationLimit" => set_thread_limit,
        "setGlobalAllocationLimit" => set_global_limit,
        "countInstancesOfClass" => count_instances,
        "getLoadedClassCount" => loaded_class_count,
        "threadCpuTimeNanos" => thread_cpu_time,
    }
};

/// The allocation limit that allows any number of allocations.
const NO_LIMIT: i32 = -1;
/// The `KIND_THREAD_*` bits lie this far above the `KIND_GLOBAL_*` bits.
const THREAD_SHIFT: u32 = 16;

/// Returns the counter that the `KIND_*` bit at position `bit` names, if the heap keeps it.
fn counter_for_bit(bit: u32) -> Option<(CounterOwner, Counter)> {
    let owner = if bit < THREAD_SHIFT {
        CounterOwner::Heap
    } else {
        CounterOwner::CallingThread
    };
    let counter = match bit % THREAD_SHIFT {
        0 => Counter::AllocatedObjects,
        1 => Counter::AllocatedBytes,
        2 => Counter::FreedObjects,
        3 => Counter::FreedBytes,
        4 => Counter::GcInvocations,
        12 => Counter::ExternalObjects,
        13 => Counter::ExternalBytes,
        14 => Counter::ExternalFreedObjects,
        15 => Counter::ExternalFreedBytes,
        _ => return None,
    };
    Some((owner, counter))
}

/// Implements `VMDebug.startAllocCounting`, which turns the allocation counters on.
fn start_counting(env: Env) {
    env.vm().heap.set_allocation_counting(env.thread(), true);
}

/// Implements `VMDebug.stopAllocCounting`, which turns the allocation counters off.
fn stop_counting(env: Env) {
    env.vm().heap.set_allocation_counting(env.thread(), false);
}

/// Implements `VMDebug.getAllocCount`. Returns the counter that one of the `KIND_*` constants
/// selects. A counter that the heap does not keep reads as 0.
fn count(env: Env, kind: i32) -> Result<i32> {
    if kind.count_ones() != 1 {
        return Err(env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("{kind:#x} is not one kind of count"),
        ));
    }

    let Some((owner, counter)) = counter_for_bit(kind.trailing_zeros()) else {
        return Ok(0);
    };
    Ok(env.vm().heap.allocation_count(env.thread(), owner, counter) as i32)
}

/// Implements `VMDebug.resetAllocCount`, which zeroes the counters in a mask of `KIND_*` constants.
fn reset_counts(env: Env, kinds: i32) {
    let bits = (0..i32::BITS).filter(|bit| kinds >> bit & 1 != 0);
    for (owner, counter) in bits.filter_map(counter_for_bit) {
        env.vm()
            .heap
            .reset_allocation_count(env.thread(), owner, counter);
    }
}

/// Implements `VMDebug.setAllocationLimit`. Allows this thread `limit` more allocations, or any
/// number if `limit` is negative. Returns how many were left under the previous limit, or -1.
fn set_thread_limit(env: Env, limit: i32) -> i32 {
    env.vm()
        .heap
        .set_thread_allocation_limit(env.thread(), limit)
}

/// Implements `VMDebug.setGlobalAllocationLimit`. A limit of 0 makes allocation fail on every
/// thread, and -1 removes the limit. Returns the previous limit.
fn set_global_limit(env: Env, limit: i32) -> Result<i32> {
    if !matches!(limit, 0 | NO_LIMIT) {
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, "the global limit must be 0 or -1"));
    }

    let was_forbidden = env
        .vm()
        .heap
        .set_global_allocation_limit(env.thread(), limit == 0);
    Ok(if was_forbidden { 0 } else { NO_LIMIT })
}

/// Implements `VMDebug.countInstancesOfClass`. Counts the objects of class `wanted`, including
/// those of its subtypes if `assignable` is set.
fn count_instances(env: Env, wanted: ClassRef, assignable: bool) -> i64 {
    let mut count = 0;
    env.vm().heap.inspect(env.thread(), None, |view| {
        view.for_each_object(|object| {
            // SAFETY: no object dies while the view exists.
            let class = unsafe { env.borrow(object) }.class();
            if class == wanted || (assignable && class.is_subtype_of(wanted)) {
                count += 1;
            }
        });
    });
    count
}

/// Implements `VMDebug.getLoadedClassCount`, which counts the classes of all loaders.
fn loaded_class_count(env: Env) -> i32 {
    env.vm().loaded_classes().len() as i32
}

/// Implements `VMDebug.threadCpuTimeNanos`. Returns the processor time that this thread has used.
/// As on Android, it returns -1 if the kernel has no such clock.
fn thread_cpu_time(_: Env) -> i64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID
        .now()
        .map_or(-1, |time| Duration::from(time).as_nanos() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_names_a_counter_of_the_heap_or_of_the_thread() {
        assert_eq!(
            counter_for_bit(0),
            Some((CounterOwner::Heap, Counter::AllocatedObjects))
        );
        assert_eq!(
            counter_for_bit(1),
            Some((CounterOwner::Heap, Counter::AllocatedBytes))
        );
        assert_eq!(
            counter_for_bit(16),
            Some((CounterOwner::CallingThread, Counter::AllocatedObjects))
        );
        assert_eq!(counter_for_bit(5), None);
    }
}

//! `dalvik.system.VMDebug`'s counters and limits. Its dumps and traces are `vm-inspect`'s.

use std::time::Duration;

use nix::time::ClockId;
use vm_interp::{Class, ClassNatives, Env, Result, errors, natives};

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

const NO_LIMIT: i32 = -1;

fn start_counting(env: Env) {
    env.vm().heap.set_allocation_counting(env.thread(), true);
}

fn stop_counting(env: Env) {
    env.vm().heap.set_allocation_counting(env.thread(), false);
}

fn count(env: Env, kind: i32) -> Result<i32> {
    let refuse = || {
        env.throw(
            errors::ILLEGAL_ARGUMENT,
            format_args!("{kind:#x} is not one kind of count"),
        )
    };
    env.vm()
        .heap
        .allocation_count(env.thread(), kind)
        .ok_or_else(refuse)
}

fn reset_counts(env: Env, kinds: i32) {
    env.vm().heap.reset_allocation_counts(env.thread(), kinds);
}

fn set_thread_limit(env: Env, limit: i32) -> i32 {
    env.vm()
        .heap
        .set_thread_allocation_limit(env.thread(), limit)
}

fn set_global_limit(env: Env, limit: i32) -> Result<i32> {
    if !matches!(limit, 0 | NO_LIMIT) {
        return Err(env.throw(errors::ILLEGAL_ARGUMENT, "the global limit must be 0 or -1"));
    }
    Ok(
        if env
            .vm()
            .heap
            .set_global_allocation_limit(env.thread(), limit == 0)
        {
            0
        } else {
            NO_LIMIT
        },
    )
}

fn count_instances(env: Env, wanted: &'static Class, assignable: bool) -> i64 {
    let mut count = 0;
    env.vm().heap.inspect(env.thread(), None, |view| {
        view.for_each_object(|object| {
            // SAFETY: no object dies while the view exists.
            let class = unsafe { env.borrow(object) }.class();
            count += i64::from(if assignable {
                class.is_subtype_of(wanted)
            } else {
                class == wanted
            });
        });
    });
    count
}

fn loaded_class_count(env: Env) -> i32 {
    env.vm().loaded_classes().len() as i32
}

/// As on Android, -1 if the kernel has no such clock.
fn thread_cpu_time(_: Env) -> i64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID
        .now()
        .map_or(-1, |time| Duration::from(time).as_nanos() as i64)
}

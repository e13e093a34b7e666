//! Tests of the steps that a failing allocation takes, and of growth, trimming, external memory and
//! allocation limits.

use std::time::Duration;

use super::fake::{Thread, booted, unchecked};
use crate::*;

const MB: usize = 1 << 20;

/// Returns the options of a heap that starts small and never collects concurrently.
fn stop_the_world() -> HeapOptions {
    HeapOptions {
        start_size: MB,
        concurrent: false,
        ..unchecked()
    }
}

/// Returns the names of the heap events, such as collections and growth, that were recorded since
/// the last call of this function.
fn logged_steps(thread: &Thread) -> String {
    let log = std::mem::take(&mut thread.vm.record.lock().log);
    log.join(" ")
}

#[test]
fn an_allocation_stops_at_the_first_step_that_satisfies_it() {
    let thread = booted(stop_the_world());
    thread.bytes(6 * MB).unwrap();
    assert_eq!(logged_steps(&thread), "");
    thread.bytes(6 * MB).unwrap();
    assert_eq!(logged_steps(&thread), "GC_FOR_ALLOC");
    thread.keep(0, thread.bytes(40 * MB).unwrap());
    assert_eq!(logged_steps(&thread), "GC_FOR_ALLOC GC_FOR_ALLOC Grow");
    assert_eq!(thread.bytes(40 * MB), Err(AllocError::OutOfMemory));
    assert_eq!(
        logged_steps(&thread),
        "GC_FOR_ALLOC GC_FOR_ALLOC Forcing GC_BEFORE_OOM Out"
    );
    assert_eq!(thread.bytes(64 * MB), Err(AllocError::OutOfMemory));
    assert_eq!(logged_steps(&thread), "Huge Forcing GC_BEFORE_OOM Out");
    assert_eq!(thread.vm.heap.usage().failed_allocations, 2);
}

#[test]
fn small_objects_can_fill_the_whole_heap() {
    let thread = booted(HeapOptions {
        max_size: 4 * MB,
        ..unchecked()
    });
    while let Ok(link) = unsafe {
        thread
            .vm
            .heap
            .allocate_array(&thread, thread.vm.classes.array, 4)
    } {
        thread.store(link, DATA_OFFSET, thread.root(0).get());
        thread.keep(0, link);
    }
    assert!((4 * MB - 1024..=4 * MB).contains(&thread.vm.heap.usage().allocated_bytes));
    thread.root(0).set(None);
    thread.bytes(3 * MB).unwrap();
}

#[test]
fn the_footprint_follows_the_target_utilization() {
    let thread = booted(stop_the_world());
    thread.keep(0, thread.bytes(24 * MB - DATA_OFFSET).unwrap());
    let footprint = || {
        thread
            .collect(Reason::Explicit, Scope::Full)
            .usage
            .footprint_bytes
    };
    assert_eq!(footprint(), 48 * MB);
    assert_eq!(thread.vm.heap.set_target_utilization(0.75), Some(0.5));
    assert_eq!(footprint(), 32 * MB);
    assert_eq!(thread.vm.heap.set_target_utilization(1.0), None);
    thread.vm.heap.set_minimum_size(50 * MB);
    assert_eq!(footprint(), 50 * MB);
}

#[test]
fn trimmed_pages_come_back_zeroed() {
    let thread = booted(HeapOptions {
        trim_delay: Duration::ZERO,
        ..unchecked()
    });
    let data = |array| unsafe { thread.vm.heap.memory().address(array, DATA_OFFSET) };
    let first = thread.bytes(4 * MB).unwrap();
    unsafe { data(first).write_bytes(1, 4 * MB) };
    thread.collect(Reason::Explicit, Scope::Full);
    thread.await_record(|record| record.trimmed_bytes >= 4 * MB);
    assert_eq!(thread.bytes(4 * MB), Ok(first));
    assert!(
        unsafe { std::slice::from_raw_parts(data(first), 4 * MB) }
            .iter()
            .all(|&byte| byte == 0)
    );
}

#[test]
fn external_memory_shares_the_maximum() {
    let thread = booted(stop_the_world());
    let heap = &thread.vm.heap;
    assert!(!heap.track_external_allocation(&thread, 65 * MB));
    assert_eq!(logged_steps(&thread), "");
    assert!(heap.track_external_allocation(&thread, 48 * MB));
    assert_eq!(logged_steps(&thread), "GC_EXTERNAL_ALLOC");
    assert!(thread.bytes(20 * MB).is_err());
    heap.track_external_free(&thread, 100 * MB);
    assert_eq!(heap.usage().external_bytes, 0);
    assert!(thread.bytes(20 * MB).is_ok());
}

#[test]
fn native_memory_starts_a_collection_only_when_it_piles_up() {
    let thread = booted(stop_the_world());
    let heap = &thread.vm.heap;
    for _ in 0..10 {
        heap.register_native_allocation(&thread, 20 * MB);
        heap.register_native_free(20 * MB);
    }
    assert_eq!(logged_steps(&thread), "");
    for _ in 0..3 {
        heap.register_native_allocation(&thread, 20 * MB);
    }
    assert_eq!(logged_steps(&thread), "GC_EXTERNAL_ALLOC");
}

#[test]
fn a_limit_refuses_one_allocation_and_is_lifted() {
    let thread = booted(unchecked());
    let errors = || [(); 4].map(|()| thread.bytes(1).err());
    assert_eq!(thread.vm.heap.set_thread_allocation_limit(&thread, 2), -1);
    assert_eq!(errors(), [None, None, Some(AllocError::ThreadLimit), None]);
    assert!(!thread.vm.heap.set_global_allocation_limit(&thread, true));
    assert_eq!(errors(), [Some(AllocError::GlobalLimit), None, None, None]);
}

#[test]
fn counters_move_only_while_counting() {
    let thread = booted(unchecked());
    for counting in [false, true, false] {
        thread.vm.heap.set_allocation_counting(&thread, counting);
        for _ in 0..10 {
            thread.pair();
        }
    }
    let count = |owner, counter| thread.vm.heap.allocation_count(&thread, owner, counter);
    assert_eq!(count(CounterOwner::Heap, Counter::AllocatedObjects), 10);
    assert_eq!(count(CounterOwner::Heap, Counter::AllocatedBytes), 160);
    assert_eq!(
        count(CounterOwner::CallingThread, Counter::AllocatedObjects),
        10
    );
}

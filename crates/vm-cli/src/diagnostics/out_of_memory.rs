//! Tells the user which option to raise when an `OutOfMemoryError` goes uncaught.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use vm_interp::{Obj, Vm, errors};

use crate::launch::causes;
use crate::messages;

/// How the messages begin of the errors that `--heap-max` causes: for objects, and for direct buffers.
const HEAP_MESSAGES: [&str; 2] = ["Java heap space", "Cannot reserve"];

pub fn advise_on_out_of_memory(vm: &'static Vm, is_sandboxed: bool) {
    let has_spoken = AtomicBool::new(false);
    vm.after_uncaught_exception(move |thrown| {
        if let Some(advice) = out_of_memory_advice(thrown, is_sandboxed)
            && !has_spoken.swap(true, Relaxed)
        {
            thrown.env().blocking(|| messages::complain(advice));
        }
    });
}

/// `None` unless `thrown`, or one of its causes, is an `OutOfMemoryError` that an option can help with.
pub fn out_of_memory_advice(thrown: Obj, is_sandboxed: bool) -> Option<String> {
    let error = causes(thrown).find(|cause| cause.class().is_boot_class(errors::OUT_OF_MEMORY))?;
    let message = error
        .get("detailMessage")
        .object()
        .map(Obj::text)
        .unwrap_or_default();
    if HEAP_MESSAGES.iter().any(|start| message.starts_with(start)) {
        let megabytes = thrown.env().vm().heap.options().max_size as f64 / f64::from(1 << 20);
        return Some(format!(
            "the program needs more than its heap of {megabytes}m; --heap-max sets a larger one"
        ));
    }
    is_sandboxed.then(|| {
        "the sandbox limits memory outside the heap; --sandbox-memory raises that limit".to_owned()
    })
}

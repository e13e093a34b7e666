//! Tells the user which option to raise when an `OutOfMemoryError` goes uncaught.

use minidvm::internal::causes;
use vm_interp::api::{Obj, errors};

/// The prefixes of the `OutOfMemoryError` messages that mean `--heap-max` was reached. The first is
/// used for objects, and the second for direct buffers.
const HEAP_MESSAGES: [&str; 2] = ["Java heap space", "Cannot reserve"];

/// Returns advice on which option to raise. Returns `None` unless `thrown`, or one of its causes,
/// is an `OutOfMemoryError` that an option can help with.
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

    if is_sandboxed {
        let advice =
            "the sandbox limits memory outside the heap; --sandbox-memory raises that limit";
        return Some(advice.to_owned());
    }
    None
}

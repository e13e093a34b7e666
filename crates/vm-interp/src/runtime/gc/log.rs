//! Writes the collector's events to the VM's log.
//!
//! The wording follows Dalvik's, so that tools written for Android can read it.

use vm_heap::{Collection, Event};

use crate::meta::Selector;
use crate::runtime::Env;

const KB: usize = 1 << 10;
const MB: usize = 1 << 20;

/// Logs `event`. The *heap worker* is the thread that runs finalizers and enqueues cleared
/// references. A warning that it is stuck ("wedged") is always logged. Other events are logged only
/// if the GC log is turned on.
pub(super) fn print(env: Env, event: &Event<'_>) {
    let line = match *event {
        Event::SlowWorker {
            spent,
            object,
            finalizing,
            wedged,
        } => {
            // SAFETY: the heap keeps the object that the worker is processing as a root.
            let class = unsafe { env.local(object) }.class();
            let name = if finalizing { "finalize" } else { "enqueue" };
            let declaring = class
                .resolve_method(Selector::text(name, "()V"))
                .map_or(class, |method| method.class());
            let verdict = if wedged { "is" } else { "may be" };
            Some(format!(
                "HeapWorker {verdict} wedged: {}ms spent inside {declaring}.{name}()V",
                spent.as_millis()
            ))
        }
        _ if env.vm().options().log_gc => event_line(event),
        _ => None,
    };
    if let Some(line) = line {
        env.vm().log(&line);
    }
}

/// Returns the event's line in the GC log, if it has one.
fn event_line(event: &Event<'_>) -> Option<String> {
    Some(match *event {
        Event::Collected(collection) => collection_line(collection),
        Event::Waited(time) => format!("WAIT_FOR_CONCURRENT_GC blocked {}ms", time.as_millis()),
        Event::RecursiveCollection => "Attempted recursive GC".into(),
        Event::HugeAllocation { bytes } => format!("Huge allocation of {bytes} bytes"),
        Event::Grew { footprint, bytes } => {
            let megabytes = format!("{}.{:03}", footprint / MB, footprint % MB * 1000 / MB);
            format!("Grow heap (frag case) to {megabytes}MB for {bytes}-byte allocation")
        }
        Event::ClearingSoftReferences { bytes } => {
            format!("Forcing collection of SoftReferences for {bytes}-byte allocation")
        }
        Event::OutOfMemory { bytes } => format!("Out of memory on a {bytes}-byte allocation."),
        Event::CollectionEntered
        | Event::CollectionLeft
        | Event::SlowWorker { .. }
        | Event::ObjectDeleted { .. }
        | Event::ObjectMoved { .. }
        | Event::Trimmed { .. } => return None,
    })
}

/// Returns the line for a collection, such as `GC_CONCURRENT freed 2048K, 75% free 4096K/16384K,
/// paused 1ms+2ms, total 9ms`.
fn collection_line(collection: &Collection) -> String {
    let allocated = collection.usage.allocated_bytes;
    let footprint = collection.usage.footprint_bytes;
    let freed = if (1..KB).contains(&collection.freed_bytes) {
        "<1".into()
    } else {
        (collection.freed_bytes / KB).to_string()
    };
    let pauses: Vec<String> = collection
        .pauses
        .iter()
        .map(|pause| format!("{}ms", pause.as_millis()))
        .collect();
    format!(
        "{} freed {freed}K, {}% free {}K/{}K, paused {}, total {}ms",
        collection.reason.name(),
        100 - 100 * allocated / footprint,
        allocated / KB,
        footprint / KB,
        pauses.join("+"),
        collection.total.as_millis()
    )
}

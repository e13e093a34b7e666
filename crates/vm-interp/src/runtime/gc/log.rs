//! Writes the collector's events to the VM's log.

use vm_heap::Event;

use crate::meta::Selector;
use crate::runtime::Env;

/// Logs `event`. A warning that the heap worker, the thread that runs finalizers, is stuck is
/// always logged. Other events are logged only if the GC log is turned on.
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
        _ if env.vm().options().log_gc => event.log_line(),
        _ => None,
    };
    if let Some(line) = line {
        env.vm().log(&line);
    }
}

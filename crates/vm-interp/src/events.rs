//! The seam through which diagnostics watch the VM.

use parking_lot::RwLock;

use crate::{Env, Vm};

/// Each method is called on the thread that caused the event.
pub trait EventSink: Sync {
    /// Comes after the event's line in the GC log. Other threads may be suspended by this one, as the event's
    /// documentation says, so the sink must not allocate on the heap, run Java code or change the thread's state.
    fn heap_event(&self, _env: Env, _event: &vm_heap::Event<'_>) {}
}

#[derive(Default)]
pub(crate) struct Sinks(RwLock<Vec<&'static dyn EventSink>>);

impl Sinks {
    /// The lock is not held meanwhile, for a sink may cause further events.
    pub fn each(&self, mut notify: impl FnMut(&dyn EventSink)) {
        let mut index = 0;
        while let Some(sink) = self.get(index) {
            notify(sink);
            index += 1;
        }
    }

    fn get(&self, index: usize) -> Option<&'static dyn EventSink> {
        self.0.read().get(index).copied()
    }
}

impl Vm {
    pub fn add_sink(&self, sink: &'static dyn EventSink) {
        self.sinks.0.write().push(sink);
    }
}

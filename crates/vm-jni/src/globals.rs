//! The global and weak global references, which all threads of a VM share.

use parking_lot::Mutex;
use vm_heap::{RootKind, RootSlot};
use vm_interp::api::Vm;
use vm_interp::raw::RootTable;

use crate::references::Table;

/// The two tables of references that belong to no thread.
#[derive(Default)]
pub struct Globals {
    /// The global references, which keep their objects alive.
    pub strong: Mutex<Table>,
    /// The weak global references, which are cleared when their objects die.
    pub weak: Mutex<Table>,
}

impl Globals {
    /// Returns the tables of `vm`.
    pub fn of(vm: &Vm) -> &'static Globals {
        vm.extension()
    }
}

// SAFETY: only live objects are stored in the slots. `visit` passes every strong slot to the
// collector, and `sweep` clears each weak slot whose object has died.
unsafe impl RootTable for Globals {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for root in self.strong.lock().roots() {
            visit(root, RootKind::JniGlobal);
        }
    }

    fn sweep(&self, survives: &mut dyn FnMut(&RootSlot) -> bool) {
        for root in self.weak.lock().roots() {
            if !survives(root) {
                root.set(None);
            }
        }
    }
}

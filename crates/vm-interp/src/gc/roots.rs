//! The one walk of the roots.

use std::ops::ControlFlow;

use parking_lot::Mutex;
use vm_heap::{MonitorCounts, RootKind, RootSlot};

use crate::{Obj, Thread, Vm};

/// References that another crate keeps outside the heap. Both methods run with threads suspended.
pub trait RootTable: Sync {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind));

    /// Shows `survives` each weak entry, and drops those that it rejects.
    fn sweep(&self, _survives: &mut dyn FnMut(&RootSlot) -> bool) {}
}

#[derive(Default)]
pub(crate) struct Roots {
    pub out_of_memory: RootSlot,
    pub out_of_memory_message: RootSlot,
    pub stack_overflow: RootSlot,
    permanent: Mutex<Vec<&'static RootSlot>>,
    tables: Mutex<Vec<&'static dyn RootTable>>,
}

impl Vm {
    /// A slot that is a root from now on.
    pub fn permanent_root(&'static self, object: Option<Obj>) -> &'static RootSlot {
        let slot = self.metadata().store(RootSlot::new(object.map(Obj::raw)));
        self.roots.permanent.lock().push(slot);
        slot
    }

    pub fn add_root_table(&self, table: &'static dyn RootTable) {
        self.roots.tables.lock().push(table);
    }

    /// # Safety
    /// Every thread but the caller must be suspended.
    pub(super) unsafe fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for thread in self.threads.snapshot() {
            // SAFETY: by the contract.
            unsafe { thread.visit_own_roots(visit) };
        }
        self.visit_global_roots(visit);
    }

    pub(super) fn sweep_weak_tables(
        &self,
        survives: &mut dyn FnMut(&RootSlot) -> bool,
    ) -> MonitorCounts {
        self.interned.sweep(survives);
        self.roots
            .tables
            .lock()
            .iter()
            .for_each(|table| table.sweep(survives));
        self.monitors.sweep(survives)
    }

    fn visit_global_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        let Roots {
            out_of_memory,
            out_of_memory_message,
            stack_overflow,
            permanent,
            tables,
        } = &self.roots;
        let fixed = [
            out_of_memory,
            out_of_memory_message,
            stack_overflow,
            &self.system_thread_group,
        ];
        fixed
            .into_iter()
            .chain(permanent.lock().iter().copied())
            .for_each(|slot| visit(slot, RootKind::VmInternal));
        self.classes
            .visit_mirrors(|slot| visit(slot, RootKind::Class));
        self.interned
            .visit_literals(|slot| visit(slot, RootKind::InternedString));
        tables.lock().iter().for_each(|table| table.visit(visit));
    }
}

impl Thread {
    /// # Safety
    /// This must be the calling thread, or else suspended.
    unsafe fn visit_own_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        let thread = u32::from(self.id);
        visit(&self.peer, RootKind::ThreadObject { thread });
        visit(&self.exception, RootKind::Local { thread });
        visit(&self.awaited, RootKind::Monitor { thread });
        self.counted_locks
            .visit(|slot| visit(slot, RootKind::Monitor { thread }));
        let mut depth = 0;
        // SAFETY: by the contract.
        unsafe {
            self.scope
                .get()
                .visit_handles(|slot| visit(slot, RootKind::Local { thread }));
            self.walk_frames(|frame| {
                frame.visit_roots(&mut |slot| visit(slot, RootKind::Frame { thread, depth }));
                depth += 1;
                ControlFlow::<()>::Continue(())
            });
        }
    }
}

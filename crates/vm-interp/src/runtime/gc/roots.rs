//! The one walk of the roots.

use std::ops::ControlFlow;

use parking_lot::Mutex;
use vm_heap::{MonitorCounts, RootKind, RootSlot};

use crate::runtime::{Env, Obj, Thread, Vm};

/// References that another crate keeps outside the heap. Both methods run with threads suspended.
///
/// # Safety
/// Each slot that the table shows must be null or hold an object that was live when it was stored,
/// and the table must show it in every collection from then on.
pub unsafe trait RootTable: Sync {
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
    /// Returns a root that keeps `object`, or whatever replaces it, alive for the life of the VM.
    pub fn permanent_root(&'static self, object: Option<Obj>) -> &'static Root {
        let root = self.metadata().store(Root {
            slot: RootSlot::default(),
            vm: self,
        });
        root.set(object);
        self.roots.permanent.lock().push(&root.slot);
        root
    }

    /// Returns a slot that is a root from now on, for a record that cannot name [`Root`].
    pub(crate) fn permanent_slot(&'static self, object: Option<Obj>) -> &'static RootSlot {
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

/// A place outside the heap that keeps an object alive. [`Vm::permanent_root`] makes one.
pub struct Root {
    slot: RootSlot,
    vm: &'static Vm,
}

impl Root {
    /// Returns a handle for the object.
    ///
    /// # Panics
    /// If `env` belongs to another VM.
    pub fn get<'e>(&self, env: Env<'e>) -> Option<Obj<'e>> {
        assert!(std::ptr::eq(env.vm(), self.vm), "a root of another VM");
        env.read_own_slot(&self.slot)
    }

    /// Replaces the object.
    ///
    /// # Panics
    /// If `object` belongs to another VM.
    pub fn set(&self, object: Option<Obj>) {
        assert!(
            object.is_none_or(|object| object.belongs_to(self.vm)),
            "an object of another VM"
        );
        self.slot.set(object.map(Obj::raw));
    }
}

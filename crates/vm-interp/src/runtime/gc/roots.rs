//! Root enumeration: the walk over every reference that is held outside the heap.
//!
//! The collector starts marking from these *roots*, and the heap verifier and heap dumps use the
//! same walk. There are three groups:
//!
//! - Each thread has its `java.lang.Thread`, its pending exception, the objects that it locks, its
//!   handles (the references that Rust code holds), and the references in its frames.
//! - The VM has its prebuilt errors, permanent roots, string literals, and the mirror (the
//!   `java.lang.Class` object) of each class.
//! - Other crates register a [`RootTable`], for example for JNI's global references.
//!
//! The walk is *precise*: it never mistakes a number for a reference. That is possible because it
//! runs only while the other threads are stopped at safepoints, where each frame can tell which of
//! its registers hold references. For example, while `main` is blocked in a native method, the walk
//! finds that method's handles and arguments, and then the live registers of `main`.
//!
//! *Weak tables*, such as the table of monitors, are not roots. They are swept after marking, and
//! lose the entries whose objects have died.

use std::ops::ControlFlow;

use parking_lot::Mutex;
use vm_heap::{MonitorCounts, RootKind, RootSlot};

use crate::runtime::{Env, Obj, Thread, Vm};

/// A table of references that another crate keeps outside the heap. Both methods run with the other
/// threads suspended.
///
/// # Safety
/// Each slot that the table visits must be null or hold an object that was live when it was stored,
/// and the table must visit that slot in every collection from then on.
pub unsafe trait RootTable: Sync {
    /// Visits each strong entry.
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind));

    /// Passes each weak entry to `survives`, and drops the entries for which it returns false.
    fn sweep(&self, _survives: &mut dyn FnMut(&RootSlot) -> bool) {}
}

/// The roots that belong to the VM as a whole.
#[derive(Default)]
pub(crate) struct Roots {
    /// The prebuilt error that is thrown when there is no memory to make a new one.
    pub out_of_memory: RootSlot,
    /// The prebuilt message for an `OutOfMemoryError`.
    pub out_of_memory_message: RootSlot,
    /// The prebuilt error that is thrown when there is no stack to make a new one.
    pub stack_overflow: RootSlot,
    /// The slots that [`Vm::permanent_root`] and [`Vm::permanent_slot`] have made.
    permanent: Mutex<Vec<&'static RootSlot>>,
    /// The tables that other crates have registered.
    tables: Mutex<Vec<&'static dyn RootTable>>,
}

impl Vm {
    /// Returns a new root that holds `object`. The root lasts as long as the VM, and [`Root::set`]
    /// can put another object in it.
    pub fn permanent_root(&'static self, object: Option<Obj>) -> &'static Root {
        let root = self.metadata().store(Root {
            slot: RootSlot::default(),
            vm: self,
        });
        root.set(object);
        self.roots.permanent.lock().push(&root.slot);
        root
    }

    /// Returns a slot that is a root for the life of the VM. It is for the records in `meta`, a
    /// lower layer that cannot use the type [`Root`].
    pub(crate) fn permanent_slot(&'static self, object: Option<Obj>) -> &'static RootSlot {
        let slot = self.metadata().store(RootSlot::new(object.map(Obj::raw)));
        self.roots.permanent.lock().push(slot);
        slot
    }

    /// Includes `table` in every later walk of the roots.
    pub fn add_root_table(&self, table: &'static dyn RootTable) {
        self.roots.tables.lock().push(table);
    }

    /// Visits every root of every thread and of the VM.
    ///
    /// # Safety
    /// Every thread but the caller must be suspended.
    pub(super) unsafe fn visit_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for thread in self.threads.snapshot() {
            // SAFETY: the caller has promised that each thread is suspended or is the calling one.
            unsafe { thread.visit_own_roots(visit) };
        }
        self.visit_global_roots(visit);
    }

    /// Drops the entries of dead objects from every weak table, and returns how many monitors were
    /// kept and freed.
    pub(super) fn sweep_weak_tables(
        &self,
        survives: &mut dyn FnMut(&RootSlot) -> bool,
    ) -> MonitorCounts {
        self.interned.sweep(survives);
        for table in self.roots.tables.lock().iter() {
            table.sweep(survives);
        }
        self.monitors.sweep(survives)
    }

    /// Visits the roots that belong to no thread.
    fn visit_global_roots(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        // Every field is named here, so that the compiler complains if a new one is not visited.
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
        for slot in fixed {
            visit(slot, RootKind::VmInternal);
        }
        for slot in permanent.lock().iter() {
            visit(slot, RootKind::VmInternal);
        }

        self.classes
            .visit_mirrors(|slot| visit(slot, RootKind::Class));
        self.interned
            .visit_literals(|slot| visit(slot, RootKind::InternedString));
        for table in tables.lock().iter() {
            table.visit(visit);
        }
    }
}

impl Thread {
    /// Visits the roots that belong to this thread.
    ///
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
        // SAFETY: the caller has promised that this thread is suspended or is the calling one, so
        // its scopes and frames cannot change during the walk.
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

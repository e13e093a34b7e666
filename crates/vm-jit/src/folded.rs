//! Keeps alive the objects that the compiler has *folded*: read from final fields at compile time,
//! and turned into constants.
//!
//! Such a field normally holds its object for good, but reflection, `Unsafe` and JNI can overwrite
//! it. Compiled code then still has the old object's address, in its instructions or in its
//! deoptimisation tables, and code is never freed. The old object therefore becomes a root. While
//! the field still holds the object, this table does not report it, so that a heap dump shows the
//! field as what keeps the object alive.
//!
//! Every other constant object is already a permanent root: a string literal, a mirror (a
//! `java.lang.Class` object), or an object that the interpreter stored for a call instruction when
//! it first resolved it.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vm_heap::{ObjRef, RootKind, RootSlot};
use vm_interp::api::Vm;
use vm_interp::raw::RootTable;

/// A field, and the object that it held when it was read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fold {
    holder: ObjRef,
    offset: usize,
    object: ObjRef,
}

/// The root table of all the folded fields in a VM.
pub struct FoldedObjects {
    vm: &'static Vm,
    folds: Mutex<FxHashSet<Fold>>,
}

impl FoldedObjects {
    /// Creates the table, and registers it with the collector.
    pub fn install(vm: &'static Vm) -> &'static FoldedObjects {
        let folded = &*Box::leak(Box::new(FoldedObjects {
            vm,
            folds: Mutex::default(),
        }));
        vm.add_root_table(folded);
        folded
    }

    /// Reads a reference field, and keeps the object in it alive for ever. The calling thread need
    /// not be attached to the VM.
    ///
    /// # Safety
    /// `holder` must never die, and must have a reference field at `offset`.
    pub unsafe fn read(&self, holder: ObjRef, offset: usize) -> Option<ObjRef> {
        // The lock keeps the collector from visiting this table between the read and the insertion.
        // A running collection may already have visited the table for the last time. The object
        // survives that collection anyway, because it was still reachable through the field after
        // the visit.
        let mut folds = self.folds.lock();
        // SAFETY: the caller guarantees that `holder` is alive and has a reference field at
        // `offset`.
        let object = unsafe { self.vm.memory().load_ref(holder, offset) }?;
        folds.insert(Fold {
            holder,
            offset,
            object,
        });
        Some(object)
    }
}

// SAFETY: each object is live when it is added, and is never removed. `visit` reports it in every
// collection, unless the field still holds it, in which case the holder, which never dies, keeps it
// alive.
unsafe impl RootTable for FoldedObjects {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for &Fold {
            holder,
            offset,
            object,
        } in self.folds.lock().iter()
        {
            // SAFETY: every entry comes from `read`, whose caller guaranteed that `holder` never
            // dies and has a reference field at `offset`.
            if unsafe { self.vm.memory().load_ref(holder, offset) } != Some(object) {
                // Objects do not move in a VM that has a compiler, so the visitor never updates the
                // slot, and a temporary one is enough.
                visit(&RootSlot::new(Some(object)), RootKind::VmInternal);
            }
        }
    }
}

//! Keeps alive the objects that the compiler has read from final fields and made constants of.
//!
//! Such a field normally holds its object for good, but reflection, `Unsafe` and JNI can overwrite it. Compiled code
//! then still has the old address, in its instructions or in its deoptimisation tables, and code is never freed. So the
//! old object becomes a root. While the field still holds it, it is not one, which keeps the field on the path that a
//! heap dump shows.
//!
//! Every other constant is a permanent root already: a literal, a mirror, or what a call site was linked with.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vm_heap::{ObjRef, RootKind, RootSlot};
use vm_interp::{RootTable, Vm};

/// A field, and the object that it held when it was read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fold {
    holder: ObjRef,
    offset: usize,
    object: ObjRef,
}

pub struct FoldedObjects {
    vm: &'static Vm,
    folds: Mutex<FxHashSet<Fold>>,
}

impl FoldedObjects {
    pub fn install(vm: &'static Vm) -> &'static FoldedObjects {
        let folded = &*Box::leak(Box::new(FoldedObjects {
            vm,
            folds: Mutex::default(),
        }));
        vm.add_root_table(folded);
        folded
    }

    /// Reads a reference field, and keeps the object in it alive for ever. The calling thread need not be the VM's.
    ///
    /// # Safety
    /// `holder` must never die, and must have a reference field at `offset`.
    pub unsafe fn read(&self, holder: ObjRef, offset: usize) -> Option<ObjRef> {
        // The lock keeps the collector from visiting the roots between the read and the entry. If it has visited them
        // for the last time, it is bound to keep the object, which was reachable after that.
        let mut folds = self.folds.lock();
        // SAFETY: by the contract.
        let object = unsafe { self.vm.memory().load_ref(holder, offset) }?;
        folds.insert(Fold {
            holder,
            offset,
            object,
        });
        Some(object)
    }
}

impl RootTable for FoldedObjects {
    fn visit(&self, visit: &mut dyn FnMut(&RootSlot, RootKind)) {
        for &Fold {
            holder,
            offset,
            object,
        } in self.folds.lock().iter()
        {
            // SAFETY: by the contract of `read`.
            if unsafe { self.vm.memory().load_ref(holder, offset) } != Some(object) {
                // No object moves in a VM that has a compiler, so nothing writes the slot.
                visit(&RootSlot::new(Some(object)), RootKind::VmInternal);
            }
        }
    }
}

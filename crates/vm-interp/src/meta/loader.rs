//! The data of a class loader: the classes that it knows by name, and its dex files. The search
//! for a class can run Java code, and is part of the runtime.

use std::any::Any;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use vm_dex::Mutf8;
use vm_heap::RootSlot;

use crate::meta::{ClassRef, DexUnit};

/// A class of a dex file that failed to link. As on ART, each later attempt to load it throws the same error.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) error: &'static RootSlot,
    /// The element type of its arrays.
    pub(crate) class: ClassRef,
}

/// The VM's side of a `ClassLoader`, which it keeps alive for ever. Its locks are never held across a safepoint.
pub struct Loader {
    /// `None` for the boot loader.
    pub(crate) object: Option<&'static RootSlot>,
    /// What it has defined, and what it has returned to the VM from other loaders.
    classes: RwLock<FxHashMap<&'static Mutf8, ClassRef>>,
    pub(crate) failures: RwLock<FxHashMap<&'static Mutf8, Failure>>,
    /// By the address of the file.
    pub(crate) units: Mutex<FxHashMap<usize, &'static DexUnit>>,
    /// Where the VM itself may look for classes. Only the runtime knows the type.
    pub(crate) search: RwLock<Option<&'static (dyn Any + Sync)>>,
}

impl Loader {
    pub(crate) fn new(object: Option<&'static RootSlot>) -> Loader {
        Loader {
            object,
            classes: RwLock::default(),
            failures: RwLock::default(),
            units: Mutex::default(),
            search: RwLock::default(),
        }
    }

    #[inline]
    pub fn is_boot(&self) -> bool {
        self.object.is_none()
    }

    /// `ClassLoader.findLoadedClass`
    pub fn loaded(&self, descriptor: &Mutf8) -> Option<ClassRef> {
        self.classes.read().get(descriptor).copied()
    }

    /// Adds a class to the table. Only the loader constraints call this, under their lock.
    pub(super) fn insert(&self, class: ClassRef) {
        self.classes.write().insert(class.descriptor(), class);
    }

    pub(crate) fn failure(&self, descriptor: &Mutf8) -> Option<Failure> {
        self.failures.read().get(descriptor).copied()
    }
}

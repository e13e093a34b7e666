//! The data of a class loader: the classes that it knows by name, and its dex files.
//!
//! The search for a class can run Java code, so it is in `runtime::class::loader`.

use std::any::Any;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use vm_dex::Mutf8;
use vm_heap::RootSlot;

use crate::meta::{ClassRef, DexUnit};

/// The record of a class that could not be defined, for example because its superclass is missing.
/// As on ART, each later attempt to load the class throws the same error.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    /// The `LinkageError` that the first attempt threw.
    pub(crate) error: &'static RootSlot,
    /// A placeholder without members, which serves as the element type of arrays of the class.
    pub(crate) class: ClassRef,
}

/// The VM's record of a `ClassLoader` object, which the record keeps alive for ever.
///
/// No thread may hold one of this record's locks at a safepoint, which is a place where the garbage
/// collector can stop the thread.
pub struct Loader {
    /// The `ClassLoader` object. It is `None` for the boot loader, which loads the class library.
    pub(crate) object: Option<&'static RootSlot>,
    /// The classes that this loader has defined or has obtained from other loaders, by descriptor.
    classes: RwLock<FxHashMap<&'static Mutf8, ClassRef>>,
    /// The classes that this loader has failed to define, by descriptor.
    pub(crate) failures: RwLock<FxHashMap<&'static Mutf8, Failure>>,
    /// The dex files from which this loader has defined classes, each with its cache of resolved
    /// types. The key is the address of the `DexFile`.
    pub(crate) units: Mutex<FxHashMap<usize, &'static DexUnit>>,
    /// The places where the VM may look for this loader's classes without calling `loadClass`. The
    /// value is a `runtime::class::loader::Search`. It is stored as `Any` because `meta` may not
    /// depend on the runtime.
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

    /// Returns the class that this loader already knows by this descriptor, as
    /// `ClassLoader.findLoadedClass` does.
    pub fn loaded(&self, descriptor: &Mutf8) -> Option<ClassRef> {
        self.classes.read().get(descriptor).copied()
    }

    /// Adds a class to the table. Only `Constraints::record` calls this, while it holds the lock of
    /// the loader constraints.
    pub(super) fn insert(&self, class: ClassRef) {
        self.classes.write().insert(class.descriptor(), class);
    }

    /// Returns the record of an earlier failure to define the class with this descriptor.
    pub(crate) fn failure(&self, descriptor: &Mutf8) -> Option<Failure> {
        self.failures.read().get(descriptor).copied()
    }
}

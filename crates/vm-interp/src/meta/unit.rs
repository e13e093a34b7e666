//! Dex files, and the *unit*: one dex file as one class loader sees it.
//!
//! Two loaders can load the same file and resolve its type names to different classes, so the cache
//! of resolved types belongs to the unit and not to the file.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vm_dex::{Dex, TypeIdx};
use vm_heap::Memory;

use crate::meta::{ClassId, ClassRef, Loader, Metadata, Visibility};

/// A dex file that has passed [`Dex::validate`], or that belongs to the class library.
pub struct DexFile {
    pub dex: Dex<'static>,
    /// Where the file came from, for use in messages.
    pub origin: String,
    /// Whether the file was converted from a single class file. It then holds that class and the
    /// classes generated for its lambdas, which find each other without asking a loader.
    pub self_contained: bool,
}

/// A dex file together with the loader that defines its classes.
///
/// A unit caches resolved types, but not fields or methods. An instruction looks up its field or
/// method only when it first runs, and such a lookup costs less than the page fault of touching a
/// large, sparse cache.
pub struct DexUnit {
    pub(crate) file: &'static DexFile,
    pub(crate) loader: &'static Loader,
    memory: Memory,
    /// The id of the class that each type index has been resolved to, or 0 if it has not been.
    types: &'static [AtomicU32],
    /// The visibility of the classes defined from this unit. It is always `Named` unless the file
    /// is [`DexFile::self_contained`].
    pub(crate) visibility: Visibility,
    /// The types that were missing when an instruction needed them. Any later instruction that
    /// names one of them fails without another search. Only self-contained files use this set.
    pub(crate) missing_types: Mutex<FxHashSet<TypeIdx>>,
}

impl DexUnit {
    pub(crate) fn new(
        metadata: Metadata,
        file: &'static DexFile,
        loader: &'static Loader,
        visibility: Visibility,
    ) -> &'static DexUnit {
        let types = metadata.zeroed_words(file.dex.type_count() as usize);
        metadata.store(DexUnit {
            file,
            loader,
            memory: metadata.memory(),
            types,
            visibility,
            missing_types: Mutex::default(),
        })
    }

    pub fn file(&self) -> &'static DexFile {
        self.file
    }

    #[inline]
    pub fn dex(&self) -> &'static Dex<'static> {
        &self.file.dex
    }

    pub fn loader(&self) -> &'static Loader {
        self.loader
    }

    pub(super) fn visibility(&self) -> Visibility {
        self.visibility
    }

    /// Returns the class that a type has been resolved to, or `None` if it is still unresolved.
    #[inline]
    pub fn resolved_type(&self, index: TypeIdx) -> Option<ClassRef> {
        let bits = self.types.get(index.index())?.load(Ordering::Acquire);
        if bits == 0 {
            return None;
        }
        // SAFETY: only `remember` writes to `types`, and it writes the id of a class of this VM.
        Some(unsafe { ClassRef::from_id(self.memory, ClassId::from_bits(bits)) })
    }

    /// Caches `class` as the resolution of a type, unless another class was cached first. Returns
    /// the cached class, so that racing threads agree.
    pub(crate) fn remember(&self, index: TypeIdx, class: ClassRef) -> ClassRef {
        if let Some(slot) = self.types.get(index.index()) {
            let _ =
                slot.compare_exchange(0, class.id().bits(), Ordering::AcqRel, Ordering::Acquire);
        }
        self.resolved_type(index).unwrap_or(class)
    }
}

//! A dex file as one loader sees it, with the types that it has resolved so far.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vm_dex::{Dex, TypeIdx};
use vm_heap::Memory;

use crate::meta::{ClassId, ClassRef, Loader, Metadata, Visibility};

/// A dex file that has passed [`Dex::validate`], or is the library's.
pub struct DexFile {
    pub dex: Dex<'static>,
    /// For messages: where the file came from.
    pub origin: String,
    /// It was made from one class file, and its other classes are that one's lambdas. They find each other without
    /// asking a loader.
    pub self_contained: bool,
}

/// Only types are cached. An instruction is linked once, and finding its member costs less than a table's page would.
pub struct DexUnit {
    pub(crate) file: &'static DexFile,
    pub(crate) loader: &'static Loader,
    memory: Memory,
    /// Each type's class id, or 0.
    types: &'static [AtomicU32],
    /// That of a self-contained file's classes.
    pub(crate) visibility: Visibility,
    /// The types that an instruction of a self-contained file has found missing.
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

    /// The class that a type has been resolved to, if it has been.
    #[inline]
    pub fn resolved_type(&self, index: TypeIdx) -> Option<ClassRef> {
        let bits = self.types.get(index.index())?.load(Ordering::Acquire);
        // SAFETY: `remember` stored a class's id.
        (bits != 0).then(|| unsafe { ClassRef::from_id(self.memory, ClassId::from_bits(bits)) })
    }

    /// The first answer stands.
    pub(crate) fn remember(&self, index: TypeIdx, class: ClassRef) -> ClassRef {
        if let Some(slot) = self.types.get(index.index()) {
            let _ =
                slot.compare_exchange(0, class.id().bits(), Ordering::AcqRel, Ordering::Acquire);
        }
        self.resolved_type(index).unwrap_or(class)
    }
}

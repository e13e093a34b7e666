//! A dex file as one loader sees it.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use vm_dex::{CallSiteIdx, ClassDefIdx, Dex, Mutf8, TypeIdx, TypeList, descriptor};
use vm_heap::Memory;

use super::Visibility;
use super::constraints::is_reserved;
use super::define::define;
use super::loader::NullAnswer;
use crate::interp::Linked;
use crate::{Class, Env, Loader, Result, errors};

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
    file: &'static DexFile,
    loader: &'static Loader,
    memory: Memory,
    /// Each type's class word, or 0.
    types: &'static [AtomicU32],
    /// That of a self-contained file's classes.
    visibility: Visibility,
    /// The types that an instruction of a self-contained file has found missing.
    missing_types: Mutex<FxHashSet<TypeIdx>>,
    pub(crate) call_sites: Mutex<FxHashMap<CallSiteIdx, Linked>>,
}

impl DexUnit {
    pub(super) fn new(
        env: Env,
        file: &'static DexFile,
        loader: &'static Loader,
        visibility: Visibility,
    ) -> &'static DexUnit {
        let metadata = env.vm().metadata();
        let types = metadata.zeroed_words(file.dex.type_count() as usize);
        metadata.store(DexUnit {
            file,
            loader,
            memory: env.memory(),
            types,
            visibility,
            missing_types: Mutex::default(),
            call_sites: Mutex::default(),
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
    pub fn resolved_type(&self, index: TypeIdx) -> Option<&'static Class> {
        let word = self.types.get(index.index())?.load(Ordering::Acquire);
        // SAFETY: `remember` stored a class's word.
        (word != 0).then(|| unsafe { Class::from_word(self.memory, word) })
    }

    /// Loads a type, or throws a `LinkageError`. It checks no access.
    #[inline]
    pub fn resolve_type(&'static self, env: Env, index: TypeIdx) -> Result<&'static Class> {
        match self.resolved_type(index) {
            Some(class) => Ok(class),
            None => self
                .resolve_descriptor(env, self.dex().descriptor(index))
                .map(|class| self.remember(index, class)),
        }
    }

    /// As [`DexUnit::resolve_type`], for an instruction. In a class file, a type that was missing once stays missing,
    /// as the JVM specification asks (section 5.4.3). In dex the next execution tries again, as on ART.
    pub(super) fn resolve_for_instruction(
        &'static self,
        env: Env,
        index: TypeIdx,
    ) -> Result<&'static Class> {
        if !self.file.self_contained {
            return self.resolve_type(env, index);
        }
        if self.missing_types.lock().contains(&index) {
            let descriptor = self.dex().descriptor(index);
            return Err(env.throw(
                errors::NO_CLASS_DEF_FOUND,
                format_args!("Failed resolution of: {descriptor}"),
            ));
        }
        let result = self.resolve_type(env, index);
        if result.is_err() && env.exception_is(errors::NO_CLASS_DEF_FOUND) {
            self.missing_types.lock().insert(index);
        }
        result
    }

    pub fn resolve_types(&'static self, env: Env, types: TypeList) -> Result<Vec<&'static Class>> {
        types
            .iter()
            .map(|index| self.resolve_type(env, index))
            .collect()
    }

    /// As [`DexUnit::resolve_type`], for a type that the file need not list.
    pub fn resolve_descriptor(
        &'static self,
        env: Env,
        descriptor: &Mutf8,
    ) -> Result<&'static Class> {
        match self.own_class(env, descriptor)? {
            Some(class) => Ok(class),
            None if self.file.self_contained => self.loader.resolve(env, descriptor),
            None => self
                .loader
                .resolve_with(env, descriptor, NullAnswer::Throws),
        }
    }

    /// As [`DexUnit::resolve_descriptor`], but a missing class is no error.
    pub fn find(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<&'static Class>> {
        self.own_class(env, descriptor)?.map_or_else(
            || self.loader.find(env, descriptor),
            |class| Ok(Some(class)),
        )
    }

    fn own_class(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<&'static Class>> {
        if !self.file.self_contained {
            return Ok(None);
        }
        let Some(index) = self.dex().find_class(descriptor::element(descriptor)) else {
            return Ok(None);
        };
        self.define(env, index)?
            .with_dimensions(env, descriptor::dimensions(descriptor))
            .map(Some)
    }

    /// Defines one of the file's classes. Of threads that do so at once, all get the first one's.
    pub(super) fn define(&'static self, env: Env, index: ClassDefIdx) -> Result<&'static Class> {
        let own_type = self.dex().class_def(index).class;
        if let Some(class) = self
            .resolved_type(own_type)
            .filter(|_| self.file.self_contained)
        {
            return Ok(class);
        }
        let descriptor = self.dex().descriptor(own_type);
        if self.visibility != Visibility::Unlisted
            && !self.loader.is_boot()
            && is_reserved(descriptor)
        {
            // Loader constraints rely on this: see `constraints`.
            if let Some(class) = env.vm().boot_loader().find(env, descriptor)? {
                if self.file.self_contained {
                    return Err(env.throw(
                        errors::LINKAGE,
                        format_args!("{class} is a class of the library"),
                    ));
                }
                return self.loader.record(env, class);
            }
        }
        let mut class = define(env, self, index, self.visibility)?;
        if self.visibility == Visibility::Named {
            class = self.loader.record(env, class)?;
        }
        // A lambda's class may be named like the class of a file that was defined before.
        if self.file.self_contained && !class.unit().is_some_and(|unit| std::ptr::eq(unit, self)) {
            return Err(env.throw(
                errors::LINKAGE,
                format_args!("attempted duplicate class definition for {class}"),
            ));
        }
        Ok(self.remember(own_type, class))
    }

    /// The first answer stands.
    fn remember(&self, index: TypeIdx, class: &'static Class) -> &'static Class {
        if let Some(slot) = self.types.get(index.index()) {
            let _ = slot.compare_exchange(0, class.word(), Ordering::AcqRel, Ordering::Acquire);
        }
        self.resolved_type(index).unwrap_or(class)
    }
}

//! Resolves the types that a dex file names, and defines the file's own classes.
//!
//! A [`DexUnit`] is a dex file together with its loader. A file is *self-contained* if it was
//! converted from one class file, as for `ClassLoader.defineClass`. Such a file finds its own
//! classes without asking the loader, and follows the JVM's rules where those differ from ART's.

use vm_dex::{ClassDefIdx, Mutf8, TypeIdx, TypeList, descriptor};

use super::define::define;
use super::loader::NullAnswer;
use crate::meta::{ClassRef, DexUnit, Visibility, is_reserved};
use crate::runtime::{Env, Result, errors};

impl DexUnit {
    /// Returns the class that a type index refers to, and loads it if necessary. Throws a
    /// `LinkageError` if that fails. This does not check that the class is accessible.
    #[inline]
    pub fn resolve_type(&'static self, env: Env, index: TypeIdx) -> Result<ClassRef> {
        match self.resolved_type(index) {
            Some(class) => Ok(class),
            None => self
                .resolve_descriptor(env, self.dex().descriptor(index))
                .map(|class| self.remember(index, class)),
        }
    }

    /// Resolves a type that an instruction names.
    ///
    /// In a self-contained file, a type that was missing once stays missing, as section 5.4.3 of
    /// the JVM specification requires. In other files the next execution tries again, as on ART.
    pub(super) fn resolve_for_instruction(
        &'static self,
        env: Env,
        index: TypeIdx,
    ) -> Result<ClassRef> {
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

    pub(crate) fn resolve_types(&'static self, env: Env, types: TypeList) -> Result<Vec<ClassRef>> {
        types
            .iter()
            .map(|index| self.resolve_type(env, index))
            .collect()
    }

    /// Does the same as [`DexUnit::resolve_type`] for a descriptor, which need not be in the file's
    /// table of types.
    pub fn resolve_descriptor(&'static self, env: Env, descriptor: &Mutf8) -> Result<ClassRef> {
        match self.own_class(env, descriptor)? {
            Some(class) => Ok(class),
            None if self.file.self_contained => self.loader.resolve(env, descriptor),
            None => self
                .loader
                .resolve_with(env, descriptor, NullAnswer::Throws),
        }
    }

    /// Does the same as [`DexUnit::resolve_descriptor`], but returns `None` for a missing class.
    pub fn find(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<ClassRef>> {
        match self.own_class(env, descriptor)? {
            Some(class) => Ok(Some(class)),
            None => self.loader.find(env, descriptor),
        }
    }

    /// Returns the class with this descriptor if this file is self-contained and defines that class
    /// or, for an array type, its element type.
    fn own_class(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<ClassRef>> {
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

    /// Defines one of the file's classes. If several threads do so at once, all of them get the
    /// class that was recorded first.
    pub(super) fn define(&'static self, env: Env, index: ClassDefIdx) -> Result<ClassRef> {
        let own_type = self.dex().class_def(index).class;
        if self.file.self_contained
            && let Some(class) = self.resolved_type(own_type)
        {
            return Ok(class);
        }
        let descriptor = self.dex().descriptor(own_type);
        if self.visibility != Visibility::Unlisted
            && !self.loader.is_boot()
            && is_reserved(descriptor)
        {
            // No program may replace a class that the class library has in `java.*`. The loader
            // constraints rely on that when they skip such names.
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
        // If the loader already had a class of this name, `record` has returned that class. A
        // self-contained file must use its own classes, so for such a file that is an error. It
        // applies to the classes generated for lambdas too, because the loader may already have a
        // class with a generated name.
        if self.file.self_contained && !class.unit().is_some_and(|unit| std::ptr::eq(unit, self)) {
            return Err(env.throw(
                errors::LINKAGE,
                format_args!("attempted duplicate class definition for {class}"),
            ));
        }
        Ok(self.remember(own_type, class))
    }
}

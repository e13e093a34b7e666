//! Resolves the types that a dex file names, and defines the file's own classes.

use vm_dex::{ClassDefIdx, Mutf8, TypeIdx, TypeList, descriptor};

use super::define::define;
use super::loader::NullAnswer;
use crate::meta::{ClassRef, DexUnit, Visibility, is_reserved};
use crate::runtime::{Env, Result, errors};

impl DexUnit {
    /// Loads a type, or throws a `LinkageError`. It checks no access.
    #[inline]
    pub fn resolve_type(&'static self, env: Env, index: TypeIdx) -> Result<ClassRef> {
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

    /// As [`DexUnit::resolve_type`], for a type that the file need not list.
    pub fn resolve_descriptor(&'static self, env: Env, descriptor: &Mutf8) -> Result<ClassRef> {
        match self.own_class(env, descriptor)? {
            Some(class) => Ok(class),
            None if self.file.self_contained => self.loader.resolve(env, descriptor),
            None => self
                .loader
                .resolve_with(env, descriptor, NullAnswer::Throws),
        }
    }

    /// As [`DexUnit::resolve_descriptor`], but a missing class is no error.
    pub fn find(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<ClassRef>> {
        self.own_class(env, descriptor)?.map_or_else(
            || self.loader.find(env, descriptor),
            |class| Ok(Some(class)),
        )
    }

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

    /// Defines one of the file's classes. Of threads that do so at once, all get the first one's.
    pub(super) fn define(&'static self, env: Env, index: ClassDefIdx) -> Result<ClassRef> {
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
}

//! Finds classes through class loaders, by parent-first delegation (JVM specification, section
//! 5.3).
//!
//! A loader first looks in its table of the classes that it already knows. Then it asks its parent,
//! and only then does it search its own sources. Each result is recorded in the table, so a name
//! never changes its meaning within a loader. The verifier relies on that.
//!
//! For example, when an app's loader is asked for `Main`, it asks the boot loader, which has no
//! such class. It then finds the definition in the app's dex file, defines the class, and records
//! it.
//!
//! The VM performs this search itself for the boot loader, and for each loader that has been set up
//! with [`Loader::search_directly`]. Any other loader may delegate as it likes, so the VM calls its
//! Java method `loadClass`.

use std::any::Any;

use vm_dex::{ClassDefIdx, Mutf8, Mutf8Buf, Shorty, descriptor};

use crate::meta::{ClassRef, ConstraintViolation, DexFile, DexUnit, Failure, Loader, Visibility};
use crate::runtime::{Env, Obj, Result, args, errors};

/// A place where a loader finds class definitions, such as one entry of a class path.
pub trait ClassSource: Sync {
    /// Returns the definition of the class with this descriptor, if this source has one.
    fn find(&self, env: Env, descriptor: &Mutf8) -> Result<Option<Definition>>;
}

/// The location of a class's definition: a dex file, and the index of the definition in it.
#[derive(Clone, Copy)]
pub struct Definition {
    pub file: &'static DexFile,
    pub class_def: ClassDefIdx,
}

/// The search that the VM makes in place of calling a loader's `loadClass`: it asks the parent, and
/// then each source in order.
struct Search {
    parent: Option<&'static Loader>,
    sources: Vec<&'static dyn ClassSource>,
}

/// What a lookup does when the VM's own search finds no class.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lookup {
    /// It reports the class as missing, without the cost of running Java code.
    Quiet,
    /// It goes on to call `loadClass`, whose exception tells the user where the loader looked.
    Explained(NullAnswer),
}

/// How the VM treats a `loadClass` that returns null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullAnswer {
    /// The class is missing, as on a JVM.
    MeansMissing,
    /// The VM throws a `NullPointerException`, as ART does.
    Throws,
}

impl Loader {
    /// Makes this loader, which must be the boot loader, search the class library.
    pub(crate) fn search_library(&self, library: &'static dyn ClassSource) {
        *self.search.write() = Some(Box::leak(Box::new(Search {
            parent: None,
            sources: vec![library],
        })));
    }

    /// Returns the VM's record of a `ClassLoader` object, and makes it on first use. `None` stands
    /// for the boot loader.
    pub fn of(env: Env, object: Option<Obj>) -> &'static Loader {
        let vm = env.vm();
        let Some(object) = object else {
            return vm.boot_loader();
        };
        let field = object.class().field("vmLoader");
        // Keep two threads from each making a record. The boot loader's `units` lock is used only
        // because every thread can reach it; its contents are not needed.
        let _making = vm.boot_loader().units.lock();
        if object.get_field(field).long() == 0 {
            let loader = vm
                .metadata()
                .store(Loader::new(Some(vm.permanent_slot(Some(object)))));
            object.set_field(field, i64::from(vm.metadata().offset_of(loader)));
        }
        // SAFETY: only this function writes `vmLoader`, and it writes the offset of a `Loader` in
        // the metadata arena, which is never freed.
        unsafe {
            &*env
                .memory()
                .metadata(object.get_field(field).long() as u32)
                .cast()
        }
    }

    /// Returns the `ClassLoader` object, or `None` for the boot loader.
    pub fn object<'e>(&self, env: Env<'e>) -> Option<Obj<'e>> {
        env.read_own_slot(self.object?)
    }

    /// Lets the VM search `parent` and then `sources` itself, so that it calls `loadClass` only
    /// when that search finds nothing.
    ///
    /// A second call replaces the search and forgets earlier failures. That happens when a process
    /// that was forked from an already booted VM (the fork server) extends its class path. A class
    /// that failed because its supertype was missing may then be defined after all.
    pub fn search_directly(&self, parent: &'static Loader, sources: Vec<&'static dyn ClassSource>) {
        *self.search.write() = Some(Box::leak(Box::new(Search {
            parent: Some(parent),
            sources,
        })));
        self.failures.write().clear();
    }

    /// Enters `class` in this loader's table, or throws a `LinkageError` if a loader constraint
    /// forbids that. If the table already has a class of that name, that class is kept and
    /// returned.
    pub(super) fn record(&self, env: Env, class: ClassRef) -> Result<ClassRef> {
        let recorded = env.vm().classes.constraints.record(self, class);
        recorded.map_err(|ConstraintViolation| {
            let message = format_args!(
                "loader constraint violation: this loader's code is already linked to another \
                 class named {class}"
            );
            env.throw(errors::LINKAGE, message)
        })
    }

    /// Records the `LinkageError` that this thread has just thrown as the reason why a class cannot
    /// be defined. The error remains the thread's pending exception.
    fn remember_failure(&self, env: Env, unit: &'static DexUnit, index: ClassDefIdx) -> Result<()> {
        let descriptor = unit.dex().descriptor(unit.dex().class_def(index).class);
        if self.failure(descriptor).is_none() {
            let error = env.vm().permanent_slot(env.exception());
            let object = env.boot_class("java/lang/Object")?;
            let class = ClassRef::new_erroneous(env.vm().class_space(), object, unit, index);
            self.failures
                .write()
                .entry(descriptor)
                .or_insert(Failure { error, class });
        }
        Ok(())
    }

    /// Defines a class in this loader. If the loader already has a class of that name, this returns
    /// that class. If an earlier attempt failed, this throws the same error again.
    pub fn define(&'static self, env: Env, definition: Definition) -> Result<ClassRef> {
        let Definition { file, class_def } = definition;
        let descriptor = file.dex.descriptor(file.dex.class_def(class_def).class);
        if let Some(class) = self.loaded(descriptor) {
            return Ok(class);
        }
        if let Some(error) = self
            .failure(descriptor)
            .and_then(|failure| env.read_own_slot(failure.error))
        {
            return Err(env.rethrow(error));
        }
        let new_unit = || DexUnit::new(env.vm().metadata(), file, self, Visibility::Named);
        let unit = *self
            .units
            .lock()
            .entry(std::ptr::from_ref(file).addr())
            .or_insert_with(new_unit);
        let result = unit.define(env, class_def);
        if result.is_err() && !file.self_contained && env.exception_is(errors::LINKAGE) {
            self.remember_failure(env, unit, class_def)?;
        }
        result
    }

    /// Defines a class as `ClassLoader.defineClass` does. The definition must come from a single
    /// converted class file. Throws a `LinkageError` if `visibility` is `Named` and the loader
    /// already has a class of that name.
    pub fn define_new(
        &'static self,
        env: Env,
        definition: Definition,
        visibility: Visibility,
    ) -> Result<ClassRef> {
        assert!(definition.file.self_contained);
        DexUnit::new(env.vm().metadata(), definition.file, self, visibility)
            .define(env, definition.class_def)
    }

    /// Returns the class, array type or primitive type with this descriptor, and loads it if
    /// necessary. A missing class gives `None` instead of an exception.
    pub fn find(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<ClassRef>> {
        match self.lookup(env, descriptor, Lookup::Quiet) {
            Err(_) if env.exception_is(errors::CLASS_NOT_FOUND) => {
                env.take_exception();
                Ok(None)
            }
            result => result,
        }
    }

    /// Finds a class as `Class.forName` does. A missing class is a `ClassNotFoundException`.
    pub fn load(&'static self, env: Env, descriptor: &Mutf8) -> Result<ClassRef> {
        self.load_with(env, descriptor, NullAnswer::MeansMissing)
    }

    fn load_with(
        &'static self,
        env: Env,
        descriptor: &Mutf8,
        null: NullAnswer,
    ) -> Result<ClassRef> {
        let missing = || {
            env.throw(
                errors::CLASS_NOT_FOUND,
                descriptor::source_form(descriptor::element(descriptor)),
            )
        };
        self.lookup(env, descriptor, Lookup::Explained(null))?
            .ok_or_else(missing)
    }

    /// Finds a class that code refers to. A missing class is a `NoClassDefFoundError`.
    pub fn resolve(&'static self, env: Env, descriptor: &Mutf8) -> Result<ClassRef> {
        self.resolve_with(env, descriptor, NullAnswer::MeansMissing)
    }

    /// Does the same as [`Loader::resolve`], with a choice of how to treat a null from `loadClass`.
    pub(super) fn resolve_with(
        &'static self,
        env: Env,
        descriptor: &Mutf8,
        null: NullAnswer,
    ) -> Result<ClassRef> {
        match self.load_with(env, descriptor, null) {
            Err(_) if env.exception_is(errors::CLASS_NOT_FOUND) => {
                let message = format!("Failed resolution of: {descriptor}");
                Err(env.wrap_exception(errors::NO_CLASS_DEF_FOUND, Some(&message)))
            }
            result => result,
        }
    }

    /// Looks for a class in this loader's table, then through its parent and its sources if the VM
    /// searches those itself, and last by calling `loadClass`, unless `how` rules that out.
    fn lookup(
        &'static self,
        env: Env,
        descriptor: &Mutf8,
        how: Lookup,
    ) -> Result<Option<ClassRef>> {
        if let Some(class) = self.loaded(descriptor) {
            return Ok(Some(class));
        }
        if descriptor.first() != b'L' {
            return self.lookup_array_or_primitive(env, descriptor, how);
        }
        // The search recurses through the loader's parents, and a program may chain any number of
        // loaders.
        if !self.is_boot() && !env.thread().stack.has_native_room() {
            return Err(env.throw_stack_overflow());
        }
        let search = *self.search.read();
        if let Some(search) = search.and_then(|search| <dyn Any>::downcast_ref::<Search>(search)) {
            if let Some(parent) = search.parent
                && let Some(class) = parent.find(env, descriptor)?
            {
                // Recording the parent's answer keeps the name's meaning fixed, even if this loader
                // later tries to define a class of that name.
                return self.record(env, class).map(Some);
            }
            for source in &search.sources {
                if let Some(definition) = source.find(env, descriptor)? {
                    return self.define(env, definition).map(Some);
                }
            }
            if how == Lookup::Quiet {
                return Ok(None);
            }
        }
        env.scope(|env| match self.object(env) {
            Some(loader) => self.call_load_class(loader, descriptor, how),
            None => Ok(None),
        })
    }

    /// Finds a primitive type, or finds an array type by way of its element type.
    fn lookup_array_or_primitive(
        &'static self,
        env: Env,
        descriptor: &Mutf8,
        how: Lookup,
    ) -> Result<Option<ClassRef>> {
        if !descriptor::is_valid(descriptor) {
            return Ok(None);
        }
        let name = descriptor::element(descriptor);
        let element = match name.as_bytes() {
            &[letter] => {
                Shorty::from_byte(letter).and_then(|shorty| env.well_known().primitive(shorty))
            }
            _ => match (self.lookup(env, name, how), self.failure(name)) {
                // As on ART, there can be arrays of a class that could not be defined. Their
                // element type is the placeholder class that was recorded with the failure.
                (Err(_), Some(failure)) => {
                    env.take_exception();
                    Some(failure.class)
                }
                (result, _) => result?,
            },
        };
        element
            .map(|element| element.with_dimensions(env, descriptor::dimensions(descriptor)))
            .transpose()
    }

    /// Calls the Java method `loadClass` of `loader`, and records the class that it returns.
    /// Returns `None` if that class does not have the requested name, or is hidden or unlisted.
    fn call_load_class(
        &self,
        loader: Obj,
        descriptor: &Mutf8,
        how: Lookup,
    ) -> Result<Option<ClassRef>> {
        let env = loader.env();
        let [b'L', path @ .., b';'] = descriptor.as_bytes() else {
            return Ok(None);
        };
        let name: Vec<u8> = path
            .iter()
            .map(|&byte| if byte == b'/' { b'.' } else { byte })
            .collect();
        let name = Mutf8Buf::from(name);
        let arguments = args![env.string_from_mutf8(&name)?];
        // The result is a mirror, which is the `java.lang.Class` object of a class.
        let mirror = loader
            .call(
                "loadClass",
                "(Ljava/lang/String;)Ljava/lang/Class;",
                arguments,
            )?
            .object();
        if mirror.is_none() && how == Lookup::Explained(NullAnswer::Throws) {
            return Err(env.throw(
                errors::NULL_POINTER,
                format_args!("ClassLoader.loadClass returned null for {name}"),
            ));
        }
        match mirror.and_then(Obj::as_class) {
            Some(class)
                if class.descriptor() == descriptor && class.visibility == Visibility::Named =>
            {
                self.record(env, class).map(Some)
            }
            _ => Ok(None),
        }
    }
}

//! Class loaders. The VM searches the boot loader and plain dex loaders itself, and calls `loadClass` on the others.

use std::any::Any;

use vm_dex::{ClassDefIdx, Mutf8, Mutf8Buf, Shorty, descriptor};

use crate::meta::{ClassRef, ConstraintViolation, DexFile, DexUnit, Failure, Loader, Visibility};
use crate::runtime::{Env, Obj, Result, args, errors};

/// Where a loader gets classes: an element of its path.
pub trait ClassSource: Sync {
    fn find(&self, env: Env, descriptor: &Mutf8) -> Result<Option<Definition>>;
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub file: &'static DexFile,
    pub class_def: ClassDefIdx,
}

/// What the loader's `loadClass` does, if it is that simple: ask the parent, then each source.
struct Search {
    parent: Option<&'static Loader>,
    sources: Vec<&'static dyn ClassSource>,
}

/// What a search does when it finds no class.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lookup {
    /// It gives up as soon as it can.
    Quiet,
    /// It goes on to `loadClass`, whose exception says where it looked.
    Explained(NullAnswer),
}

/// What it means when `loadClass` returns null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullAnswer {
    /// The class is missing, as on a JVM.
    MeansMissing,
    /// It is a `NullPointerException`, as on ART.
    Throws,
}

impl Loader {
    /// Makes this loader, which is the boot loader, search the class library.
    pub(crate) fn search_library(&self, library: &'static dyn ClassSource) {
        *self.search.write() = Some(Box::leak(Box::new(Search {
            parent: None,
            sources: vec![library],
        })));
    }

    /// The VM's side of a `ClassLoader`; null stands for the boot loader.
    pub fn of(env: Env, object: Option<Obj>) -> &'static Loader {
        let (vm, Some(object)) = (env.vm(), object) else {
            return env.vm().boot_loader();
        };
        let field = object.class().field("vmLoader");
        // Any lock will do, to keep two threads from each making one.
        let _making = vm.boot_loader().units.lock();
        if object.get_field(field).long() == 0 {
            let loader = vm
                .metadata()
                .store(Loader::new(Some(vm.permanent_slot(Some(object)))));
            object.set_field(field, i64::from(vm.metadata().offset_of(loader)));
        }
        // SAFETY: only the line above writes the field.
        unsafe {
            &*env
                .memory()
                .metadata(object.get_field(field).long() as u32)
                .cast()
        }
    }

    /// The `ClassLoader`; null for the boot loader.
    pub fn object<'e>(&self, env: Env<'e>) -> Option<Obj<'e>> {
        env.read_own_slot(self.object?)
    }

    /// Lets the VM search `parent` and then `sources`, without calling `loadClass` unless that finds nothing.
    /// A second call replaces the first: a forked child lengthens its class path, so what failed to link may link now.
    pub fn search_directly(&self, parent: &'static Loader, sources: Vec<&'static dyn ClassSource>) {
        *self.search.write() = Some(Box::leak(Box::new(Search {
            parent: Some(parent),
            sources,
        })));
        self.failures.write().clear();
    }

    /// Makes `class` what its name means to this loader, if the loader constraints allow that. The first class to be
    /// recorded under a name stands, and is the result.
    pub(super) fn record(&self, env: Env, class: ClassRef) -> Result<ClassRef> {
        let recorded = env.vm().classes.constraints.record(self, class);
        recorded.map_err(|ConstraintViolation| {
            let message = format_args!("loader constraint violation: this loader's code is already linked to another class named {class}");
            env.throw(errors::LINKAGE, message)
        })
    }

    /// Remembers the pending `LinkageError` as the reason why a class cannot be defined. The error stays pending.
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

    /// Defines a class in this loader, unless it has one of that name already, which is then the result.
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

    /// `ClassLoader.defineClass`, for a self-contained file. A name that is taken is a `LinkageError`.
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

    /// The class of any type that this loader can see. `None`, and no exception, if there is none.
    pub fn find(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<ClassRef>> {
        match self.lookup(env, descriptor, Lookup::Quiet) {
            Err(_) if env.exception_is(errors::CLASS_NOT_FOUND) => {
                env.take_exception();
                Ok(None)
            }
            result => result,
        }
    }

    /// As [`Loader::find`], or else a `ClassNotFoundException`: `Class.forName`.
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

    /// As [`Loader::find`], or else a `NoClassDefFoundError`.
    pub fn resolve(&'static self, env: Env, descriptor: &Mutf8) -> Result<ClassRef> {
        self.resolve_with(env, descriptor, NullAnswer::MeansMissing)
    }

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
        // The search recurses through the loader's parents, and a program may chain any number of those.
        if !self.is_boot() && !env.thread().stack.has_native_room() {
            return Err(env.throw_stack_overflow());
        }
        let search = *self.search.read();
        if let Some(search) = search.and_then(|search| <dyn Any>::downcast_ref::<Search>(search)) {
            if let Some(class) = search
                .parent
                .map(|parent| parent.find(env, descriptor))
                .transpose()?
                .flatten()
            {
                // The answer is recorded so that the name keeps its meaning, whatever this loader defines later.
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
        env.scope(|env| {
            self.object(env).map_or(Ok(None), |loader| {
                self.call_load_class(loader, descriptor, how)
            })
        })
    }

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

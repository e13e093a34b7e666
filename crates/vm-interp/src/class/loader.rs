//! Class loaders. The VM searches the boot loader and plain dex loaders itself, and calls `loadClass` on the others.

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use vm_dex::{ClassDefIdx, Mutf8, Mutf8Buf, descriptor};
use vm_heap::RootSlot;

use super::Visibility;
use crate::{Class, DexFile, DexUnit, Env, Obj, Result, args, errors};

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

/// The VM's side of a `ClassLoader`, which it keeps alive for ever. Its locks are never held across a safepoint.
pub struct Loader {
    /// `None` for the boot loader.
    object: Option<&'static RootSlot>,
    /// What it has defined, and what its `loadClass` has returned to the VM.
    classes: RwLock<FxHashMap<&'static Mutf8, &'static Class>>,
    /// By the address of the file.
    units: Mutex<FxHashMap<usize, &'static DexUnit>>,
    search: RwLock<Option<&'static Search>>,
}

impl Loader {
    fn new(object: Option<&'static RootSlot>) -> Loader {
        Loader { object, classes: RwLock::default(), units: Mutex::default(), search: RwLock::default() }
    }

    pub(super) fn boot(library: &'static dyn ClassSource) -> &'static Loader {
        let search = RwLock::new(Some(&*Box::leak(Box::new(Search { parent: None, sources: vec![library] }))));
        Box::leak(Box::new(Loader { search, ..Loader::new(None) }))
    }

    /// The VM's side of a `ClassLoader`; null stands for the boot loader.
    pub fn of(env: Env, object: Option<Obj>) -> &'static Loader {
        let (vm, Some(object)) = (env.vm(), object) else { return env.vm().boot_loader() };
        let field = object.class().field("vmLoader");
        // Any lock will do, to keep two threads from each making one.
        let _making = vm.boot_loader().units.lock();
        if object.get_field(field).long() == 0 {
            let loader = vm.metadata().store(Loader::new(Some(vm.permanent_root(Some(object)))));
            object.set_field(field, i64::from(vm.metadata().word(loader)));
        }
        // SAFETY: only the line above writes the field.
        unsafe { &*env.memory().metadata(object.get_field(field).long() as u32).cast() }
    }

    #[inline]
    pub fn is_boot(&self) -> bool {
        self.object.is_none()
    }

    /// The `ClassLoader`; null for the boot loader.
    pub fn object<'e>(&self, env: Env<'e>) -> Option<Obj<'e>> {
        env.read_root(self.object?)
    }

    /// Lets the VM search `parent` and then `sources`, without calling `loadClass` unless that finds nothing.
    /// A second call replaces the first: a forked child lengthens its class path.
    pub fn search_directly(&self, parent: &'static Loader, sources: Vec<&'static dyn ClassSource>) {
        *self.search.write() = Some(Box::leak(Box::new(Search { parent: Some(parent), sources })));
    }

    /// `ClassLoader.findLoadedClass`
    pub fn loaded(&self, descriptor: &Mutf8) -> Option<&'static Class> {
        self.classes.read().get(descriptor).copied()
    }

    /// The first class to be recorded under a name stands.
    pub(super) fn record(&self, class: &'static Class) -> &'static Class {
        self.classes.write().entry(class.descriptor()).or_insert(class)
    }

    /// Defines a class in this loader, unless it has one of that name already, which is then the result.
    pub fn define(&'static self, env: Env, definition: Definition) -> Result<&'static Class> {
        let Definition { file, class_def } = definition;
        if let Some(class) = self.loaded(file.dex.descriptor(file.dex.class_def(class_def).class)) {
            return Ok(class);
        }
        let new_unit = || DexUnit::new(env, file, self, Visibility::Named);
        let unit = *self.units.lock().entry(std::ptr::from_ref(file).addr()).or_insert_with(new_unit);
        unit.define(env, class_def)
    }

    /// `ClassLoader.defineClass`, for a self-contained file. A name that is taken is a `LinkageError`.
    pub fn define_new(
        &'static self,
        env: Env,
        definition: Definition,
        visibility: Visibility,
    ) -> Result<&'static Class> {
        assert!(definition.file.self_contained);
        DexUnit::new(env, definition.file, self, visibility).define(env, definition.class_def)
    }

    /// The class of any type that this loader can see. `None`, and no exception, if there is none.
    pub fn find(&'static self, env: Env, descriptor: &Mutf8) -> Result<Option<&'static Class>> {
        match self.lookup(env, descriptor, false) {
            Err(_) if env.exception_is(errors::CLASS_NOT_FOUND) => {
                env.take_exception();
                Ok(None)
            }
            result => result,
        }
    }

    /// As [`Loader::find`], or else a `ClassNotFoundException`: `Class.forName`.
    pub fn load(&'static self, env: Env, descriptor: &Mutf8) -> Result<&'static Class> {
        let missing = || env.throw(errors::CLASS_NOT_FOUND, descriptor::source_form(descriptor::element(descriptor)));
        self.lookup(env, descriptor, true)?.ok_or_else(missing)
    }

    /// As [`Loader::find`], or else a `NoClassDefFoundError`.
    pub fn resolve(&'static self, env: Env, descriptor: &Mutf8) -> Result<&'static Class> {
        self.load(env, descriptor).map_err(|thrown| match env.exception_is(errors::CLASS_NOT_FOUND) {
            true => {
                env.wrap_exception(errors::NO_CLASS_DEF_FOUND, Some(&format!("Failed resolution of: {descriptor}")))
            }
            false => thrown,
        })
    }

    /// With `explain`, a search that fails goes on to `loadClass`, whose exception says where it looked.
    fn lookup(&'static self, env: Env, descriptor: &Mutf8, explain: bool) -> Result<Option<&'static Class>> {
        if let Some(class) = self.loaded(descriptor) {
            return Ok(Some(class));
        }
        if descriptor.first() != b'L' {
            let element = descriptor::element(descriptor);
            let element = match element.as_bytes() {
                _ if !descriptor::is_valid(descriptor) => None,
                &[letter] => env.known().primitive(letter),
                _ => self.lookup(env, element, explain)?,
            };
            let wrap = |element| {
                (0..descriptor::dimensions(descriptor))
                    .try_fold(element, |class: &'static Class, _| class.array_class(env))
            };
            return element.map(wrap).transpose();
        }
        let search = *self.search.read();
        if let Some(search) = search {
            if let Some(class) = search.parent.map(|parent| parent.find(env, descriptor)).transpose()?.flatten() {
                return Ok(Some(class));
            }
            for source in &search.sources {
                if let Some(definition) = source.find(env, descriptor)? {
                    return self.define(env, definition).map(Some);
                }
            }
            if !explain {
                return Ok(None);
            }
        }
        env.scope(|env| self.object(env).map_or(Ok(None), |loader| self.call_load_class(loader, descriptor)))
    }

    fn call_load_class(&self, loader: Obj, descriptor: &Mutf8) -> Result<Option<&'static Class>> {
        let [b'L', path @ .., b';'] = descriptor.as_bytes() else { return Ok(None) };
        let name: Vec<u8> = path.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let name = loader.env().string_from_mutf8(&Mutf8Buf::from(name))?;
        let mirror = loader.call("loadClass", "(Ljava/lang/String;)Ljava/lang/Class;", args![name])?.object();
        let class =
            mirror.and_then(Obj::as_class).filter(|class| class.descriptor() == descriptor && !class.is_hidden());
        Ok(class.map(|class| self.record(class)))
    }
}

//! One entry of a class path: a dex file, a class file, a zip or a folder.
//!
//! The dex files of an entry are checked when it is opened. A class file is converted only when its
//! class is first asked for, so one bad class does not prevent the others from loading.

pub(super) mod packages;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::container::{Container, ContainerError, Entry};
use vm_dex::{AccessFlags, Dex, Mutf8, Mutf8Buf, descriptor};
use vm_interp::api::{ClassSource, Definition, DexFile, Env, errors};

use super::convert::{self, convert, descriptor_of};
use super::open::{OpenError, open_container};
use super::payloads;

const MAIN_SIGNATURE: &str = "([Ljava/lang/String;)V";

/// An open entry of a class path. It is never closed, because classes are never unloaded.
pub struct PathEntry {
    /// The file or folder, or `None` for a dex file that the program supplied from memory.
    path: Option<PathBuf>,
    provenance: Provenance,
    container: &'static Container<'static>,
    /// The manifest, if this is a jar without dex files, and otherwise empty. Android ignores
    /// manifests, and the JDK ignores the manifest of a folder.
    manifest: Cow<'static, [u8]>,
    /// Whether the manifest mentions sealing, which confines a package's classes to one jar.
    may_seal: bool,
    /// If the entry is a single class file, the folder that contains its outermost package folder.
    /// The other classes that it needs are looked for there.
    surroundings: Option<Container<'static>>,
    dex_files: &'static [DexFile],
    /// The classes of `dex_files` by descriptor, built on the first search. The first definition of
    /// a name wins.
    index: OnceLock<FxHashMap<&'static Mutf8, Definition>>,
    /// The class files that have been converted so far.
    converted: Mutex<FxHashMap<&'static Mutf8, Definition>>,
}

/// How an entry came to be on its class path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Provenance {
    CommandLine,
    /// The `Class-Path` attribute of another entry names it.
    Manifest,
    /// The running program opened it, through a class loader.
    Program,
}

impl PathEntry {
    /// Opens a file or folder that the command line names. It may hold only resources and no code.
    pub fn open(path: &Path) -> Result<&'static PathEntry, OpenError> {
        PathEntry::new(Some(path), Box::leak(Box::new(open_container(path)?)))
    }

    /// Makes an entry of a container that is already open. `path` serves only as its name.
    pub fn new(
        path: Option<&Path>,
        container: &'static Container<'static>,
    ) -> Result<&'static PathEntry, OpenError> {
        PathEntry::with_provenance(path, container, Provenance::CommandLine)
    }

    /// Makes an entry of an open container, and checks its dex files.
    pub(super) fn with_provenance(
        path: Option<&Path>,
        container: &'static Container<'static>,
        provenance: Provenance,
    ) -> Result<&'static PathEntry, OpenError> {
        let manifest = if container.is_jar() {
            container.manifest()?
        } else {
            Cow::default()
        };
        let dex_files = open_dex_files(path, container)?;

        let mut converted = FxHashMap::default();
        let mut surroundings = None;
        // A single class file is converted at once, because only its content tells which class it
        // defines.
        if let Some(bytes) = container.as_class_file() {
            let definition = convert(bytes, origin(path, ""))?;
            converted.insert(descriptor_of(definition), definition);
            surroundings = path
                .and_then(|path| package_root(path, descriptor_of(definition)))
                .map(Container::folder);
        }

        Ok(Box::leak(Box::new(PathEntry {
            path: path.map(Path::to_owned),
            provenance,
            container,
            may_seal: packages::may_seal(&manifest),
            manifest,
            surroundings,
            dex_files: dex_files.leak(),
            index: OnceLock::new(),
            converted: Mutex::new(converted),
        })))
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn container(&self) -> &'static Container<'static> {
        self.container
    }

    /// Returns the entry's dex files. There are none if its code is in class files.
    pub fn dex_files(&self) -> &'static [DexFile] {
        self.dex_files
    }

    /// Returns whether the entry is on the class path only because a manifest names it.
    pub(crate) fn is_dependency(&self) -> bool {
        self.provenance == Provenance::Manifest
    }

    pub(super) fn manifest(&self) -> &[u8] {
        &self.manifest
    }

    fn may_seal(&self) -> bool {
        self.may_seal
    }

    /// Returns whether any class file that has been converted has a descriptor that `is_wanted`
    /// accepts.
    fn has_converted(&self, is_wanted: impl Fn(&Mutf8) -> bool) -> bool {
        self.converted.lock().keys().any(|class| is_wanted(class))
    }

    /// Returns whether `file` is one of this entry's dex files, or was converted from one of its
    /// class files.
    pub(super) fn holds(&self, file: &DexFile) -> bool {
        if self
            .dex_files
            .as_ptr_range()
            .contains(&std::ptr::from_ref(file))
        {
            return true;
        }
        let converted = self.converted.lock();
        converted
            .values()
            .any(|definition| std::ptr::eq(definition.file, file))
    }

    /// Returns the binary names of the entry's classes. For class files in a zip or folder, the
    /// names come from the files' paths.
    pub fn class_names(&self) -> Vec<String> {
        if self.container.as_class_file().is_some() {
            return self
                .converted
                .lock()
                .keys()
                .map(|class| descriptor::source_form(class))
                .collect();
        }
        if self.dex_files.is_empty() {
            let files = self.container.class_file_names().unwrap_or_default();
            return files
                .iter()
                .map(|file| file.trim_end_matches(".class").replace('/', "."))
                .collect();
        }
        self.definitions()
            .map(|definition| descriptor::source_form(descriptor_of(definition)))
            .collect()
    }

    /// Returns the sorted binary names of the classes that declare `public static void
    /// main(String[])`. Malformed classes are left out.
    pub fn main_classes(&self) -> Result<Vec<String>, OpenError> {
        let mut candidates: Vec<Definition> = self.definitions().collect();
        if self.dex_files.is_empty() {
            let mentions_main = |file: &&Entry| {
                memchr::memmem::find(&file.bytes, MAIN_SIGNATURE.as_bytes()).is_some()
            };
            let files = self.container.class_files()?;
            let files = files.iter().filter(mentions_main);
            candidates.extend(files.filter_map(|file| self.convert(&file.name, &file.bytes).ok()));
        }

        let names = candidates
            .into_iter()
            .filter(|&class| declares_main(class))
            .map(descriptor_of);
        let mut names: Vec<String> = names.map(descriptor::source_form).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// Returns every class definition in the entry's dex files.
    fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.dex_files.iter().flat_map(|file| {
            file.dex
                .class_defs()
                .map(|(class_def, _)| Definition { file, class_def })
        })
    }

    fn index(&self) -> &FxHashMap<&'static Mutf8, Definition> {
        self.index.get_or_init(|| {
            let counts = self
                .dex_files
                .iter()
                .map(|file| file.dex.class_count() as usize);
            let mut index = FxHashMap::default();
            index.reserve(counts.sum());
            for definition in self.definitions() {
                index.entry(descriptor_of(definition)).or_insert(definition);
            }
            index
        })
    }

    /// Converts a class file and records the result. If several threads convert one class at once,
    /// they all get the definition that was recorded first.
    fn convert(&self, name: &str, bytes: &[u8]) -> Result<Definition, vm_dexer::Error> {
        let definition = convert(bytes, origin(self.path(), name))?;
        let mut converted = self.converted.lock();
        Ok(*converted
            .entry(descriptor_of(definition))
            .or_insert(definition))
    }

    /// Finds the class file of a class, and converts it unless that has been done before.
    fn find_class_file(
        &self,
        env: Env,
        descriptor: &Mutf8,
    ) -> vm_interp::api::Result<Option<Definition>> {
        if let Some(&definition) = self.converted.lock().get(descriptor) {
            return Ok(Some(definition));
        }

        let [b'L', path @ .., b';'] = descriptor.as_bytes() else {
            return Ok(None);
        };
        let name = format!("{}.class", Mutf8::new(path));
        let container = self.surroundings.as_ref().unwrap_or(self.container);
        let unreadable = |error: ContainerError| {
            env.throw(
                errors::CLASS_FORMAT,
                format_args!("{}: {error}", origin(self.path(), "")),
            )
        };
        let content = env.blocking(|| container.resource(&name));
        let Some(bytes) = content.map_err(unreadable)? else {
            return Ok(None);
        };

        if self.provenance == Provenance::Program && container.is_folder() {
            payloads::report(env, &bytes);
        }
        packages::check_sealing(env, self, descriptor)?;

        let definition = env.blocking(|| self.convert(&name, &bytes));
        let definition = definition.map_err(|error| convert::throw(env, &error))?;
        convert::check_name(env, definition, descriptor)?;
        Ok(Some(definition))
    }
}

impl ClassSource for PathEntry {
    fn find(&self, env: Env, descriptor: &Mutf8) -> vm_interp::api::Result<Option<Definition>> {
        // As on Android, the class files of an entry that also has dex files are only resources.
        if self.dex_files.is_empty() {
            return self.find_class_file(env, descriptor);
        }
        Ok(self.index().get(descriptor).copied())
    }
}

/// Opens and checks every dex file in `container`.
fn open_dex_files(
    path: Option<&Path>,
    container: &'static Container<'static>,
) -> Result<Vec<DexFile>, OpenError> {
    let mut dex_files = Vec::new();
    for Entry { name, bytes } in container.dex_files()? {
        let bytes = match bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => bytes.leak(),
        };
        let malformed = |cause| OpenError::Dex {
            entry: name.clone(),
            cause,
        };

        for dex in Dex::open_all(bytes).map_err(malformed)? {
            dex.validate_to_run().map_err(malformed)?;
            dex_files.push(DexFile {
                dex,
                origin: origin(path, &name),
                self_contained: false,
            });
        }
    }
    Ok(dex_files)
}

/// Returns the name by which messages refer to a file of code, such as `app.apk!classes2.dex`.
fn origin(path: Option<&Path>, entry: &str) -> String {
    let file = path.map_or_else(
        || "dex in memory".to_owned(),
        |path| path.display().to_string(),
    );
    if matches!(entry, "" | "classes.dex") {
        file
    } else {
        format!("{file}!{entry}")
    }
}

/// Returns the folder at the root of a class file's package: `/out` for the class `a.B` in
/// `/out/a/B.class`. Returns `None` if the file's folders do not match its package.
fn package_root(file: &Path, class: &Mutf8) -> Option<PathBuf> {
    let folder = std::path::absolute(file.parent()?.join(".")).ok()?;
    let class = class.to_str();
    let package = Path::new(&class[1..]).parent()?;
    if !folder.ends_with(package) {
        return None;
    }
    let root = folder.ancestors().nth(package.iter().count())?;
    Some(root.to_owned())
}

/// Returns whether the class itself declares `public static void main(String[])`.
fn declares_main(Definition { file, class_def }: Definition) -> bool {
    let dex = &file.dex;
    dex.class_data(&dex.class_def(class_def)).is_ok_and(|data| {
        data.direct_methods.iter().any(|method| {
            let id = dex.method_id(method.method);
            method
                .access
                .contains(AccessFlags::PUBLIC | AccessFlags::STATIC)
                && dex.string(id.name) == "main"
                && dex.signature(id.proto) == MAIN_SIGNATURE
        })
    })
}

/// Converts a binary name such as `a.B` or `[La.B;` to a descriptor. Returns `None` for a name that
/// no class can have.
pub(crate) fn descriptor_for(binary_name: &Mutf8) -> Option<Mutf8Buf> {
    let name = binary_name.as_bytes();
    if name.contains(&b'/') {
        return None;
    }

    let path = name
        .iter()
        .map(|&byte| if byte == b'.' { b'/' } else { byte });
    let bytes: Vec<u8> = if name.starts_with(b"[") {
        path.collect()
    } else {
        [b'L'].into_iter().chain(path).chain([b';']).collect()
    };
    let descriptor = Mutf8Buf::from(bytes);
    descriptor::is_valid(&descriptor).then_some(descriptor)
}

//! An element of a class path. Its dex files are checked when it is opened; a class file is converted when its class
//! is first asked for, so that one bad class never sinks the rest.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::container::{Container, ContainerError, Entry};
use vm_dex::{AccessFlags, Dex, DexError, Mutf8, Mutf8Buf, descriptor};
use vm_interp::{ClassSource, Definition, DexFile, Env, errors};

use super::convert::{self, convert, descriptor_of};
use super::{open_container, packages, payloads};

const MAIN_SIGNATURE: &str = "([Ljava/lang/String;)V";

/// The message is one line, and leaves the file's own name to the caller.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Container(#[from] ContainerError),
    #[error("{}{cause}", if entry.is_empty() { String::new() } else { format!("{}: ", entry.escape_debug()) })]
    Dex { entry: String, cause: DexError },
    #[error(transparent)]
    Class(#[from] vm_dexer::Error),
}

/// It is never closed, since its classes are never unloaded.
pub struct PathEntry {
    /// `None` for dex in memory.
    path: Option<PathBuf>,
    provenance: Provenance,
    container: &'static Container<'static>,
    /// Empty unless this is a jar without dex. Android ignores a manifest, and so does the JDK in a folder.
    manifest: Cow<'static, [u8]>,
    may_seal: bool,
    /// Around a lone class file: the folder that its package starts in, where the classes that it needs are.
    surroundings: Option<Container<'static>>,
    dex_files: &'static [DexFile],
    /// Of `dex_files`, made on the first search. The first definition of a name wins.
    index: OnceLock<FxHashMap<&'static Mutf8, Definition>>,
    /// The class files that have been converted so far.
    converted: Mutex<FxHashMap<&'static Mutf8, Definition>>,
}

/// Who put an element on its class path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Provenance {
    CommandLine,
    /// The `Class-Path` of another element.
    Manifest,
    /// The program, as it runs.
    Program,
}

impl PathEntry {
    /// One that holds only resources opens too.
    pub fn open(path: &Path) -> Result<&'static PathEntry, OpenError> {
        PathEntry::new(Some(path), Box::leak(Box::new(open_container(path)?)))
    }

    /// `path` only names the container.
    pub fn new(
        path: Option<&Path>,
        container: &'static Container<'static>,
    ) -> Result<&'static PathEntry, OpenError> {
        PathEntry::with_provenance(path, container, Provenance::CommandLine)
    }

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
        let mut dex_files = Vec::new();
        for Entry { name, bytes } in container.dex_files()? {
            let bytes = match bytes {
                Cow::Borrowed(bytes) => bytes,
                Cow::Owned(bytes) => bytes.leak(),
            };
            let files = Dex::open_all(bytes)
                .and_then(|all| all.iter().try_for_each(Dex::validate_to_run).map(|()| all));
            let origin = origin(path, &name);
            let files = files.map_err(|cause| OpenError::Dex { entry: name, cause })?;
            dex_files.extend(files.into_iter().map(|dex| DexFile {
                dex,
                origin: origin.clone(),
                self_contained: false,
            }));
        }
        let (mut converted, mut surroundings) = (FxHashMap::default(), None);
        // A lone class file has no name to be found by, but the one inside it.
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

    /// Empty if the code is in class files.
    pub fn dex_files(&self) -> &'static [DexFile] {
        self.dex_files
    }

    /// Whether the element is on the class path only because a manifest names it.
    pub(crate) fn is_dependency(&self) -> bool {
        self.provenance == Provenance::Manifest
    }

    pub(super) fn manifest(&self) -> &[u8] {
        &self.manifest
    }

    pub(super) fn may_seal(&self) -> bool {
        self.may_seal
    }

    /// Whether a class file with such a descriptor has been converted.
    pub(super) fn has_converted(&self, is_wanted: impl Fn(&Mutf8) -> bool) -> bool {
        self.converted.lock().keys().any(|class| is_wanted(class))
    }

    pub(super) fn holds(&self, file: &DexFile) -> bool {
        self.dex_files
            .as_ptr_range()
            .contains(&std::ptr::from_ref(file))
            || self
                .converted
                .lock()
                .values()
                .any(|definition| std::ptr::eq(definition.file, file))
    }

    /// The binary names of the classes. Those of class files are taken from the files' names.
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

    /// The binary names of the classes that declare a `public static void main(String[])`. Bad classes are left out.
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

    fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.dex_files.iter().flat_map(|file| {
            file.dex
                .class_defs()
                .map(|(class_def, _)| Definition { file, class_def })
        })
    }

    fn index(&self) -> &FxHashMap<&'static Mutf8, Definition> {
        self.index.get_or_init(|| {
            let mut index = FxHashMap::default();
            index.reserve(
                self.dex_files
                    .iter()
                    .map(|file| file.dex.class_count() as usize)
                    .sum(),
            );
            for definition in self.definitions() {
                index.entry(descriptor_of(definition)).or_insert(definition);
            }
            index
        })
    }

    /// Of threads that convert a class at once, all get the first one's.
    fn convert(&self, name: &str, bytes: &[u8]) -> Result<Definition, vm_dexer::Error> {
        let definition = convert(bytes, origin(self.path(), name))?;
        Ok(*self
            .converted
            .lock()
            .entry(descriptor_of(definition))
            .or_insert(definition))
    }

    fn find_class_file(
        &self,
        env: Env,
        descriptor: &Mutf8,
    ) -> vm_interp::Result<Option<Definition>> {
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
        let Some(bytes) = env
            .blocking(|| container.resource(&name))
            .map_err(unreadable)?
        else {
            return Ok(None);
        };
        if self.provenance == Provenance::Program && container.is_folder() {
            payloads::report(env, &bytes);
        }
        packages::check_sealing(env, self, descriptor)?;
        let definition = env.blocking(|| self.convert(&name, &bytes));
        let definition = definition.map_err(|error| convert::throw(env, &error))?;
        convert::check_name(env, definition, descriptor).map(|()| Some(definition))
    }
}

impl ClassSource for PathEntry {
    fn find(&self, env: Env, descriptor: &Mutf8) -> vm_interp::Result<Option<Definition>> {
        // As on Android, class files beside dex files are mere resources.
        if self.dex_files.is_empty() {
            return self.find_class_file(env, descriptor);
        }
        Ok(self.index().get(descriptor).copied())
    }
}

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

/// `None` unless the class file lies in the folders of its package.
fn package_root(file: &Path, class: &Mutf8) -> Option<PathBuf> {
    let (folder, class) = (
        std::path::absolute(file.parent()?.join(".")).ok()?,
        class.to_str(),
    );
    let package = Path::new(&class[1..]).parent()?;
    folder
        .ancestors()
        .nth(package.iter().count())
        .filter(|_| folder.ends_with(package))
        .map(Path::to_owned)
}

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

/// `a.B` or `[La.B;` as a descriptor. `None` for a name that no class can have.
pub(crate) fn descriptor_for(binary_name: &Mutf8) -> Option<Mutf8Buf> {
    let name = binary_name.as_bytes();
    let path = name
        .iter()
        .map(|&byte| if byte == b'.' { b'/' } else { byte });
    let bytes: Vec<u8> = if name.starts_with(b"[") {
        path.collect()
    } else {
        [b'L'].into_iter().chain(path).chain([b';']).collect()
    };
    Some(Mutf8Buf::from(bytes))
        .filter(|descriptor| !name.contains(&b'/') && descriptor::is_valid(descriptor))
}

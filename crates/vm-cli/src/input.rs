//! Opens the program and the class path that the command line names. Every error names its file.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use vm_dex::container::{Container, ContainerError, ZipWriter};
use vm_dex::{ClassDef, Dex, Mutf8, Mutf8Buf, descriptor, write};
use vm_library::{PathEntry, Setting};

use crate::options::ClassPathOption;
use crate::{class_files, javac, suggest};

/// Opens the program at `path`, and fails if it holds no code. Java source is first compiled
/// against `class_path`.
pub fn open_program(path: &Path, class_path: &ClassPathOption) -> Result<&'static PathEntry> {
    let open = || -> Result<_> {
        let entry = if javac::is_source(path) {
            compile(path, class_path)?
        } else {
            PathEntry::open(path)?
        };
        ensure!(
            !entry.dex_files().is_empty() || !entry.class_names().is_empty(),
            ContainerError::NoCode
        );
        Ok(entry)
    };
    open().with_context(|| name_of(path))
}

/// Opens the entries of `--cp`. An entry need not hold code, but it must exist.
pub fn open_class_path(class_path: &ClassPathOption) -> Result<Vec<&'static PathEntry>> {
    class_path
        .paths()
        .iter()
        .map(|path| PathEntry::open(path).with_context(|| name_of(path)))
        .collect()
}

/// Adds to `class_path` the entries that the `Class-Path` attributes of its jars' manifests name.
pub fn with_dependencies(
    class_path: Vec<&'static PathEntry>,
    sandboxed: bool,
) -> Vec<&'static PathEntry> {
    let setting = if sandboxed {
        Setting::Sandbox
    } else {
        Setting::Unconfined
    };
    vm_library::with_dependencies(class_path, setting)
}

/// Compiles a Java source file into a jar in memory. javac's temporary folder can then be removed
/// before the program starts, so it is not left behind even if the program is killed.
fn compile(source: &Path, class_path: &ClassPathOption) -> Result<&'static PathEntry> {
    let classes = javac::compile(&[source], &class_path.paths())?;
    let mut jar = ZipWriter::new(Cursor::new(Vec::new()));
    for class in Container::folder(classes.path()).class_files()? {
        jar.add_stored(&class.name, &class.bytes)?;
    }
    entry_in_memory(Some(source), jar.finish()?.into_inner())
}

/// Makes a class path entry from the contents of a file. `path` only names the entry, and is not
/// opened.
pub fn entry_in_memory(path: Option<&Path>, bytes: Vec<u8>) -> Result<&'static PathEntry> {
    Ok(PathEntry::new(
        path,
        Box::leak(Box::new(Container::open(bytes)?)),
    )?)
}

/// All the code of one file, as dex.
pub struct Code {
    /// The validated dex files, in the order in which classes are looked up.
    pub dex_files: Vec<Dex<'static>>,
    /// The class files that could not be converted, and so are left out.
    pub rejects: Vec<class_files::Reject>,
}

impl Code {
    /// Returns the dex files of `entry`. If it holds class files instead, they are converted to
    /// dex.
    pub fn of(entry: &PathEntry) -> Result<Code> {
        if !entry.dex_files().is_empty() {
            return Ok(Code {
                dex_files: entry.dex_files().iter().map(|file| file.dex).collect(),
                rejects: Vec::new(),
            });
        }

        let convert = || -> Result<Code> {
            let (classes, rejects) = class_files::convert(&entry.container().class_files()?)?;
            let dex_files = write::write_multidex(&classes)?
                .into_iter()
                .map(|bytes| Dex::open(bytes.leak()));
            Ok(Code {
                dex_files: dex_files.collect::<Result<_, _>>()?,
                rejects,
            })
        };
        convert().with_context(|| entry.path().map(name_of).unwrap_or_default())
    }

    pub fn of_all(entries: &[&'static PathEntry]) -> Result<Vec<Code>> {
        entries.iter().map(|entry| Code::of(entry)).collect()
    }

    pub fn classes(&self) -> impl Iterator<Item = (Dex<'static>, ClassDef<'static>)> {
        self.dex_files
            .iter()
            .flat_map(|&dex| dex.class_defs().map(move |(_, def)| (dex, def)))
    }

    pub fn class_names(&self) -> impl Iterator<Item = String> {
        self.classes()
            .map(|(dex, def)| descriptor::source_form(dex.descriptor(def.class)))
    }
}

/// The dex files of the embedded class library.
pub fn library_dex_files() -> impl Iterator<Item = Dex<'static>> {
    vm_image::dex_files().map(|bytes| Dex::open(bytes).expect("the build wrote a sound dex file"))
}

/// Converts a class name to a descriptor. `a.B`, `a/B` and `La/B;` all become `La/B;`.
pub fn class_descriptor(name: &str) -> Mutf8Buf {
    let bare = name
        .strip_prefix('L')
        .and_then(|rest| rest.strip_suffix(';'))
        .unwrap_or(name);
    Mutf8::encode(&format!("L{};", bare.replace('.', "/"))).into_owned()
}

/// Returns the error message for an unknown class, with suggestions from `class_names`.
pub fn no_such_class(name: &str, class_names: impl IntoIterator<Item = String>) -> String {
    let typed = descriptor::source_form(&class_descriptor(name));
    format!(
        "no class named {name}{}",
        suggest::nearest(&typed, class_names)
    )
}

/// Returns `path` as it appears in messages.
pub fn name_of(path: &Path) -> String {
    path.display().to_string()
}

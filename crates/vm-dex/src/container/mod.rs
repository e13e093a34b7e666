//! Finds a program's code and resources in the file or folder that holds the program.
//!
//! A [`Container`] is any of these:
//!
//! - a single dex file or class file;
//! - a zip: a jar of class files, or an APK with `classes.dex`, `classes2.dex` and so on;
//! - a *bundle*, which is a zip of the APKs, called *splits*, that together make up one app;
//! - a folder, which is read like an unpacked zip.
//!
//! The kind of a file is recognised by its content, never by its name. A container only finds
//! bytes, and parses neither dex nor class files. An entry that is already in memory and not
//! compressed is returned without being copied, so callers must not assume that its bytes are
//! aligned.

mod bundle;
mod folder;
mod manifest;
mod source;
#[cfg(test)]
mod tests;
mod writer;
mod zip;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::fd::RawFd;
use std::path::PathBuf;

use folder::Folder;
pub use manifest::Attributes;
use source::Source;
pub use writer::ZipWriter;
use zip::Zip;

/// The number of bytes at the start of a file that tell its kind.
const MAGIC_LENGTH: u64 = 4;
const DEX_MAGIC: &[u8] = b"dex\n";
const CLASS_MAGIC: &[u8] = b"\xca\xfe\xba\xbe";
/// The most bytes that are read from a dex or class file. The offsets in a dex file have 32 bits,
/// so no later byte can belong to it.
const MAX_CODE_FILE_SIZE: u64 = 1 << 32;

/// The name of a jar's manifest, the text file that holds attributes such as `Main-Class`.
pub const MANIFEST: &str = "META-INF/MANIFEST.MF";
/// The name of an Android app's manifest. Every APK has this entry, so it helps to tell an APK from
/// a jar.
const ANDROID_MANIFEST: &str = "AndroidManifest.xml";

/// The reason why a container cannot be opened or read. The message is one line, and the caller
/// adds the container's own name.
#[derive(Debug, thiserror::Error)]
pub enum ContainerError {
    #[error("the file is empty")]
    Empty,
    #[error("not a dex file, APK, jar or class file")]
    Unrecognised,
    #[error("{0} is not supported: use the app's APK or its plain dex files")]
    Unsupported(&'static str),
    #[error("damaged or truncated zip: {0}")]
    DamagedZip(String),
    #[error("Android refuses this zip: {0}")]
    RefusedByAndroid(String),
    #[error("{}: {cause}", name.escape_debug())]
    Entry { name: String, cause: String },
    #[error("its entries expand to {size} bytes, past the limit of {limit} for a zip of this size")]
    Expansion { size: u64, limit: u64 },
    #[error("holds no code: neither a classes.dex nor class files")]
    NoCode,
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Read(#[from] io::Error),
}

type Result<T> = std::result::Result<T, ContainerError>;

/// One file inside a container.
#[derive(Debug)]
pub struct Entry<'a> {
    /// The entry's name, such as `classes2.dex`, or `base.apk!classes.dex` in a bundle. It is empty
    /// if the container is itself a dex or class file.
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

/// The code in a container. If it holds both dex and class files, only the dex is used, as on
/// Android.
#[derive(Debug)]
pub enum Code<'a> {
    /// The dex files, in the order in which they are searched for a class. From version 041 of the
    /// dex format on, one entry may hold several dex files.
    Dex(Vec<Entry<'a>>),
    /// The class files, sorted by name.
    Classes(Vec<Entry<'a>>),
}

/// An opened file or folder.
pub struct Container<'a>(Layout<'a>);

/// The kind of a container, with the means to read it.
enum Layout<'a> {
    Dex(Cow<'a, [u8]>),
    Class(Cow<'a, [u8]>),
    /// One zip, or the splits of a bundle with the base first.
    Zips(Vec<Zip<'a>>),
    Folder(Folder),
}

impl<'a> Layout<'a> {
    /// Opens a zip, or the splits inside it if it is a bundle.
    fn zips(source: Source<'a>) -> Result<Self> {
        Ok(Layout::Zips(bundle::splits(Zip::open(source)?)?))
    }
}

/// The kind of a file, as far as its first bytes tell.
enum Kind {
    Dex,
    Class,
    /// The file may be a zip, which can be recognised only from its end.
    Other,
}

impl Kind {
    /// Classifies a file by its first bytes. Fails for an empty file, and for the formats that
    /// Android derives from dex on a device: compact dex, odex and vdex.
    fn of(start: &[u8]) -> Result<Kind> {
        match start {
            [] => Err(ContainerError::Empty),
            _ if start.starts_with(DEX_MAGIC) => Ok(Kind::Dex),
            _ if start.starts_with(CLASS_MAGIC) => Ok(Kind::Class),
            [b'c', b'd', b'e', b'x', ..] => Err(ContainerError::Unsupported("compact dex")),
            [b'd', b'e', b'y', b'\n', ..] => {
                Err(ContainerError::Unsupported("optimised dex (odex)"))
            }
            [b'v', b'd', b'e', b'x', ..] => Err(ContainerError::Unsupported("a vdex file")),
            _ => Ok(Kind::Other),
        }
    }
}

impl<'a> Container<'a> {
    /// Opens a file that is in memory. A zip without code is accepted, since a class path may
    /// include one for its resources.
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        Ok(Self(match Kind::of(&bytes)? {
            Kind::Dex => Layout::Dex(bytes),
            Kind::Class => Layout::Class(bytes),
            Kind::Other => Layout::zips(Source::memory(bytes))?,
        }))
    }

    /// Opens a regular file. For a zip, this reads only the directory, and keeps the file open to
    /// read entries later. If the file is rewritten meanwhile, reading an entry gives either its
    /// original contents or an error.
    pub fn open_file(file: File) -> Result<Container<'static>> {
        let metadata = file.metadata()?;
        let source = Source::file(file, &metadata);
        let kind = Kind::of(&source.read(0, source.length().min(MAGIC_LENGTH))?)?;
        match kind {
            Kind::Other => Ok(Container(Layout::zips(source)?)),
            Kind::Dex | Kind::Class => {
                let bytes = source.read(0, source.length().min(MAX_CODE_FILE_SIZE))?;
                Container::open(bytes.into_owned())
            }
        }
    }

    /// Opens a folder, as the unpacked form of a zip. Nothing is read until it is asked for.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self(Layout::Folder(Folder::new(path.into())))
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.0, Layout::Folder(_))
    }

    pub fn is_zip(&self) -> bool {
        matches!(self.0, Layout::Zips(_))
    }

    /// Returns whether this is a plain jar: one zip of class files or resources. A zip of dex
    /// files, an APK or a bundle does not count. A jar is read as the JDK reads it, and every
    /// attribute of its manifest applies.
    pub fn is_jar(&self) -> bool {
        match &self.0 {
            Layout::Zips(zips) if let [only] = &zips[..] => only.is_jar() && !only.is_nested(),
            _ => false,
        }
    }

    /// Returns the file descriptor that entries are read from, if the container keeps a file open.
    pub fn descriptor(&self) -> Option<RawFd> {
        if let Layout::Zips(zips) = &self.0 {
            zips.iter().find_map(Zip::descriptor)
        } else {
            None
        }
    }

    /// Returns the container's bytes, if it is a single class file.
    pub fn as_class_file(&self) -> Option<&[u8]> {
        if let Layout::Class(bytes) = &self.0 {
            Some(bytes)
        } else {
            None
        }
    }

    /// Returns the names of the entries that [`Self::class_files`] reads.
    pub fn class_file_names(&self) -> Result<Vec<String>> {
        Ok(self
            .names()?
            .into_iter()
            .filter(|name| is_class_name(name))
            .collect())
    }

    /// Reads all the code. Fails with [`ContainerError::NoCode`] if there is none.
    pub fn code(&self) -> Result<Code<'_>> {
        let dex_files = self.dex_files()?;
        if !dex_files.is_empty() {
            return Ok(Code::Dex(dex_files));
        }
        let class_files = self.class_files()?;
        if class_files.is_empty() {
            Err(ContainerError::NoCode)
        } else {
            Ok(Code::Classes(class_files))
        }
    }

    /// Reads `classes.dex`, `classes2.dex` and so on, until a number is missing. In a bundle, it
    /// does this for each split in turn.
    pub fn dex_files(&self) -> Result<Vec<Entry<'_>>> {
        match &self.0 {
            Layout::Dex(bytes) => Ok(vec![Entry {
                name: String::new(),
                bytes: Cow::Borrowed(bytes),
            }]),
            Layout::Class(_) => Ok(Vec::new()),
            Layout::Zips(zips) => Zip::read_all(zips, |zip| {
                (0..)
                    .map(multidex_name)
                    .take_while(|name| zip.contains(name))
                    .collect()
            }),
            Layout::Folder(folder) => folder.read_all(
                (0..)
                    .map(multidex_name)
                    .take_while(|name| folder.contains(name)),
            ),
        }
    }

    /// Reads every class file except `module-info.class`. Where a multi-release jar has variants of
    /// a class for several Java releases, it takes the one that Java 17 would use.
    pub fn class_files(&self) -> Result<Vec<Entry<'_>>> {
        match &self.0 {
            Layout::Dex(_) => Ok(Vec::new()),
            Layout::Class(bytes) => Ok(vec![Entry {
                name: String::new(),
                bytes: Cow::Borrowed(bytes),
            }]),
            Layout::Zips(zips) => Zip::read_all(zips, |zip| {
                zip.visible_names()
                    .into_iter()
                    .filter(|name| is_class_name(name))
                    .map(String::from)
                    .collect()
            }),
            Layout::Folder(folder) => folder.read_all(
                folder
                    .names()?
                    .into_iter()
                    .filter(|name| is_class_name(name)),
            ),
        }
    }

    /// Returns the names of all the files inside, sorted within each split. Folders are not listed.
    pub fn names(&self) -> Result<Vec<String>> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => Ok(Vec::new()),
            Layout::Zips(zips) => Ok(zips
                .iter()
                .flat_map(Zip::visible_names)
                .filter(|name| !name.ends_with('/'))
                .map(String::from)
                .collect()),
            Layout::Folder(folder) => folder.names(),
        }
    }

    /// Returns whether [`Self::resource`] would find `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.resolve(name).is_some()
    }

    /// Returns the name of the entry that [`Self::resource`] reads for `name`. The two differ if a
    /// multi-release jar has a variant of the file under `META-INF/versions/`, or if `name` is a
    /// folder in a zip, whose entry's name ends with `/`.
    pub fn resolve<'s>(&'s self, name: &'s str) -> Option<&'s str> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => None,
            Layout::Zips(zips) => find_entry(zips, name).map(|(_, name)| name),
            Layout::Folder(folder) if folder.contains(name) => Some(name),
            Layout::Folder(_) => None,
        }
    }

    /// Reads the file with this name, such as `assets/a.txt` or `a/B.class`, from the first split
    /// that has it.
    pub fn resource(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => Ok(None),
            Layout::Zips(zips) => find_entry(zips, name)
                .map(|(zip, name)| zip.read(name))
                .transpose(),
            Layout::Folder(folder) if folder.contains(name) => Ok(Some(folder.read(name)?.into())),
            Layout::Folder(_) => Ok(None),
        }
    }

    /// Returns the text of the manifest, which [`Attributes`] can parse. It is empty if there is
    /// none.
    pub fn manifest(&self) -> Result<Cow<'_, [u8]>> {
        let text = match &self.0 {
            Layout::Zips(zips) if let [only] = &zips[..] => only.manifest()?,
            _ => self.resource(MANIFEST)?,
        };
        Ok(text.unwrap_or_default())
    }

    /// Returns an attribute of the manifest's main section, such as `Main-Class`.
    pub fn manifest_attribute(&self, name: &str) -> Result<Option<String>> {
        Ok(Attributes::main(&self.manifest()?)
            .get(name)
            .map(String::from))
    }
}

/// Returns the first zip that has a file or a folder for `name`, and the name of that entry.
fn find_entry<'z, 'a>(zips: &'z [Zip<'a>], name: &str) -> Option<(&'z Zip<'a>, &'z str)> {
    zips.iter().find_map(|zip| {
        let as_folder = || zip.resolve(&format!("{name}/"));
        let entry = zip.resolve(name).or_else(as_folder)?;
        Some((zip, entry))
    })
}

/// Returns the name that a zip gives to its dex file at `index`: `classes.dex` for 0,
/// `classes2.dex` for 1, and so on.
pub fn multidex_name(index: usize) -> String {
    if index == 0 {
        "classes.dex".to_owned()
    } else {
        format!("classes{}.dex", index + 1)
    }
}

/// Returns whether an entry with this name holds a class that a class loader may load.
fn is_class_name(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    // Archives made on macOS hold a metadata file, `._A.class`, beside each `A.class`.
    file.ends_with(".class")
        && file != "module-info.class"
        && !file.starts_with("._")
        && !name.starts_with("META-INF/")
}

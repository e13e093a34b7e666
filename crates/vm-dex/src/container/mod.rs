//! The files that hold programs: a dex, a class file, a zip of either (jar, APK), a bundle of split APKs, a folder.
//!
//! A file is told by its content, never by its name. A container only finds bytes: it parses no dex and no class.
//! What is in memory and not compressed is lent out in place, at whatever alignment it has there.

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

const MAGIC_LENGTH: u64 = 4;
const DEX_MAGIC: &[u8] = b"dex\n";
const CLASS_MAGIC: &[u8] = b"\xca\xfe\xba\xbe";

/// The name of a zip's manifest.
pub const MANIFEST: &str = "META-INF/MANIFEST.MF";
/// The file that every APK has.
const ANDROID_MANIFEST: &str = "AndroidManifest.xml";

/// Why a file cannot be opened or read. The message is one line, and leaves the file's own name to the caller.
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
    /// Such as `classes2.dex`, or `base.apk!classes.dex` in a bundle. Empty when the container is this very file.
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

/// A container's code. Dex wins when there are both kinds, as on Android.
#[derive(Debug)]
pub enum Code<'a> {
    /// In the order in which classes are looked up. From version 041 on, one entry may hold several dex files.
    Dex(Vec<Entry<'a>>),
    /// Sorted by name.
    Classes(Vec<Entry<'a>>),
}

/// An opened file or folder.
pub struct Container<'a>(Layout<'a>);

enum Layout<'a> {
    Dex(Cow<'a, [u8]>),
    Class(Cow<'a, [u8]>),
    /// One zip, or the splits of a bundle with the base first.
    Zips(Vec<Zip<'a>>),
    Folder(Folder),
}

impl<'a> Layout<'a> {
    fn zips(source: Source<'a>) -> Result<Self> {
        Ok(Layout::Zips(bundle::splits(Zip::open(source)?)?))
    }
}

/// What the first bytes of a file say that it is.
enum Kind {
    Dex,
    Class,
    /// Perhaps a zip, which is found from its end.
    Other,
}

impl Kind {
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
    /// Opens the bytes of a file. A zip without code opens, since a class path may hold one for its resources.
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        Ok(Self(match Kind::of(&bytes)? {
            Kind::Dex => Layout::Dex(bytes),
            Kind::Class => Layout::Class(bytes),
            Kind::Other => Layout::zips(Source::memory(bytes))?,
        }))
    }

    /// Opens a regular file. Of a zip it reads only the directory, and keeps the file open to read entries from it.
    /// If the file is then rewritten, an entry is either what it was or an error.
    pub fn open_file(file: File) -> Result<Container<'static>> {
        let metadata = file.metadata()?;
        let source = Source::file(file, &metadata);
        let kind = Kind::of(&source.read(0, source.length().min(MAGIC_LENGTH))?)?;
        match kind {
            Kind::Other => Ok(Container(Layout::zips(source)?)),
            // The offsets in a dex file have 32 bits, so no later byte can belong to it.
            Kind::Dex | Kind::Class => {
                Container::open(source.read(0, source.length().min(1 << 32))?.into_owned())
            }
        }
    }

    /// A folder, read as the unpacked form of a zip. Nothing is read until it is asked for.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self(Layout::Folder(Folder::new(path.into())))
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.0, Layout::Folder(_))
    }

    pub fn is_zip(&self) -> bool {
        matches!(self.0, Layout::Zips(_))
    }

    /// Whether this is a zip as the JDK knows them, of class files or resources, whose whole manifest counts.
    pub fn is_jar(&self) -> bool {
        matches!(&self.0, Layout::Zips(zips) if matches!(&zips[..], [only] if only.is_jar() && !only.is_nested()))
    }

    /// The descriptor of the file that entries are read from, if the container keeps one open.
    pub fn descriptor(&self) -> Option<RawFd> {
        if let Layout::Zips(zips) = &self.0 {
            zips.iter().find_map(Zip::descriptor)
        } else {
            None
        }
    }

    /// The bytes, if the container is one class file.
    pub fn as_class_file(&self) -> Option<&[u8]> {
        if let Layout::Class(bytes) = &self.0 {
            Some(bytes)
        } else {
            None
        }
    }

    /// The names of what [`Self::class_files`] reads.
    pub fn class_file_names(&self) -> Result<Vec<String>> {
        Ok(self
            .names()?
            .into_iter()
            .filter(|name| is_class_name(name))
            .collect())
    }

    /// All the code, or [`ContainerError::NoCode`].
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

    /// `classes.dex`, `classes2.dex` and so on up to the first gap, of each split in turn.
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

    /// Every class file, without module descriptors. Of a multi-release jar's variants, it takes those for Java 17.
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

    /// The names of all the files inside, sorted within each split. Folders are not listed.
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

    /// Whether [`Self::resource`] would find `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.resolve(name).is_some()
    }

    /// Returns the name of the file that [`Self::resource`] reads for `name`. It is another name where a
    /// multi-release jar overrides the file, and where a jar has a folder of that name.
    pub fn resolve<'s>(&'s self, name: &'s str) -> Option<&'s str> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => None,
            Layout::Zips(zips) => find_entry(zips, name).map(|(_, name)| name),
            Layout::Folder(folder) => folder.contains(name).then_some(name),
        }
    }

    /// The file with this name (`assets/a.txt`, `a/B.class`), from the first split that has it.
    pub fn resource(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => Ok(None),
            Layout::Zips(zips) => find_entry(zips, name)
                .map(|(zip, name)| zip.read(name))
                .transpose(),
            Layout::Folder(folder) => folder
                .contains(name)
                .then(|| folder.read(name).map(Cow::Owned))
                .transpose(),
        }
    }

    /// The text of the manifest, for [`Attributes`] to read. It is empty if there is none.
    pub fn manifest(&self) -> Result<Cow<'_, [u8]>> {
        let text = match &self.0 {
            Layout::Zips(zips) if let [only] = &zips[..] => only.manifest()?,
            _ => self.resource(MANIFEST)?,
        };
        Ok(text.unwrap_or_default())
    }

    /// An attribute of the manifest's main section, such as `Main-Class`.
    pub fn manifest_attribute(&self, name: &str) -> Result<Option<String>> {
        Ok(Attributes::main(&self.manifest()?)
            .get(name)
            .map(String::from))
    }
}

/// Returns the first zip that has a file or a folder for `name`, and the name of that entry.
fn find_entry<'z, 'a>(zips: &'z [Zip<'a>], name: &str) -> Option<(&'z Zip<'a>, &'z str)> {
    zips.iter().find_map(|zip| {
        Some((
            zip,
            zip.resolve(name)
                .or_else(|| zip.resolve(&format!("{name}/")))?,
        ))
    })
}

/// The name in a zip of the dex file at `index`: `classes.dex`, `classes2.dex`...
pub fn multidex_name(index: usize) -> String {
    if index == 0 {
        "classes.dex".to_owned()
    } else {
        format!("classes{}.dex", index + 1)
    }
}

fn is_class_name(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    // Archives made on macOS hold a `._A.class` of metadata beside each `A.class`.
    file.ends_with(".class")
        && file != "module-info.class"
        && !file.starts_with("._")
        && !name.starts_with("META-INF/")
}

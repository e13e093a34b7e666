//! The files that hold programs: a dex, a class file, a zip of either (jar, APK), a bundle of split APKs, a folder.
//!
//! A file is told by its content, never by its name. A container only finds bytes: it parses no dex and no class.
//! Whatever is not compressed is lent out of the caller's bytes, at whatever alignment it has there.

mod bundle;
mod folder;
mod manifest;
#[cfg(test)]
mod tests;
mod writer;
mod zip;

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

use folder::Folder;
pub use writer::ZipWriter;
use zip::Zip;

const DEX_MAGIC: &[u8] = b"dex\n";
const CLASS_MAGIC: &[u8] = b"\xca\xfe\xba\xbe";

/// The name of a zip's manifest.
pub const MANIFEST: &str = "META-INF/MANIFEST.MF";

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
    #[error("{}: {cause}", name.escape_debug())]
    Entry { name: String, cause: String },
    #[error("its entries expand to {size} bytes, past the limit of {limit} for a zip of this size")]
    Expansion { size: u64, limit: u64 },
    #[error("holds no code: neither a classes.dex nor class files")]
    NoCode,
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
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

impl<'a> Container<'a> {
    /// Opens the bytes of a file. A zip without code opens, since a class path may hold one for its resources.
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        Ok(Self(match &*bytes {
            [] => return Err(ContainerError::Empty),
            start if start.starts_with(DEX_MAGIC) => Layout::Dex(bytes),
            start if start.starts_with(CLASS_MAGIC) => Layout::Class(bytes),
            [b'c', b'd', b'e', b'x', ..] => return Err(ContainerError::Unsupported("compact dex")),
            [b'd', b'e', b'y', b'\n', ..] => return Err(ContainerError::Unsupported("optimised dex (odex)")),
            [b'v', b'd', b'e', b'x', ..] => return Err(ContainerError::Unsupported("a vdex file")),
            _ => Layout::Zips(bundle::splits(Zip::open(bytes)?)?),
        }))
    }

    /// A folder, read as the unpacked form of a zip. Nothing is read until it is asked for.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self(Layout::Folder(Folder::new(path.into())))
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.0, Layout::Folder(_))
    }

    /// The bytes, if the container is one class file.
    pub fn as_class_file(&self) -> Option<&[u8]> {
        if let Layout::Class(bytes) = &self.0 { Some(bytes) } else { None }
    }

    /// The names of what [`Self::class_files`] reads.
    pub fn class_file_names(&self) -> Result<Vec<String>> {
        Ok(self.names()?.into_iter().filter(|name| is_class_name(name)).collect())
    }

    /// All the code, or [`ContainerError::NoCode`].
    pub fn code(&self) -> Result<Code<'_>> {
        let dex_files = self.dex_files()?;
        if !dex_files.is_empty() {
            return Ok(Code::Dex(dex_files));
        }
        let class_files = self.class_files()?;
        if class_files.is_empty() { Err(ContainerError::NoCode) } else { Ok(Code::Classes(class_files)) }
    }

    /// `classes.dex`, `classes2.dex` and so on up to the first gap, of each split in turn.
    pub fn dex_files(&self) -> Result<Vec<Entry<'_>>> {
        match &self.0 {
            Layout::Dex(bytes) => Ok(vec![Entry { name: String::new(), bytes: Cow::Borrowed(bytes) }]),
            Layout::Class(_) => Ok(Vec::new()),
            Layout::Zips(zips) => {
                Zip::read_all(zips, |zip| (0..).map(multidex_name).take_while(|name| zip.contains(name)).collect())
            }
            Layout::Folder(folder) => {
                folder.read_all((0..).map(multidex_name).take_while(|name| folder.contains(name)))
            }
        }
    }

    /// Every class file, without module descriptors and the versioned variants under `META-INF`.
    pub fn class_files(&self) -> Result<Vec<Entry<'_>>> {
        match &self.0 {
            Layout::Dex(_) => Ok(Vec::new()),
            Layout::Class(bytes) => Ok(vec![Entry { name: String::new(), bytes: Cow::Borrowed(bytes) }]),
            Layout::Zips(zips) => {
                Zip::read_all(zips, |zip| zip.names().filter(|name| is_class_name(name)).map(String::from).collect())
            }
            Layout::Folder(folder) => folder.read_all(folder.names()?.into_iter().filter(|name| is_class_name(name))),
        }
    }

    /// The names of all the files inside, sorted within each split. Folders are not listed.
    pub fn names(&self) -> Result<Vec<String>> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => Ok(Vec::new()),
            Layout::Zips(zips) => {
                Ok(zips.iter().flat_map(Zip::names).filter(|name| !name.ends_with('/')).map(String::from).collect())
            }
            Layout::Folder(folder) => folder.names(),
        }
    }

    /// Whether [`Self::resource`] would find `name`.
    pub fn contains(&self, name: &str) -> bool {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => false,
            Layout::Zips(zips) => zips.iter().any(|zip| zip.contains(name)),
            Layout::Folder(folder) => folder.contains(name),
        }
    }

    /// The file with this name (`assets/a.txt`, `a/B.class`), from the first split that has it.
    pub fn resource(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        match &self.0 {
            Layout::Dex(_) | Layout::Class(_) => Ok(None),
            Layout::Zips(zips) => zips.iter().find(|zip| zip.contains(name)).map(|zip| zip.read(name)).transpose(),
            Layout::Folder(folder) => folder.contains(name).then(|| folder.read(name).map(Cow::Owned)).transpose(),
        }
    }

    /// An attribute of the manifest's main section, such as `Main-Class`.
    pub fn manifest_attribute(&self, name: &str) -> Result<Option<String>> {
        Ok(self.resource(MANIFEST)?.and_then(|text| manifest::main_attribute(&text, name)))
    }
}

/// The name in a zip of the dex file at `index`: `classes.dex`, `classes2.dex`...
pub fn multidex_name(index: usize) -> String {
    if index == 0 { "classes.dex".to_owned() } else { format!("classes{}.dex", index + 1) }
}

fn is_class_name(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    // Archives made on macOS hold a `._A.class` of metadata beside each `A.class`.
    file.ends_with(".class") && file != "module-info.class" && !file.starts_with("._") && !name.starts_with("META-INF/")
}

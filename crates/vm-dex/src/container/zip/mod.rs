//! Reads the entries of a zip, each when it is asked for.
//!
//! The module `directory` decides whether a zip is read by Android's rules or by the JDK's, and
//! `records` describes the format. Under Android's rules, the header before an entry's data (the
//! *local header*) and the optional record after it (the *data descriptor*) must agree with the
//! zip's list of entries (the *central directory*).
//!
//! Neither platform compares an entry's CRC with its data, and Android ignores the flag that marks
//! an entry as encrypted. Obfuscators therefore write a false CRC and set that flag to hinder other
//! tools, and this reader ignores both as well.

mod directory;
mod records;

use std::borrow::Cow;
use std::os::fd::RawFd;

use miniz_oxide::inflate::decompress_to_vec_with_limit;

use self::directory::{Directory, Rules};
use self::records::{Central, DEFLATED, DESCRIPTOR_LENGTH, LOCAL_LENGTH, Local, STORED, Summary};
use super::source::Source;
use super::{ContainerError, Entry, MANIFEST, Result, manifest};

/// The entries that are read in one call may decompress to at most this many times the size of the
/// zip. Code compresses about 3 to 1, and a zip bomb 1,000 to 1 or more.
const MAX_EXPANSION_RATIO: u64 = 100;
/// Any zip may expand to this many bytes, even if that exceeds `MAX_EXPANSION_RATIO`. A small,
/// harmless zip can compress very well.
const FREE_EXPANSION: u64 = 256 << 20;
/// The size beyond which no zip may expand. The code of the largest apps is a tenth of this.
const MAX_EXPANSION: u64 = 2 << 30;

/// The folder in which a multi-release jar keeps its variants of files. The subfolder `N` holds
/// those for Java N and later.
const VERSIONS: &str = "META-INF/versions/";
/// The Java releases whose variants are used. The VM's class library is that of Java 17.
const USABLE_RELEASES: std::ops::RangeInclusive<u32> = 8..=17;

/// An open zip, whose central directory has been read.
pub(super) struct Zip<'a> {
    /// The text that messages put before an entry's name: `base.apk!` if this zip is the entry
    /// `base.apk` of another zip, and otherwise nothing.
    prefix: String,
    source: Source<'a>,
    directory: Directory,
    /// The folders of a multi-release jar that override its other files, the latest release first.
    release_folders: Vec<String>,
    /// The limit in bytes on the total uncompressed size of the entries that are read in one call.
    /// A nested zip inherits the limit of the zip that contains it.
    expansion_limit: u64,
}

/// The reason why an entry cannot be read. [`Zip::entry_error`] adds the entry's name.
type Problem = Box<dyn std::error::Error>;

impl<'a> Zip<'a> {
    pub fn open(source: Source<'a>) -> Result<Self> {
        let expansion_limit = source
            .length()
            .saturating_mul(MAX_EXPANSION_RATIO)
            .clamp(FREE_EXPANSION, MAX_EXPANSION);
        let directory = Directory::read(&source)?;
        let mut zip = Self {
            prefix: String::new(),
            source,
            directory,
            release_folders: Vec::new(),
            expansion_limit,
        };
        zip.release_folders = zip.find_release_folders()?;
        Ok(zip)
    }

    /// Returns whether the zip is read by the JDK's rules, and not by Android's.
    pub fn is_jar(&self) -> bool {
        self.directory.rules == Rules::Jdk
    }

    /// Returns whether the zip is an entry of another zip.
    pub fn is_nested(&self) -> bool {
        !self.prefix.is_empty()
    }

    pub fn descriptor(&self) -> Option<RawFd> {
        self.source.descriptor()
    }

    /// Returns the names of the entries as the directory has them, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.directory.entries.keys().map(|name| &**name)
    }

    /// Returns the sorted names under which [`Self::resolve`] finds entries. In a multi-release jar
    /// they include `A.class` even if it exists only as `META-INF/versions/11/A.class`.
    pub fn visible_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.names().collect();
        for folder in &self.release_folders {
            let versioned = self
                .names()
                .filter_map(|name| name.strip_prefix(folder.as_str()));
            names.extend(versioned.filter(|name| is_versionable(name)));
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn contains(&self, name: &str) -> bool {
        self.directory.entries.contains_key(name)
    }

    /// Returns the name of the entry that a class loader gets when it asks for `name`.
    pub fn resolve(&self, name: &str) -> Option<&str> {
        let stored_name = |name: &str| {
            self.directory
                .entries
                .get_key_value(name)
                .map(|(name, _)| &**name)
        };
        let folders = if is_versionable(name) {
            &self.release_folders[..]
        } else {
            &[]
        };
        folders
            .iter()
            .find_map(|folder| stored_name(&format!("{folder}{name}")))
            .or_else(|| stored_name(name))
    }

    /// Returns the uncompressed size that the directory claims for an entry, or 0 if there is no
    /// such entry. [`Self::read`] never returns data of another size.
    pub fn size(&self, name: &str) -> u64 {
        self.directory
            .entries
            .get(name)
            .map_or(0, |record| record.summary.size)
    }

    /// Reads the manifest. As in the JDK, the case of its name does not matter.
    pub fn manifest(&self) -> Result<Option<Cow<'_, [u8]>>> {
        let name = self.resolve(MANIFEST).or_else(|| {
            self.names()
                .find(|name| name.eq_ignore_ascii_case(MANIFEST))
        });
        name.map(|name| self.read(name)).transpose()
    }

    /// Reads and decompresses the entry with exactly this name.
    pub fn read(&self, name: &str) -> Result<Cow<'_, [u8]>> {
        let record = self.record(name)?;
        let content = self.extract(name, record);
        // The directory was read when the file was opened. If the file has changed since then, the
        // CRC in the directory tells whether the entry still has its original bytes.
        let is_intact = || {
            content
                .as_ref()
                .is_ok_and(|bytes| rawzip::crc32(bytes) == record.summary.crc)
        };
        if self.source.may_have_changed() && !is_intact() {
            return Err(self.entry_error(name, "the file has changed since it was opened"));
        }
        content.map_err(|problem| self.entry_error(name, problem))
    }

    /// Calls `select` for each of `zips`, and reads the entries whose names it returns. Fails
    /// before reading any if their total size exceeds the first zip's limit on expansion.
    pub fn read_all<'z>(
        zips: &'z [Self],
        select: impl Fn(&Self) -> Vec<String>,
    ) -> Result<Vec<Entry<'z>>> {
        let mut wanted: Vec<(&Self, &str)> = Vec::new();
        for zip in zips {
            for name in select(zip) {
                if let Some(stored_name) = zip.resolve(&name) {
                    wanted.push((zip, stored_name));
                }
            }
        }
        if let Some(base) = zips.first() {
            base.check_expansion(wanted.iter().map(|(zip, name)| zip.size(name)))?;
        }

        let mut entries = Vec::with_capacity(wanted.len());
        for (zip, name) in wanted {
            entries.push(Entry {
                name: zip.prefix.clone() + name,
                bytes: zip.read(name)?,
            });
        }
        Ok(entries)
    }

    /// Opens an entry as a zip, which may outlive this one. An uncompressed entry is read in place.
    pub fn open_nested(&self, name: &str) -> Result<Zip<'a>> {
        let record = self.record(name)?;
        let source = if record.method == STORED {
            let start = self
                .locate_data(name, record)
                .map_err(|problem| self.entry_error(name, problem))?;
            self.source.part(start, record.summary.size)?
        } else {
            Source::memory(Cow::Owned(self.read(name)?.into_owned()))
        };
        let nested = Zip::open(source).map_err(|cause| self.entry_error(name, cause))?;
        Ok(Zip {
            prefix: format!("{name}!"),
            expansion_limit: self.expansion_limit,
            ..nested
        })
    }

    /// Fails if entries of these sizes would together exceed the zip's limit. Callers check this
    /// before they allocate anything.
    pub fn check_expansion(&self, sizes: impl IntoIterator<Item = u64>) -> Result<()> {
        let size = sizes.into_iter().fold(0, u64::saturating_add);
        let limit = self.expansion_limit;
        if size > limit {
            Err(ContainerError::Expansion { size, limit })
        } else {
            Ok(())
        }
    }

    /// Returns the folders `META-INF/versions/N/` for which `N` is in `USABLE_RELEASES`, latest
    /// release first. The result is empty unless this is a multi-release jar.
    fn find_release_folders(&self) -> Result<Vec<String>> {
        if !self.is_jar() || !self.has_folder(VERSIONS) {
            return Ok(Vec::new());
        }
        let attributes = manifest::Attributes::main(&self.manifest()?.unwrap_or_default());
        if !attributes
            .get("Multi-Release")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            return Ok(Vec::new());
        }
        let folders = USABLE_RELEASES
            .rev()
            .map(|release| format!("{VERSIONS}{release}/"));
        Ok(folders.filter(|folder| self.has_folder(folder)).collect())
    }

    /// Returns whether the name of any entry starts with `folder`.
    fn has_folder(&self, folder: &str) -> bool {
        self.directory
            .entries
            .range(Box::from(folder)..)
            .next()
            .is_some_and(|(name, _)| name.starts_with(folder))
    }

    fn record(&self, name: &str) -> Result<&Central> {
        self.directory
            .entries
            .get(name)
            .ok_or_else(|| self.entry_error(name, "no such entry"))
    }

    /// Returns an entry's uncompressed data.
    fn extract(&self, name: &str, record: &Central) -> std::result::Result<Cow<'_, [u8]>, Problem> {
        let Summary {
            packed_size, size, ..
        } = record.summary;
        let start = self.locate_data(name, record)?;
        self.check_expansion([size.max(packed_size)])?;
        match record.method {
            STORED => Ok(self.source.read(start, size)?),
            DEFLATED => {
                let packed = self.source.read(start, packed_size)?;
                match decompress_to_vec_with_limit(&packed, size as usize) {
                    Ok(data) if data.len() as u64 == size => Ok(Cow::Owned(data)),
                    _ => Err("its data is damaged or encrypted".into()),
                }
            }
            method => Err(format!(
                "its compression method is {method}, which is neither stored nor deflate"
            )
            .into()),
        }
    }

    /// Checks an entry's local header, and returns where its data starts.
    fn locate_data(&self, name: &str, record: &Central) -> std::result::Result<u64, Problem> {
        let header = Local::parse(&self.source.read(record.header_offset, LOCAL_LENGTH)?);
        let header = header.ok_or("its local header is missing")?;
        let name_start = record.header_offset + LOCAL_LENGTH;
        let start = name_start + header.name_length + header.extra_length;
        let Summary {
            packed_size, size, ..
        } = record.summary;
        let length = if record.method == STORED {
            size
        } else {
            packed_size
        };
        if start.saturating_add(length.max(packed_size)) > self.directory.start {
            return Err("its data runs into the central directory".into());
        }
        if self.is_jar() {
            return Ok(start);
        }

        // Android also requires the local header to agree with the central directory.
        let name_and_extra = self.source.read(name_start, start - name_start)?;
        let (local_name, extra) = name_and_extra.split_at(header.name_length as usize);
        if String::from_utf8_lossy(local_name) != name {
            return Err("its local header has another name, which Android refuses".into());
        }
        let local_summary = if header.has_descriptor {
            Summary::parse_descriptor(&self.source.read(start + length, DESCRIPTOR_LENGTH)?)
        } else {
            header.summary(extra)
        };
        if local_summary != Some(record.summary) {
            let problem = "its sizes or its CRC differ from those in the central directory, \
                           which Android refuses";
            return Err(problem.into());
        }
        Ok(start)
    }

    fn entry_error(&self, name: &str, cause: impl ToString) -> ContainerError {
        ContainerError::Entry {
            name: format!("{}{name}", self.prefix),
            cause: cause.to_string(),
        }
    }
}

/// Returns whether a multi-release jar may override the file with this name.
fn is_versionable(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("META-INF/")
}

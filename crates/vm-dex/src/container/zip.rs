//! Zips, read as Android reads them.
//!
//! Obfuscators forge the fields that Android ignores and other tools trust. So only the central directory counts,
//! flags and CRCs are not looked at, and an entry whose method is not "stored" is deflated, whatever number it has.

use std::borrow::Cow;
use std::collections::BTreeMap;

use miniz_oxide::inflate::decompress_to_vec_with_limit;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::{ContainerError, Entry, Result};

/// How far the entries that are read together may expand. Code deflates about 3 to 1; a bomb, 1,000 to 1 or more.
const MAX_EXPANSION_RATIO: u64 = 100;
/// Any zip may expand this far, since a small one can have a high ratio by chance.
const FREE_EXPANSION: u64 = 256 << 20;
/// No zip may expand further. The largest apps hold a tenth of this in code.
const MAX_EXPANSION: u64 = 2 << 30;

/// The end record is 22 bytes long, and only a comment of up to 65,535 bytes may follow it.
const END_RECORD_REACH: u64 = 22 + 0xffff;

pub(super) struct Zip<'a> {
    /// What stands before the names of its entries in messages: `base.apk!` for a split, else nothing.
    prefix: String,
    archive: ZipSliceArchive<Cow<'a, [u8]>>,
    directory: BTreeMap<Box<str>, Location>,
    /// The splits of a bundle share the bundle's.
    expansion_limit: u64,
}

struct Location {
    wayfinder: ZipArchiveEntryWayfinder,
    stored: bool,
}

impl<'a> Zip<'a> {
    pub fn open(bytes: Cow<'a, [u8]>) -> Result<Self> {
        let expansion_limit = (bytes.len() as u64 * MAX_EXPANSION_RATIO).clamp(FREE_EXPANSION, MAX_EXPANSION);
        // A zip is found from its end, and anything may come before it, such as a launcher script.
        let starts_like_zip = bytes.starts_with(b"PK");
        let archive = ZipArchive::with_max_search_space(END_RECORD_REACH).locate_in_slice(bytes).map_err(|_| {
            if starts_like_zip {
                ContainerError::DamagedZip("its central directory is missing".to_owned())
            } else {
                ContainerError::Unrecognised
            }
        })?;
        let mut directory = BTreeMap::new();
        let mut records = archive.entries();
        for seen in 0.. {
            let record = match records.next_entry() {
                Ok(Some(record)) => record,
                Err(cause) if seen < archive.entries_hint() => {
                    return Err(ContainerError::DamagedZip(cause.to_string()));
                }
                // Android reads as many records as the end record counts, and ignores any junk after them.
                Ok(None) | Err(_) => break,
            };
            let stored = record.compression_method() == CompressionMethod::STORE;
            let name = String::from_utf8_lossy(record.file_path().as_bytes());
            directory.entry(name.into()).or_insert(Location { wayfinder: record.wayfinder(), stored });
        }
        Ok(Self { prefix: String::new(), archive, directory, expansion_limit })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.directory.keys().map(|name| &**name)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.directory.contains_key(name)
    }

    /// The size that the directory claims for an entry. [`Self::read`] holds the entry to it.
    pub fn size(&self, name: &str) -> u64 {
        self.directory.get(name).map_or(0, |location| location.wayfinder.uncompressed_size_hint())
    }

    pub fn read(&self, name: &str) -> Result<Cow<'_, [u8]>> {
        self.read_from(self.archive.get_ref(), name)
    }

    /// The entries that `select` names in each of a container's zips.
    pub fn read_all<'z>(zips: &'z [Self], select: impl Fn(&Self) -> Vec<String>) -> Result<Vec<Entry<'z>>> {
        let wanted: Vec<(&Self, String)> =
            zips.iter().flat_map(|zip| select(zip).into_iter().map(move |name| (zip, name))).collect();
        if let Some(base) = zips.first() {
            base.check_expansion(wanted.iter().map(|(zip, name)| zip.size(name)))?;
        }
        wanted.iter().map(|(zip, name)| Ok(Entry { name: zip.prefix.clone() + name, bytes: zip.read(name)? })).collect()
    }

    /// Opens an entry as a zip that may outlive this one.
    pub fn open_nested(&self, name: &str) -> Result<Zip<'a>> {
        let bytes = match self.archive.get_ref() {
            Cow::Borrowed(file) => self.read_from(file, name)?,
            Cow::Owned(file) => Cow::Owned(self.read_from(file, name)?.into_owned()),
        };
        let nested = Zip::open(bytes).map_err(|cause| self.entry_error(name, cause))?;
        Ok(Zip { prefix: format!("{name}!"), expansion_limit: self.expansion_limit, ..nested })
    }

    /// Refuses, before anything is allocated, entries that together claim more room than this zip is allowed.
    pub fn check_expansion(&self, sizes: impl IntoIterator<Item = u64>) -> Result<()> {
        let (size, limit) = (sizes.into_iter().fold(0, u64::saturating_add), self.expansion_limit);
        if size > limit { Err(ContainerError::Expansion { size, limit }) } else { Ok(()) }
    }

    /// `file` is this zip's own bytes, under the lifetime that the result is to have.
    fn read_from<'f>(&self, file: &'f [u8], name: &str) -> Result<Cow<'f, [u8]>> {
        let location = self.directory.get(name).ok_or_else(|| self.entry_error(name, "no such entry"))?;
        let entry = self.archive.get_entry(location.wayfinder).map_err(|cause| self.entry_error(name, cause))?;
        let start = entry.compressed_data_range().0 as usize;
        let size = self.size(name) as usize;
        if location.stored {
            // Android takes a stored entry's length from its uncompressed size, so the other one may be forged.
            let data = file.get(start..).and_then(|rest| rest.get(..size));
            return data.map(Cow::Borrowed).ok_or_else(|| self.entry_error(name, "runs past the end of the zip"));
        }
        self.check_expansion([size as u64]).map_err(|cause| self.entry_error(name, cause))?;
        let damaged = "its data is damaged, encrypted, or compressed by another method than deflate";
        let data = decompress_to_vec_with_limit(entry.data(), size).ok().filter(|data| data.len() == size);
        data.map(Cow::Owned).ok_or_else(|| self.entry_error(name, damaged))
    }

    fn entry_error(&self, name: &str, cause: impl ToString) -> ContainerError {
        ContainerError::Entry { name: format!("{}{name}", self.prefix), cause: cause.to_string() }
    }
}

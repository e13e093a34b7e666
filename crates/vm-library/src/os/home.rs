//! The virtual `java.home`: a read-only folder whose files are embedded in the executable. It holds
//! the time zones and the class library's configuration files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::FileStat;

/// A file or folder in the virtual `java.home`.
pub enum Entry {
    /// A file, with its content.
    File(&'static [u8]),
    /// A folder, with the names of its entries.
    Folder(BTreeSet<&'static str>),
}

/// Looks up a path. Returns `None` if it lies outside `java.home`, and `ENOENT` if it lies inside
/// but names nothing.
pub fn find(path: &Path) -> Option<nix::Result<Entry>> {
    let wanted = path.strip_prefix(vm_image::JAVA_HOME).ok()?;

    // Only files are stored. A folder exists if the path of some file starts with it.
    let mut names = BTreeSet::new();
    for file in vm_image::home_paths() {
        match Path::new(file)
            .strip_prefix(wanted)
            .map(|rest| rest.iter().next())
        {
            Ok(None) => return vm_image::home_file(file).map(|content| Ok(Entry::File(content))),
            Ok(Some(name)) => names.extend(name.to_str()),
            Err(_) => {}
        }
    }
    Some(if names.is_empty() {
        Err(Errno::ENOENT)
    } else {
        Ok(Entry::Folder(names))
    })
}

impl Entry {
    /// Opens a copy of the file in an anonymous in-memory file. That gives a real descriptor, so
    /// reading, seeking, mapping and closing need no special case.
    pub fn open(&self) -> nix::Result<OwnedFd> {
        let Entry::File(content) = self else {
            return Err(Errno::EISDIR);
        };
        let mut file = File::from(memfd_create(c"java.home", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(content)
            .and_then(|()| file.rewind())
            .map_err(super::errno)?;
        Ok(file.into())
    }

    /// Returns what `stat` would report for a read-only file or folder.
    pub fn status(&self) -> FileStat {
        // SAFETY: `FileStat` has only integer fields, so all zeros is a valid value.
        let mut status: FileStat = unsafe { std::mem::zeroed() };
        status.st_nlink = 1;
        (status.st_mode, status.st_size) = match self {
            Entry::File(content) => (libc::S_IFREG | 0o444, content.len() as i64),
            Entry::Folder(_) => (libc::S_IFDIR | 0o555, 0),
        };
        status
    }
}

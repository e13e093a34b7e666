//! The system calls that look a file up by its path. These versions see the virtual `java.home` as
//! well as the host's files.

use std::ffi::OsString;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::{FileStat, Mode};
use nix::unistd::AccessFlags;

use super::home::{self, Entry};

/// Opens a file with close-on-exec. A file in `java.home` cannot be opened for writing.
pub fn open(path: &Path, flags: OFlag, mode: Mode) -> nix::Result<OwnedFd> {
    match home::find(path) {
        Some(_) if flags.intersects(OFlag::O_WRONLY | OFlag::O_RDWR) => Err(Errno::EROFS),
        Some(entry) => entry?.open(),
        None => nix::fcntl::open(path, flags | OFlag::O_CLOEXEC, mode),
    }
}

/// Returns the status of a file, following symbolic links.
pub fn status(path: &Path) -> nix::Result<FileStat> {
    home::find(path).map_or_else(|| nix::sys::stat::stat(path), |entry| Ok(entry?.status()))
}

/// Returns the status of a file. For a symbolic link, it describes the link and not its target.
pub fn link_status(path: &Path) -> nix::Result<FileStat> {
    home::find(path).map_or_else(|| nix::sys::stat::lstat(path), |entry| Ok(entry?.status()))
}

/// Checks that the process has the `wanted` permissions on a file.
pub fn access(path: &Path, wanted: AccessFlags) -> nix::Result<()> {
    let Some(entry) = home::find(path) else {
        return nix::unistd::access(path, wanted);
    };
    let granted = AccessFlags::from_bits_truncate(entry?.status().st_mode as i32);
    if granted.contains(wanted) {
        Ok(())
    } else {
        Err(Errno::EACCES)
    }
}

/// Returns the absolute path of a file, with every symbolic link resolved.
pub fn resolve(path: &Path) -> nix::Result<PathBuf> {
    match home::find(path) {
        Some(entry) => entry.map(|_| path.components().collect()),
        None => fs::canonicalize(path).map_err(super::errno),
    }
}

/// Returns the names in a folder.
pub fn list(path: &Path) -> nix::Result<Vec<OsString>> {
    match home::find(path).transpose()? {
        Some(Entry::Folder(names)) => Ok(names.into_iter().map(OsString::from).collect()),
        Some(Entry::File(_)) => Err(Errno::ENOTDIR),
        None => fs::read_dir(path)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
            .map_err(super::errno),
    }
}

//! Reads a folder of class files and resources as if it were a zip.

use std::borrow::Cow;
use std::fs;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::{ContainerError, Entry, Result};

/// A folder whose files are named by their paths below `root`.
pub(super) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Returns the names of all files in the folder and its subfolders. It follows symbolic links,
    /// and skips names that are not UTF-8.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in WalkDir::new(&self.root)
            .follow_links(true)
            .sort_by_file_name()
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let relative = entry.path().strip_prefix(&self.root).ok();
                    if let Some(name) = relative.and_then(Path::to_str) {
                        names.push(name.to_owned());
                    }
                }
                Err(cause) if cause.depth() == 0 => {
                    return Err(ContainerError::Io {
                        path: self.root.clone(),
                        cause: cause.into(),
                    });
                }
                // A dangling link or an unreadable subfolder is skipped, so that the other classes
                // can still be loaded.
                Ok(_) | Err(_) => {}
            }
        }
        Ok(names)
    }

    /// Returns whether the folder has a file with this name. The running program chooses the names,
    /// so a name that would lead out of the folder, such as `../a`, is never found.
    pub fn contains(&self, name: &str) -> bool {
        let stays_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        stays_inside && self.root.join(name).is_file()
    }

    /// Reads a file, whose name must have come from [`Self::names`] or passed [`Self::contains`].
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.root.join(name)).map_err(|cause| ContainerError::Io {
            path: name.into(),
            cause,
        })
    }

    pub fn read_all(&self, names: impl Iterator<Item = String>) -> Result<Vec<Entry<'static>>> {
        let mut entries = Vec::new();
        for name in names {
            let bytes = Cow::Owned(self.read(&name)?);
            entries.push(Entry { name, bytes });
        }
        Ok(entries)
    }
}
